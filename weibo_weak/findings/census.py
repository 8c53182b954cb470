"""One pass over a crawl: sums of probabilities, a random sample, and the gold's rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from weibo_weak.errors import InputError
from weibo_weak.findings.messages import Crawl, RandomRows, detached
from weibo_weak.findings.repeats import Repeats, message_keys
from weibo_weak.models.batches import batches_of
from weibo_weak.models.model import Model
from weibo_weak.readers.cells import filled
from weibo_weak.readers.dates import parse_dates
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.identity import Hashes

SAMPLE_ROWS = 50_000
MOST_GROUPS = 100_000
# A column for each class of the model, by its position: a name could be anything.
PROBABILITIES = pl.col(r"^p\d+$")


@dataclass(frozen=True)
class Census:
    """What is kept of a crawl. Its size does not depend on that of the crawl.

    A table of messages has `row`, `rank`, `text`, `day`, `value`, the `PROBABILITIES`,
    `predicted`, `unknown`, `key`, `repeat_key` and `is_repeat`. A table of sums has `rows` and the
    `PROBABILITIES`, and leaves repeats out if that was asked for.

    Attributes:
        unread_dates: The messages whose date is there but cannot be read.
        unread_date: The first such date.
        days: Sums for each `day`. That of undated messages is null.
        values: Sums for each `value` of the column that was asked for.
        predictions: How often each class was the likeliest, among the summed messages.
        sample: Messages drawn at random, repeats included.
        gold: For each key of the gold, as many of its messages as the gold has, drawn at random.
    """

    messages: int
    repeats: int
    unknown: int
    unread_dates: int
    unread_date: str
    days: pl.DataFrame
    values: pl.DataFrame
    predictions: list[int]
    sample: pl.DataFrame
    gold: pl.DataFrame


def take_census(
    crawl: Crawl,
    model: Model,
    column: str | None,
    gold_keys: Hashes,
    without_repeats: bool,
    runtime: Runtime,
) -> Census:
    """Score every message. Threads cut and score, and this one adds up in the crawl's order."""
    sample, repeats = RandomRows(SAMPLE_ROWS), Repeats()
    days, values, gold = _Sums("day"), _Sums("value"), _GoldRows(gold_keys)
    predictions = np.zeros(len(model.classes), np.int64)
    messages = repeated = unknown = unread_dates = 0
    unread_date = ""
    score = partial(_score, model, crawl.settings)
    scored = Runtime(runtime.threads).map(score, crawl.batches(column))
    with runtime.bar("summarize", None, "row") as advance:
        for rows in scored:
            is_repeat = repeats.mark(rows["repeat_key"].to_numpy())
            rows = rows.with_columns(is_repeat=is_repeat)
            unread = rows.drop_in_place("date").filter(rows["day"].is_null()).drop_nulls()
            unread_dates += len(unread)
            unread_date = unread_date or next(iter(unread), "")
            sample.add(rows)
            gold.add(rows)
            counted = rows.filter(~is_repeat) if without_repeats else rows
            days.add(counted)
            values.add(counted)
            if values.table.height > MOST_GROUPS:
                raise InputError(
                    f"{crawl.source}: `{column}` has more than {MOST_GROUPS:,} different values. "
                    "Give --by a column with fewer, or day, week or month."
                )
            predictions += np.bincount(counted["predicted"], minlength=len(predictions))
            messages, repeated = messages + rows.height, repeated + int(is_repeat.sum())
            unknown += int(counted["unknown"].sum())
            advance(rows.height)
    sums = days.table.sort("day"), values.table.sort("value")
    return Census(
        messages,
        repeated,
        unknown,
        unread_dates,
        unread_date,
        *sums,
        predictions.tolist(),
        sample.rows(),
        gold.rows,
    )


def _score(model: Model, settings: IngestSettings, rows: pl.DataFrame) -> pl.DataFrame:
    parts = []
    for texts in batches_of(rows["text"]):
        cut = model.vocabulary.text.segment(texts)
        parts.append((*model.score_segmented(cut), *message_keys(cut)))
    probabilities, unknown, keys, repeat_keys = map(np.concatenate, zip(*parts, strict=True))
    rows = rows.with_columns(date=filled(rows["date"]))
    return rows.with_columns(
        *(pl.Series(f"p{at}", column) for at, column in enumerate(probabilities.T)),
        day=parse_dates(rows["date"], settings).dt.date(),
        value=filled(rows["value"]),
        predicted=probabilities.argmax(axis=1),
        unknown=unknown,
        key=keys,
        repeat_key=repeat_keys,
    )


class _Sums:
    def __init__(self, group: str) -> None:
        self.group, self.table = group, pl.DataFrame()

    def add(self, rows: pl.DataFrame) -> None:
        sums = rows.group_by(self.group).agg(PROBABILITIES.sum(), rows=pl.len().cast(pl.Int64))
        both = pl.concat([self.table, detached(sums)], how="diagonal")
        self.table = both.group_by(self.group).sum()


class _GoldRows:
    """The gold does not say which copy of a repeated message was drawn, so any is as good.

    Those of lowest rank are taken, which are the very ones that `sample` draws by default.
    """

    def __init__(self, keys: Hashes) -> None:
        self._wanted = pl.Series("key", keys).value_counts(name="copies")
        self.rows = pl.DataFrame()

    def add(self, rows: pl.DataFrame) -> None:
        found = rows.join(self._wanted, on="key")
        both = pl.concat([self.rows, found], how="diagonal").sort("rank")
        self.rows = detached(both.filter(pl.int_range(pl.len()).over("key") < pl.col("copies")))
