"""Rows spread over ranges of a 64-bit hash, so that equal hashes meet in bounded memory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

_BITS = 7
BUCKETS = 1 << _BITS
_PIECE_ROWS = 200_000
# From the first bucket up to the last, which is left out.
Buckets = tuple[int, int]


def write_buckets(
    rows: pa.Table | pl.DataFrame, column: str, path: Path, only: NDArray[np.bool_] | None = None
) -> int:
    """Write `rows`, or `only` some, as an Arrow file with a batch for each bucket. Count them."""
    places = np.arange(len(rows)) if only is None else np.flatnonzero(only)
    buckets = (rows[column].to_numpy()[places] >> np.uint64(64 - _BITS)).astype(np.uint8)
    order = places[np.argsort(buckets, kind="stable")]
    table = rows[order].to_arrow() if isinstance(rows, pl.DataFrame) else rows.take(order)
    columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
    batch = pa.RecordBatch.from_arrays(columns, schema=table.schema)
    empty = pa.RecordBatch.from_pylist([], schema=table.schema)
    # Without a buffer, each column of each bucket would cost several system calls.
    file = pa.output_stream(str(path), compression=None, buffer_size=1 << 20)
    with file, pa.ipc.new_file(file, table.schema) as writer:
        for start, stop in pairwise([0, *np.bincount(buckets, minlength=BUCKETS).cumsum()]):
            # Arrow would write all the strings of `batch` again for an empty slice of it.
            writer.write_batch(batch.slice(start, stop - start) if stop > start else empty)
    return len(order)


def bucket_ranges(rows: int, each: int) -> list[Buckets]:
    """Ranges of buckets, in hash order, that share `rows` at about `each` or fewer apiece."""
    count = min(BUCKETS, 4 * (1 + rows // (4 * each)))
    return list(pairwise(np.linspace(0, BUCKETS, count + 1).astype(int).tolist()))


def bucket_pieces(
    paths: Sequence[Path], buckets: Buckets, columns: int = 0
) -> Iterator[pl.DataFrame]:
    """The rows of a range of buckets from every file, in one piece unless there are many.

    `columns`, unless 0, is how many of the first columns are read.
    """
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=list(range(columns)))
    batches: list[pa.RecordBatch] = []
    rows = 0
    for path in paths:
        if rows >= _PIECE_ROWS:
            yield pl.DataFrame(pa.concat_batches(batches))
            batches, rows = [], 0
        with pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file, options=options)
            for bucket in range(*buckets):
                batches.append(reader.get_batch(bucket))
                rows += batches[-1].num_rows
    yield pl.DataFrame(pa.concat_batches(batches))


def read_buckets(paths: Sequence[Path], buckets: Buckets) -> pl.DataFrame:
    """All the rows of a range of buckets from every file."""
    return pl.concat(bucket_pieces(paths, buckets))
