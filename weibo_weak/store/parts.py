"""Parquet parts: written one way, and checked whenever they are read."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from weibo_weak.store.manifest import Manifest
from weibo_weak.store.tasks import Stored


def open_folder(folder: str | Path, *kinds: str) -> tuple[Manifest, list[Stored]]:
    """The manifest and the parts of a finished folder of one of `kinds`."""
    manifest = Manifest.read(Path(folder), *kinds)
    return manifest, [Stored(Path(folder).resolve(), part) for part in manifest.parts]


def read_part(stored: Stored, columns: Sequence[str] | None = None, omit: str = "") -> pa.Table:
    """The rows of a part, read on the calling thread: `columns` or all, but not `omit`."""
    with pa.OSFile(str(stored.part.checked(stored.folder))) as source:
        file = pq.ParquetFile(source, pre_buffer=False)
        wanted = [name for name in columns or file.schema_arrow.names if name != omit]
        return file.read(wanted, use_threads=False)


def write_part(table: pa.Table, path: Path, repetitive: Sequence[str] = ()) -> int:
    """Write `table` and return its rows. `repetitive` leaf columns are dictionary-encoded.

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
    return int(table.num_rows)
