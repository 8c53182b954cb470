"""The word-order network, forward and backward, one text at a time.

    vector = gates[state] * the sum of the token's embeddings
    mixed  = vector + relu(a convolution over three vectors)
    pooled = the vectors' sum over the root of their number, and the mean and maximum of `mixed`
    summary = pooled, relu(pooled @ hidden)
    logits = head @ summary + the emoticons' scaled weights + prior

No layer has a bias. So a text with no known feature gets exactly the prior, and each token's
vector times its gradient is an exact share of a logit.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, signed, unsigned
from weibo_weak.network.bags import Bags
from weibo_weak.network.products import add_product
from weibo_weak.network.sequences import Sequences
from weibo_weak.network.vectors import (
    FLOATS,
    add,
    choose,
    dot,
    dots,
    fetch,
    load,
    multiply,
    multiply_add,
    store,
    widen,
    zeros,
)

Floats = NDArray[np.float32]

# How many features before its turn an embedding starts to load.
AHEAD = 24
_SHORT_TEXT = 8


class Dense(NamedTuple):
    """All weights but the embeddings, or their gradients. Each is C-contiguous.

    Attributes:
        gates: States by width.
        filters: Width by three widths: what a vector adds to the token before, itself and the next.
        hidden: Three widths by three widths.
        head: Outputs by six widths. The classes come first; in training, emoticons follow.
        emoticons: What each emoticon adds to each class.
    """

    gates: Floats
    filters: Floats
    hidden: Floats
    head: Floats
    emoticons: Floats


class Room(NamedTuple):
    """Scratch space for one text, and the shapes of blocks of one and three widths.

    Attributes:
        sums: Each token's summed embeddings.
        vectors: Those times the gates.
        filtered: The convolution, and then its gradient, with a spare token at either end.
        summary: What the head reads.
        errors: The gradient of `summary`.
    """

    narrow: tuple[int, ...]
    wide: tuple[int, ...]
    sums: Floats
    vectors: Floats
    filtered: Floats
    summary: Floats
    errors: Floats

    @classmethod
    def of(cls, width: int, texts: Sequences) -> Self:
        """Room for any one of `texts`."""
        longest = len(texts.states) if texts.rows < 2 else int(texts.sizes.max())
        return cls.sized(width, 1, longest)

    @classmethod
    def sized(cls, width: int, rows: int, tokens: int) -> Self:
        """Room for `rows` texts end to end, which have `tokens` tokens in all."""
        size = (max(tokens, 1) + 2 * rows) * width
        space = aligned(3 * size + 12 * rows * width)
        by_token, by_text = space[: 3 * size].reshape(3, -1), space[3 * size :].reshape(2, -1)
        narrow = (0,) * (width // FLOATS)
        return cls(narrow, 3 * narrow, *by_token, *by_text)


def aligned(size: int, dtype: Any = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no block is split over two."""
    space: NDArray[Any] = np.zeros(size * np.dtype(dtype).itemsize + 64, np.uint8)
    start = -space.__array_interface__["data"][0] % 64
    whole: NDArray[Any] = space[start : start - 64].view(dtype)
    return whole


def emoticon_scales(texts: Sequences, emoticons: Bags) -> NDArray[Any]:
    """What the weights of each row's emoticons are multiplied by.

    An emoticon decides a text of a few words, and only tilts a long one or one with many others.
    """
    return np.sqrt(_SHORT_TEXT / (_SHORT_TEXT + texts.sizes) / np.maximum(emoticons.sizes, 1))


@inline
def _times(shape: Any, inputs: Floats, at: int, matrix: Floats) -> Any:
    """`inputs[at:] @ matrix`, for a matrix that is one block wide."""
    total = zeros(shape)
    for unit in range(len(matrix)):
        weights = load(shape, matrix, unit * len(shape) * FLOATS)
        total = multiply_add(inputs[unsigned(at + unit)], weights, total)
    return total


@inline
def _add_to(shape: Any, array: Floats, at: int, factor: Any, block: Any) -> None:
    store(array, at, multiply_add(factor, block, load(shape, array, at)))


