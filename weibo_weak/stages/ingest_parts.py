"""Rows as they were read, gathered into parts and cleaned."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import polars as pl
import pyarrow as pa

from weibo_weak.datasets import MESSAGES
from weibo_weak.readers.cells import column_text, filled, parse_stars
from weibo_weak.readers.dates import SINCE_1970, need_company, parse_dates
from weibo_weak.readers.input_files import BLOCK
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.columns import stored_names
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import Flags, clean

ROWS = "rows"
NUMBER_DATES = "dates as numbers"
UNREAD_DATES = "unread dates"
PART_ROWS = 250_000
PART_BYTES = 48 << 20
_MOST_FRAMES = 1000

# From raw texts and a table of their `stars` and `scores` to the rows that are needed.
Sieve: TypeAlias = Callable[[Strings, pa.Table], Flags]


class Messages(NamedTuple):
    """One part in the columns of a `messages` folder, less the `sifted` rows."""

    table: pa.Table
    sifted: int


class PartMaker:
    """Makes parts of rows, whichever files they are from. A `sieve` changes no part's bounds.

    Attributes:
        counts: Of all the rows so far, and of the dates of those that passed the sieve.
    """

    def __init__(self, settings: IngestSettings, sieve: Sieve | None = None) -> None:
        self._settings, self._sieve = settings, sieve
        self._kept = stored_names(settings.keep, MESSAGES.columns)
        self.counts: Counter[str] = Counter()
        self._frames: list[pl.DataFrame] = []
        self._scores: list[pa.Array] = []
        self._tables: list[pa.Table] = []
        self._rows = self._bytes = self._converted_bytes = 0

    def parts(self, batches: Iterable[tuple[str, pl.DataFrame, pa.Array]]) -> Iterator[Messages]:
        """Each batch is the name of a file, the rows of a `RowBatch`, and their scores."""
        for name, batch, scores in batches:
            columns = [batch[role] for role in ("text", "id", "date", "stars")]
            columns += [column_text(batch[str(at)]) for at in range(len(self._kept))]
            file = pl.Series("file", [name]).new_from_index(0, batch.height)
            rows, start = pl.DataFrame([*columns, file]), 0
            while start < rows.height:
                stop = min(rows.height, start + PART_ROWS - self._rows)
                self._add(rows[start:stop], scores[start:stop])
                start = stop
                if self._rows == PART_ROWS or self._bytes >= PART_BYTES:
                    yield self._finish()
        if self._rows:
            yield self._finish()

    def _add(self, rows: pl.DataFrame, scores: pa.Array) -> None:
        self._frames.append(rows)
        self._scores.append(scores)
        self._rows += rows.height
        self._bytes += int(rows.drop("file").estimated_size())
        if self._bytes - self._converted_bytes > BLOCK // 4 or len(self._frames) >= _MOST_FRAMES:
            self._convert()

    def _convert(self) -> None:
        """Take what is needed from the latest rows, while their block is still in the cache."""
        every, scores = pl.concat(self._frames), pa.chunked_array(self._scores)
        self._frames, self._scores, self._converted_bytes = [], [], self._bytes
        texts, rows = Strings.of(every["text"].to_arrow()), every.drop("text", "stars")
        signals = pa.table({"stars": parse_stars(every["stars"]).to_arrow(), "scores": scores})
        needed = self._sieve(texts, signals) if self._sieve else None
        if needed is not None:
            texts, rows, signals = texts.only(needed), rows.filter(needed), signals.filter(needed)
        written = filled(rows["date"])
        if needed is not None and need_company(written):
            dates = parse_dates(filled(every["date"]), self._settings).filter(needed)
        else:
            dates = parse_dates(written, self._settings)
        self.counts[NUMBER_DATES] += int(written.head(20).str.contains(SINCE_1970).sum())
        self.counts[UNREAD_DATES] += dates.null_count() - written.null_count()
        ours = [filled(rows["id"]).to_arrow(), texts.to_arrow(), dates.to_arrow()]
        kept = (rows[str(at)].to_arrow() for at in range(len(self._kept)))
        names = [name for name in MESSAGES.columns if name != "quoted"]
        columns = [*ours, rows["file"].to_arrow(), *signals.columns, *kept]
        self._tables.append(pa.Table.from_arrays(columns, [*names, *self._kept]))

    def _finish(self) -> Messages:
        """Texts are cleaned a part at a time, since each call has patterns to prepare."""
        if self._frames:
            self._convert()
        table, rows = pa.concat_tables(self._tables), self._rows
        self._tables, self._rows, self._bytes, self._converted_bytes = [], 0, 0, 0
        self.counts[ROWS] += rows
        own, quoted = (texts.to_arrow() for texts in clean(Strings.of(table["text"])))
        at = MESSAGES.columns.index("text")
        table = table.set_column(at, "text", own).add_column(at + 1, "quoted", quoted)
        return Messages(table, rows - table.num_rows)
