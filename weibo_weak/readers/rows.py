"""Every row of a file or folder with all its columns, for scoring."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from weibo_weak.readers.batches import Batch, Reader, Rejected, Schema, check_readable, remark_notes
from weibo_weak.readers.discovery import discover, is_not_data
from weibo_weak.readers.fields import NoMessages, choose_fields
from weibo_weak.readers.formats import open_reader
from weibo_weak.readers.parquet import column_text
from weibo_weak.readers.records import widen
from weibo_weak.readers.sources import sources_in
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
    schema: Schema = {}
    for reader in readers_of(path, settings, []):
        try:
            widen(schema, reader.schema())
        except NoMessages:
            continue
    schema = schema or {"text": pl.String()}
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


def readers_of(path: str | Path, settings: IngestSettings, notes: list[str]) -> Iterator[Reader]:
    """A reader for each source under `path`. One without messages adds to `notes`."""
    for file in discover(path).files:
        for source in sources_in(file.path, str(path) if file.is_named else file.name):
            try:
                if source.path or not is_not_data(source.name):
                    yield open_reader(source, settings, file.is_named and source.path is not None)
            except NoMessages as error:
                notes.append(str(error))


def read_batches(
    path: str | Path,
    settings: IngestSettings,
    notes: list[str],
    wanted: Sequence[str] = (),
    keep_blank_rows: bool = False,
) -> Iterator[tuple[Reader, Batch]]:
    """The batches of every source under `path`, of which one must hold messages."""
    skipped: list[str] = []
    has_messages = False
    for reader in readers_of(path, settings, skipped):
        reader.keeps_blank_rows = keep_blank_rows
        rows, rejected, remarks = 0, Counter[str](), Counter[str]()
        try:
            for batch in reader.batches(wanted):
                rows += batch.rows.height
                rejected.update(row.reason for row in batch.rejected)
                remarks.update(batch.remarks)
                yield reader, batch
        except NoMessages as error:
            skipped.append(str(error))
            continue
        check_readable(reader.source.name, rows, rejected)
        notes += remark_notes(reader.source.name, remarks)
        has_messages = True
    if not has_messages:
        raise NoMessages(skipped[0] if skipped else f"{path} holds no file of messages.")
    notes += [f"Skipped {reason}" for reason in skipped]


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
