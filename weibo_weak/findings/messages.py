"""The messages of a crawl, each with its row number and its place in a random order."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.findings.results import TABLES
from weibo_weak.findings.sheets import COLUMNS
from weibo_weak.readers.cells import column_text
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.walk import PathWalk, first_few, tally_notes
from weibo_weak.recipe import IngestSettings, PathLike
from weibo_weak.scoring.outputs import find_inputs
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import is_placeholder

_BATCH_ROWS = 20_000


class Crawl:
    """A file, folder or glob, read once. `dropped` and `columns` fill up as it is read.

    Sheets, predictions and tables of findings that lie in the crawl's folder are no part of it.
    Nor is `sheet`, whatever its columns. Some file must have the column `required`.
    """

    def __init__(
        self,
        source: PathLike,
        settings: IngestSettings,
        sheet: PathLike | None,
        required: str | None = None,
    ) -> None:
        self.source, self.settings, self.dropped = source, settings, Counter[str]()
        self.columns: dict[str, None] = {}
        self.files, omitted = find_inputs(source, [COLUMNS, *TABLES.values()])
        self._outputs = sorted(printable(file.name) for file in omitted)
        if sheet and len(self.files) > 1:
            omitted |= {Path(sheet).resolve()}
        self.files -= omitted
        self._walk = PathWalk(source, settings, omitted)
        self._omitted, self._required = omitted, required

    def batches(self, column: str | None = None, seed: int = 0) -> Iterator[pl.DataFrame]:
        """Rows with a message: `row`, `rank`, `text`, `date`, and the `column` as `value`."""
        before = messages = 0
        for _, batch in self._walk.batches([column] if column else [], keep_blank_rows=True):
            self.dropped.update(row.reason for row in batch.rejected)
            self.columns |= dict.fromkeys(batch.fields.columns)
            if batch.rows.height:
                self._check_required()
            places = np.arange(batch.rows.height)
            gaps = np.searchsorted([row.rows_before for row in batch.rejected], places, "right")
            numbers = before + 1 + places + gaps
            before += len(places) + len(batch.rejected)
            rows = batch.rows.select(
                "text",
                "date",
                value=column_text(batch.rows["0"]) if column else pl.lit(None, pl.String),
                row=numbers,
                rank=_ranks(numbers, seed),
            )
            for part in map(self._with_a_message, rows.iter_slices(_BATCH_ROWS)):
                messages += part.height
                yield from [part] if part.height else []
        if not messages:
            raise InputError(f"{self.source} has no row with a text. Check --text-column.")

    @property
    def notes(self) -> list[str]:
        """Sentences about the files that were skipped and the rows that were mended."""
        notes = tally_notes(self._walk.tallies)
        if names := ", ".join(first_few(self._outputs)):
            notes.append(f"Skipped, as sheets or earlier results: {names}.")
        return notes

    def _check_required(self) -> None:
        """If the first rows lack the column, look ahead, which is much quicker than scoring."""
        name, self._required = self._required, None
        if name is None or name in self.columns:
            return
        found = {**self.columns, **PathWalk(self.source, self.settings, self._omitted).schema()}
        if name not in found:
            columns = ", ".join(first_few(list(found)))
            raise InputError(f"{self.source}: no column `{name}` among {columns}. Correct --by.")

    def _with_a_message(self, rows: pl.DataFrame) -> pl.DataFrame:
        is_empty = (rows["text"].str.strip_chars_start().str.len_bytes() == 0).to_numpy()
        is_notice = is_placeholder(Strings.of(rows["text"]))
        self.dropped += Counter(
            {"empty": int(is_empty.sum()), "deleted post": int(is_notice.sum())}
        )
        unwanted = is_empty | is_notice
        return rows.filter(~unwanted) if unwanted.any() else rows


class RandomRows:
    """The `size` rows of lowest rank so far: a simple random sample, inside any larger one."""

    def __init__(self, size: int) -> None:
        self._size, self._highest = size, np.iinfo(np.uint64).max
        self._held: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        """Consider more rows."""
        self._held.append(detached(rows.filter(pl.col("rank") <= self._highest)))
        if sum(map(len, self._held)) > 1.5 * self._size:
            self._held = [detached(self.rows())]
            self._highest = self._held[0]["rank"][-1]

    def rows(self) -> pl.DataFrame:
        """The sample, lowest rank first."""
        return pl.concat(self._held).sort("rank").head(self._size)


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy. Filtered texts would otherwise keep the whole of their batch in memory."""
    return pl.DataFrame(rows.to_arrow())


def _ranks(numbers: NDArray[np.int64], seed: int) -> NDArray[np.uint64]:
    """SplitMix64. Sheets are extended by it, so it never changes, as NumPy's generators may."""
    start = np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    state = start + numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state
