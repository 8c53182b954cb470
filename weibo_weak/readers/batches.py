"""What a reader is, and the batches of rows that it yields."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, Self

import polars as pl
import pyarrow as pa

from weibo_weak.readers import limits
from weibo_weak.readers.cells import Schema, column_text
from weibo_weak.readers.content import Sample, choose_by_content
from weibo_weak.readers.decoding import TextFile
from weibo_weak.readers.fields import ROLES, Fields
from weibo_weak.readers.input_files import InputFile, Span
from weibo_weak.recipe import IngestSettings

DAMAGED_JSON = "damaged JSON"
INVALID_BYTES = "invalid bytes"
NO_TEXT = "no text field"
RAGGED = "ragged row"
REPEATED_HEADER = "repeated header"
TOO_DEEP = "nested too deeply"
TOO_LONG = "too long"
UNCLOSED_QUOTE = "unclosed quote"
# How a remark starts if it is about a sheet or table that was not read.
PASSED_OVER = "passed over"
NEW_HEADER = "followed a header that changes midway"
# Rows rejected for these reasons never held a message.
NOT_DAMAGE = (NO_TEXT, REPEATED_HEADER)


class Rejected(NamedTuple):
    """A row that was not read.

    `number` counts from 1 in `unit`s, such as lines. `rows_before` counts the rows of its batch.
    """

    source: str
    unit: str
    number: int
    reason: str
    raw: str
    rows_before: int = 0

    @classmethod
    def of(cls, source: str, unit: str, number: int, reason: str, raw: bytes | str) -> Self:
        """A rejected row with the start of its content, in a form that can be stored."""
        data = raw if isinstance(raw, bytes) else raw[:10_000].encode(errors="backslashreplace")
        shown = data[:30_000].rstrip(b"\r\n").decode(errors="backslashreplace")
        return cls(source, unit, number, reason, shown)

    @property
    def is_damaged(self) -> bool:
        """Whether the row may have been a message."""
        return self.reason not in NOT_DAMAGE

    def after(self, rows: int) -> Self:
        """The same row, placed after so many `rows` of a batch."""
        return self._replace(rows_before=rows)

    def to_json(self) -> dict[str, str]:
        """The row as `rejected.jsonl` holds it."""
        position = f"{self.unit} {self.number}"
        return {"source": self.source, "position": position, "reason": self.reason, "raw": self.raw}


@dataclass
class RowBatch:
    """Rows of one source, in order.

    Attributes:
        rows: A text column for each role (`text` is raw and never null), then the columns that
            were asked for, by their position: `0`, `1` and so on. Last come the
            `p_<class>` columns as text, and the `scores` of stored messages, if there are any.
        fields: The source's columns and their roles.
        rejected: The rows in this stretch of the source that were not read.
        remarks: Counts of what was mended or passed over, by a phrase that says what.
        lines: The lines in this stretch, for a reader that can start in mid-file.
        typed: The columns that were asked for, by name, if the source has types of its own.
    """

    rows: pl.DataFrame
    fields: Fields
    rejected: list[Rejected] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)
    lines: int = 0
    typed: dict[str, pa.ChunkedArray] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pl.DataFrame, fields: Fields, wanted: Sequence[str]) -> Self:
        """Take the roles and the `wanted` columns from a table with the source's own names."""
        nulls = pl.Series([None], dtype=pl.String).new_from_index(0, table.height)

        def first(names: Sequence[str]) -> pl.Series:
            # By name and not by expression, in which a name such as `*` would be a pattern.
            column = nulls
            for name in names:
                if name in table and column.null_count() == len(column):
                    column = table[name]
                elif name in table and column.has_nulls() and table[name].count():
                    column = column.zip_with(column.is_not_null(), table[name])
            return column

        columns = {role: first(fields.roles[role]) for role in ROLES}
        written = [name for name in fields.roles["text"] if name in table and table[name].count()]
        for name in written[1:]:
            is_filled = (columns["text"].str.strip_chars() != "").fill_null(False)
            columns["text"] = columns["text"].zip_with(is_filled, first([name]))
        if columns["text"].has_nulls():
            columns["text"] = columns["text"].fill_null("")
        if fields.roles["quoted"]:
            chains = table["quoted"]
            is_chain = chains.str.starts_with("//@").fill_null(False)
            columns["text"] = (columns["text"] + " " + chains).zip_with(is_chain, columns["text"])
        columns |= {str(number): first([name]) for number, name in enumerate(wanted)}
        columns |= {name: table[name] for name in fields.roles["probability"]}
        return cls(pl.DataFrame(columns), fields)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Neighbouring batches as one."""
        starts = accumulate((batch.rows.height for batch in batches), initial=0)
        return cls(
            pl.concat([batch.rows for batch in batches], how="diagonal"),
            next((batch for batch in batches if batch.fields.text), batches[0]).fields,
            [
                row.after(start + row.rows_before)
                for batch, start in zip(batches, starts, strict=False)
                for row in batch.rejected
            ],
            sum((batch.remarks for batch in batches), Counter()),
            sum(batch.lines for batch in batches),
        )


class Reader(ABC):
    """One container. Making or reading one raises `NoMessages` before it yields any row."""

    format: str
    encoding: str | None = None
    unit = "line"
    # Whether `batches` takes a span of bytes. Spans that cover a file give each row once.
    is_splittable = False
    # Whether empty cells, or a blank line among bare texts, count as a row, as in `predict`.
    keeps_blank_rows = False
    # Whether dates that are numbers count from 1970 on the writer's own clock.
    has_clock_times = False

    def __init__(self, source: InputFile, settings: IngestSettings) -> None:
        self.source = source
        self.settings = settings
        # Phrases that say what was chosen or assumed for the whole file.
        self.notes: set[str] = set()

    @abstractmethod
    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        """The rows, a few megabytes at a time."""

    @abstractmethod
    def schema(self) -> Schema:
        """Every column of the source, with a type that fits all its rows."""

    def reject(self, number: int, reason: str, raw: bytes | str, unit: str = "") -> Rejected:
        """The record of a row of this file that is not read."""
        return Rejected.of(self.source.name, unit or self.unit, number, reason, raw)

    def choose(self, sample: Sample) -> IngestSettings:
        """The settings, with the columns that the first cells decide where their names do not."""
        return choose_by_content(sample, self.settings, self.source.name, self.notes)

    def drop_bad_texts(
        self, batch: RowBatch, raw: pl.Series, numbers: pl.Series, is_lost: pl.Series
    ) -> pl.Series:
        """Reject the rows whose text `is_lost` or too long, and tell which rows are left."""
        is_long = batch.rows["text"].str.len_bytes() > limits.MESSAGE_BYTES
        is_good = ~(is_lost | is_long)
        for before, at in enumerate((~is_good).arg_true()):
            is_invalid = column_text(raw[at : at + 1]).has_nulls()
            reason = INVALID_BYTES if is_invalid else TOO_LONG if is_long[at] else RAGGED
            batch.rejected.append(self.reject(numbers[at], reason, raw[at]).after(at - before))
        if batch.rejected:
            batch.rows = batch.rows.filter(is_good)
        return is_good


class TextReader(Reader):
    """The reader of a container that is text."""

    def __init__(self, file: TextFile, settings: IngestSettings) -> None:
        super().__init__(file.source, settings)
        self.file, self.encoding = file, file.encoding


def remark_notes(name: str, remarks: Mapping[str, int]) -> list[str]:
    """Remarks as sentences. A phrase about rows has `{}` where their number goes."""
    return [
        f"{name}: {phrase.replace('{}', f'{count:,} row' + 's' * (count > 1))}."
        for phrase, count in remarks.items()
        if count
    ]
