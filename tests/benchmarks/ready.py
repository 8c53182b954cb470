"""The `ready` suite: the package's model with no labels from the user, beside its peers."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tests.benchmarks import predicting
from tests.benchmarks.measure import isolated, race, side_by_side
from tests.benchmarks.peers import snow
from tests.benchmarks.ratios import compare
from tests.benchmarks.scores import Scoreboard, accuracy
from tests.benchmarks.tables import Table, check, count
from weibo_weak import SentimentClassifier
from weibo_weak.models.folder import READY

CLASSES = np.array(["negative", "neutral", "positive"])
BEHAVIOUR = Path(__file__).parents[1] / "cases/behaviour.jsonl"
_THREE = Table("Three classes, the test rows of `labelled/`:", "Method", "Accuracy", "Polar rows")


def _rows(bench):
    """The test rows of every gold split, of `labelled/`, and the behaviour test."""
    splits = bench.corpora.splits(bench.options.sets, bench.options.splits)
    files = [*(split.test for split in splits), bench.corpora.labelled, BEHAVIOUR]
    frames = ((pl.read_csv if path.suffix == ".csv" else pl.read_ndjson)(path) for path in files)
    return splits, [frame.fill_null("").head(bench.size(10**6, 100)) for frame in frames]


def _report(bench, method, score):
    """`score` gives the probabilities of `CLASSES` for a list of texts."""
    splits, frames = _rows(bench)
    texts = pl.concat(frame["text"] for frame in frames).unique(maintain_order=True).to_list()
    chances = dict(zip(texts, score(texts), strict=True))

    def right(frame, among=slice(None)):
        found = np.array([chances[text] for text in frame["text"]])[:, among]
        return accuracy(CLASSES[among][found.argmax(axis=1)], frame["label"])

    *gold, labelled, behaviour = frames
    sides, polar = slice(0, 3, 2), pl.col("label") != "neutral"
    groups = behaviour.partition_by("group", as_dict=True)
    title = "Positive against negative with no labels, test accuracy in %:"
    board = bench.once(title, lambda: Scoreboard(title, splits))
    means = board.row(method, [right(frame, sides) for frame in gold])
    _THREE.row(method, f"{right(labelled):.1%}", f"{right(labelled.filter(polar), sides):.1%}")
    columns = "Method", "All", *(name for (name,) in groups)
    table = bench.once(columns, lambda: Table("The behaviour test:", *columns))
    cells = (f"{right(rows) * len(rows):.0f}/{len(rows)}" for rows in (behaviour, *groups.values()))
    table.row(method, *cells)
    return means.get("mean", 0), right(labelled), right(behaviour), min(map(right, groups.values()))


def ready(bench):
    mean, three, behaviour, worst = _report(
        bench, "`ready`", SentimentClassifier.load("ready").predict_proba
    )
    check("Positive against negative, mean", mean, "%", least=89)
    check("Three classes", 100 * three, "%", least=78.5)
    check("Behaviour", 100 * behaviour, "%", least=85)
    check("Its worst group", 100 * worst, "%", least=65)
    packed = sum(len(zlib.compress(file.read_bytes())) for file in READY.iterdir())
    check("Size in the wheel", packed / 1e6, " MB", most=25)


def snownlp(bench):
    def score(texts):
        positive = np.concatenate(side_by_side(_positivities, np.array_split(texts, 64)))
        return np.column_stack([1 - positive, 0 * positive, positive])

    _report(bench, "SnowNLP", score)


def _positivities(texts):
    return [snow.positivity(str(text)) for text in texts]


def teacher(bench):
    if bench.options.teacher:
        from pipelines.ready.teacher import scorer

        _report(bench, "The teacher", scorer(bench.options.teacher))


def against_fasttext(bench):
    predicting.bulk(bench, "ready", "predict with ready")


def against_bert(bench):
    ours, theirs = bench.size(1_000_000, 20_000), bench.size(2000, 64)
    times = isolated(_race_bert, bench.texts(ours), theirs, bench.repeats)
    work, peer = (
        "Predicting a list of raw texts, `ready`",
        f"bert-base-chinese, from {count(theirs)}",
    )
    slow = times["peer"] * ours / theirs
    compare(work, f"{count(ours)} messages", times["ours"], peer, slow, "ready over BERT")


def _race_bert(column, rows, repeats):
    from pipelines.ready.teacher import START, scorer

    texts, ours, theirs = column.to_pylist(), SentimentClassifier.load("ready"), scorer(START)
    return race(
        {"ours": lambda: ours.predict(texts), "peer": lambda: theirs(texts[:rows])}, repeats
    )


BENCHMARKS = {
    "ready": ready,
    "snownlp": snownlp,
    "teacher": teacher,
    "predict": against_fasttext,
    "predict-bert": against_bert,
    "start": partial(predicting.start, model="ready"),
}
ON_REQUEST = set()
