"""Where the cells of JSON lines are, and which lines must be left to Python's decoder.

A library parses every value of a block, refuses the block for one bad line, and does not tell
which keys it passed over. This scan copies nothing, and a bad line costs only itself.
"""

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.readers.containers.framing import Bytes, Numbers
from weibo_weak.scanning import copy, openings, skip

# What a cell holds. A `LITERAL` is a number, true or false.
MISSING, STRING, ESCAPED, LITERAL, NESTED = range(5)
_QUOTE, _BACKSLASH, _COLON, _COMMA, _LF, _BRACE, _BRACKET = b'"\\:,\n{['
_MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _U, _N = b"-+.09eun"
_TO_CLOSING = ord("}") - _BRACE  # The same for a bracket.
_ODD = -1
_DEEPEST = 60
_MOST_KEYS, _KEY_BYTES = 1024, 1 << 16
_STOPS = openings('"\\\n')
_WORDS = np.frombuffer(b"true false null ", np.uint8)


def _among(characters: bytes) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), list(characters))


_IS_BLANK, _IS_ESCAPE, _IS_HEX = map(_among, (b" \t\r", b'"\\/bfnrtu', b"0123456789abcdefABCDEF"))


class Keys:
    """The outermost keys that the lines so far had, each with its column, or -1 if it has none."""

    def __init__(self) -> None:
        self.spelled, self.ends = np.empty(_KEY_BYTES, np.uint8), np.zeros(_MOST_KEYS + 1, np.int64)
        self.columns = np.full(_MOST_KEYS, -1)
        self.names: list[str] = []

    def want(self, names: list[str]) -> None:
        """Give the keys of `names` their columns."""
        places = {name: column for column, name in enumerate(names)}
        self.columns[: len(self.names)] = [places.get(name, -1) for name in self.names]

    def name_new(self, count: int) -> None:
        """Decode the keys that a scan has added."""
        for key in range(len(self.names), count):
            spelled = self.spelled[self.ends[key] : self.ends[key + 1]].tobytes()
            self.names.append(json.loads(spelled.decode(errors="replace"), strict=False))


class Cells(NamedTuple):
    """Line `i` is `bounds[i]:bounds[i + 1]`. `spans` and `kinds` are columns by lines.

    A line `is_odd` unless it is one valid JSON value, with no wanted key twice.
    """

    bounds: Numbers
    is_odd: NDArray[np.bool_]
    spans: NDArray[np.int32]
    kinds: Bytes


def find_cells(block: bytes, keys: Keys, names: list[str]) -> Cells:
    """The cells of the columns `names` in `block`, which ends with a line feed.

    A key that is new to `keys` is added to them, and has no cells until the next call.
    """
    data = np.frombuffer(block, np.uint8)
    shape = len(names), _count_lines(data)
    bounds, is_odd = np.zeros(shape[1] + 1, np.int64), np.empty(shape[1], np.bool_)
    cells = Cells(bounds, is_odd, np.empty((*shape, 2), np.int32), np.zeros(shape, np.uint8))
    keys.want(names)
    keys.name_new(_scan(data, keys.spelled, keys.ends, keys.columns, len(keys.names), *cells))
    return cells


@kernel
def _count_lines(data: Bytes) -> int:
    lines = 0
    for start in range(0, len(data), 1 << 14):
        piece, found = data[start : start + (1 << 14)], np.uint16(0)
        for at in range(len(piece)):  # A narrow sum lets the processor take more bytes at once.
            found = np.uint16(found + (piece[at] == _LF))
        lines += found  # type: ignore[assignment]
    return lines


@inline
def _after_blanks(data: Bytes, at: int) -> int:
    while _IS_BLANK[data[unsigned(at)]]:
        at += 1
    return at


@inline
def _after_digits(data: Bytes, start: int) -> int:
    at = start
    while _ZERO <= data[unsigned(at)] <= _NINE:
        at += 1
    return at if at > start else _ODD


@inline
def _after_string(data: Bytes, at: int) -> tuple[int, int]:
    """Where the string that opens at `at` ends, and its kind."""
    kind = STRING
    while True:
        at = skip(data, at + 1, len(data), _STOPS)
        while data[unsigned(at)] == _BACKSLASH:
            if not _IS_ESCAPE[data[unsigned(at + 1)]]:
                return _ODD, kind
            end = at + (6 if data[unsigned(at + 1)] == _U else 2)
            for digit in range(at + 2, end):
                if not _IS_HEX[data[unsigned(digit)]]:
                    return _ODD, kind
            at, kind = end, ESCAPED
        if data[unsigned(at)] == _QUOTE:
            return at + 1, kind
        if data[unsigned(at)] == _LF:
            return _ODD, kind


