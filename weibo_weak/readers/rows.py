"""Every row of a file or folder with all its columns, for scoring."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.readers.batches import INVALID_BYTES, Rejected, RowBatch
from weibo_weak.readers.cells import column_text
from weibo_weak.readers.fields import choose_fields
from weibo_weak.readers.walk import PathWalk, tally_notes
from weibo_weak.recipe import IngestSettings


class Rows(NamedTuple):
    """A batch: the input's own columns, each row's raw text, and what was not read or mended.

    A rejected row keeps its place, with a null text and nulls in every column.
    """

    table: pa.Table
    texts: pa.LargeStringArray
    rejected: list[Rejected]
    notes: list[str]


def read_rows(
    path: str | Path, settings: IngestSettings, omit: Collection[Path] = ()
) -> Iterator[Rows]:
    """The rows of the files not in `omit`, in order, in one batch or more of the same schema.

    Ids are strings, and so are all cells of CSV. A nested JSON value is its JSON text. Files
    without a header of their own are read twice, first to learn their columns.
    """
    walk = PathWalk(path, settings, omit)
    schema = walk.schema() or {"text": pl.String()}
    ids = choose_fields(tuple(schema), settings).roles["id"]
    schema |= {name: pl.String() for name in schema if name in ids or schema[name] == pl.Null}
    # Arrow cannot hold a name with a NUL or half a character in it.
    names = [n.encode(errors="backslashreplace").decode().replace("\0", r"\0") for n in schema]
    columns_out = dict(zip(names, schema.values(), strict=True))
    for _, batch in walk.batches(list(schema), keep_blank_rows=True):
        rows = _with_gaps(batch)
        columns = [
            _typed(rows[str(number)], kind).alias(name)
            for number, (name, kind) in enumerate(columns_out.items())
        ]
        yield Rows(pl.DataFrame(columns).to_arrow(), _arrow(rows["text"]), batch.rejected, [])
    nothing = pl.DataFrame(schema=columns_out).to_arrow()
    yield Rows(nothing, _arrow(pl.Series(dtype=pl.String)), [], tally_notes(walk.tallies))


def rows_of_texts(name: str, batches: Iterable[list[bytes]]) -> Iterator[Rows]:
    """A batch of rows for each batch of texts in UTF-8. They are numbered as lines of `name`."""
    before = 0
    for raw in batches:
        texts = column_text(pl.Series(raw, dtype=pl.Binary))
        rejected = [
            Rejected.of(name, "line", before + at + 1, INVALID_BYTES, raw[at])
            for at in texts.is_null().arg_true()
        ]
        before += len(raw)
        yield Rows(pa.table({"text": _arrow(texts)}), _arrow(texts), rejected, [])


def _with_gaps(batch: RowBatch) -> pl.DataFrame:
    """The rows, with one of nulls in the place of each rejected row."""
    if not batch.rejected:
        return batch.rows
    gap, places = batch.rows.height, [row.rows_before for row in batch.rejected]
    return pl.concat([batch.rows, batch.rows.clear(1)])[np.insert(np.arange(gap), places, gap)]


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
