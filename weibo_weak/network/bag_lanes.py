"""Training one hidden layer over a bag on several threads, with the same result for any number.

Rows are taken in rounds. In a round each lane learns its own rows, one by one, with its own copy
of the head, and only notes how the first layer should move. Then the heads are averaged, and the
notes are applied in the lanes' order. A feature belongs to one thread, so no two write its row.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import kernel, unsigned
from weibo_weak.network import kernels
from weibo_weak.network.bags import Bags, Shares
from weibo_weak.network.kernels import Scratch, Step, Weights
from weibo_weak.network.layers import Floats, Layers, Layout, aligned_zeros
from weibo_weak.network.threads import LANES, lanes_of_each_thread, on_all_threads
from weibo_weak.network.trainer import FIRST_SQUARE, Trainer

# Early steps are large, so the first rounds are short. A lane's rows grow by one for every
# `_WARM_UP` rows that have been learnt.
_MOST_LANE_ROWS, _WARM_UP = 256, 400
# With this, the mean of the lanes' heads moves as far as one head would in all their rows.
_LANE_RATE = LANES**0.5
# Neighbouring features share a cache line of Adagrad's sums, so they go to the same thread.
_NEIGHBOUR_BITS = 4


class _Notes(NamedTuple):
    """For each row of a round: the features that dropout kept, their value, and the gradient."""

    ids: NDArray[np.int32]
    sizes: NDArray[np.int64]
    values: Floats
    deltas: Floats


class BagLaneTrainer(Trainer):
    """Row-wise Adagrad on single rows, without penalties. The lanes' heads follow the weights."""

    def __init__(
        self, start: Layers, *, dropout: float, input_dropout: float, seed: int, threads: int
    ) -> None:
        super().__init__(start, batch=1, dropout=dropout, input_dropout=input_dropout, seed=seed)
        layout, features, outputs = start.layout, start.sizes[0], start.sizes[-1]
        # The hidden layer's bias, the head, and the head's biases.
        rows = 1 + outputs + -(-outputs // layout.stride)
        offset = aligned_zeros((features + (LANES + 1) * rows) * layout.stride)
        offset[: len(start.weights)] = start.weights
        self._weights = self._weights._replace(offset=offset)
        self._heads = offset[features * layout.stride :].reshape(LANES + 1, -1)
        self._layouts = [
            layout._replace(starts=layout.starts + (layout.starts > 0) * (lane + 1) * rows)
            for lane in range(LANES)
        ]
        squares = np.full(len(offset) // layout.stride, FIRST_SQUARE, np.float32)
        # Each lane's generator has a cache line to itself.
        self._random = np.random.default_rng(seed).integers(2**64, size=8 * LANES, dtype=np.uint64)
        self._step = self._step._replace(squares=squares, random=self._random)
        self._learnt, self._shares = np.zeros(1, np.int64), lanes_of_each_thread(threads)

    def state(self) -> dict[str, NDArray[Any]]:
        return {**super().state(), "learnt": self._learnt}

    def _pass(self, step: Step, bags: Bags, targets: Bags, shares: Shares) -> float:
        layout, weights, threads = self._start.layout, self._weights, len(self._shares)
        rooms = [Scratch.of(layout, bags, 1) for _ in range(threads)]
        steps = [
            step._replace(rate=step.rate * _LANE_RATE, random=self._random[8 * lane :][:1])
            for lane in range(LANES)
        ]
        most, losses = LANES * _MOST_LANE_ROWS, np.zeros(LANES)
        notes = _Notes(
            np.empty_like(bags.ids),
            np.empty(most, np.int64),
            np.empty(most, np.float32),
            aligned_zeros(most * layout.stride),
        )

        def learn(thread: int, start: int, stop: int) -> None:
            for lane in self._shares[thread]:
                first, last = (start + (stop - start) * n // LANES for n in (lane, lane + 1))
                self._heads[lane + 1] = self._heads[0]
                network = self._layouts[lane], weights, steps[lane], rooms[thread]
                losses[lane] += _learn(*network, bags, targets, shares, start, first, last, notes)

        def apply(thread: int, start: int, stop: int) -> None:
            if thread == 0:
                np.mean(self._heads[1:], axis=0, out=self._heads[0])
            lanes = self._shares[thread].start, self._shares[thread].stop
            _apply(layout, weights, step, rooms[thread], bags, start, stop, *lanes, notes)

        start = 0
        with ThreadPoolExecutor(threads) as pool:
            while start < bags.rows:
                size = LANES * min(_MOST_LANE_ROWS, 1 + int(self._learnt[0]) // _WARM_UP)
                stop = min(bags.rows, start + size)
                on_all_threads(pool, threads, learn, start, stop)
                on_all_threads(pool, threads, apply, start, stop)
                self._learnt += stop - start
                start = stop
        return float(losses.sum())


@kernel
def _learn(
    layout: Layout,
    weights: Weights,
    step: Step,
    room: Scratch,
    bags: Bags,
    targets: Bags,
    shares: Shares,
    start: int,
    first: int,
    last: int,
    notes: _Notes,
) -> float:
    """Learn rows `first` up to `last` of the round that begins at `start`."""
    loss = 0.0
    for row in range(first, last):
        kernels.forward(layout, weights, step, bags, row, 1, room)
        loss += kernels.output_errors(layout, targets, shares, row, 1, room)
        kernels.backward(layout, weights, step, 1, room)
        kept = room.bounds[1] - 1  # The list ends with the hidden layer's bias.
        notes.sizes[row - start], notes.values[row - start] = kept, room.values[0]
        for pair in range(kept):
            notes.ids[unsigned(bags.offsets[row] + pair)] = room.rows[unsigned(pair)]
        for unit in range(layout.stride):
            notes.deltas[unsigned((row - start) * layout.stride + unit)] = room.deltas[
                unsigned(unit)
            ]
        room.bounds[0] = kept
        kernels.update(layout, weights, step, 1, room)
        room.bounds[0] = 0
    return loss


@kernel
def _apply(
    layout: Layout,
    weights: Weights,
    step: Step,
    room: Scratch,
    bags: Bags,
    start: int,
    stop: int,
    first_lane: int,
    last_lane: int,
    notes: _Notes,
) -> None:
    """Move the features that belong to the lanes from `first_lane` up to `last_lane`."""
    for row in range(stop - start):
        own, first = 0, bags.offsets[start + row]
        for at in range(first, first + notes.sizes[row]):
            feature = notes.ids[unsigned(at)]
            room.rows[unsigned(own)], room.values[unsigned(own)] = feature, notes.values[row]
            own += first_lane <= (feature >> _NEIGHBOUR_BITS) % LANES < last_lane
        room.bounds[1] = own
        kernels.move_rows(layout, weights, step, room, 0, notes.deltas, row * layout.stride)
