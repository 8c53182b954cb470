"""Binary bags of features, as compressed sparse rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.jit import kernel, unsigned

# For each id of some bags, its part of its bag. The parts of one bag add up to 1.
Shares = NDArray[np.float64]
_STRETCH = 2048


class Bags(NamedTuple):
    """Row `i` has the distinct features `ids[offsets[i]:offsets[i + 1]]`; `offsets[0]` is 0."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, lists: Any) -> Self:
        """Copy an Arrow column of integer lists."""
        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        offsets = lists.offsets.to_numpy().astype(np.int64)
        return cls(lists.flatten().to_numpy().astype(np.int32), offsets - offsets[0])

    @classmethod
    def of_one(cls, ids: NDArray[Any]) -> Self:
        """Bags of one id each, such as class labels."""
        return cls(ids.astype(np.int32), np.arange(len(ids) + 1, dtype=np.int64))

    @classmethod
    def empty(cls, rows: int) -> Self:
        """So many bags without any id."""
        return cls(np.empty(0, np.int32), np.zeros(rows + 1, np.int64))

    @classmethod
    def join(cls, pieces: Sequence["Bags"]) -> Self:
        """The rows of `pieces`, one after another."""
        sizes = np.concatenate([[0], *(piece.sizes for piece in pieces)])
        return cls(np.concatenate([piece.ids for piece in pieces]), sizes.cumsum())

    @property
    def rows(self) -> int:
        """The number of bags."""
        return len(self.offsets) - 1

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of features in each bag."""
        return self.offsets[1:] - self.offsets[:-1]

    def has_ids_below(self, limit: int) -> bool:
        """Whether every id is at least 0 and below `limit`. Kernels rely on it."""
        # Seen as unsigned, a negative id is too large as well.
        return len(self.ids) == 0 or bool(self.ids.view(np.uint32).max() < limit)

    def owners(self) -> NDArray[np.int64]:
        """The row of each entry of `ids`."""
        return np.repeat(np.arange(self.rows), self.sizes)

    def even_shares(self) -> Shares:
        """The same share for every id of a bag."""
        return 1 / np.repeat(self.sizes, self.sizes)

    def between(self, start: int, stop: int) -> Self:
        """Rows `start` up to `stop`, sharing their ids with these."""
        bounds = self.offsets[start : stop + 1]
        return type(self)(self.ids[bounds[0] : bounds[-1]], bounds - bounds[0])

    def take(self, rows: NDArray[Any]) -> Self:
        """The bags at the positions `rows`, in that order."""
        offsets = np.concatenate([[0], self.sizes[rows]]).cumsum()
        ids = np.empty(offsets[-1], np.int32)
        _gather(self.ids, self.offsets[:-1][rows], ids, offsets)
        return type(self)(ids, offsets)

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """The same rows, with just the entries of `ids` for which `kept` is true."""
        if len(kept) != len(self.ids):
            raise IndexError("there must be one truth value for each id")
        ids, offsets = np.empty_like(self.ids), np.zeros(self.rows + 1, np.int64)
        before = np.empty(_STRETCH + 1, np.int64)
        _keep(self.ids, self.offsets, kept, ids, offsets, before)
        return type(self)(ids[: offsets[-1]], offsets)

    def sums(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """For each bag, the sum of the rows of `weights` that its ids name."""
        if not self.has_ids_below(len(weights)):
            raise IndexError("a bag has an id that the weights lack")
        sums = np.empty((self.rows, weights.shape[1]), np.float32)
        _add_weights(*self, weights, sums)
        return sums

    def to_arrow(self) -> pa.ListArray:
        """An Arrow `list<int32>` array."""
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), self.ids)

    def to_dense(self, width: int) -> NDArray[np.float32]:
        """A matrix of zeros and ones with `width` columns."""
        dense = np.zeros((self.rows, width), np.float32)
        dense[self.owners(), self.ids] = 1
        return dense


@kernel
def _add_weights(
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    weights: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    for row in range(len(sums)):
        for output in range(sums.shape[1]):
            total = np.float32(0)
            for at in range(offsets[row], offsets[row + 1]):
                total += weights[unsigned(ids[unsigned(at)]), output]
            sums[row, output] = total


@kernel
def _keep(
    source: NDArray[np.int32],
    bounds: NDArray[np.int64],
    kept: NDArray[np.bool_],
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    before: NDArray[np.int64],
) -> None:
    """Goes by stretches of ids, since a loop for each short bag would be mispredicted."""
    end = row = 0
    for start in range(0, len(source), _STRETCH):
        size = min(_STRETCH, len(source) - start)
        for at in range(size):
            ids[unsigned(end)], before[at] = source[unsigned(start + at)], end
            end += kept[unsigned(start + at)]
        before[size] = end
        while row < len(bounds) and bounds[unsigned(row)] <= start + size:
            offsets[unsigned(row)] = before[unsigned(bounds[unsigned(row)] - start)]
            row += 1


@kernel
def _gather(
    source: NDArray[np.int32],
    starts: NDArray[np.int64],
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
) -> None:
    for row in range(len(starts)):
        start, target = starts[row], offsets[row]
        for at in range(offsets[row + 1] - target):
            ids[unsigned(target + at)] = source[unsigned(start + at)]
