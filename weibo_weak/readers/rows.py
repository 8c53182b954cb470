"""Every row of a file or folder with all its columns, for scoring."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.readers.batches import INVALID_BYTES, Rejected
from weibo_weak.readers.cells import TEXT, column_text, text_schema, unnamed
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.remote import RemoteFile


class Rows(NamedTuple):
    """A batch: the input's own columns, each row's raw text, and what was not read or mended.

    A rejected row keeps its place, with a null text and nulls in every column.
    """

    table: pa.Table
    texts: pa.LargeStringArray
    rejected: list[Rejected]
    notes: list[str]


def read_rows(
    path: str | Path, settings: IngestSettings, omit: Collection[Path | RemoteFile] = ()
) -> Iterator[Rows]:
    """The rows of the files not in `omit`, in order, in one batch or more of the same schema.

    Columns keep their types, and cells of CSV are strings. A nested JSON value is its JSON text.
    Text files are read twice, first to learn their columns.
    """
    from weibo_weak.readers.walk import PathWalk, tally_notes

    walk = PathWalk(path, settings, omit)
    found = walk.schema() or text_schema(["text"])
    # Arrow cannot hold a name with a NUL or half a character in it.
    names = [n.encode(errors="backslashreplace").decode().replace("\0", r"\0") for n in found]
    fields = [unnamed(TEXT) if field.type == pa.null() else field for field in found.values()]
    schema = pa.schema(
        f.with_name(n).with_nullable(True) for f, n in zip(fields, names, strict=True)
    )
    for _, batch in walk.batches(list(found), keep_blank_rows=True):
        columns = [
            _typed(batch.rows[str(at)], batch.typed.get(name), fields[at].type)
            for at, name in enumerate(found)
        ]
        table, texts = pa.table(columns, schema=schema), _arrow(batch.rows["text"])
        if batch.rejected:
            order = np.insert(
                np.arange(len(texts)), [row.rows_before for row in batch.rejected], -1
            )
            with_gaps = pa.array(order, mask=order < 0)
            table, texts = table.take(with_gaps), texts.take(with_gaps)
        yield Rows(table, texts, batch.rejected, [])
    nothing = pa.Table.from_batches([], schema)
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


def _typed(column: pl.Series, original: pa.ChunkedArray | None, kind: pa.DataType) -> pa.Array:
    if original is not None and original.type == kind:
        return original
    if not column.count():
        return pa.nulls(len(column), kind)
    if kind == TEXT:
        return _arrow(column_text(column))
    if column.dtype == pl.String and kind != pa.bool_():
        column = column.replace({"true": "1", "false": "0"})
    return column.to_arrow().cast(kind, safe=False)


def _arrow(texts: pl.Series) -> pa.LargeStringArray:
    return texts.rechunk().to_arrow()
