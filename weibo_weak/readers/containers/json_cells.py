"""The cells that `json_framing` found, as a column of texts that shares the block's memory."""

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, signed, unsigned
from weibo_weak.readers.containers.framing import Bytes
from weibo_weak.readers.containers.json_framing import LITERAL, MISSING, NESTED, STRING, Cells
from weibo_weak.scanning import copy, openings, skip

_QUOTE, _BACKSLASH, _SLASH, _COLON, _COMMA, _SPACE, _POINT, _ZERO, _MINUS, _E, _U = b'"\\/:, .0-eu'
_ESCAPE = openings("\\")
_UNESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_FAILED = -1
# Arrow keeps a text of up to so many bytes inside its view.
_INLINE = 12


def column_of(block: bytes, cells: Cells, column: int) -> pl.Series:
    """Each cell as `cells.as_text` spells it. A line whose cell cannot be is marked as odd."""
    kinds, spans = cells.kinds[column], cells.spans[column]
    rewritten = spans[kinds > STRING]
    spelled = np.empty(2 * (rewritten[:, 1] - rewritten[:, 0]).sum(), np.uint8)
    views = np.zeros(4 * len(kinds), np.int32)
    data = np.frombuffer(block, np.uint8)
    size = _fill_views(data, spans, kinds, cells.is_odd, spelled, views, views.view(np.uint8))
    is_valid = np.packbits((kinds != MISSING) & ~cells.is_odd, bitorder="little")
    buffers = [pa.py_buffer(each) for each in (is_valid, views, block, spelled[:size])]
    return pl.Series(pa.Array.from_buffers(pa.string_view(), len(kinds), buffers))


@inline
def _code_unit(data: Bytes, at: int) -> int:
    """The number of the escape at `at`, which has four hexadecimal digits."""
    unit = 0
    for place in range(at + 2, at + 6):
        digit = signed(data[unsigned(place)])
        unit = unit << 4 | (digit & 15) + 9 * (digit >> 6)
    return unit


@inline
def _unescape(data: Bytes, at: int, out: Bytes, to: int) -> tuple[int, int]:
    """Write the character of the escape at `at`. Returns where both go on, unless it is broken."""
    if data[unsigned(at + 1)] != _U:
        out[unsigned(to)] = _UNESCAPED[data[unsigned(at + 1)]]
        return at + 2, to + 1
    point, at = _code_unit(data, at), at + 6
    if 0xD800 <= point < 0xE000:
        low = _code_unit(data, at) if data[at] == _BACKSLASH and data[at + 1] == _U else 0
        if point >= 0xDC00 or not 0xDC00 <= low < 0xE000:
            return at, _FAILED
        point, at = 0x10000 + (point - 0xD800 << 10) + low - 0xDC00, at + 6
    more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    out[unsigned(to)] = (0xFF80 >> more & 0xFF if more else 0) | point >> 6 * more
    for step in range(1, more + 1):
        out[unsigned(to + step)] = 0x80 | point >> 6 * (more - step) & 0x3F
    return at, to + more + 1


@inline
def _spell_string(data: Bytes, at: int, stop: int, out: Bytes, to: int) -> int:
    while at < stop and to != _FAILED:
        if data[unsigned(at)] == _BACKSLASH:
            at, to = _unescape(data, at, out, to)
        else:
            size = skip(data, at, stop, _ESCAPE) - at
            copy(out, to, data, at, size)
            at, to = at + size, to + size
    return to


@inline
def _spell_nested(data: Bytes, at: int, stop: int, out: Bytes, to: int) -> int:
    """A list or an object, with the spaces and the escapes that `json.dumps` would give it."""
    is_inside = False
    while at < stop and to != _FAILED:
        byte, after = data[unsigned(at)], data[unsigned(at + 1)]
        if byte != _BACKSLASH:
            is_inside ^= byte == _QUOTE
            out[unsigned(to)], out[unsigned(to + 1)] = byte, _SPACE
            is_sign = byte in (_COMMA, _COLON)
            at, to = at + 1, to + (1 if is_inside else (byte > _SPACE) + is_sign)
        elif after == _SLASH or (after == _U and _needs_no_escape(_code_unit(data, at))):
            at, to = _unescape(data, at, out, to)
        else:
            out[unsigned(to)], out[unsigned(to + 1)] = byte, after
            at, to = at + 2, to + 2
    return to


@inline
def _needs_no_escape(point: int) -> bool:
    return (point >= _SPACE) & (point != _QUOTE) & (point != _BACKSLASH)


@inline
def _end_of_literal(data: Bytes, start: int, stop: int) -> int:
    """A number ends before the zeros that end its fraction. A large power of ten is not spelled."""
    has_point = False
    for at in range(start + 1, stop - 1):
        if data[unsigned(at)] | 32 == _E:
            return stop if data[at + 1] == _MINUS else _FAILED
        has_point |= data[unsigned(at)] == _POINT
    while has_point and data[stop - 1] == _ZERO:
        stop -= 1
    return stop - 1 if data[stop - 1] == _POINT else stop


@kernel
def _fill_views(
    data: Bytes,
    spans: NDArray[np.int32],
    kinds: Bytes,
    is_odd: NDArray[np.bool_],
    spelled: Bytes,
    views: NDArray[np.int32],
    view_bytes: Bytes,
) -> int:
    """A view is a length, and then the text, or its first bytes, its buffer and its place there."""
    size = 0
    for line in range(len(kinds)):
        kind, start, stop = kinds[line], signed(spans[line, 0]), signed(spans[line, 1])
        if kind == MISSING or is_odd[line]:
            continue
        is_rewritten = False
        if kind == STRING:
            start, stop = start + 1, stop - 1
        elif kind == LITERAL:
            stop = _end_of_literal(data, start, stop)
        else:
            if kind == NESTED:
                stop = _spell_nested(data, start, stop, spelled, size)
            else:
                stop = _spell_string(data, start + 1, stop - 1, spelled, size)
            start, size, is_rewritten = size, max(size, stop), True
        if stop == _FAILED:
            is_odd[line] = True
            continue
        views[4 * line] = stop - start
        for at in range(stop - start if stop - start <= _INLINE else 4):
            byte = spelled[unsigned(start + at)] if is_rewritten else data[unsigned(start + at)]
            view_bytes[unsigned(16 * line + 4 + at)] = byte
        if stop - start > _INLINE:
            views[4 * line + 2], views[4 * line + 3] = is_rewritten, start
    return size