@inline
def _pooling_factors(tokens: int) -> tuple[Any, Any]:
    mean = np.float32(1 / max(tokens, 1))
    return np.float32(math.sqrt(mean)), mean


@inline
def emoticon_scale(texts: Sequences, emoticons: Bags, row: int) -> Any:
    """One row of `emoticon_scales`."""
    tokens = texts.offsets[row + 1] - texts.offsets[row]
    count = emoticons.offsets[row + 1] - emoticons.offsets[row]
    return np.float32(math.sqrt(_SHORT_TEXT / (_SHORT_TEXT + tokens) / max(count, 1)))


@inline
def forward(embedding: Any, dense: Dense, texts: Sequences, row: int, room: Room) -> None:
    """Fill `room` for one text, up to its summary."""
    narrow, wide, sums, vectors, filtered, summary, _ = room
    ids, bounds = texts.features
    width, nothing = len(narrow) * FLOATS, zeros(narrow)
    first = texts.offsets[row]
    tokens = texts.offsets[row + 1] - first
    store(filtered, 0, zeros(wide))
    for token in range(tokens):
        total = nothing
        for at in range(bounds[unsigned(first + token)], bounds[unsigned(first + token + 1)]):
            fetch(narrow, embedding, ids[unsigned(min(at + AHEAD, len(ids) - 1))] * width, 0)
            total = add(total, widen(narrow, embedding, ids[unsigned(at)] * width))
        gate = load(narrow, dense.gates, signed(texts.states[unsigned(first + token)]) * width)
        store(sums, token * width, total)
        store(vectors, token * width, multiply(gate, total))
        store(filtered, (token + 2) * width, nothing)
    for at in range(0, tokens * width, width):
        spread = _times(wide, vectors, at, dense.filters)
        store(filtered, at, add(spread, load(wide, filtered, at)))
    total = mixed_total = highest = nothing
    for at in range(0, tokens * width, width):
        vector, unit = load(narrow, vectors, at), load(narrow, filtered, at + width)
        mixed = add(vector, choose(unit, nothing, nothing, unit))
        total, mixed_total = add(total, vector), add(mixed_total, mixed)
        highest = choose(mixed, highest, highest, mixed)
    root, mean = _pooling_factors(tokens)
    store(summary, 0, multiply_add(root, total, nothing))
    store(summary, width, multiply_add(mean, mixed_total, nothing))
    store(summary, 2 * width, highest)
    units = _times(wide, summary, 0, dense.hidden)
    store(summary, 3 * width, choose(units, zeros(wide), zeros(wide), units))


@inline
def output(head: Floats, number: int, room: Room) -> Any:
    """One row of the head times the summary."""
    wide, half = room.wide, len(room.wide) * FLOATS
    pooled = dot(load(wide, head, 2 * half * number), load(wide, room.summary, 0))
    return pooled + dot(load(wide, head, 2 * half * number + half), load(wide, room.summary, half))


@inline
def class_logits(
    dense: Dense,
    prior: Floats,
    texts: Sequences,
    emoticons: Bags,
    row: int,
    room: Room,
    out: Floats,
    at: int,
) -> None:
    """Write the logits of the text in `room`, from `out[at]` on."""
    scale = emoticon_scale(texts, emoticons, row)
    for number in range(len(prior)):
        logit = prior[number] + output(dense.head, number, room)
        for entry in range(emoticons.offsets[row], emoticons.offsets[row + 1]):
            logit += scale * dense.emoticons[unsigned(emoticons.ids[unsigned(entry)]), number]
        out[at + number] = logit


@inline
def _add_dots(out: Floats, at: int, matrix: Floats, block: Any) -> None:
    """`out[at:] += matrix @ block`."""
    columns = matrix.shape[1]
    for unit in range(0, len(matrix), FLOATS):
        products = dots(matrix, unit * columns, columns, block)
        store(out, at + unit, add(load((0,), out, at + unit), products))


@inline
def backward_hidden(dense: Dense, room: Room) -> None:
    """Take `room.errors` back through the ReLU layer. Its second half becomes that layer's own."""
    wide, half = room.wide, len(room.wide) * FLOATS
    nothing, errors = zeros(wide), load(wide, room.errors, half)
    units = choose(nothing, load(wide, room.summary, half), errors, nothing)
    store(room.errors, half, units)
    _add_dots(room.errors, 0, dense.hidden, units)


