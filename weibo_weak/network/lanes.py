"""Training the word-order network on several threads, with the same result for any number.

A batch is cut into a fixed number of lanes. First each lane finds the gradients of its own rows.
Then each updates its own share of the weights, adding up the lanes in their order. Which thread
runs a lane changes no arithmetic.
"""

import math
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, prefetch, unsigned
from weibo_weak.network import vectors
from weibo_weak.network.bags import Bags
from weibo_weak.network.convolution import (
    AHEAD,
    Dense,
    Floats,
    Room,
    aligned,
    backward,
    class_logits,
    emoticon_scale,
    forward,
    output,
)
from weibo_weak.network.sequences import Sequences
from weibo_weak.network.threads import LANES, lanes_of_each_thread, on_all_threads
from weibo_weak.network.vectors import dot, load, multiply_add, store

# Adagrad's sums start here, so that a rare feature's first step is not a full one.
FIRST_SQUARE = 0.01
_MOMENTUM, _SQUARE_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-6


class Lessons(NamedTuple):
    """Rows to learn from.

    Attributes:
        texts: Their tokens.
        evidence: The emoticons that count toward each row's class.
        classes: The wanted probabilities, times the row's weight: all 0 if it has no label.
        emoticons: The emoticons to predict from the tokens, as outputs after the classes.
    """

    texts: Sequences
    evidence: Bags
    classes: Floats
    emoticons: Bags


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
        size = -(-sum(part.size for part in dense) // (16 * LANES)) * 16 * LANES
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
        self,
        rows: Lessons,
        rates: tuple[float, float],
        fading: tuple[float, float],
        pool: Executor,
        threads: int,
    ) -> float:
        """One pass over the rows in order. Returns their summed loss. Ids are not checked.

        Args:
            rows: What to learn.
            rates: Of the embeddings, and of the other weights.
            fading: What the rates are multiplied by at the first row, and after the last.
            pool: Runs all shares of the work but the calling thread's.
            threads: The number of shares.
        """
        texts, width = rows.texts, self.embedding.shape[1]
        batches = np.append(np.arange(0, texts.rows, self._batch), texts.rows)
        tokens = texts.offsets[batches]
        by_token = aligned(int(np.diff(tokens).max(initial=0)) * width)
        token_squares = np.empty(len(by_token) // width, np.float32)
        most_ids = int(np.diff(texts.features.offsets[tokens]).max(initial=0))
        shares = lanes_of_each_thread(threads)
        rooms = [Room.of(width, texts) for _ in shares]
        errors = [np.empty(len(self.dense.head), np.float32) for _ in shares]
        owned = [np.empty((most_ids + 1, 2), np.int64) for _ in shares]
        gradients = [_laid_out(lane, self.dense) for lane in self._gradients]
        losses = np.zeros(LANES)
        network = self.embedding, self.dense, self._prior, np.float32(self._emoticon_weight)

        def find_gradients(share: int, start: int, stop: int) -> None:
            for lane in shares[share]:
                first, last = (start + (stop - start) * n // LANES for n in (lane, lane + 1))
                outputs = gradients[lane], by_token, token_squares
                losses[lane] += _gradients(
                    *network, rows, start, first, last, rooms[share], errors[share], *outputs
                )

        def update(share: int, start: int, stop: int) -> None:
            lanes = shares[share].start, shares[share].stop
            left = fading[0] + (fading[1] - fading[0]) * start / texts.rows
            steps = int(self._steps[0])
            unbiased = math.sqrt(1 - _SQUARE_MOMENTUM**steps) / (1 - _MOMENTUM**steps)
            means, variances = self._moments
            rate = rates[1] * left * unbiased
            _adam(self._weights, means, variances, self._gradients, *lanes, rate)
            ours = owned[share][: _own(texts, start, stop, *lanes, owned[share])]
            shape, step = rooms[share].narrow, np.float32(rates[0] * left)
            _adagrad(shape, self.embedding, self._squares, ours, by_token, token_squares, step)

        for start, stop in pairwise(batches.tolist()):
            self._steps += 1
            on_all_threads(pool, len(shares), find_gradients, start, stop)
            on_all_threads(pool, len(shares), update, start, stop)
        return float(losses.sum())


def _laid_out(flat: Floats, like: Dense) -> Dense:
    pieces = np.split(flat, np.cumsum([part.size for part in like]))
    return Dense(*(piece.reshape(part.shape) for piece, part in zip(pieces, like, strict=False)))


@inline
def _softmax(values: Floats, start: int, stop: int, weight: Any) -> float:
    """Turn logits into `weight` times their probabilities. Gives the log of the normaliser."""
    highest, total = values[start], np.float32(0)
    for at in range(start, stop):
        highest = max(highest, values[unsigned(at)])
    for at in range(start, stop):
        values[unsigned(at)] = math.exp(values[unsigned(at)] - highest)
        total += values[unsigned(at)]
    for at in range(start, stop):
        values[unsigned(at)] *= weight / total
    return float(highest + math.log(total))


@kernel
def _gradients(
    embedding: Floats,
    dense: Dense,
    prior: Floats,
    emoticon_weight: Any,
    rows: Lessons,
    batch_start: int,
    start: int,
    stop: int,
    room: Room,
    errors: Floats,
    gradients: Dense,
    by_token: Floats,
    token_squares: Floats,
) -> float:
    """The summed loss of rows `start` up to `stop`. Tokens are counted from `batch_start`'s."""
    texts, evidence, wanted, emoticons = rows
    classes, width = len(prior), len(room.narrow) * vectors.LANES
    loss, origin = 0.0, texts.offsets[batch_start]
    for row in range(start, stop):
        forward(embedding, dense, texts, row, room)
        class_logits(dense, prior, texts, evidence, row, room, errors, 0)
        weight = np.float32(0)
        for number in range(classes):
            weight += wanted[row, number]
            loss -= wanted[row, number] * errors[number]
        loss += float(weight) * _softmax(errors, 0, classes, weight)
        for number in range(classes):
            errors[number] -= wanted[row, number]
            for at in range(evidence.offsets[row], evidence.offsets[row + 1]):
                error = errors[number] * emoticon_scale(texts, evidence, row)
                gradients.emoticons[evidence.ids[at], number] += error

        first, last = emoticons.offsets[row], emoticons.offsets[row + 1]
        outputs = len(errors) if last > first else classes
        if last > first:
            each = emoticon_weight / np.float32(last - first)
            for number in range(classes, outputs):
                errors[number] = output(dense.head, number, room)
            for at in range(first, last):
                loss -= each * errors[classes + emoticons.ids[at]]
            loss += emoticon_weight * _softmax(errors, classes, outputs, emoticon_weight)
            for at in range(first, last):
                errors[classes + emoticons.ids[at]] -= each

        token = texts.offsets[row] - origin
        backward(dense, errors, outputs, texts, row, room, gradients, by_token, token * width)
        for at in range(token, texts.offsets[row + 1] - origin):
            gradient = load(room.narrow, by_token, at * width)
            token_squares[unsigned(at)] = dot(gradient, gradient) / np.float32(width)
    return loss


@kernel
def _adam(
    weights: Floats,
    means: Floats,
    variances: Floats,
    gradients: Floats,
    first_lane: int,
    last_lane: int,
    rate: float,
) -> None:
    """Update these lanes' share of the weights, and clear its gradients."""
    start, stop = len(weights) // LANES * first_lane, len(weights) // LANES * last_lane
    total = gradients[0]
    for lane in range(1, LANES):
        for at in range(unsigned(start), unsigned(stop)):
            total[at] += gradients[lane, at]
            gradients[lane, at] = 0
    for at in range(unsigned(start), unsigned(stop)):
        gradient, total[at] = total[at], 0
        # The small constants keep an unused weight's moments from becoming subnormal, and slow.
        means[at] += np.float32(1 - _MOMENTUM) * (gradient - means[at]) + np.float32(1e-30)
        square = gradient * gradient + np.float32(_EPSILON**2)
        variances[at] += np.float32(1 - _SQUARE_MOMENTUM) * (square - variances[at])
        weights[at] -= np.float32(rate) * means[at] / math.sqrt(variances[at])


@kernel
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
            # Runs of 16 ids, so that two threads never write to one cache line of the squares.
            lane = feature >> 4 & LANES - 1
            found += (first_lane <= lane) & (lane < last_lane)
    return found


@kernel
def _adagrad(
    shape: tuple[int, ...],
    embedding: Floats,
    squares: Floats,
    owned: NDArray[np.int64],
    by_token: Floats,
    token_squares: Floats,
    rate: Any,
) -> None:
    width = len(shape) * vectors.LANES
    for at in range(len(owned)):
        coming = owned[unsigned(min(at + AHEAD, len(owned) - 1)), 0]
        prefetch(embedding, coming * width)
        prefetch(squares, coming)
        feature, token = owned[at, 0], owned[at, 1]
        squares[unsigned(feature)] += token_squares[unsigned(token)]
        step = -rate / np.float32(math.sqrt(squares[unsigned(feature)]))
        gradient, row = load(shape, by_token, token * width), feature * width
        store(embedding, row, multiply_add(step, gradient, load(shape, embedding, row)))
