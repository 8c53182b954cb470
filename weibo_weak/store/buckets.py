"""Rows spread over ranges of a 64-bit hash, so that equal hashes meet in bounded memory."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

_BITS = 7


def write_buckets(rows: pl.DataFrame, column: str, path: Path) -> int:
    """Write `rows` as an Arrow file with one batch for each bucket, and return their number."""
    buckets = (rows[column].to_numpy() >> np.uint64(64 - _BITS)).astype(np.uint8)
    table = rows[np.argsort(buckets, kind="stable")].to_arrow()
    columns = [column.combine_chunks() for column in table.columns]
    batch = pa.RecordBatch.from_arrays(columns, schema=table.schema)
    with pa.ipc.new_file(str(path), table.schema) as writer:
        for start, stop in pairwise([0, *np.bincount(buckets, minlength=1 << _BITS).cumsum()]):
            writer.write_batch(batch.slice(start, stop - start))
    return rows.height


def bucket_ranges(rows: int, each: int) -> list[tuple[int, int]]:
    """Ranges of buckets, in hash order, that share `rows` at about `each` or fewer apiece."""
    count = min(1 << _BITS, 4 * (1 + rows // (4 * each)))
    return list(pairwise(np.linspace(0, 1 << _BITS, count + 1).astype(int).tolist()))


def read_buckets(
    paths: Sequence[Path], buckets: tuple[int, int], columns: int | None = None
) -> pl.DataFrame:
    """The rows of a range of buckets from every file: all their columns, or the first few."""
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=list(range(columns or 0)))
    batches = []
    for path in paths:
        with pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            batches += [reader.get_batch(bucket) for bucket in range(*buckets)]
    return pl.DataFrame(pa.concat_batches(batches))
