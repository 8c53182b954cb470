"""Training one hidden layer over a bag on several threads, with the same result for any number.

Rows are taken in rounds. In a round each lane learns its own rows, one by one, with its own copy
of the head, and only notes how the first layer should move. Then the heads are averaged, and the
notes are applied in the lanes' order. A feature belongs to one thread, so no two write its row.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.network import kernels
from weibo_weak.network.bags import Bags, Shares
from weibo_weak.network.kernels import Scratch, Step, Weights
from weibo_weak.network.layers import Floats, Layers, Layout, aligned_zeros
from weibo_weak.network.rounds import NO_TASK, Rounds, finish, lane_of, next_task, piece
from weibo_weak.network.threads import LANES, Crew
from weibo_weak.network.trainer import FIRST_SQUARE, Trainer
from weibo_weak.network.vectors import fetch

# Early steps are large, so the first rounds are short. A lane's rows grow by one for every
# `_WARM_UP` rows that have been learnt.
_MOST_LANE_ROWS, _WARM_UP = 256, 400
# With this, the mean of the lanes' heads moves as far as one head would in all their rows.
_LANE_RATE = LANES**0.5


class _Notes(NamedTuple):
    """For each row of a round: the features that dropout kept, their value, and the gradient."""

    ids: NDArray[np.int32]
    sizes: NDArray[np.int64]
    values: Floats
    deltas: Floats


class _Lanes(NamedTuple):
    """The shared head and then each lane's, each lane's `Layout.starts`, and its summed loss."""

    heads: Floats
    starts: NDArray[np.int64]
    losses: NDArray[np.float64]


class BagLaneTrainer(Trainer):
    """Row-wise Adagrad on single rows, without penalties. The lanes' heads follow the weights."""

    def __init__(
        self, start: Layers, *, dropout: float, input_dropout: float, seed: int, crew: Crew
    ) -> None:
        layout, features, outputs = start.layout, start.sizes[0], start.sizes[-1]
        # The hidden layer's bias, the head, and the head's biases.
        rows = 1 + outputs + -(-outputs // layout.stride)
        super().__init__(
            start,
            batch=1,
            dropout=dropout,
            input_dropout=input_dropout,
            seed=seed,
            crew=crew,
            size=(features + (LANES + 1) * rows) * layout.stride,
        )
        offset = self._weights.offset
        self._heads = offset[features * layout.stride :].reshape(LANES + 1, -1)
        self._starts = layout.starts + np.outer(np.arange(1, LANES + 1) * rows, layout.starts > 0)
        squares = np.full(len(offset) // layout.stride, FIRST_SQUARE, np.float32)
        # Each lane's generator has a cache line to itself.
        random = np.random.default_rng(seed).integers(2**64, size=8 * LANES, dtype=np.uint64)
        self._step = self._step._replace(squares=squares, random=random)
        self._learnt = np.zeros(1, np.int64)

    def state(self) -> dict[str, NDArray[Any]]:
        return {**super().state(), "learnt": self._learnt}

    def _pass(self, step: Step, bags: Bags, targets: Bags, shares: Shares) -> float:
        layout, bounds = self._start.layout, [0]
        while bounds[-1] < bags.rows:
            lane_rows = min(_MOST_LANE_ROWS, 1 + (int(self._learnt[0]) + bounds[-1]) // _WARM_UP)
            bounds.append(min(bags.rows, bounds[-1] + LANES * lane_rows))
        rounds, most = Rounds.of(bounds, self.crew), LANES * _MOST_LANE_ROWS
        lanes = _Lanes(self._heads, self._starts, np.zeros(LANES))
        notes = _Notes(
            np.empty_like(bags.ids),
            np.empty(most, np.int64),
            np.empty(most, np.float32),
            aligned_zeros(most * layout.stride),
        )

        def work() -> None:
            # Twice the room for lists, since the next row's features are listed early.
            room = Scratch.of(layout, bags, 1)
            rows, values = np.tile(room.rows, 2), np.tile(room.values, 2)
            room = room._replace(rows=rows, values=values, bounds=np.zeros(4, np.int64))
            network = layout, self._weights, step, room
            rounds.work(partial(_take_tasks, *network, bags, targets, shares, rounds, lanes, notes))

        self.crew.together(work)
        self._learnt += bags.rows
        return float(lanes.losses.sum())


@kernel
def _take_tasks(
    layout: Layout,
    weights: Weights,
    step: Step,
    room: Scratch,
    bags: Bags,
    targets: Bags,
    shares: Shares,
    rounds: Rounds,
    lanes: _Lanes,
    notes: _Notes,
) -> None:
    heads = lanes.heads
    while True:
        number, task = next_task(rounds)
        if task == NO_TASK:
            return
        start, stop = rounds.bounds[number], rounds.bounds[number + 1]
        if task < LANES:
            for at in range(heads.shape[1]):
                heads[task + 1, at] = heads[0, at]
            own = Layout(layout.shape, layout.stride, layout.sizes, lanes.starts[task], layout.relu)
            rate, random = step.rate * _LANE_RATE, step.random[8 * task :]
            faster = Step(
                rate, step.penalty, step.keep_inputs, step.keep_units, step.squares, random
            )
            first, last = piece(start, stop, task, LANES)
            lanes.losses[task] += _learn(
                own, weights, faster, room, bags, targets, shares, start, first, last, notes
            )
        else:
            first, last = piece(0, heads.shape[1], task - LANES, rounds.shares)
            _average(heads, first, last)
            first, last = piece(0, LANES, task - LANES, rounds.shares)
            _apply(layout, weights, step, room, bags, start, stop, first, last, notes)
        finish(rounds)


@inline
def _average(heads: Floats, first: int, last: int) -> None:
    for at in range(unsigned(first), unsigned(last)):
        total = heads[1, at]
        for lane in range(2, LANES + 1):
            total += heads[lane, at]
        heads[0, at] = total / np.float32(LANES)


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
        if row + 1 < last:
            # Draw the next row's dropout early, to load its weights while this row is learnt.
            state, end = step.random[0], room.bounds[2]
            for pair in range(end, kernels.list_features(layout, step, bags, row + 1, room, end)):
                fetch(layout.shape, weights.offset, room.rows[unsigned(pair)] * layout.stride, 0)
            step.random[0] = state
            fetch(layout.shape, notes.deltas, (row + 1 - start) * layout.stride, 1)
            fetch((0, 0), notes.ids, bags.offsets[row + 1], 1)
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
    for row in range(-1, stop - start):
        # The list of this row is in one half of the room, and that of the next goes in the other.
        coming = (row + 1) % 2
        if row + 1 < stop - start:
            own = room.bounds[2 * coming] = coming * (len(room.rows) // 2)
            first = bags.offsets[start + row + 1]
            for at in range(first, first + notes.sizes[row + 1]):
                feature = notes.ids[unsigned(at)]
                room.rows[unsigned(own)] = feature
                room.values[unsigned(own)] = notes.values[row + 1]
                own += first_lane <= lane_of(feature) < last_lane
            room.bounds[2 * coming + 1] = own
            fetch(layout.shape, notes.deltas, (row + 1) * layout.stride, 0)
            fetch((0, 0), notes.ids, bags.offsets[min(start + row + 4, stop)], 0)
            for pair in range(room.bounds[2 * coming], own):
                fetch((0,), step.squares, room.rows[unsigned(pair)], 1)
                fetch(layout.shape, weights.offset, room.rows[unsigned(pair)] * layout.stride, 1)
        if row >= 0:
            at = row * layout.stride
            kernels.move_rows(layout, weights, step, room, 2 - 2 * coming, notes.deltas, at)
