"""The `accuracy` suite. Settings are chosen on dev, for the peers too; test is only scored."""

from functools import partial
from statistics import mean

import polars as pl

import weibo_weak
from tests.benchmarks import models, product
from tests.benchmarks.ablations import ablations
from tests.benchmarks.distant_labels import distant_labels
from tests.benchmarks.measure import isolated, side_by_side, size_on_disk
from tests.benchmarks.peers import fast_text, nbsvm, snow
from tests.benchmarks.predicting import distant_lines
from tests.benchmarks.scores import Scoreboard, accuracy, chosen_on_dev
from tests.benchmarks.tables import Table, check, duration

FLOORS = {"mean": 89.5, "samsung": 92.6, "weibo2018": 80.1, "smp_virus": 88.0, "mengniu": 92.1}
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


def default(bench):
    splits, start = _board(bench).splits, models.shared_pretraining(bench)[0] / "pretrained"
    untuned = [weibo_weak.evaluate(start, split.test) for split in splits]
    _ours(bench, "Default, distant only", untuned)
    for method, how in {
        "Default": {},
        "Default, on `as_posted`": {"column": "as_posted"},
        "Default, refitted on train plus dev": {"settings": {"finetune.refit": True}},
    }.items():
        _ours(bench, method, models.finetuned(splits, pretrained=start, **how))


def emotions(bench):
    table = Table("Six emotions:", "Start", "Labels", "Accuracy", "Macro-F1", "Calibration error")
    rows = pl.read_ndjson(bench.corpora.emotions).sample(fraction=1, shuffle=True, seed=0)
    train, dev, test = (rows.filter(split=name) for name in ("train", "eval", "test"))
    train, dev = (
        part.join(test, on="text", how="anti", maintain_order="left") for part in (train, dev)
    )
    starts = {"pretrained": models.shared_pretraining(bench)[0] / "pretrained", "gold only": None}
    for some in (train.head(800), train)[: bench.size(2, 1)]:
        for name, start in starts.items():
            pairs = [(part["text"], part["label"].to_list()) for part in (some, dev, test)]
            found = models.scored(models.fit(*pairs[:2], pretrained=start), *pairs[2])
            figures = f"{found.macro_f1:.3f}", f"{found.calibration_error:.3f}"
            table.row(name, f"{len(some):,}", f"{found.accuracy:.1%}", *figures)


def requirements(bench):
    """The floors of the rows measured before, and what one run of the default recipe costs."""
    for method, floors in {"Default": FLOORS, "`paper`, pretrain-finetune": PAPER_FLOORS}.items():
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
    check("Peak memory, dump to fine-tuned model", costs.peak() / 1e9, " GB", most=3)
    check("Model folder", size / 1e6, " MB", most=150)
    table = Table("The default recipe's CPU time:", "Work", "CPU time")
    spent = {
        ("Dump to fine-tuned model", 3): costs.cpu_seconds(),
        ("`finetune` on 800 labels, refit included", 50): costs["finetune"].cpu_seconds,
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
    "default": default,
    "emotions": emotions,
    "ablations": ablations,
    "requirements": requirements,
}
ON_REQUEST = {"bert"}
