"""Every row of a file or folder with all its columns, for scoring."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from weibo_weak.readers.batches import Rejected
from weibo_weak.readers.cells import column_text
from weibo_weak.readers.fields import choose_fields
from weibo_weak.readers.walk import read_batches, walk_of
from weibo_weak.recipe import IngestSettings


class Rows(NamedTuple):
    """A batch: the input's own columns, each row's raw text, and what was not read or mended."""

    table: pa.Table
    texts: pa.LargeStringArray
    rejected: list[Rejected]
    notes: list[str]


def read_rows(path: str | Path, settings: IngestSettings) -> Iterator[Rows]:
    """The rows in order, in at least one batch. All batches have the same schema.

    Ids are strings, and so are all cells of CSV. A nested JSON value is its JSON text. Files
    without a header of their own are read twice, first to learn their columns.
    """
    schema = walk_of(path, settings).schema() or {"text": pl.String()}
    ids = choose_fields(tuple(schema), settings).roles["id"]
    schema |= {name: pl.String() for name in schema if name in ids or schema[name] == pl.Null}
    notes: list[str] = []
    empty = Rows(pl.DataFrame(schema=schema).to_arrow(), _arrow(pl.Series(dtype=pl.String)), [], [])
    is_empty = True
    for _, batch in read_batches(path, settings, notes, list(schema), keep_blank_rows=True):
        columns = [
            _typed(batch.rows[str(number)], kind).alias(name)
            for number, (name, kind) in enumerate(schema.items())
        ]
        is_empty = False
        yield Rows(pl.DataFrame(columns).to_arrow(), _arrow(batch.rows["text"]), batch.rejected, [])
    if notes or is_empty:
        yield empty._replace(notes=notes)


def _typed(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if column.dtype == kind:
        return column
    if kind == pl.String:
        return column_text(column)
    if column.dtype != pl.String:
        return column.cast(kind)
    if kind == pl.Boolean:
        return column == "true"
    return column.replace({"true": "1", "false": "0"}).cast(kind)


def _arrow(texts: pl.Series) -> pa.LargeStringArray:
    return texts.rechunk().to_arrow()