@inline
def backward(
    dense: Dense,
    texts: Sequences,
    row: int,
    room: Room,
    gradients: Any,
    by_token: Floats,
    start: int,
) -> None:
    """From the errors of the pooled features, back to each token's summed embeddings.

    Those gradients are written from `by_token[start]` on. The gates' and the filters' are added to
    `gradients`, unless that is None.
    """
    narrow, wide, sums, vectors, filtered, summary, back = room
    width, nothing = len(narrow) * FLOATS, zeros(narrow)
    half, first = 3 * width, texts.offsets[row]
    tokens = texts.offsets[row + 1] - first
    root, mean = _pooling_factors(tokens)
    of_mean = multiply_add(mean, load(narrow, back, width), nothing)
    highest, unclaimed = load(narrow, summary, 2 * width), load(narrow, back, 2 * width)
    for at in range(0, tokens * width, width):
        unit = load(narrow, filtered, at + width)
        mixed = add(load(narrow, vectors, at), choose(unit, nothing, nothing, unit))
        # Of tokens that tie for a maximum, the first takes its gradient.
        of_mixed = add(of_mean, choose(mixed, highest, nothing, unclaimed))
        unclaimed = choose(mixed, highest, unclaimed, nothing)
        store(by_token, start + at, multiply_add(root, load(narrow, back, 0), of_mixed))
        store(filtered, at + width, choose(nothing, unit, of_mixed, nothing))
    store(filtered, 0, nothing)
    store(filtered, (tokens + 1) * width, nothing)
    for at in range(0, tokens * width, width):
        _add_dots(by_token, start + at, dense.filters, load(wide, filtered, at))
    if gradients is not None:
        steps = half, 1, width, width
        add_product(gradients.filters, vectors, filtered, steps, (width, tokens, half))
    for token in range(tokens):
        at, gate = token * width, signed(texts.states[unsigned(first + token)]) * width
        of_vector = load(narrow, by_token, start + at)
        store(by_token, start + at, multiply(of_vector, load(narrow, dense.gates, gate)))
        if gradients is not None:
            of_gate = multiply(of_vector, load(narrow, sums, at))
            _add_to(narrow, gradients.gates, gate, np.float32(1), of_gate)


@kernel
def score(
    embedding: Any,
    dense: Dense,
    prior: Floats,
    texts: Sequences,
    emoticons: Bags,
    room: Room,
    logits: Floats,
    summaries: Floats,
) -> None:
    """Write each text's logits to the flat `logits`, and its summary if `summaries` has rows."""
    half = len(room.wide) * FLOATS
    for row in range(len(texts.offsets) - 1):
        forward(embedding, dense, texts, row, room)
        class_logits(dense, prior, texts, emoticons, row, room, logits, row * len(prior))
        if len(summaries):
            for side in range(0, 2 * half, half):
                store(summaries, 2 * half * row + side, load(room.wide, room.summary, side))


@kernel
def attribute(
    embedding: Any,
    dense: Dense,
    texts: Sequences,
    errors: Floats,
    room: Room,
    by_token: Floats,
    shares: Floats,
) -> None:
    """Write each token's share of `errors @ head @ summary`."""
    narrow, width = room.narrow, len(room.narrow) * FLOATS
    for row in range(len(texts.offsets) - 1):
        forward(embedding, dense, texts, row, room)
        for side in range(0, 6 * width, 3 * width):
            total = zeros(room.wide)
            for number in range(len(errors)):
                weights = load(room.wide, dense.head, 6 * width * number + side)
                total = multiply_add(errors[number], weights, total)
            store(room.errors, side, total)
        backward_hidden(dense, room)
        backward(dense, texts, row, room, None, by_token, 0)
        for token in range(texts.offsets[row], texts.offsets[row + 1]):
            at = (token - texts.offsets[row]) * width
            shares[token] = dot(load(narrow, by_token, at), load(narrow, room.sums, at))
