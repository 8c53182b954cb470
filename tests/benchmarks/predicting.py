"""The default model at work: in bulk, on one message, and from a cold process."""

import polars as pl

import weibo_weak
from tests.benchmarks.measure import isolated, python, race
from tests.benchmarks.peers import fast_text, snow
from tests.benchmarks.product import command
from tests.benchmarks.ratios import compare
from tests.benchmarks.tables import count

MESSAGE = "屏幕很清楚，太满意了"


def distant_lines(run, rows):
    """Labelled distant rows of a finished run, as fastText reads them."""
    distant = pl.read_parquet(run / "distant" / "*.parquet").drop_nulls("label").head(rows)
    return fast_text.lines(distant["text"], distant["label"])


def bulk(bench, model=None, lead="predict"):
    run = bench.finished("default")
    lines = distant_lines(run, 100_000)
    for rows in (bench.size(20_000, 2000), bench.size(1_000_000, 20_000)):
        ours, theirs = isolated(
            _race_bulk, model or run / "model", lines, bench.texts(rows), bench.repeats
        )
        work = f"Predicting a list of raw texts, `{model or 'default'}`"
        peer = "rjieba + fastText, a process a core"
        compare(work, f"{count(rows)} messages", ours, peer, theirs, lead)


def _race_bulk(model, lines, column, repeats):
    texts = column.to_pylist()
    with fast_text.on_all_cores(fast_text.train(lines, epochs=1), texts) as theirs:
        classifier = weibo_weak.SentimentClassifier.load(model)
        times = race({"ours": lambda: classifier.predict(texts), "peer": theirs}, repeats)
    return times["ours"], times["peer"]


def one(bench):
    model, calls = bench.finished("default") / "model", bench.size(300, 30)
    for shortest, longest in ((5, 20), (100, 140)):
        fitting = bench.messages.filter(
            pl.col("text").str.len_chars().is_between(shortest, longest)
        )
        texts = fitting["text"].head(calls).to_list()
        times = isolated(_race_one, model, texts, bench.repeats, cores=1)
        ours, theirs = (total / len(texts) for total in times.values())
        size = f"{shortest} to {longest} characters"
        compare("Predicting one message, model loaded", size, ours, "SnowNLP", theirs, "one")


def _race_one(model, texts, repeats):
    classifier = weibo_weak.SentimentClassifier.load(model)
    works = {
        "ours": lambda: [classifier.predict([text]) for text in texts],
        "peer": lambda: [snow.positivity(text) for text in texts],
    }
    return race(works, repeats)


def start(bench, model=None):
    model = model or bench.finished("default") / "model"
    load = f"import weibo_weak; weibo_weak.SentimentClassifier.load({str(model)!r})"
    works = {
        "peer": lambda: python("-c", f"import jieba; jieba.lcut({MESSAGE!r})"),
        "Python": lambda: python("-c", f"{load}.predict([{MESSAGE!r}])"),
        "command line": lambda: command("predict", model, stdin=MESSAGE),
    }
    times = race(works, 2 * bench.repeats - 1)
    theirs = times.pop("peer")
    for way, ours in times.items():
        work = f"Start to first prediction, {way}"
        compare(work, "1 message", ours, "Python + jieba's first cut", theirs, "start")
