"""Training the word-order network on several threads, with the same result for any number.

A batch is cut into a fixed number of lanes. First each lane finds the gradients of its own rows.
Then each thread updates its share of the weights, adding up the lanes in their order. Which thread
runs a lane changes no arithmetic.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.network import vectors
from weibo_weak.network.convolution import AHEAD, Dense, Floats, aligned
from weibo_weak.network.lessons import (
    Desk,
    Learner,
    Lessons,
    add_gradients,
    add_layer_gradients,
    desk_of_lane,
)
from weibo_weak.network.rounds import NO_TASK, Rounds, finish, lane_of, next_task, piece
from weibo_weak.network.sequences import Sequences
from weibo_weak.network.threads import LANES, Crew
from weibo_weak.network.trainer import FIRST_SQUARE
from weibo_weak.network.vectors import dot, fetch, load, multiply_add, store

_MOMENTUM, _SQUARE_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-6


class _Found(NamedTuple):
    """What the lanes find in a batch. Each of `dense` is a view of a row of `flat`."""

    dense: tuple[Dense, ...]
    flat: Floats
    by_token: Floats
    token_squares: Floats
    losses: NDArray[np.float64]


class _Optimisers(NamedTuple):
    """Adagrad's sums and its rate in each batch, and Adam's flat arrays and its rates."""

    squares: Floats
    embedding_rates: Floats
    weights: Floats
    means: Floats
    variances: Floats
    dense_rates: Floats


class LaneTrainer:
    """Row-wise Adagrad for the embeddings, which it changes in place, and Adam for the rest.

    Attributes:
        dense: The current weights other than the embeddings.
    """

    def __init__(
        self, embedding: Floats, dense: Dense, prior: Floats, batch: int, emoticon_weight: float
    ) -> None:
        self.embedding, self._prior = embedding, prior
        self._batch, self._emoticon_weight = batch, emoticon_weight
        size = -(-sum(part.size for part in dense) // 16) * 16  # Whole cache lines.
        self._weights, *self._moments = aligned(3 * size).reshape(3, size)
        self._gradients = aligned(LANES * size).reshape(LANES, size)
        self._squares = np.full(len(embedding), FIRST_SQUARE, np.float32)
        self._steps = np.zeros(1, np.int64)
        self.dense = _laid_out(self._weights, dense)
        for ours, given in zip(self.dense, dense, strict=True):
            ours[:] = given

    def state(self) -> dict[str, NDArray[Any]]:
        """The arrays that change in training: a checkpoint saves them, and overwrites them."""
        return {
            "embedding": self.embedding,
            "squares": self._squares,
            "dense": self._weights,
            "means": self._moments[0],
            "variances": self._moments[1],
            "steps": self._steps,
        }

    def fit(
        self, rows: Lessons, rates: tuple[float, float], fading: tuple[float, float], crew: Crew
    ) -> float:
        """One pass over the rows in order. Returns their summed loss. Ids are not checked.

        Args:
            rows: What to learn.
            rates: Of the embeddings, and of the other weights.
            fading: What the rates are multiplied by at the first row, and after the last.
            crew: The threads that share the work.
        """
        texts, width = rows.texts, self.embedding.shape[1]
        rounds = Rounds.of(np.append(np.arange(0, texts.rows, self._batch), texts.rows), crew)
        tokens = texts.offsets[rounds.bounds]
        most_tokens = int(np.diff(tokens).max(initial=0))
        most_ids = int(np.diff(texts.features.offsets[tokens]).max(initial=0))
        found = _Found(
            tuple(_laid_out(lane, self.dense) for lane in self._gradients),
            self._gradients,
            aligned(most_tokens * width),
            np.empty(most_tokens, np.float32),
            np.zeros(LANES),
        )
        left = fading[0] + (fading[1] - fading[0]) * rounds.bounds[:-1] / max(1, texts.rows)
        unbiased = [
            math.sqrt(1 - _SQUARE_MOMENTUM**steps) / (1 - _MOMENTUM**steps)
            for steps in (self._steps + 1 + np.arange(len(left))).tolist()
        ]
        optimisers = _Optimisers(
            self._squares,
            (rates[0] * left).astype(np.float32),
            self._weights,
            self._moments[0],
            self._moments[1],
            (rates[1] * left * unbiased).astype(np.float32),
        )
        learner = Learner(
            self.embedding, self.dense, self._prior, np.float32(self._emoticon_weight)
        )
        shared = Desk.of(self.dense, self._batch, most_tokens)

        def work() -> None:
            desk, owned = shared.for_thread(), np.empty((most_ids + 1, 2), np.int64)
            rounds.work(partial(_take_tasks, learner, rows, rounds, found, optimisers, desk, owned))

        crew.together(work)
        self._steps += len(left)
        return float(found.losses.sum())


def _laid_out(flat: Floats, like: Dense) -> Dense:
    pieces = np.split(flat, np.cumsum([part.size for part in like]))
    return Dense(*(piece.reshape(part.shape) for piece, part in zip(pieces, like, strict=False)))


@kernel
def _take_tasks(
    learner: Learner,
    rows: Lessons,
    rounds: Rounds,
    found: _Found,
    optimisers: _Optimisers,
    desk: Desk,
    owned: NDArray[np.int64],
) -> None:
    texts, shape = rows.texts, desk.rooms.narrow
    width = len(shape) * vectors.FLOATS
    while True:
        number, task = next_task(rounds)
        if task == NO_TASK:
            return
        start, stop = rounds.bounds[number], rounds.bounds[number + 1]
        if task < LANES:
            first, last = piece(start, stop, task, LANES)
            token = texts.offsets[first] - texts.offsets[start]
            gradients, by_token = found.dense[task], found.by_token[token * width :]
            own = desk_of_lane(desk, gradients, first - start)
            loss = add_gradients(learner, rows, first, last, own, gradients, by_token)
            found.losses[task] += loss
            for at in range(texts.offsets[last] - texts.offsets[first]):
                gradient = load(shape, by_token, at * width)
                square = dot(gradient, gradient) / np.float32(width)
                found.token_squares[unsigned(token + at)] = square
        else:
            share, rate = (task - LANES, rounds.shares), optimisers.dense_rates[number]
            _move_dense(optimisers, found, desk, stop - start, share, rate)
            first, last = piece(0, LANES, share[0], share[1])
            ours = owned[: _own(texts, start, stop, first, last, owned)]
            rate = optimisers.embedding_rates[number]
            _adagrad(shape, learner.embedding, optimisers.squares, ours, found, rate)
        finish(rounds)


@inline
def _move_dense(
    optimisers: _Optimisers, found: _Found, desk: Desk, rows: int, share: tuple[int, int], rate: Any
) -> None:
    """Update one share, of so many, of each kind of dense weights."""
    (number, shares), first_lane = share, found.dense[0]
    gates, filters, hidden, head, emoticons = first_lane
    units, outputs = piece(0, len(hidden), number, shares), piece(0, len(head), number, shares)
    add_layer_gradients(desk, rows, first_lane, units, outputs)
    at_hidden = gates.size + filters.size
    at_head, at_emoticons = at_hidden + hidden.size, at_hidden + hidden.size + head.size
    for start, (first, last), row_size, lanes in (
        (0, piece(0, at_hidden, number, shares), 1, LANES),
        (at_hidden, units, hidden.shape[1], 1),
        (at_head, outputs, head.shape[1], 1),
        (at_emoticons, piece(0, emoticons.size, number, shares), 1, LANES),
    ):
        _adam(
            optimisers, found.flat[:lanes], start + first * row_size, start + last * row_size, rate
        )


@inline
def _adam(optimisers: _Optimisers, gradients: Floats, start: int, stop: int, rate: Any) -> None:
    """Update a range of the weights by the sum of some lanes' `gradients`, and clear those."""
    weights, means, variances = optimisers.weights, optimisers.means, optimisers.variances
    total = gradients[0]
    for lane in range(1, len(gradients)):
        for at in range(unsigned(start), unsigned(stop)):
            total[at] += gradients[lane, at]
            gradients[lane, at] = 0
    for at in range(unsigned(start), unsigned(stop)):
        gradient, total[at] = total[at], 0
        # The small constants keep an unused weight's moments from becoming subnormal, and slow.
        means[at] += np.float32(1 - _MOMENTUM) * (gradient - means[at]) + np.float32(1e-30)
        square = gradient * gradient + np.float32(_EPSILON**2)
        variances[at] += np.float32(1 - _SQUARE_MOMENTUM) * (square - variances[at])
        weights[at] -= rate * means[at] / math.sqrt(variances[at])


