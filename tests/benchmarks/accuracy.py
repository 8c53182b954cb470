"""The `accuracy` suite. Settings are chosen on dev, for the peers too; test is only scored."""

from functools import partial
from statistics import mean
from time import process_time

import polars as pl

import weibo_weak
from tests.benchmarks import models, product
from tests.benchmarks.ablations import ablations
from tests.benchmarks.distant_labels import distant_labels
from tests.benchmarks.measure import isolated, side_by_side, size_on_disk
from tests.benchmarks.peers import fast_text, nbsvm, snow
from tests.benchmarks.predicting import distant_lines
from tests.benchmarks.ready import BEHAVIOUR
from tests.benchmarks.scores import Scoreboard, accuracy, chosen_on_dev
from tests.benchmarks.tables import Table, check, duration

FLOORS = {"mean": 91.3, "samsung": 94.3, "weibo2018": 82.4, "smp_virus": 88.6, "mengniu": 94.2}
PAPER_FLOORS = {"samsung": 89.0}


def _board(bench):
    title = "Test accuracy in %, as the mean over splits. Unless stated: `text`, and no refit."
    return bench.once(title, lambda: Scoreboard(title, models.gold_splits(bench)))


def _ours(bench, method, scores):
    remark = f"calibration error {mean(each.calibration_error for each in scores):.3f}"
    bench.results[method] = _board(bench).row(method, [each.accuracy for each in scores], remark)


def snownlp(bench):
    board = _board(bench)
    # It is slow, and the splits share most of their texts.
    texts = list({text for split in board.splits for rows in split.read()[1:] for text in rows[0]})
    texts = [texts[start::64] for start in range(64)]
    scores = {}
    for some in side_by_side(partial(_positivities, bench.size(None, 8)), texts):
        scores |= some
    found = [chosen_on_dev(snow.candidates(scores), split) for split in board.splits]
    board.row("SnowNLP", found, "as shipped, threshold chosen on dev")


def _positivities(most_characters, texts):
    return {text: snow.positivity(text[:most_characters]) for text in texts}


def _peer(candidates, split):
    return chosen_on_dev(candidates(*split.read()[0]), split)


def fasttext(bench):
    lines = distant_lines(models.shared_pretraining(bench)[0], bench.size(100_000, 1000))
    board = _board(bench)
    found = side_by_side(partial(_peer, partial(fast_text.candidates, lines)), board.splits)
    board.row("fastText", found, "best on dev of gold only and two mixes with distant rows")


def naive_bayes(bench):
    board = _board(bench)
    board.row("NBSVM", side_by_side(partial(_peer, nbsvm.candidates), board.splits), "gold only")


def bert(bench):
    from tests.benchmarks.peers.bert import finetune

    board, options = _board(bench), bench.options
    splits = bench.corpora.splits(
        options.bert_sets or options.sets, options.bert_splits or options.splits
    )
    found, times = [], []
    for split in splits:
        train, _, test = split.read()
        texts, labels = (column[: bench.size(None, 16)] for column in test)
        predicted, time = isolated(finetune, train, texts, bench.size(None, 2), cores=1)
        found.append(accuracy(predicted, labels))
        times.append(time)
    numbers = ", ".join(sorted({split.train.parent.name for split in splits}))
    remark = f"gold only, splits {numbers}; {duration(mean(times))} of CPU to fine-tune"
    board.row("bert-base-chinese", found, remark, splits)
    bench.results["BERT's CPU seconds"] = mean(times)


def paper(bench):
    splits = _board(bench).splits
    _ours(bench, "`paper`, gold only", models.finetuned(splits, recipe="paper"))
    with bench.scratch() as folder:
        models.pretrain(bench, "paper", folder, until="segment")
        scores = side_by_side(partial(models.paper_scores, folder / "tokens"), splits)
    before, after = zip(*scores, strict=True)
    _ours(bench, "`paper`, distant only", before)
    _ours(bench, "`paper`, pretrain-finetune", after)


def _from_start(bench, name, start, variants):
    splits = _board(bench).splits
    _ours(bench, f"{name}, no labels", [weibo_weak.evaluate(start, split.test) for split in splits])
    for ending, how in {"": {}, ", 100 labels": {"labels": 100}, **variants}.items():
        _ours(bench, name + ending, models.finetuned(splits, pretrained=start, **how))


def fast(bench):
    _from_start(bench, "`fast`", models.shared_pretraining(bench, "fast")[0] / "pretrained", {})


def ready(bench):
    _from_start(bench, "`ready`", "ready", {})


def default(bench):
    variants = {
        ", on `as_posted`": {"column": "as_posted"},
        ", refitted on train plus dev": {"settings": {"finetune.refit": True}},
    }
    _from_start(bench, "Default", models.shared_pretraining(bench)[0] / "pretrained", variants)


def behaviour(bench):
    """Fine-tuning must not unlearn the language."""
    rows = pl.read_ndjson(BEHAVIOUR).filter(pl.col("label") != "neutral")
    table = Table(
        "Polar sentences of the behaviour test:", "Start", "No labels", "After each split"
    )
    starts = {
        name: models.shared_pretraining(bench, name)[0] / "pretrained"
        for name in ("fast", "default")
    }
    for name, start in {**starts, "ready": "ready"}.items():
        before = weibo_weak.SentimentClassifier.load(start).predict_proba(rows["text"])
        right = (before[:, -1] > before[:, 0]) == (rows["label"] == "positive").to_numpy()
        tuned = (models.fit(*split.read()[:2], pretrained=start) for split in _board(bench).splits)
        after = [round(each.score(rows["text"], rows["label"]) * len(rows)) for each in tuned]
        table.row(name, f"{right.sum()} of {len(rows)}", f"{min(after)} to {max(after)}")


