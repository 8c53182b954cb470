"""Texts as tokens in order, each with its features and its state."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.jit import kernel, unsigned
from weibo_weak.network.bags import Bags

# A token's state is `NEGATIONS * part + negation`. Stored shards and models depend on these.
# Negation: none; the first content word after a negator; later in that clause; after two negators.
AFFIRMED, NEGATED, AFTER_NEGATED, NEGATED_TWICE = range(NEGATIONS := 4)
# The part of the text: any; before and after its last "but"; an "although" clause; a #topic#.
PLAIN, BEFORE_TURN, AFTER_TURN, CONCEDED, TOPIC = range(PARTS := 5)
STATES = NEGATIONS * PARTS
# In place of a state, for a token that is left out of the sequence.
SKIPPED = 255


class Sequences(NamedTuple):
    """Row `i` is tokens `offsets[i]` up to `offsets[i + 1]`; `offsets[0]` is 0.

    Attributes:
        features: A row of ids for each token. An id may repeat.
        states: The state of each token.
    """

    features: Bags
    states: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, lists: Any) -> Self:
        """Copy an Arrow column that `to_arrow` gave."""
        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        features, states = lists.flatten().flatten()
        offsets = lists.offsets.to_numpy().astype(np.int64)
        return cls(Bags.of(features), states.to_numpy().astype(np.uint8), offsets - offsets[0])

    def to_arrow(self) -> pa.ListArray:
        """An Arrow `list<struct<features: list<int32>, state: uint8>>` array."""
        columns = [self.features.to_arrow(), self.states]
        tokens = pa.StructArray.from_arrays(columns, ["features", "state"])
        return pa.ListArray.from_arrays(pa.array(self.offsets, pa.int32()), tokens)

    def is_valid(self, features: int) -> bool:
        """Whether every id is below `features`, and every state exists. Kernels rely on it."""
        return self.features.has_ids_below(features) and self.states.max(initial=0) < STATES

    @classmethod
    def join(cls, pieces: Sequence["Sequences"]) -> Self:
        """The rows of `pieces`, one after another."""
        features, states, _ = zip(*pieces, strict=True)
        sizes = np.concatenate([[0], *(piece.sizes for piece in pieces)])
        return cls(Bags.join(features), np.concatenate(states), sizes.cumsum())

    @property
    def rows(self) -> int:
        """The number of texts."""
        return len(self.offsets) - 1

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of tokens in each row."""
        return self.offsets[1:] - self.offsets[:-1]

    def flat(self) -> Bags:
        """The ids of each row, token after token."""
        return Bags(self.features.ids, self.features.offsets[self.offsets])

    def between(self, start: int, stop: int) -> Self:
        """Rows `start` up to `stop`."""
        bounds = self.offsets[start : stop + 1]
        first, last = bounds[0], bounds[-1]
        return type(self)(
            self.features.between(first, last), self.states[first:last], bounds - first
        )

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows at the positions `rows`, in that order."""
        ids, starts = self.flat().take(rows)
        offsets = np.concatenate([[0], self.sizes[rows]]).cumsum()
        bounds, states = np.zeros(offsets[-1] + 1, np.int64), np.empty(offsets[-1], np.uint8)
        firsts = self.offsets[:-1][rows]
        _gather_tokens(self.features.offsets, self.states, firsts, starts, offsets, bounds, states)
        return type(self)(Bags(ids, bounds), states, offsets)


@kernel
def _gather_tokens(
    source_bounds: NDArray[np.int64],
    source_states: NDArray[np.uint8],
    firsts: NDArray[np.int64],
    starts: NDArray[np.int64],
    offsets: NDArray[np.int64],
    bounds: NDArray[np.int64],
    states: NDArray[np.uint8],
) -> None:
    """Each row comes from its token in `firsts`, and its ids now begin at its place in `starts`."""
    for row in range(len(firsts)):
        first, target = firsts[row], offsets[row]
        shift = starts[row] - source_bounds[first]
        for at in range(offsets[row + 1] - target):
            bounds[unsigned(target + at + 1)] = source_bounds[unsigned(first + at + 1)] + shift
            states[unsigned(target + at)] = source_states[unsigned(first + at)]
