"""The word-order network's loss and gradients, for the few rows of one lane.

The head is too large for the nearest cache, so it is applied to all those rows at once. Its
gradient and the hidden layer's are larger than the errors and inputs that they are made of. So
lanes pass on only those, and `add_layer_gradients` multiplies them for the whole batch.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from weibo_weak.jit import inline, unsigned
from weibo_weak.network.bags import Bags
from weibo_weak.network.convolution import (
    Dense,
    Floats,
    Room,
    aligned,
    backward,
    backward_hidden,
    class_logits,
    emoticon_scale,
    forward,
    output,
)
from weibo_weak.network.products import add_product
from weibo_weak.network.sequences import Sequences
from weibo_weak.network.vectors import FLOATS, add, dots, load, store

# This far below the highest logit, a probability is as good as 0.
_LOWEST_LOGIT = np.float32(-30)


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


class Learner(NamedTuple):
    """The weights in training, and the share of the emoticons in the loss."""

    embedding: Floats
    dense: Dense
    prior: Floats
    emoticon_weight: Any


class Desk(NamedTuple):
    """Scratch space for a batch: its texts' rooms end to end, and their outputs' errors."""

    rooms: Room
    errors: Floats

    @classmethod
    def of(cls, dense: Dense, rows: int, tokens: int) -> Self:
        """For up to `rows` texts with up to `tokens` tokens in all."""
        rooms = Room.sized(len(dense.filters), rows, tokens)
        return cls(rooms, aligned(rows * len(dense.head)))

    def for_thread(self) -> Self:
        """The same space for what each text has once, and new space for what its tokens have."""
        rooms, size = self.rooms, len(self.rooms.sums)
        own = rooms._replace(sums=aligned(size), vectors=aligned(size), filtered=aligned(size))
        return self._replace(rooms=own)


@inline
def desk_of_lane(desk: Desk, dense: Dense, place: int) -> Desk:
    """The part of `desk` for a lane that begins at this `place` in its batch."""
    narrow, wide, sums, vectors, filtered, summary, errors = desk.rooms
    own = place * dense.head.shape[1]
    rooms = Room(narrow, wide, sums, vectors, filtered, summary[own:], errors[own:])
    return Desk(rooms, desk.errors[place * len(dense.head) :])


@inline
def _room(rooms: Room, texts: Sequences, start: int, row: int) -> Room:
    """The room of `row`, in a lane that begins at `start`."""
    narrow, wide, sums, vectors, filtered, summary, errors = rooms
    width = len(narrow) * FLOATS
    at = (texts.offsets[row] - texts.offsets[start] + 2 * (row - start)) * width
    own = (row - start) * 6 * width
    return Room(narrow, wide, sums[at:], vectors[at:], filtered[at:], summary[own:], errors[own:])


@inline
def _exp(value: Any) -> Any:
    """`math.exp` of a value up to 0, in steps that a loop can take for many values at once.

    It is Padé's fraction for a sixteenth of the value, to the power of 16.
    """
    small = max(value, _LOWEST_LOGIT) * np.float32(1 / 16)
    even = np.float32(120) + np.float32(12) * small * small
    odd = (np.float32(60) + small * small) * small
    root = (even + odd) / (even - odd)
    root *= root
    root *= root
    root *= root
    return root * root


@inline
def _softmax(values: Floats, weight: Any) -> float:
    """Turn logits into `weight` times their probabilities. Gives the log of the normaliser."""
    highest, total = values[0], np.float32(0)
    for at in range(len(values)):
        highest = max(highest, values[at])
    for at in range(len(values)):
        values[at] = _exp(values[at] - highest)
    for at in range(len(values)):
        total += values[at]
    for at in range(len(values)):
        values[at] *= weight / total
    return float(highest + math.log(total))


@inline
def _emoticon_logits(
    head: Floats, classes: int, rows: Lessons, start: int, stop: int, desk: Desk
) -> None:
    wide, half = desk.rooms.wide, len(desk.rooms.wide) * FLOATS
    for number in range(classes, len(head), FLOATS):
        for row in range(start, stop):
            if rows.emoticons.offsets[row] == rows.emoticons.offsets[row + 1]:
                continue
            room, own = _room(desk.rooms, rows.texts, start, row), (row - start) * len(head)
            if number + FLOATS <= len(head):
                at = 2 * half * number
                pooled = dots(head, at, 2 * half, load(wide, room.summary, 0))
                units = dots(head, at + half, 2 * half, load(wide, room.summary, half))
                store(desk.errors, own + number, add(pooled, units))
            else:
                for last in range(number, len(head)):
                    desk.errors[own + last] = output(head, last, room)


@inline
def _output_errors(
    learner: Learner, rows: Lessons, row: int, errors: Floats, gradients: Dense, loss: float
) -> float:
    """Turn one row's logits into the gradient of its loss, and add that loss to `loss`."""
    texts, evidence, wanted, emoticons = rows
    classes, weight = len(learner.prior), np.float32(0)
    for number in range(classes):
        weight += wanted[row, number]
        loss -= wanted[row, number] * errors[number]
    loss += float(weight) * _softmax(errors[:classes], weight)
    for number in range(classes):
        errors[number] -= wanted[row, number]
        for at in range(evidence.offsets[row], evidence.offsets[row + 1]):
            error = errors[number] * emoticon_scale(texts, evidence, row)
            gradients.emoticons[evidence.ids[at], number] += error

    first, last, others = emoticons.offsets[row], emoticons.offsets[row + 1], errors[classes:]
    if first == last:
        for number in range(len(others)):
            others[number] = 0
        return float(loss)
    each = learner.emoticon_weight / np.float32(last - first)
    for at in range(first, last):
        loss -= each * others[emoticons.ids[at]]
    loss += learner.emoticon_weight * _softmax(others, learner.emoticon_weight)
    for at in range(first, last):
        others[emoticons.ids[at]] -= each
    return float(loss)


