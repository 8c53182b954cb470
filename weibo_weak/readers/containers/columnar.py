"""Parquet and Arrow files, a few thousand rows at a time."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from weibo_weak.readers.batches import Reader, RowBatch
from weibo_weak.readers.cells import Schema, column_text
from weibo_weak.readers.content import SAMPLE_ROWS
from weibo_weak.readers.fields import Fields, choose_fields, no_text
from weibo_weak.readers.input_files import BLOCK, InputFile, Span, reading
from weibo_weak.readers.scores import SCORES
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.arrow_types import as_series

_BATCH_ROWS = 32_768
_STORED_SCORES = pa.field("scores", SCORES)
# A piece of the file, and the number of rows before it.
Piece = tuple[pa.RecordBatch, int]


class Columnar(Reader):
    """Columns that are asked for are also handed on untouched, as `RowBatch.typed`."""

    unit = "row"

    @abstractmethod
    def open(self, stream: Any) -> tuple[Any, pa.Schema]:
        """The library's reader of the file, and the columns."""

    @abstractmethod
    def pieces(self, file: Any, names: list[str], span: Span | None, rows: int) -> Iterator[Piece]:
        """The columns `names`, at most so many `rows` at a time."""

    def schema(self) -> Schema:
        with self._opened() as (_, schema, _):
            return {field.name: field for field in schema}

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        with self._opened() as (file, schema, fields):
            stored = ["scores"] * (_STORED_SCORES in list(schema))
            names = [name for name in fields.columns if name in {*fields.used, *wanted, *stored}]
            self._classes = {} if self.settings.positive else self._class_names(schema)
            for piece, before in self.pieces(file, names, span, _BATCH_ROWS):
                piece.validate(full=True)  # Kernels rely on valid UTF-8.
                table = pa.table(piece).cast(pa.schema(map(schema.field, piece.column_names)))
                yield self._batch(table, fields, wanted, before)

    def _batch(self, table: pa.Table, fields: Fields, wanted: Sequence[str], at: int) -> RowBatch:
        columns = {name: as_series(name, table[name]) for name in fields.used}
        columns |= {name: _message(columns[name]) for name in fields.roles["text"]}
        roles = pl.DataFrame([_role_text(columns[n], self._classes.get(n)) for n in columns])
        batch = RowBatch.of(roles, fields, wanted)
        kept = {str(n): name for n, name in enumerate(wanted) if name in table.column_names}
        added = kept | ({"scores": "scores"} if _STORED_SCORES in list(table.schema) else {})
        batch.rows = batch.rows.with_columns(as_series(n, table[name]) for n, name in added.items())
        raw = columns[fields.text or ""]
        is_invalid = roles[raw.name].is_null() & raw.is_not_null() & (raw.dtype == pl.Binary)
        numbers = pl.int_range(at + 1, at + 1 + len(raw), eager=True)
        shown = raw if raw.dtype == pl.Binary else batch.rows["text"]
        is_good = self.drop_bad_texts(batch, shown, numbers, is_invalid)
        table = table.filter(is_good.to_arrow()) if batch.rejected else table
        batch.typed = {name: table[name] for name in kept.values()}
        return batch

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, pa.Schema, Fields]]:
        errors = (pa.ArrowException, pl.exceptions.PolarsError)
        with (
            reading(self.source.name, *errors, advice="Copy it again."),
            self.source.seekable() as stream,
        ):
            file, schema = self.open(stream)
            flat = [f.name for f in schema if not isinstance(f.type, pa.StructType | pa.MapType)]
            first, _ = next(self.pieces(file, flat, None, SAMPLE_ROWS), (pa.table({}), 0))
            first.validate(full=True)
            cells = map(as_series, first.column_names, first.columns)
            settings = self.choose({c.name: column_text(c).drop_nulls().to_list() for c in cells})
            fields = choose_fields(tuple(schema.names), settings)
            if all(pa.types.is_nested(schema.field(name).type) for name in fields.roles["text"]):
                raise no_text(self.source.name, fields.columns, settings)
            yield file, schema, fields

    def _class_names(self, schema: pa.Schema) -> dict[str, list[str]]:
        """What the numbers in a Hugging Face dataset's label columns stand for."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if stored := (schema.metadata or {}).get(b"huggingface"):
                features = json.loads(stored)["info"]["features"]
            else:
                features = json.loads(self.source.beside("dataset_info.json"))["features"]
            return {
                column: list(map(str, feature["names"]))
                for column, feature in features.items()
                if "names" in feature and not re.fullmatch(r"(?i)label_?\d+", feature["names"][0])
            }
        return {}


class Parquet(Columnar):
    """A large file is split between its row groups."""

    format = "Parquet"

    def __init__(self, source: InputFile, settings: IngestSettings) -> None:
        super().__init__(source, settings)
        self.is_splittable = source.is_plain

    def open(self, stream: Any) -> tuple[Any, pa.Schema]:
        file = pq.ParquetFile(
            stream, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        schema = file.schema_arrow
        for name in {c.path for c in file.schema if c.physical_type == "INT96"} & {*schema.names}:
            schema = schema.set(schema.names.index(name), pa.field(name, pa.timestamp("us", "UTC")))
            self.notes.add(f"took the times in `{name}` for UTC, as Spark writes them")
        return file, schema

    def pieces(self, file: Any, names: list[str], span: Span | None, rows: int) -> Iterator[Piece]:
        before = 0
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            is_mine = span is None or span[0] <= group.column(0).data_page_offset < span[1]
            fitting = BLOCK * group.num_rows // max(group.total_byte_size, 1)
            size, at = min(max(fitting, 1), rows), before
            for piece in file.iter_batches(size, [number], names, False) if is_mine else ():
                yield piece, at
                at += piece.num_rows
            before += group.num_rows


class Arrow(Columnar):
    """Arrow's file format, which is also Feather, and its stream format."""

    format = "Arrow"

    def open(self, stream: Any) -> tuple[Any, pa.Schema]:
        return stream, self._read(stream)[0]

    def pieces(self, file: Any, names: list[str], span: Span | None, rows: int) -> Iterator[Piece]:
        before = 0
        for piece in self._read(file)[1]:
            for start in range(0, piece.num_rows, rows):
                yield piece.select(names).slice(start, rows), before + start
            before += piece.num_rows

    def _read(self, stream: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        stream.seek(0)
        if self.source.head.startswith(b"ARROW1"):
            file = pa.ipc.open_file(stream)
            return file.schema, map(file.get_batch, range(file.num_record_batches))
        file = pa.ipc.open_stream(stream)
        return file.schema, iter(file)


def _message(column: pl.Series) -> pl.Series:
    """A nested value is no text, unless it wraps a long post."""
    if isinstance(column.dtype, pl.Struct) and "longTextContent" in column.struct.fields:
        return column.struct.field("longTextContent").alias(column.name)
    return pl.Series(column.name, [None] * len(column)) if column.dtype.is_nested() else column


def _role_text(column: pl.Series, classes: list[str] | None) -> pl.Series:
    if classes and column.dtype.is_integer():
        return column.cast(pl.Int64).replace_strict(dict(enumerate(classes)), default=None)
    if isinstance(column.dtype, pl.Datetime):
        if column.dtype.time_zone:
            column = column.dt.convert_time_zone("Asia/Shanghai").dt.replace_time_zone(None)
        return column.dt.to_string("%F %T")
    return column_text(column)
