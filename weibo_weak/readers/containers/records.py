"""The base of the readers that get each row as a Python dictionary: slow, but tolerant."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from types import NoneType
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from weibo_weak.readers import limits
from weibo_weak.readers.batches import INVALID_BYTES, NO_TEXT, TOO_LONG, Reader, Rejected, RowBatch
from weibo_weak.readers.cells import TEXT, Schema, as_text, unnamed, widen
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.fields import NO_ROWS, ROLES, Fields, NoMessages, choose_fields, no_text
from weibo_weak.readers.input_files import BLOCK, Span

BROKEN_CHARACTER = "removed a broken character from {}"
_SURROGATE = re.compile("[\ud800-\udfff]")
_BATCH_ROWS = 20_000
_FIELDS: dict[type, pa.Field] = {
    NoneType: unnamed(pa.null()),
    bool: unnamed(pa.bool_()),
    int: unnamed(pa.int64()),
    float: unnamed(pa.float64()),
    **dict.fromkeys((dict, list), unnamed(TEXT, holds_json=True)),
    datetime: unnamed(pa.timestamp("us")),
    date: unnamed(pa.date32()),
    str: unnamed(TEXT),
}


class Record(NamedTuple):
    """A row and where it is. An empty `unit` stands for the reader's own.

    `fields` are given where the sheets or tables of one file each have their own choice.
    """

    number: int
    values: dict[str, Any]
    unit: str = ""
    fields: Fields | None = None


# A string is a remark: see `RowBatch.remarks`.
Item = Record | Rejected | str


class RecordReader(Reader):
    """A reader that only has to yield records."""

    @abstractmethod
    def records(self) -> Iterator[Item]:
        """Every row of the source, read or rejected."""

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        batches = gather(self, self.records(), wanted)
        first = next(batches)
        if not (first.fields.columns or first.rejected):
            raise NoMessages(f"{self.source.name}: {NO_ROWS}")
        if first.rows.is_empty() and all(row.reason == NO_TEXT for row in first.rejected):
            raise no_text(self.source.name, first.fields.columns, self.settings)
        yield first
        yield from batches

    def schema(self) -> Schema:
        return schema_of(self, self.records())


def schema_of(reader: Reader, items: Iterable[Item]) -> Schema:
    """The columns of the messages among `items`."""
    schema: Schema = {}
    shapes = set()
    for item in items:
        if isinstance(item, Record):
            names, kinds = shape = tuple(item.values), tuple(map(_type_of, item.values.values()))
            if shape not in shapes and (item.fields or choose_fields(names, reader.settings)).text:
                shapes.add(shape)
                widen(schema, dict(zip(names, map(_FIELDS.__getitem__, kinds), strict=True)))
    return schema


def gather(reader: Reader, items: Iterable[Item], wanted: Sequence[str]) -> Iterator[RowBatch]:
    """`items` as one batch or more."""
    builder = _BatchBuilder(reader, wanted)
    for item in items:
        builder.add(item)
        if builder.size > BLOCK or len(builder.rows) + len(builder.rejected) >= _BATCH_ROWS:
            yield builder.batch()
            builder = _BatchBuilder(reader, wanted, builder.fields)
    yield builder.batch()


class _BatchBuilder:
    def __init__(self, reader: Reader, wanted: Sequence[str], fields: Fields | None = None) -> None:
        self.reader, self.wanted = reader, wanted
        self.fields = fields or choose_fields((), reader.settings)
        self.rows: list[list[str | None]] = []
        self.probabilities: dict[str, dict[int, Any]] = {}
        self.rejected: list[Rejected] = []
        self.remarks: Counter[str] = Counter()
        self.size = 0

    def add(self, item: Item) -> None:
        if isinstance(item, str):
            self.remarks[item] += 1
        elif isinstance(item, Rejected):
            self.rejected.append(item.after(len(self.rows)))
        elif reason := self._add_row(item.values, item.fields):
            raw = as_text(item.values) or ""
            self.add(self.reader.reject(item.number, reason, raw, item.unit))

    def _add_row(self, values: dict[str, Any], fields: Fields | None) -> str | None:
        """Add a row, or return the reason why not."""
        fields = fields or choose_fields(tuple(values), self.reader.settings)
        if not self.fields.text and (fields.text or not self.fields.columns):
            self.fields = fields
        if all(isinstance(values[name], dict | list) for name in fields.roles["text"]):
            return NO_TEXT
        original = values
        if isinstance(values.get("longText"), dict | bool):
            values = {**values, "longText": _nested(values, "longText.longTextContent")}
        row = [_first(values, fields.roles[role], role == "text") for role in ROLES]
        row[0] = text = row[0] or ""
        if fields.roles["quoted"] and str(values["quoted"]).startswith("//@"):
            row[0] = f"{text} {values['quoted']}"
        if len(text.encode(errors="ignore")) > limits.MESSAGE_BYTES:
            return TOO_LONG
        row += [as_text(_nested(original, name)) for name in self.wanted]
        content = "".join(filter(None, row))
        if _SURROGATE.search(content):
            if len(_SURROGATE.findall(text)) > 3:
                return INVALID_BYTES
            row = [cell and _SURROGATE.sub("", cell) for cell in row]
            self.remarks[BROKEN_CHARACTER] += 1
        for name in fields.roles["probability"]:
            self.probabilities.setdefault(name, {})[len(self.rows)] = values[name]
        self.rows.append(row)
        self.size += 2 * len(content)
        return None

    def batch(self) -> RowBatch:
        names = [*ROLES, *map(str, range(len(self.wanted)))]
        columns = zip(*self.rows, strict=True) if self.rows else [()] * len(names)
        series = [pl.Series(*pair, dtype=pl.String) for pair in zip(names, columns, strict=True)]
        for name, cells in self.probabilities.items():
            texts = (printable(as_text(cells.get(row)) or "") for row in range(len(self.rows)))
            series.append(pl.Series(printable(name), texts, pl.String))
        return RowBatch(pl.DataFrame(series), self.fields, self.rejected, self.remarks)


def _type_of(value: Any) -> type:
    """The key of a value in `_FIELDS`."""
    if isinstance(value, float) and value != value:
        return NoneType
    is_too_long = isinstance(value, int) and abs(value) >= 1 << 63
    return type(value) if type(value) in _FIELDS and not is_too_long else str


def _first(values: dict[str, Any], names: Sequence[str], is_text: bool) -> str | None:
    for name in names:
        text = None if is_text and isinstance(values[name], dict | list) else as_text(values[name])
        if text and (name == names[-1] or text.strip()):
            return text
    return None


def _nested(values: Any, name: str) -> Any:
    """The value of `name`, which may be a path such as `user.screen_name`."""
    for key in [name] if name in values else name.split("."):
        values = values.get(key) if isinstance(values, dict) else None
    return values