@inline
def add_gradients(
    learner: Learner,
    rows: Lessons,
    start: int,
    stop: int,
    desk: Desk,
    gradients: Dense,
    by_token: Floats,
) -> float:
    """The summed loss of rows `start` up to `stop`. `by_token` gets their tokens' gradients.

    The `gradients` of the hidden layer and the head are left to `add_layer_gradients`.
    """
    (embedding, dense, prior, _), (rooms, errors), texts = learner, desk, rows.texts
    count, outputs, width = stop - start, len(dense.head), len(rooms.narrow) * FLOATS
    whole = 6 * width
    for row in range(start, stop):
        room = _room(rooms, texts, start, row)
        forward(embedding, dense, texts, row, room)
        class_logits(dense, prior, texts, rows.evidence, row, room, errors, (row - start) * outputs)
    _emoticon_logits(dense.head, len(prior), rows, start, stop, desk)
    loss = 0.0
    for row in range(start, stop):
        own = errors[(row - start) * outputs :][:outputs]
        loss = _output_errors(learner, rows, row, own, gradients, loss)

    used = outputs if rows.emoticons.offsets[stop] > rows.emoticons.offsets[start] else len(prior)
    for at in range(count * whole):
        rooms.errors[unsigned(at)] = 0
    add_product(rooms.errors, errors, dense.head, (whole, outputs, 1, whole), (count, used, whole))
    for row in range(start, stop):
        backward_hidden(dense, _room(rooms, texts, start, row))
    for row in range(start, stop):
        at = (texts.offsets[row] - texts.offsets[start]) * width
        backward(dense, texts, row, _room(rooms, texts, start, row), gradients, by_token, at)
    return loss


@inline
def add_layer_gradients(
    desk: Desk, count: int, gradients: Dense, units: tuple[int, int], outputs: tuple[int, int]
) -> None:
    """From the `count` texts of a batch, for some rows of the hidden layer and of the head."""
    rooms, (every, whole) = desk.rooms, gradients.head.shape
    half, (first, last) = whole // 2, units
    steps, sizes = (half, 1, whole, whole), (last - first, count, half)
    add_product(gradients.hidden[first:], rooms.summary[first:], rooms.errors[half:], steps, sizes)
    first, last = outputs
    steps, sizes = (whole, 1, every, whole), (last - first, count, whole)
    add_product(gradients.head[first:], desk.errors[first:], rooms.summary, steps, sizes)
