"""JSON lines. A block is read by columns, and only its odd lines are decoded one by one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.readers import limits
from weibo_weak.readers.batches import (
    DAMAGED_JSON,
    INVALID_BYTES,
    TOO_DEEP,
    Rejected,
    RowBatch,
    TextReader,
)
from weibo_weak.readers.cells import TEXT, Schema, is_utf8, pieces_as_text, unnamed, widen
from weibo_weak.readers.containers import json_values
from weibo_weak.readers.containers.json_cells import column_of
from weibo_weak.readers.containers.json_framing import LITERAL, NESTED, Cells, Keys, find_cells
from weibo_weak.readers.containers.records import Item, Record, gather, schema_of
from weibo_weak.readers.decoding import TextFile
from weibo_weak.readers.fields import Fields, choose_fields, may_have_role, no_text
from weibo_weak.readers.input_files import Span
from weibo_weak.recipe import IngestSettings

_LONG_TEXT = r'^\{.*"longTextContent": "([^"\\]*)"'
_FIRST_LINES = 30
_PIECE = 64 << 10
# Below this size, reading line by line is quicker than making a table.
_TINY = 8 << 10
# Cells keep their whole block in memory, so those that fill less than 1 part in so many are copied.
_SPARSE = 4
_TYPES: dict[object, pa.DataType] = {
    pl.Null: pa.null(),
    pl.Boolean: pa.bool_(),
    pl.Int64: pa.int64(),
    pl.Float64: pa.float64(),
}


class JsonLines(TextReader):
    """One message a line, or one page of messages a line."""

    format = "JSONL"

    def __init__(self, file: TextFile, settings: IngestSettings) -> None:
        super().__init__(file, settings)
        self.is_splittable = file.is_seekable
        self.has_clock_times = json_values.is_by_pandas(file.head)
        self.settings = self.choose(
            json_values.sample_of("".join(file.lines[:_FIRST_LINES]) or file.head)
        )
        head = file.head.encode(errors="surrogateescape")
        self._is_tiny = len(head) < _TINY
        self.fields = choose_fields(self._first_keys(head), self.settings)

    def _first_keys(self, head: bytes) -> tuple[str, ...]:
        """The keys of the first messages. A file that has only other values is refused."""
        keys: dict[str, None] = {}
        others: list[Iterable[str]] = []
        for number, item in enumerate(self._parse(head, 0)):
            if keys and number > _FIRST_LINES:
                break
            if isinstance(item, Record) and choose_fields(tuple(item.values), self.settings).text:
                keys.update(dict.fromkeys(item.values))
            elif not (isinstance(item, Rejected) and item.is_damaged):
                others.append(item.values if isinstance(item, Record) else ())
        if others and not keys:
            raise no_text(self.source.name, list(dict.fromkeys(chain(*others))), self.settings)
        return tuple(keys)

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        has_paths = any("." in name and name not in self.fields.columns for name in wanted)
        is_flat = self.fields.text is not None and not has_paths and not self._is_tiny
        is_flat &= "".join([*self.fields.used, *wanted]).isprintable()
        keys, before = Keys(), 0
        for block in self.file.blocks(span and self.file.whole_lines(span)):
            if is_flat:
                parts = self._by_columns(block, keys, before, wanted)
            else:
                parts = [*gather(self, self._parse(block, before), wanted)]
                parts[0].lines = block.count(b"\n")
            batch = RowBatch.join(parts)
            before += batch.lines
            yield batch

    def schema(self) -> Schema:
        schema: Schema = {}
        for block in self.file.blocks():
            if not self._infer(block, schema):
                for piece in _pieces(block):
                    if not self._infer(piece, schema):
                        widen(schema, schema_of(self, self._parse(piece, 0)))
        return schema

    def _infer(self, block: bytes, schema: Schema) -> bool:
        """Widen `schema` by a block, unless it holds lines that are not flat messages."""
        try:
            found = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
            kinds = {n: unnamed(_TYPES.get(k, TEXT), k.is_nested()) for n, k in found.items()}
            text = self.fields.text or ""
            if found.get(text) != pl.String:
                return False
            is_known = all(
                n in schema and (kinds[n].equals(schema[n], True) or found[n] == pl.Null)
                for n in kinds
            )
            if is_known:
                return True
            if pl.read_ndjson(block, schema={text: pl.String})[text].has_nulls():
                return False
        except pl.exceptions.PolarsError:
            return False
        widen(schema, kinds)
        return True

    def _by_columns(
        self, block: bytes, keys: Keys, before: int, wanted: Sequence[str]
    ) -> list[RowBatch]:
        """The rows of a block, with those of its odd lines in their places."""
        lines = block if block.endswith(b"\n") else block + b"\n"
        table, cells = self._table(lines, keys, wanted)
        fields, bounds = self._fields_of(table), cells.bounds
        table, is_row = _with_plain_texts(table, cells, fields.roles["text"], wanted)
        rows = RowBatch.of(table, fields, wanted).rows
        if not is_row.all():
            rows = rows.filter(is_row)
        if rows.estimated_size() < len(block) // _SPARSE:
            rows = pl.DataFrame(rows.to_arrow())
        others = np.flatnonzero(~is_row).tolist()
        odd = [(at, line) for at in others if (line := lines[bounds[at] : bounds[at + 1]]).strip()]
        parts: list[RowBatch] = []
        if len(odd) > rows.height // 100:
            parts += gather(self, self._parse(block, before), wanted)
        else:
            places, done = np.flatnonzero(is_row).searchsorted([at for at, _ in odd]), 0
            for (at, line), place in zip(odd, places.tolist(), strict=True):
                parts.append(RowBatch(rows[done:place], fields))
                parts += gather(self, self._parse(line, before + at), wanted)
                done = place
            parts.append(RowBatch(rows[done:], fields))
        parts[0].lines = len(is_row) - (lines is not block)
        return parts

    def _table(self, lines: bytes, keys: Keys, wanted: Sequence[str]) -> tuple[pl.DataFrame, Cells]:
        """A row for each line, with the `wanted` columns and all that may have a role."""
        if not keys.names:  # The first lines have most keys, so few blocks are scanned twice.
            find_cells(lines[: lines.find(b"\n", min(_TINY, len(lines) - 1)) + 1], keys, [])
        while True:
            later = (k for k in keys.names if may_have_role(k, self.settings) and k.isprintable())
            names = list(dict.fromkeys([*self.fields.used, *sorted(later), *wanted]))
            known, cells = len(keys.names), find_cells(lines, keys, names)
            if not any(k in names or may_have_role(k, self.settings) for k in keys.names[known:]):
                break
        if not is_utf8(lines):
            cells.is_odd[pieces_as_text(lines, cells.bounds).is_null().to_numpy()] = True
        columns = {name: column_of(lines, cells, at) for at, name in enumerate(names)}
        return pl.DataFrame(columns), cells

    def _fields_of(self, table: pl.DataFrame) -> Fields:
        """The roles with the columns that the first lines lack."""
        columns = tuple(
            dict.fromkeys([*self.fields.columns, *(c.name for c in table if c.count())])
        )
        later, first = choose_fields(columns, self.settings).roles, self.fields.roles
        return Fields(columns, {r: tuple(dict.fromkeys(later[r] + first[r])) for r in later})

    def _parse(self, block: bytes, before: int) -> Iterator[Item]:
        # Not splitlines, which would also break at a raw U+2028 inside a text.
        for number, line in enumerate(block.split(b"\n"), before + 1):
            at = 0
            try:
                text = line.decode()
                while (at := json_values.next_value(text, at)) < len(text):
                    value, at = json_values.DECODER.raw_decode(text, at)
                    if at < len(text) and not isinstance(value, dict | list):
                        raise ValueError
                    yield from json_values.items_in(value, number, self)
            except UnicodeDecodeError:
                yield self.reject(number, INVALID_BYTES, line)
            except ValueError:
                yield self.reject(number, DAMAGED_JSON, line)
            except RecursionError:
                yield self.reject(number, TOO_DEEP, line)


def _with_plain_texts(
    table: pl.DataFrame, cells: Cells, texts: Sequence[str], wanted: Sequence[str]
) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """The table with its long texts unwrapped, and which lines are one message with a text."""
    kinds = cells.kinds[[table.columns.index(name) for name in texts]]
    is_text = kinds != NESTED
    if "longText" in texts:  # It may be a text, a flag, or an object around one.
        at = texts.index("longText")
        is_text[at] &= kinds[at] != LITERAL
        if "longText" not in wanted:
            unwrapped = table["longText"].str.extract(_LONG_TEXT)
            is_text[at] |= unwrapped.is_not_null().to_numpy()
            table = table.with_columns(unwrapped.fill_null(table["longText"]))
    is_short = np.diff(cells.bounds) <= limits.MESSAGE_BYTES
    return table, ~cells.is_odd & is_short & is_text.all(axis=0) & kinds.any(axis=0)


def _pieces(block: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(block):
        stop = block.find(b"\n", start + _PIECE) + 1 or len(block)
        yield block[start:stop]
        start = stop
