"""Forward and backward passes that touch only the rows of inputs that are not zero.

For each sample, each layer has a list of (row, value) pairs: its live inputs and its bias, or,
for the head, its outputs. Every pass is one of three walks over such a list.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, lowest_bit, unsigned
from weibo_weak.network.bags import Bags, Shares
from weibo_weak.network.layers import Floats, Layout, aligned_zeros
from weibo_weak.network.vectors import (
    FLOATS,
    dot,
    load,
    multiply_add,
    rectify,
    store,
    zeros,
)

ALL = 256  # A chance of being kept is a number of 256ths.
_SMALLEST_SCALE = 1e-6
_STRIDE: Any = np.uint64(0x9E3779B97F4A7C15)
_MIXERS: Any = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Weights(NamedTuple):
    """Weights as `centre + scale[0] * offset`, so that decay toward the centre is one product.

    An empty `centre` is zero.
    """

    offset: Floats
    centre: Floats
    scale: NDArray[np.float64]


class Step(NamedTuple):
    """How a batch changes the weights.

    Attributes:
        rate: The learning rate, for the mean gradient of a batch.
        penalty: The sum of the L2 coefficients.
        keep_inputs: The chance that dropout keeps a feature, in 256ths.
        keep_units: The same for a hidden unit.
        squares: Adagrad's running sum for each row; empty for plain SGD.
        random: The state of the generator behind dropout.
    """

    rate: float
    penalty: float
    keep_inputs: int
    keep_units: int
    squares: Floats
    random: NDArray[np.uint64]


class Scratch(NamedTuple):
    """Room for one batch. List `layer * batch + sample` runs between two of `bounds`."""

    batch: int
    span: int
    rows: NDArray[np.int64]
    values: Floats
    bounds: NDArray[np.int64]
    products: Floats
    units: Floats
    deltas: Floats

    @classmethod
    def of(cls, layout: Layout, bags: Bags, batch: int) -> "Scratch":
        """Enough for any `batch` rows of `bags`."""
        depth, span = len(layout.sizes) - 1, -(-layout.stride // 64) * 64
        features = min(len(bags.ids), batch * int(bags.sizes.max(initial=0)))
        pairs = features + batch * (int(layout.sizes[1:].sum()) + depth) + 1
        return cls(
            batch,
            span,
            np.empty(pairs, np.int64),
            np.empty(pairs, np.float32),
            np.zeros(depth * batch + 1, np.int64),
            np.empty(layout.sizes[1:].max() + 1, np.float32),
            aligned_zeros(depth * batch * span),
            aligned_zeros(depth * batch * span),
        )


@kernel
def logits(
    layout: Layout, weights: Weights, step: Step, bags: Bags, room: Scratch, out: Floats
) -> None:
    """Write the head's outputs for each bag. `room` is for batches of one."""
    head = len(layout.sizes) - 2
    for row in range(len(out)):
        forward(layout, weights, step, bags, row, 1, room)
        for output in range(out.shape[1]):
            out[row, output] = room.values[room.bounds[head] + output]


@kernel
def train(
    layout: Layout,
    weights: Weights,
    step: Step,
    bags: Bags,
    targets: Bags,
    shares: Shares,
    room: Scratch,
) -> float:
    """Take a step for each batch of `bags` in order, and return the summed cross-entropy.

    A row's target is spread over the outputs in its bag of `targets`, by their `shares`.
    """
    loss, total = 0.0, len(bags.offsets) - 1
    for first in range(0, total, room.batch):
        size = min(room.batch, total - first)
        forward(layout, weights, step, bags, first, size, room)
        loss += output_errors(layout, targets, shares, first, size, room)
        backward(layout, weights, step, size, room)
        weights.scale[0] *= 1 - 2 * step.rate * step.penalty
        if weights.scale[0] < _SMALLEST_SCALE:
            scale = np.float32(weights.scale[0])
            for at in range(len(weights.offset)):
                weights.offset[at] *= scale
            weights.scale[0] = 1
        update(layout, weights, step, size, room)
    return loss


@inline
def _random_bits(state: NDArray[np.uint64], chance: int) -> int:
    """64 bits, each set with `chance` in 256: one SplitMix64 word for each binary digit."""
    if chance == ALL:
        return unsigned(-1)
    bits = unsigned(0)
    for digit in range(lowest_bit(unsigned(chance)), 8):
        state[0] += _STRIDE
        word = (state[0] ^ state[0] >> unsigned(30)) * _MIXERS[0]
        word = (word ^ word >> unsigned(27)) * _MIXERS[1]
        word ^= word >> unsigned(31)
        bits = bits | word if chance >> digit & 1 else bits & word
    return bits


