"""Skipping to the next byte that matters, 64 at a time, and copying what was skipped."""

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from weibo_weak.jit import address, inline, lowest_bit, splat, unsigned

Bytes = NDArray[np.uint8]
# Each is a range for a byte, and a range for the byte two further on.
Openings = tuple[tuple[int, int, int, int], ...]

WIDTH = 64
_VECTOR = ir.VectorType(cgutils.int8_t, WIDTH)
_ANY = (0, 255)


def openings(texts: Iterable[str | bytes]) -> Openings:
    """Ranges that match where one of `texts` starts, and seldom elsewhere.

    The third byte tells a rare character from the common punctuation that shares its first.
    """
    thirds: dict[int, list[int]] = {}
    for text in (each.encode() if isinstance(each, str) else each for each in texts):
        thirds.setdefault(text[0], []).extend(text[2:3] or _ANY)
    found: list[tuple[int, int, int, int]] = []
    for first, seen in sorted(thirds.items()):
        joins = found and found[-1][1:] == (first - 1, min(seen), max(seen))
        found.append((found.pop()[0] if joins else first, first, min(seen), max(seen)))
    return tuple(found)


def _matches(typing: Any, data: Any, at: Any, wanted: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = address(context, builder, data, values[0], values[1], WIDTH + 2)

        def within(shift: int, low: Any, high: Any) -> Any:
            place = builder.bitcast(
                builder.gep(start, [values[1].type(shift)]), _VECTOR.as_pointer()
            )
            low, high = (
                splat(builder, builder.trunc(end, cgutils.int8_t), _VECTOR) for end in (low, high)
            )
            above = builder.sub(builder.load(place, align=1), low)
            return builder.icmp_unsigned("<=", above, builder.sub(high, low))

        bits = ir.VectorType(cgutils.bool_t, WIDTH)(None)
        for opening in cgutils.unpack_tuple(builder, values[2]):
            ends = cgutils.unpack_tuple(builder, opening)
            bits = builder.or_(bits, builder.and_(within(0, *ends[:2]), within(2, *ends[2:])))
        return builder.bitcast(bits, ir.IntType(WIDTH))

    return types.uint64(data, types.int64, wanted), generate


def _copy(typing: Any, out: Any, to: Any, data: Any, at: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source = (
            address(context, builder, kind, array, position, values[4])
            for kind, array, position in [(out, *values[:2]), (data, *values[2:4])]
        )
        cgutils.raw_memcpy(builder, target, source, values[4], 1)

    return types.void(out, types.int64, data, types.int64, types.int64), generate


# matches(data, at, wanted) has a bit for each of 64 places, and reads 66 bytes.
matches = cast(Callable[[Bytes, int, Openings], int], intrinsic(_matches))
# copy(out, to, data, at, size) moves bytes between two different arrays.
copy = cast(Callable[[Bytes, int, Bytes, int, int], None], intrinsic(_copy))


@inline
def places(data: Bytes, at: int, wanted: Openings) -> int:
    """A bit for each of the `WIDTH` places from `at` where one of `wanted` may start.

    Walking a whole column so is quicker than `skip` in each text, if few texts have a match.
    """
    if at + WIDTH + 2 <= len(data):
        return matches(data, at, wanted)
    bits = unsigned(0)
    for step in range(min(WIDTH, len(data) - at)):
        for opening in wanted:
            bits |= unsigned(opening[0] <= data[at + step] <= opening[1]) << unsigned(step)
    return bits


@inline
def skip(data: Bytes, at: int, stop: int, wanted: Openings) -> int:
    """The first place from `at` where one of `wanted` may start, or else `stop`."""
    while at < stop and at + WIDTH + 2 <= len(data):
        bits = matches(data, at, wanted)
        if bits:
            return min(at + lowest_bit(bits), stop)
        at += WIDTH
    while at < stop:
        for opening in wanted:
            if opening[0] <= data[unsigned(at)] <= opening[1]:
                return at
        at += 1
    return stop
