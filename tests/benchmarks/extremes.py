"""Inputs that strain memory: one text repeated without end, many classes, and other sources."""

import numpy as np
import polars as pl

import weibo_weak
from tests.benchmarks import product
from tests.benchmarks.measure import isolated, seconds, take_peak
from tests.benchmarks.tables import check, count, duration

_FILE_ROWS = 1_000_000


def _write(folder, rows, make):
    """Files of `make(first, size)`, so that making a dump takes no more memory than reading it."""
    folder.mkdir()
    for first in range(0, rows, _FILE_ROWS):
        make(first, min(_FILE_ROWS, rows - first)).write_parquet(folder / f"{first:09}.parquet")
    return folder


def _peaks(bench, name, make, settings=None, until="pretrain", extra=()):
    peaks, sizes = [], (bench.size(2_000_000, 20_000), bench.size(10_000_000, 100_000))
    for rows in sizes:
        with bench.scratch() as folder:
            dump = [_write(folder / "dump", rows, make), *extra]
            costs = product.run(None, dump=dump, out=folder / "run", settings=settings, until=until)
        peaks.append(costs["label"].peak if until == "label" else costs.peak())
    check(f"Peak memory, {name}, {count(sizes[1])} messages", peaks[1] / 1e9, " GB", most=1.5)
    check(f"The same, over that at {count(sizes[0])}", peaks[1] / peaks[0], "x", most=1.25)


def lottery(bench):
    def make(first, size):
        user = pl.int_range(first, first + size).cast(pl.String)
        return pl.select(id=user, text="今天一定要是我啊[爱你]//@用户" + user + ":好运第" + user)

    _peaks(bench, "`label` on one repeated text", make, until="label", extra=bench.dump[:1])


def other_sources(bench):
    texts = bench.messages["text"].str.replace_all(r"\[\w+\]", "")
    settings = {"label.per_class": bench.size(50_000, 500), "label.unlabelled": 50_000}

    def plain(first, size):
        number = pl.int_range(first, first + size).cast(pl.String)
        return (
            texts.sample(size, with_replacement=True, seed=first)
            .to_frame()
            .select(number.alias("id"), text=number + pl.col("text"))
        )

    def emoji(first, size):
        faces = pl.Series(["👍", "😡", "", ""]).sample(size, with_replacement=True, seed=first)
        return plain(first, size).with_columns(text=faces + pl.col("text"))

    def scores(first, size):
        chances = np.random.default_rng(first).dirichlet([1, 1, 1], size)
        return plain(first, size).hstack(pl.DataFrame(chances, ["p_a", "p_b", "p_c"], orient="row"))

    _peaks(bench, "emoji to a model", emoji, settings)
    _peaks(bench, "scores to a model", scores, {**settings, "label.sources": "scores"})


def many_classes(bench):
    start, rows = bench.finished("default") / "pretrained", bench.size(50_000, 1000)
    texts = bench.messages["text"].unique(maintain_order=True).head(rows)
    with bench.scratch() as folder:
        labels = "class " + (texts.str.head(1).hash() % 100).cast(pl.String)
        pl.DataFrame({"text": texts, "label": labels}).write_parquet(folder / "gold.parquet")
        time, peak = isolated(_finetune, start, folder)
    name = f"Peak memory, `finetune` on {count(rows)} rows of 100 classes ({duration(time)})"
    check(name, peak / 1e9, " GB", most=2)


def _finetune(start, folder):
    gold = folder / "gold.parquet"
    return seconds(lambda: weibo_weak.finetune(start, folder / "model", gold=gold)), take_peak()
