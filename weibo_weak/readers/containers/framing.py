"""Where the rows of a CSV block end, and which of them a CSV library may be trusted with.

In a library, an unclosed quote takes in all the rows after it. Here it costs only its own line.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.readers.limits import MESSAGE_BYTES

REGULAR, ODD, MISQUOTED = range(3)
_QUOTE, _LF, _CR, _TAB, _SPACE, _ZERO, _NINE = b'"\n\r\t 09'
_UNFINISHED = -1
Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]


class Frames(NamedTuple):
    """Row `i` is `bounds[i]:bounds[i + 1]`, has `cells[i]` cells and starts on `lines[i]`.

    `REGULAR` rows follow RFC 4180. `ODD` ones are blank, look like the header, or have a stray
    quote, carriage return or byte order mark. `MISQUOTED` ones are one line with a quote that
    does not close where a cell ends. `lines` counts from 0 and has one entry more than the rows.
    """

    bounds: Numbers
    lines: Numbers
    cells: Numbers
    kinds: Numbers

    def rows(self, start: int, stop: int) -> "Frames":
        """Some of the rows, with their lines counted from 0."""
        bounds, lines = self.bounds[start : stop + 1], self.lines[start : stop + 1]
        return Frames(bounds, lines - lines[0], self.cells[start:stop], self.kinds[start:stop])


def frame(block: bytes, delimiter: str, width: int, header: bytes, is_last: bool) -> Frames:
    """The whole rows of `block`, which ends with a line feed. A row may go on in the next one."""
    data = np.frombuffer(block, np.uint8)
    most = int(np.count_nonzero(data == _LF)) + 1
    frames = Frames(*np.zeros((4, most), np.int64))
    stops = np.zeros(256, np.uint8)
    stops[[_QUOTE, _LF, _CR, ord(delimiter)]] = 1
    opening = np.frombuffer(header, np.uint8)
    return frames.rows(0, _frame(data, is_last, ord(delimiter), width, opening, stops, frames))


@inline
def _scan_row(data: Bytes, start: int, delimiter: int, stops: Bytes) -> tuple[int, int, int, int]:
    """The end, the kind, the cells and the line feeds of the row at `start`."""
    at, cell, cells, feeds, kind = start, start, 1, 0, REGULAR
    while True:
        while not stops[data[unsigned(at)]]:
            at += 1
        byte = data[unsigned(at)]
        at += 1
        if byte == _LF:
            return at, kind, cells, feeds + 1
        if byte == delimiter:
            cell, cells = at, cells + 1
        elif byte == _CR:
            kind = kind if data[at] == _LF else ODD
        elif at - 1 > cell and not (at - 4 == start and data[start + 1] == 0xBB):
            if feeds:
                return at, MISQUOTED, cells, feeds
            kind = ODD
        else:
            stop = min(len(data), start + MESSAGE_BYTES)
            while at < stop and (data[unsigned(at)] != _QUOTE or data[at + 1] == _QUOTE):
                feeds += data[unsigned(at)] == _LF
                at += 2 if data[unsigned(at)] == _QUOTE else 1
            if at >= stop:
                return at, _UNFINISHED if stop == len(data) else MISQUOTED, cells, feeds
            at += 1
            if not stops[data[at]]:
                return at, MISQUOTED, cells, feeds


@inline
def _scan_line(data: Bytes, start: int, delimiter: int) -> tuple[int, int, int]:
    """The end and the cells of a line with quotes ignored, and its first cell's length if that
    is a number."""
    at = start
    while _ZERO <= data[at] <= _NINE:
        at += 1
    digits, cells = (at - start if data[at] == delimiter else 0), 1
    while data[at] != _LF:
        cells += data[at] == delimiter
        at += 1
    return at + 1, cells, digits


@inline
def _joins_two_rows(data: Bytes, start: int, delimiter: int, width: int) -> bool:
    """Whether the first two lines of a well-formed row each look like a whole row.

    Messages often hold commas and seldom tabs, so with commas each line must also start with an id.
    """
    end, cells, digits = _scan_line(data, start, delimiter)
    _, next_cells, next_digits = _scan_line(data, end, delimiter)
    has_ids = min(digits, next_digits) >= (1 if width > 2 else 6)
    return (has_ids or delimiter == _TAB) and cells >= width and next_cells == width


@inline
def _is_odd(data: Bytes, start: int, end: int, delimiter: int, header: Bytes) -> bool:
    at = start
    while at < end and (data[at] <= _SPACE or data[at] == delimiter or data[at] == _QUOTE):
        at += 1
    if at == end or (data[start] == 0xEF and data[start + 1] == 0xBB):
        return True
    same = 0
    while same < len(header) and at + same < end and data[at + same] == header[same]:
        same += 1
    return same > 0 and same == len(header)


@kernel
def _frame(
    data: Bytes, is_last: bool, delimiter: int, width: int, header: Bytes, stops: Bytes, out: Frames
) -> int:
    bounds, lines, cells, kinds = out
    row, start = 0, 0
    while start < len(data):
        end, kind, count, feeds = _scan_row(data, start, delimiter, stops)
        if kind == _UNFINISHED and not is_last:
            break
        is_misquoted = kind in (_UNFINISHED, MISQUOTED)
        if is_misquoted or (feeds > 1 and _joins_two_rows(data, start, delimiter, width)):
            end, count, _ = _scan_line(data, start, delimiter)
            kind, feeds = MISQUOTED, 1
        elif end - start > MESSAGE_BYTES or _is_odd(data, start, end, delimiter, header):
            kind = ODD
        bounds[row + 1], lines[row + 1] = end, lines[row] + feeds
        cells[row], kinds[row] = count, kind
        row, start = row + 1, end
    return row