def lopsided(bench):
    """380 positive and 20 negative labels, and the balanced test rows."""
    board = Scoreboard(
        "Test accuracy in %, after gold that is split 95:5:", models.gold_splits(bench)
    )
    for shares in ("gold", "auto", "even"):
        found = []
        for split in board.splits:
            train, test = pl.read_csv(split.train).fill_null(""), split.read()[2]
            rows = pl.concat(
                [train.filter(label="positive")[:380], train.filter(label="negative")[:20]]
            )
            classifier = models.fit(
                (rows["text"], rows["label"]), None, {"finetune.shares": shares}
            )
            found.append(classifier.score(*test))
        board.row(f"`finetune.shares={shares}`", found)


def _emotion_rows(bench):
    rows = pl.read_ndjson(bench.corpora.emotions).sample(fraction=1, shuffle=True, seed=0)
    train, dev, test = (rows.filter(split=name) for name in ("train", "eval", "test"))
    train, dev = (
        part.join(test, on="text", how="anti", maintain_order="left") for part in (train, dev)
    )
    return [(part["text"].to_list(), part["label"].to_list()) for part in (train, dev, test)]


def emotions(bench):
    table = Table("Six emotions:", "Start", "Labels", "Accuracy", "Macro-F1", "Calibration error")
    train, dev, test = _emotion_rows(bench)
    starts = {
        name: models.shared_pretraining(bench, name)[0] / "pretrained"
        for name in ("fast", "default")
    }
    for size in (800, len(train[0]))[: bench.size(2, 1)]:
        for name, start in {**starts, "ready": "ready"}.items():
            classifier = models.fit([each[:size] for each in train], dev, pretrained=start)
            found = models.scored(classifier, *test)
            figures = f"{found.macro_f1:.3f}", f"{found.calibration_error:.3f}"
            table.row(name, f"{size:,}", f"{found.accuracy:.1%}", *figures)


def bert_emotions(bench):
    from sklearn.metrics import f1_score

    from tests.benchmarks.peers.bert import finetune

    train, _, (texts, labels) = _emotion_rows(bench)
    predicted, _ = isolated(
        finetune, [each[:800] for each in train], texts, bench.size(None, 2), cores=1
    )
    table = Table("Six emotions, bert-base-chinese on 800 labels:", "Accuracy", "Macro-F1")
    table.row(
        f"{accuracy(predicted, labels):.1%}", f"{f1_score(labels, predicted, average='macro'):.3f}"
    )


def requirements(bench):
    """The floors of the rows measured before, and what one run of the default recipe costs."""
    methods = {"Default": FLOORS, "`paper`, pretrain-finetune": PAPER_FLOORS}
    methods |= {"`ready`": {"mean": 91.0}, "`ready`, 100 labels": {"mean": 89.8}}
    for method, floors in methods.items():
        for name, value in bench.results.get(method, {}).items():
            if name in floors:
                check(f"{method}, {name}", value, "%", least=floors[name])
    if posted := bench.results.get("Default, on `as_posted`"):
        gain = posted["mean"] - bench.results["Default"]["mean"]
        check("`as_posted` less `text`, mean", gain, " points", least=0)

    bench.finished("default")
    with bench.scratch() as out:
        costs = product.run("default", dump=bench.dump, out=out, **bench.split.files())
        size = size_on_disk(out / "model")
        weibo_weak.export(out / "model", out / "small")
        whole, small = (
            weibo_weak.evaluate(out / name, bench.split.test) for name in ("model", "small")
        )
        check("Exported model", size_on_disk(out / "small") / 1e6, " MB", most=30)
        check(
            "Its accuracy, from the whole model's",
            100 * abs(whole.accuracy - small.accuracy),
            " points",
            most=0.1,
        )
        started = process_time()
        weibo_weak.finetune("ready", out / "tuned", gold=bench.split.train, dev=bench.split.dev)
        from_ready = process_time() - started
    check("Peak memory, dump to fine-tuned model", costs.peak() / 1e9, " GB", most=3)
    check("Model folder", size / 1e6, " MB", most=150)
    table = Table("The default recipe's CPU time:", "Work", "CPU time")
    spent = {
        ("Dump to fine-tuned model", 3): costs.cpu_seconds(),
        ("`finetune` on 800 labels, refit included", 50): costs["finetune"].cpu_seconds,
        ("`finetune ready` on 800 labels, refit included", 100): from_ready,
    }
    for (work, _), time in spent.items():
        table.row(work, duration(time))
    if theirs := bench.results.get("BERT's CPU seconds"):
        for (work, lead), time in spent.items():
            check(f"BERT's fine-tuning over: {work}", theirs / time, "x", least=lead)


BENCHMARKS = {
    "labels": distant_labels,
    "snownlp": snownlp,
    "fasttext": fasttext,
    "nbsvm": naive_bayes,
    "bert": bert,
    "paper": paper,
    "fast": fast,
    "ready": ready,
    "default": default,
    "behaviour": behaviour,
    "lopsided": lopsided,
    "emotions": emotions,
    "bert-emotions": bert_emotions,
    "ablations": ablations,
    "requirements": requirements,
}
ON_REQUEST = {"bert", "bert-emotions"}
