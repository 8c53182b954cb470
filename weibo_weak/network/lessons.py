"""The word-order network's loss and gradients, for the few rows of one lane.

The head is too large for the nearest cache, so it is applied to all those rows at once.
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
    """Scratch space for one lane: its texts' rooms end to end, and their outputs' errors."""

    rooms: Room
    errors: Floats

    @classmethod
    def of(cls, dense: Dense, rows: int, tokens: int) -> Self:
        """For up to `rows` texts with up to `tokens` tokens in all."""
        rooms = Room.sized(len(dense.filters), rows, tokens)
        return cls(rooms, aligned(rows * len(dense.head)))


@inline
def _room(rooms: Room, texts: Sequences, start: int, row: int) -> Room:
    """The room of `row`, in a lane that begins at `start`."""
    narrow, wide, sums, vectors, filtered, summary, errors = rooms
    width = len(narrow) * FLOATS
    at = (texts.offsets[row] - texts.offsets[start] + 2 * (row - start)) * width
    own = (row - start) * 6 * width
    return Room(narrow, wide, sums[at:], vectors[at:], filtered[at:], summary[own:], errors[own:])


@inline
def _softmax(values: Floats, weight: Any) -> float:
    """Turn logits into `weight` times their probabilities. Gives the log of the normaliser."""
    highest, total = values[0], np.float32(0)
    for at in range(len(values)):
        highest = max(highest, values[at])
    for at in range(len(values)):
        values[at] = math.exp(values[at] - highest)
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
    """The summed loss of rows `start` up to `stop`. `by_token` gets their tokens' gradients."""
    (embedding, dense, prior, _), (rooms, errors), texts = learner, desk, rows.texts
    count, outputs, width = stop - start, len(dense.head), len(rooms.narrow) * FLOATS
    half, whole = 3 * width, 6 * width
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
    add_product(
        gradients.head, errors, rooms.summary, (whole, 1, outputs, whole), (used, count, whole)
    )
    for row in range(start, stop):
        backward_hidden(dense, _room(rooms, texts, start, row))
    units = rooms.errors[half:]
    add_product(
        gradients.hidden, rooms.summary, units, (half, 1, whole, whole), (half, count, half)
    )
    for row in range(start, stop):
        at = (texts.offsets[row] - texts.offsets[start]) * width
        backward(dense, texts, row, _room(rooms, texts, start, row), gradients, by_token, at)
    return loss
