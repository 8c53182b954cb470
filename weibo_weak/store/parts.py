"""Parquet parts: written one way, and checked whenever they are read."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from weibo_weak.store.manifest import Part
from weibo_weak.store.recent import RecentParts
from weibo_weak.store.tasks import Stored


def read_part(stored: Stored, columns: Sequence[str] | None = None) -> pa.Table:
    """The rows of a part, read on the calling thread: those of `columns` that it has, or all."""
    with pa.OSFile(str(stored.part.checked(stored.folder))) as source:
        file = pq.ParquetFile(source, pre_buffer=False)
        names = file.schema_arrow.names
        wanted = [name for name in columns or names if name in names]
        return file.read(wanted, use_threads=False)


def take_part(
    stored: Stored, recent: RecentParts, columns: Sequence[str] | None = None
) -> pa.Table:
    """Like `read_part`, but from memory if the stage before has left the part there."""
    table = recent.take(stored.part.checksum)
    if table is None:
        return read_part(stored, columns)
    # Parquet renames the items of a list, and the next part's bytes must not show the difference.
    schema = pq.read_schema(stored.path)
    return table.cast(pa.schema(map(schema.field, table.column_names)))


def write_part(table: pa.Table, path: Path, repetitive: Sequence[str] = ()) -> Part:
    """Write `table`. `repetitive` leaf columns are dictionary-encoded.

    Nothing is compressed: LZ4 saves a fifth of Chinese text, and doubles the time to write it.
    """
    pq.write_table(
        table,
        path,
        compression="none",
        use_dictionary=list(repetitive),
        write_statistics=False,
        write_batch_size=1 << 14,
    )
    return Part.of(path, table.num_rows)
