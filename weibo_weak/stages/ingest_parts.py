"""Rows as they were read, gathered into parts and cleaned."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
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


class _Piece(NamedTuple):
    """Some rows in memory of their own. `texts` has only the `needed` ones."""

    texts: pa.Array
    others: pa.Table
    needed: Flags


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
        self._pieces: list[_Piece] = []
        self._files: list[tuple[str, int]] = []
        self._rows = self._bytes = self._converted_bytes = 0

    def parts(self, batches: Iterable[tuple[str, pl.DataFrame, pa.Array]]) -> Iterator[Messages]:
        """Each batch is the name of a file, the rows of a `RowBatch`, and their scores."""
        for name, batch, scores in batches:
            columns = [batch[role] for role in ("text", "id", "date", "stars")]
            columns += [column_text(batch[str(at)]) for at in range(len(self._kept))]
            rows, start = pl.DataFrame(columns), 0
            while start < rows.height:
                stop = min(rows.height, start + PART_ROWS - self._rows)
                self._add(name, rows[start:stop], scores[start:stop])
                start = stop
                if self._rows == PART_ROWS or self._bytes >= PART_BYTES:
                    yield self._finish()
        if self._rows:
            yield self._finish()

    def _add(self, name: str, rows: pl.DataFrame, scores: pa.Array) -> None:
        self._frames.append(rows)
        self._scores.append(scores)
        self._files.append((name, rows.height))
        self._rows += rows.height
        self._bytes += int(rows.estimated_size())
        if self._bytes - self._converted_bytes > BLOCK // 4 or len(self._frames) >= _MOST_FRAMES:
            self._convert()

    def _convert(self) -> None:
        """Take what is needed from the latest rows, while their block is still in the cache."""
        rows = pl.concat(self._frames) if len(self._frames) > 1 else self._frames[0]
        columns = {column.name: column for column in rows}
        columns["stars"] = parse_stars(columns["stars"])
        texts = Strings.of(columns.pop("text").to_arrow())
        arrays = {name: column.to_arrow() for name, column in columns.items()}
        others = pa.table({**arrays, "scores": pa.chunked_array(self._scores)})
        needed = np.ones(texts.rows, np.bool_)
        if self._sieve:
            needed = self._sieve(texts, others)
            texts = texts.only(needed)
        self._pieces.append(_Piece(texts.to_arrow(), others, needed))
        self._frames, self._scores, self._converted_bytes = [], [], self._bytes

    def _finish(self) -> Messages:
        """Texts and dates are read a part at a time, since each call has patterns to prepare."""
        if self._frames:
            self._convert()
        texts, tables, flags = zip(*self._pieces, strict=True)
        names, sizes = zip(*self._files, strict=True)
        self._pieces, self._files = [], []
        self._rows = self._bytes = self._converted_bytes = 0
        every, needed = pa.concat_tables(tables), np.concatenate(flags)
        rows = every if needed.all() else every.filter(needed)
        own, quoted = (each.to_arrow() for each in clean(Strings.of(pa.chunked_array(texts))))
        written = filled(pl.Series(rows["date"]))
        if rows is not every and need_company(written):
            dates = parse_dates(filled(pl.Series(every["date"])), self._settings).filter(needed)
        else:
            dates = parse_dates(written, self._settings)
        some = written.gather_every(1 + len(written) // 200)
        self.counts[NUMBER_DATES] += int(some.str.contains(SINCE_1970).sum())
        self.counts[UNREAD_DATES] += dates.null_count() - written.null_count()
        self.counts[ROWS] += every.num_rows
        columns = [filled(pl.Series(rows["id"])).to_arrow(), own, quoted, dates.to_arrow()]
        columns += [Strings.of(names).to_arrow().take(np.repeat(range(len(names)), sizes)[needed])]
        columns += rows.select(["stars", "scores", *map(str, range(len(self._kept)))]).columns
        table = pa.Table.from_arrays(columns, [*MESSAGES.columns, *self._kept])
        return Messages(table, every.num_rows - rows.num_rows)
