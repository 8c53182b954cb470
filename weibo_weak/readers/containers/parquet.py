"""Parquet, a few thousand rows at a time. A large file is split between its row groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.batches import INVALID_BYTES, TOO_LONG, Reader, RowBatch
from weibo_weak.readers.cells import Schema, column_text
from weibo_weak.readers.fields import Fields, choose_fields, no_text
from weibo_weak.readers.input_files import BLOCK, InputFile, Span
from weibo_weak.readers.scores import SCORES
from weibo_weak.recipe import IngestSettings

_BATCH_ROWS = 32_768


class Parquet(Reader):
    """Columns that are asked for keep their own types."""

    format = "Parquet"
    unit = "row"

    def __init__(self, source: InputFile, settings: IngestSettings) -> None:
        super().__init__(source, settings)
        self.is_splittable = source.is_plain

    def schema(self) -> Schema:
        with self._open() as (file, _):
            return dict(pl.Schema(file.schema_arrow))

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        with self._open() as (file, fields):
            stored = ["scores"] * (pa.field("scores", SCORES) in list(file.schema_arrow))
            names = [name for name in fields.columns if name in {*fields.used, *wanted, *stored}]
            before = 0
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                is_mine = span is None or span[0] <= group.column(0).data_page_offset < span[1]
                rows = BLOCK * group.num_rows // max(group.total_byte_size, 1)
                size, at = min(max(rows, 1), _BATCH_ROWS), before
                for piece in file.iter_batches(size, [number], names, False) if is_mine else ():
                    piece.validate(full=True)  # Kernels rely on valid UTF-8.
                    batch = self._batch(pl.DataFrame(piece), fields, wanted, at)
                    if at == 0:
                        self.check_text(batch)
                    yield batch
                    at += piece.num_rows
                before += group.num_rows

    def _batch(
        self, table: pl.DataFrame, fields: Fields, wanted: Sequence[str], at: int
    ) -> RowBatch:
        nested_texts = [name for name in fields.roles["text"] if table[name].dtype.is_nested()]
        roles = pl.DataFrame([_role_text(table[n]) for n in fields.used if n not in nested_texts])
        batch = RowBatch.of(roles, fields, wanted)
        batch.rows = batch.rows.with_columns(
            table[name].alias(str(number)) for number, name in enumerate(wanted) if name in table
        )
        if "scores" in table and table["scores"][:0].to_arrow().type == SCORES:
            batch.rows = batch.rows.with_columns(table["scores"])
        raw = table[fields.text or ""]
        is_invalid = roles[raw.name].is_null() & raw.is_not_null() & (raw.dtype == pl.Binary)
        is_bad = is_invalid | (batch.rows["text"].str.len_bytes() > limits.MESSAGE_BYTES)
        for row in is_bad.arg_true():
            reason = INVALID_BYTES if is_invalid[row] else TOO_LONG
            rejected = self.reject(at + row + 1, reason, raw[row] or "")
            batch.rejected.append(rejected.after(row - len(batch.rejected)))
        batch.rows = batch.rows.filter(~is_bad)
        return batch

    @contextmanager
    def _open(self) -> Iterator[tuple[pq.ParquetFile, Fields]]:
        with self.source.on_disk() as path:
            try:
                with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                    schema = file.schema_arrow
                    fields = choose_fields(tuple(schema.names), self.settings)
                    if not fields.text or pa.types.is_nested(schema.field(fields.text).type):
                        raise no_text(self.source.name, fields.columns, self.settings)
                    yield file, fields
            except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"{self.source.name} is cut short or damaged ({error}). Copy it again."
                ) from None


def _role_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        if column.dtype.time_zone:
            column = column.dt.convert_time_zone("Asia/Shanghai").dt.replace_time_zone(None)
        return column.dt.to_string("%F %T")
    return column_text(column)