@inline
def _after_literal(data: Bytes, at: int) -> int:
    """Where the number, true, false or null at `at` ends."""
    for word in (0, 5, 11):
        size = 0
        while _WORDS[word + size] == data[unsigned(at + size)] > 32:
            size += 1
        if _WORDS[word + size] == 32:
            return at + size
    at += data[at] == _MINUS
    at = at + 1 if data[at] == _ZERO else _after_digits(data, at)
    if at != _ODD and data[at] == _POINT:
        at = _after_digits(data, at + 1)
    if at != _ODD and data[at] | 32 == _E:
        at = _after_digits(data, at + 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS))
    return at


@inline
def _find_key(data: Bytes, at: int, spelled: Bytes, ends: Numbers, count: int, key: int) -> int:
    """The number of the key at `at`, or `count` if it is new. The one after `key` is likeliest."""
    for _ in range(count):
        key = key + 1 if key + 1 < count else 0
        place, stop = ends[unsigned(key)], ends[unsigned(key + 1)]
        shift = at - place
        # No key has a line feed, so this stays within the line.
        while place < stop and data[unsigned(place + shift)] == spelled[unsigned(place)]:
            place += 1
        if place == stop:
            return key
    return count


@kernel
def _scan(
    data: Bytes,
    spelled: Bytes,
    ends: Numbers,
    columns: Numbers,
    count: int,
    bounds: Numbers,
    is_odd: NDArray[np.bool_],
    spans: NDArray[np.int32],
    kinds: Bytes,
) -> int:
    """Fill in the fields of `Cells`, and return the new `count` of keys.

    The lowest bit of `objects` tells an object from a list at this `depth`, the next bit one level
    further out, and so on. A line is odd if its loop ends anywhere but at depth 0 and a line feed.
    """
    for line in range(len(is_odd)):
        at = start = bounds[line]
        depth, objects, key, column = 0, 0, -1, -1
        while True:  # One value, with its key if it is in an object.
            at = _after_blanks(data, at)
            if objects & 1:
                found = _find_key(data, at, spelled, ends, count * (depth == 1), key)
                if depth == 1 and found < count:
                    end = at + ends[unsigned(found + 1)] - ends[unsigned(found)]
                else:
                    end = _after_string(data, at)[0] if data[unsigned(at)] == _QUOTE else _ODD
                    if end == _ODD:
                        break
                if depth == 1:
                    if found == count:
                        if count == len(columns) or ends[count] + end - at > len(spelled):
                            break
                        copy(spelled, ends[count], data, at, end - at)
                        ends[count + 1], count = ends[count] + end - at, count + 1
                    key, column = found, columns[unsigned(found)]
                    if column >= 0 and kinds[unsigned(column), unsigned(line)]:
                        break
                at = _after_blanks(data, end)
                if data[unsigned(at)] != _COLON:
                    break
                at = _after_blanks(data, at + 1)
            byte = data[unsigned(at)]
            start = at if depth == 1 else start
            if byte == _QUOTE:
                at, kind = _after_string(data, at)
            elif byte | 32 != _BRACE:  # A bracket differs from a brace in one bit.
                at, kind = _after_literal(data, at), LITERAL * (byte != _N)
            elif depth == _DEEPEST:
                break
            else:
                depth, objects, kind = depth + 1, objects << 1 | (byte == _BRACE), NESTED
                at = _after_blanks(data, at + 1)
                if data[unsigned(at)] != byte + _TO_CLOSING:
                    continue
            while at != _ODD:  # Close whatever ends here.
                if depth == 1 and column >= 0:
                    spans[column, line, 0], spans[column, line, 1] = start, at
                    kinds[column, line] = kind
                at = _after_blanks(data, at)
                if (
                    depth == 0
                    or data[unsigned(at)] != (_BRACE if objects & 1 else _BRACKET) + _TO_CLOSING
                ):
                    break
                at, depth, objects, kind = at + 1, depth - 1, objects >> 1, NESTED
            if at == _ODD or depth == 0 or data[unsigned(at)] != _COMMA:
                break
            at += 1
        is_odd[line] = at == _ODD or depth > 0 or data[unsigned(at)] != _LF
        at = bounds[line] if at == _ODD else at
        while data[unsigned(at)] != _LF:
            at += 1
        bounds[line + 1] = at + 1
    return count