@inline
def _own(
    texts: Sequences, start: int, stop: int, first_lane: int, last_lane: int, out: NDArray[np.int64]
) -> int:
    """List the id and token of each feature in the batch that these lanes update."""
    ids, bounds = texts.features
    found, origin = 0, texts.offsets[start]
    for token in range(origin, texts.offsets[stop]):
        for at in range(bounds[unsigned(token)], bounds[unsigned(token + 1)]):
            feature = ids[unsigned(at)]
            out[unsigned(found), 0], out[unsigned(found), 1] = feature, token - origin
            lane = lane_of(feature)
            found += (first_lane <= lane) & (lane < last_lane)
    return found


@inline
def _adagrad(
    shape: tuple[int, ...],
    embedding: Floats,
    squares: Floats,
    owned: NDArray[np.int64],
    found: _Found,
    rate: Any,
) -> None:
    width, by_token, token_squares = (
        len(shape) * vectors.FLOATS,
        found.by_token,
        found.token_squares,
    )
    for at in range(len(owned)):
        coming = owned[unsigned(min(at + AHEAD, len(owned) - 1)), 0]
        fetch(shape, embedding, coming * width, 1)
        fetch((0,), squares, coming, 1)
        feature, token = owned[at, 0], owned[at, 1]
        squares[unsigned(feature)] += token_squares[unsigned(token)]
        step = -rate / np.float32(math.sqrt(squares[unsigned(feature)]))
        gradient, row = load(shape, by_token, token * width), feature * width
        store(embedding, row, multiply_add(step, gradient, load(shape, embedding, row)))
