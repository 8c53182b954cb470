"""JSON lines. Polars reads a block; what it refuses or would misread goes line by line."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import and_, or_

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.readers import limits
from weibo_weak.readers.batches import DAMAGED_JSON, INVALID_BYTES, TOO_DEEP, Rejected, RowBatch
from weibo_weak.readers.cells import TEXT, Schema, column_text, unnamed, widen
from weibo_weak.readers.containers.json_keys import lines_and_keys
from weibo_weak.readers.containers.json_values import DECODER, items_in, next_value, sample_of
from weibo_weak.readers.containers.records import Item, Record, RecordReader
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


class JsonLines(RecordReader):
    """One message a line, or one page of messages a line."""

    format = "JSONL"

    def __init__(self, file: TextFile, settings: IngestSettings) -> None:
        super().__init__(file.source, settings)
        self.file, self.encoding, self.is_splittable = file, file.encoding, file.is_seekable
        self.choose(sample_of("".join(file.lines[:30]) or file.head))
        settings = self.settings
        head = file.head.encode(errors="surrogateescape")
        self._is_tiny = len(head) < _TINY
        keys: dict[str, None] = {}
        others: dict[str, None] = {}
        has_bare_values = False
        for number, item in enumerate(self._parse(head, 0)):
            if keys and number > 200:
                break
            if isinstance(item, Record):
                has_text = choose_fields(tuple(item.values), settings).text
                (keys if has_text else others).update(dict.fromkeys(item.values))
            elif isinstance(item, Rejected):
                has_bare_values |= not item.is_damaged
        if (others or has_bare_values) and not keys:
            raise no_text(self.source.name, list(others), settings)
        self.fields = choose_fields(tuple(keys), settings)

    def records(self, span: Span | None = None) -> Iterator[Item]:
        for block, before, *_ in self._blocks(span):
            yield from self._parse(block, before)

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        has_paths = any("." in name and name not in self.fields.columns for name in wanted)
        is_flat = self.fields.text is not None and not has_paths and not self._is_tiny
        is_flat &= "".join([*self.fields.used, *wanted]).isprintable()
        was_clean = True
        for block, before, lines, keys in self._blocks(span):
            later = sorted(k for k in keys if may_have_role(k, self.settings) and k.isprintable())
            schema = dict.fromkeys([*self.fields.used, *later, *wanted], pl.String())
            runs, was_clean = (
                _runs(block, schema, was_clean) if is_flat else ([(block, None)], True)
            )
            batches: list[RowBatch] = []
            for run, table in runs:
                batches += self._checked(run, table, before, wanted)
                before += 0 if len(runs) == 1 else run.count(b"\n")
            batch = RowBatch.join(batches)
            batch.lines = lines
            yield batch

    def schema(self) -> Schema:
        schema: Schema = {}
        for block, before, *_ in self._blocks(None):
            if not self._infer(block, schema):
                for piece in _pieces(block):
                    if not self._infer(piece, schema):
                        widen(schema, self.schema_of(self._parse(piece, before)))
        return schema

    def _blocks(self, span: Span | None) -> Iterator[tuple[bytes, int, int, set[str]]]:
        """Blocks, each with the number of lines before it and in it, and its keys."""
        before = 0
        for block in self.file.blocks(span and self.file.whole_lines(span)):
            lines, keys = lines_and_keys(block)
            yield block, before, lines, keys
            before += lines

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
        self, run: bytes, table: pl.DataFrame | None, before: int, wanted: Sequence[str]
    ) -> Iterator[RowBatch]:
        """What Polars made of a run of lines, with the rows that it misreads read again."""
        if table is not None:
            fields = self._fields_of(table)
            if "longText" in fields.roles["text"] and "longText" not in wanted:
                wrapped = table["longText"]
                # One that stays wrapped is read again.
                table = table.with_columns(wrapped.str.extract(_LONG_TEXT).fill_null(wrapped))
            rows = RowBatch.of(table, fields, wanted).rows
            misread = _misread_rows(table, fields.roles["text"], rows["text"], wanted)
        if table is None or len(misread) > table.height // 100:
            yield from self.gather(self._parse(run, before), wanted)
            return
        done = 0
        if misread:
            bounds = _line_bounds(run)
            filled: Sequence[int] = range(len(bounds) - 1)
            if len(filled) != table.height:
                filled = [at for at, line in enumerate(run.split(b"\n")) if line.strip()]
            for row in misread:
                at = filled[row]
                yield RowBatch(rows[done:row], fields)
                yield from self.gather(
                    self._parse(run[bounds[at] : bounds[at + 1]], before + at), wanted
                )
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
                while (at := next_value(text, at)) < len(text):
                    value, at = DECODER.raw_decode(text, at)
                    if at < len(text) and not isinstance(value, dict | list):
                        raise ValueError
                    yield from items_in(value, number, self)
            except UnicodeDecodeError:
                yield self.reject(number, INVALID_BYTES, line)
            except ValueError:
                yield self.reject(number, DAMAGED_JSON, line)
            except RecursionError:
                yield self.reject(number, TOO_DEEP, line)


def _runs(
    block: bytes, schema: dict[str, pl.String], try_whole: bool
) -> tuple[list[tuple[bytes, pl.DataFrame | None]], bool]:
    """Runs of lines, each with its table or None if Polars refuses it; and whether all was well."""

    def read(lines: bytes) -> pl.DataFrame | None:
        try:
            return pl.read_ndjson(lines, schema=schema)
        except pl.exceptions.PolarsError:
            return None

    if try_whole and (table := read(block)) is not None:
        return [(block, table)], True
    emptied = _blank_damaged_lines(block)
    if (table := read(emptied)) is not None:
        return [(block, table)], emptied is block
    runs = []
    pairs = ((piece, read(piece)) for piece in _pieces(block))
    for is_refused, group in groupby(pairs, lambda pair: pair[1] is None):
        pieces, tables = zip(*group, strict=True)
        runs.append((b"".join(pieces), None if is_refused else pl.concat(tables)))
    return runs, False


def _line_bounds(block: bytes) -> NDArray[np.int64]:
    """Where each line starts, and then where the block ends."""
    breaks = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n"))
    return np.concatenate([[0], breaks + 1, [len(block)]])


def _blank_damaged_lines(block: bytes) -> bytes:
    """The block with `{}` for each line that is cut short or is not UTF-8, to be read again."""
    data, bounds = np.frombuffer(block, np.uint8), _line_bounds(block)
    ends = bounds[1:] - 1
    for ending in b"\n\r":
        ends = ends - (data[ends] == ending)
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
    lines = pl.Series(pa.Array.from_buffers(pa.large_binary(), len(ends), buffers))
    is_invalid = column_text(lines).is_null().to_numpy()
    is_cut = (data[bounds[:-1]] != ord("{")) | (data[ends] != ord("}"))
    pieces, done = [], 0
    for at in np.flatnonzero(is_invalid | is_cut).tolist():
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
