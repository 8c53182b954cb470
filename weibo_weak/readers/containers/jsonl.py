"""JSON lines. Polars reads a block; what it refuses or would misread goes line by line."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain
from operator import and_, or_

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
from weibo_weak.readers.cells import TEXT, Schema, pieces_as_text, unnamed, widen
from weibo_weak.readers.containers import json_values
from weibo_weak.readers.containers.json_keys import lines_and_keys
from weibo_weak.readers.containers.records import Item, Record, gather, schema_of
from weibo_weak.readers.decoding import TextFile
from weibo_weak.readers.fields import Fields, choose_fields, may_have_role, no_text
from weibo_weak.readers.input_files import Span
from weibo_weak.recipe import IngestSettings

_LONG_TEXT = r'^\{.*"longTextContent": "([^"\\]*)"'
_PIECE = 64 << 10
# Below this size, reading line by line is quicker than a call to Polars.
_TINY = 8 << 10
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
        self.settings = self.choose(json_values.sample_of("".join(file.lines[:30]) or file.head))
        head = file.head.encode(errors="surrogateescape")
        self._is_tiny = len(head) < _TINY
        self.fields = choose_fields(self._first_keys(head), self.settings)

    def _first_keys(self, head: bytes) -> tuple[str, ...]:
        """The keys of the first messages. A file that has only other values is refused."""
        keys: dict[str, None] = {}
        others: list[Iterable[str]] = []
        for number, item in enumerate(self._parse(head, 0)):
            if keys and number > 200:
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
        was_clean = True
        before = 0
        for block in self.file.blocks(span and self.file.whole_lines(span)):
            lines, keys = lines_and_keys(block)
            later = sorted(k for k in keys if may_have_role(k, self.settings) and k.isprintable())
            schema = dict.fromkeys([*self.fields.used, *later, *wanted], pl.String())
            table, was_clean = _read(block, schema, was_clean) if is_flat else (None, True)
            batch = RowBatch.join(list(self._checked(block, table, before, wanted)))
            batch.lines = lines
            before += lines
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

    def _checked(
        self, block: bytes, table: pl.DataFrame | None, before: int, wanted: Sequence[str]
    ) -> Iterator[RowBatch]:
        """What Polars made of a block, with the rows that it misreads read again."""
        if table is not None:
            fields = self._fields_of(table)
            if "longText" in fields.roles["text"] and "longText" not in wanted:
                wrapped = table["longText"]
                # One that stays wrapped is read again.
                table = table.with_columns(wrapped.str.extract(_LONG_TEXT).fill_null(wrapped))
            rows = RowBatch.of(table, fields, wanted).rows
            misread = _misread_rows(table, fields.roles["text"], rows["text"], wanted)
        if table is None or len(misread) > table.height // 100:
            yield from gather(self, self._parse(block, before), wanted)
            return
        done = 0
        if misread:
            bounds = _line_bounds(block)
            filled: Sequence[int] = range(len(bounds) - 1)
            if len(filled) != table.height:
                filled = [at for at, line in enumerate(block.split(b"\n")) if line.strip()]
            for row in misread:
                at = filled[row]
                yield RowBatch(rows[done:row], fields)
                line = block[bounds[at] : bounds[at + 1]]
                yield from gather(self, self._parse(line, before + at), wanted)
                done = row + 1
        yield RowBatch(rows[done:], fields)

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


def _read(
    block: bytes, schema: dict[str, pl.String], try_whole: bool
) -> tuple[pl.DataFrame | None, bool]:
    """The table, with nulls for the lines that Polars refuses; and whether there were none."""
    for check in (None, _is_in_braces, _is_object)[not try_whole :]:
        lines = _blank_damaged_lines(block, check) if check else block
        with suppress(pl.exceptions.PolarsError):
            return pl.read_ndjson(lines, schema=schema), lines is block
    return None, False


def _is_in_braces(lines: pl.Series) -> pl.Series:
    return lines.str.starts_with("{") & (lines.str.ends_with("}\n") | lines.str.ends_with("}\r\n"))


def _is_object(lines: pl.Series) -> pl.Series:
    return lines.str.json_path_match("$").str.starts_with("{")


def _line_bounds(block: bytes) -> NDArray[np.int64]:
    """Where each line starts, and then where the block ends."""
    breaks = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n"))
    return np.concatenate([[0], breaks + 1, [len(block)]])


def _blank_damaged_lines(block: bytes, check: Callable[[pl.Series], pl.Series]) -> bytes:
    """The block with `{}` for each line that fails `check` or is not UTF-8, to be read again."""
    bounds, done = _line_bounds(block), 0
    pieces: list[bytes] = []
    is_sound = check(pieces_as_text(block, bounds)).fill_null(False)
    for at in (~is_sound).arg_true():
        if block[bounds[at] : bounds[at + 1]].strip():
            pieces += [block[done : bounds[at]], b"{}\n"]
            done = bounds[at + 1]
    return b"".join([*pieces, block[done:]]) if pieces else block


def _misread_rows(
    table: pl.DataFrame, text_columns: Sequence[str], texts: pl.Series, wanted: Sequence[str]
) -> list[int]:
    """Rows to read again: Polars turns an object or a list into text, a lone surrogate into NUL."""
    filled = [table[name] for name in {*text_columns, *wanted} if table[name].count()]
    doubts = [
        reduce(and_, (table[name].is_null() for name in text_columns)),
        texts.str.len_bytes() > limits.MESSAGE_BYTES,
        *(texts.str.starts_with(opening) for opening in ('{"', '["', "[{")),
        *(column.str.contains("\0", literal=True).fill_null(False) for column in filled),
        # In the text that it makes of an object or a list, it does not escape a backslash.
        *(table[name].str.contains(r"(?s)^[{\[].*\\").fill_null(False) for name in wanted),
    ]
    return reduce(or_, doubts).fill_null(True).arg_true().to_list()


def _pieces(block: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(block):
        stop = block.find(b"\n", start + _PIECE) + 1 or len(block)
        yield block[start:stop]
        start = stop