@inline
def _first_bits(count: int) -> int:
    return unsigned(-1) >> unsigned(64 - min(count, 64))


@inline
def _add_rows(
    layout: Layout, weights: Weights, room: Scratch, pairs: int, out: Floats, at: int
) -> None:
    """Write the sum of value times row over a list."""
    shape, start, stop = layout.shape, room.bounds[pairs], room.bounds[pairs + 1]
    for block in range(0, layout.stride, len(shape) * FLOATS):
        total = zeros(shape)
        for pair in range(start, stop):
            row = load(shape, weights.offset, room.rows[unsigned(pair)] * layout.stride + block)
            total = multiply_add(room.values[unsigned(pair)], row, total)
        total = multiply_add(weights.scale[0], total, zeros(shape))
        if len(weights.centre):
            for pair in range(start, stop):
                row = load(shape, weights.centre, room.rows[unsigned(pair)] * layout.stride + block)
                total = multiply_add(room.values[unsigned(pair)], row, total)
        store(out, at + block, total)


@inline
def _dot_rows(
    layout: Layout, weights: Weights, room: Scratch, pairs: int, vector: Floats, at: int
) -> None:
    """Write to `room.products` the product of each row of a list with a vector."""
    shape, start, stop = layout.shape, room.bounds[pairs], room.bounds[pairs + 1]
    scale = np.float32(weights.scale[0])
    for block in range(0, layout.stride, len(shape) * FLOATS):
        piece = load(shape, vector, at + block)
        for pair in range(start, stop):
            place = room.rows[unsigned(pair)] * layout.stride + block
            product = scale * dot(piece, load(shape, weights.offset, place))
            if len(weights.centre):
                product += dot(piece, load(shape, weights.centre, place))
            if block:
                product += room.products[unsigned(pair - start)]
            room.products[unsigned(pair - start)] = product


@inline
def move_rows(
    layout: Layout, weights: Weights, step: Step, room: Scratch, pairs: int, vector: Floats, at: int
) -> None:
    """Move each row of a list against value times a vector. The values become the steps taken."""
    shape, start, stop = layout.shape, room.bounds[pairs], room.bounds[pairs + 1]
    rate = np.float32(-step.rate / weights.scale[0])
    if len(step.squares):
        energy = np.float32(0)
        for block in range(0, layout.stride, len(shape) * FLOATS):
            energy += dot(load(shape, vector, at + block), load(shape, vector, at + block))
        energy /= np.float32(layout.sizes[1])
        for pair in range(start, stop):
            value, row = room.values[unsigned(pair)], unsigned(room.rows[unsigned(pair)])
            step.squares[row] += value * value * energy
            room.values[unsigned(pair)] = value / math.sqrt(step.squares[row])
    for block in range(0, layout.stride, len(shape) * FLOATS):
        piece = multiply_add(rate, load(shape, vector, at + block), zeros(shape))
        for pair in range(start, stop):
            place = room.rows[unsigned(pair)] * layout.stride + block
            moved = multiply_add(
                room.values[unsigned(pair)], piece, load(shape, weights.offset, place)
            )
            store(weights.offset, place, moved)


@inline
def list_features(layout: Layout, step: Step, bags: Bags, row: int, room: Scratch, end: int) -> int:
    start, stop = bags.offsets[row], bags.offsets[row + 1]
    value = ALL / step.keep_inputs / (1.0 if layout.relu else math.sqrt(stop - start))
    for first in range(start, stop, 64):
        kept = _random_bits(step.random, step.keep_inputs) & _first_bits(stop - first)
        while kept:
            room.rows[unsigned(end)] = bags.ids[unsigned(first + lowest_bit(kept))]
            room.values[unsigned(end)] = value
            end += 1
            kept &= kept - unsigned(1)
    return end


@inline
def _list_units(layout: Layout, step: Step, layer: int, at: int, room: Scratch, end: int) -> int:
    """Activate the units of hidden `layer`, and list the live ones as the next layer's inputs."""
    width, base = layout.sizes[layer + 1], layout.starts[layer + 1]
    floor, gain = 0.0 if layout.relu else -np.inf, ALL / step.keep_units
    for first in range(0, width, 64):
        kept = _random_bits(step.random, step.keep_units) & _first_bits(width - first)
        live = rectify(room.units, at + first, floor, kept, gain)
        while live and layer + 3 < len(layout.sizes):  # The head reads all units.
            unit = first + lowest_bit(live)
            room.rows[unsigned(end)] = base + unit
            room.values[unsigned(end)] = room.units[unsigned(at + unit)]
            end += 1
            live &= live - unsigned(1)
    return end


