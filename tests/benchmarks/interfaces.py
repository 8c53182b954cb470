"""Each command, and the Python API with each kind of column."""

from functools import partial
from pathlib import Path
from time import perf_counter

import weibo_weak
from tests.benchmarks.containers import write
from tests.benchmarks.measure import python, race
from tests.benchmarks.predicting import MESSAGE
from tests.benchmarks.product import command
from tests.benchmarks.tables import Table, check, count, duration

_TABLE = Table("On all cores. A command's time includes its start.", "Work", "Time", "Remark")


def _time(name, words, repeats, remark="", outputs=(), warm=False):
    times = race({name: partial(command, *words)}, repeats, outputs=outputs, warm=warm)
    _TABLE.row(name, duration(times[name]), remark)


def stages(bench):
    split, remark = bench.split, f"from {count(len(bench.messages))} real messages"
    for recipe in ("paper", "default"):
        run, chosen = bench.finished(recipe), ("--recipe", recipe)
        dev = ("--dev", split.dev) if recipe == "paper" else ()
        for verb, *words in (
            ("ingest", *bench.dump),
            ("label", run / "messages", *chosen),
            ("segment", run / "distant", *chosen),
            ("vocab", run / "tokens", *chosen),
            ("encode", run / "tokens", run / "vocab"),
            ("pretrain", run / "shards", *dev, *chosen),
            ("finetune", run / "pretrained", "--gold", split.train, "--dev", split.dev),
        ):
            with bench.scratch() as out:
                _time(f"`{verb}`, {recipe}", [verb, *words, "--out", out], 1, remark)
        _time(f"`evaluate`, {recipe}", ["evaluate", run / "model", split.test], 1)


def predict_files(bench):
    model, messages = bench.finished("default") / "model", bench.messages.head(500_000)
    with bench.scratch() as folder:
        source = write(messages, folder / "posts.jsonl")
        for suffix in ("parquet", "jsonl", "csv"):
            words = ["predict", model, source, "--out", folder / f"predicted.{suffix}"]
            _time(f"`predict`, jsonl to {suffix}", words, 1, f"{count(len(messages))} messages")


def api(bench):
    classifier = weibo_weak.SentimentClassifier.load(bench.finished("default") / "model")
    column = bench.messages["text"].head(bench.size(200_000, 5000))
    columns = {"list": column.to_list(), "pandas": column.to_pandas(), "Polars": column}
    for call in (classifier.predict, weibo_weak.Segmenter().cut):
        works = {kind: partial(call, texts) for kind, texts in columns.items()}
        for kind, time in race(works, bench.repeats).items():
            remark = f"{count(len(column))} messages, {count(len(column) / time)} a second"
            _TABLE.row(f"`{call.__qualname__}`, {kind}", duration(time), remark)


def study(bench):
    run, split = bench.finished("paper"), bench.split
    gold = "--gold", split.train
    for verb, *words in (
        ("experiment", *gold, "--dev", split.dev, "--test", split.test),
        ("audit", *gold),
        ("report",),
    ):
        _time(f"`{verb}`, paper", [verb, run, *words], 1)


def help_page(bench):
    _time("`--help`", ["--help"], bench.repeats, warm=True)
    log = python("-X", "importtime", "-m", "weibo_weak", "--help")
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    heavy = imported & {"numba", "polars", "jieba"}
    check("Of Numba, Polars and jieba, imported by `--help`", len(heavy), "", most=0)


def first_run(bench):
    model = bench.finished("default") / "model"
    for verb, name in (("predict", "ready"), ("predict", model), ("demo", "")):
        with bench.scratch() as folder:
            caches = {key: str(folder / key) for key in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
            for state in ("empty", "warm"):
                words = [name] if verb == "predict" else ["--out", folder / state]
                start = perf_counter()
                log = command(verb, *words, stdin=MESSAGE, environment=caches)
                time = perf_counter() - start
                remark = "announces compiling" if "Compiling" in log else "no word of compiling"
                _TABLE.row(f"`{verb}` {Path(name).name}, {state} caches", duration(time), remark)