@inline
def forward(
    layout: Layout, weights: Weights, step: Step, bags: Bags, first: int, size: int, room: Scratch
) -> None:
    """Fill `room` for `size` rows from `first`. The values of the head's lists are the logits."""
    head, end = len(layout.sizes) - 2, 0
    for layer in range(head + 1):
        for sample in range(size):
            pairs = layer * size + sample
            if layer:
                end = _list_units(layout, step, layer - 1, (pairs - size) * room.span, room, end)
            else:
                end = list_features(layout, step, bags, first + sample, room, end)
            if layer < head:
                room.rows[end], room.values[end] = layout.starts[layer + 1] - 1, 1
                end += 1
            else:
                for output in range(layout.sizes[head + 1]):
                    room.rows[unsigned(end + output)] = layout.starts[head] + output
                end += layout.sizes[head + 1]
            room.bounds[pairs + 1] = end
        for pairs in range(layer * size, (layer + 1) * size):
            if layer < head:
                _add_rows(layout, weights, room, pairs, room.units, pairs * room.span)
                continue
            _dot_rows(layout, weights, room, pairs, room.units, (pairs - size) * room.span)
            biases, start = layout.starts[head + 1] * layout.stride, room.bounds[pairs]
            for output in range(layout.sizes[head + 1]):
                bias = weights.scale[0] * weights.offset[unsigned(biases + output)]
                if len(weights.centre):
                    bias += weights.centre[unsigned(biases + output)]
                room.values[unsigned(start + output)] = room.products[unsigned(output)] + bias


@inline
def output_errors(
    layout: Layout, targets: Bags, shares: Shares, first: int, size: int, room: Scratch
) -> float:
    """Turn the logits into the gradient of the batch's mean loss, and return the summed loss."""
    head, loss = len(layout.sizes) - 2, 0.0
    for sample in range(size):
        values = room.values[
            room.bounds[head * size + sample] : room.bounds[head * size + sample + 1]
        ]
        start, stop = targets.offsets[first + sample], targets.offsets[first + sample + 1]
        top, total = values[0], np.float32(0)
        for output in range(len(values)):
            top = max(top, values[output])
        for target in range(start, stop):
            loss += (top - values[targets.ids[target]]) * shares[target]
        for output in range(len(values)):
            values[output] = math.exp(values[output] - top)
            total += values[output]
        loss += math.log(total)
        share = np.float32(1 / (total * size))
        for output in range(len(values)):
            values[output] *= share
        for target in range(start, stop):
            values[targets.ids[target]] -= shares[target] / size
    return loss


@inline
def backward(layout: Layout, weights: Weights, step: Step, size: int, room: Scratch) -> None:
    """Fill `room.deltas` with the gradient at each hidden unit, before its activation."""
    head, gain = len(layout.sizes) - 2, np.float32(ALL / step.keep_units)
    for pairs in range(head * size, (head + 1) * size):
        at = (pairs - size) * room.span
        _add_rows(layout, weights, room, pairs, room.deltas, at)
        deltas, units = room.deltas[at : at + layout.stride], room.units[at : at + layout.stride]
        for unit in range(len(deltas)):
            deltas[unit] *= gain if units[unit] != 0 else np.float32(0)
    for layer in range(head - 1, 0, -1):
        for pairs in range(layer * size, (layer + 1) * size):
            _dot_rows(layout, weights, room, pairs, room.deltas, pairs * room.span)
            at, start = (pairs - size) * room.span, room.bounds[pairs]
            for block in range(0, layout.stride, len(layout.shape) * FLOATS):
                store(room.deltas, at + block, zeros(layout.shape))
            at -= layout.starts[layer]
            for pair in range(start, room.bounds[pairs + 1] - 1):
                unit = unsigned(at + room.rows[unsigned(pair)])
                room.deltas[unit] = gain * room.products[unsigned(pair - start)]


@inline
def update(layout: Layout, weights: Weights, step: Step, size: int, room: Scratch) -> None:
    head = len(layout.sizes) - 2
    for pairs in range((head + 1) * size):
        is_head = pairs >= head * size
        vector, at = (room.units, pairs - size) if is_head else (room.deltas, pairs)
        move_rows(layout, weights, step, room, pairs, vector, at * room.span)
        if is_head:
            biases, start = layout.starts[head + 1] * layout.stride, room.bounds[pairs]
            rate = np.float32(step.rate / weights.scale[0])
            for output in range(layout.sizes[head + 1]):
                weights.offset[unsigned(biases + output)] -= (
                    rate * room.values[unsigned(start + output)]
                )
