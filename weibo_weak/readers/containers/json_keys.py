"""The keys in a block of JSON lines, found without parsing, so that no late column is missed."""

import json
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, lowest_bit, unsigned
from weibo_weak.readers.containers.framing import Bytes, Numbers

_QUOTE, _COLON, _SPACE, _LF = b'": \n'
_LONGEST_KEY = 120
_SLOTS = 4096
_ONES, _LOW_BITS = np.uint64(0x0101010101010101), np.uint64(0x7F7F7F7F7F7F7F7F)
Spans = NDArray[np.int32]


def lines_and_keys(block: bytes) -> tuple[int, set[str]]:
    """The number of line feeds, and the keys at any depth.

    >>> lines_and_keys(b'{"text": "12:30"}\\n{"text" : ""}\\n' + b" " * 8)
    (2, {'text'})
    """
    words = np.frombuffer(block, np.uint64, len(block) // 8)
    spans, seen = np.empty((len(block) // 3 + 1, 2), np.int32), np.zeros(_SLOTS, np.int64)
    lines, count = _scan(np.frombuffer(block, np.uint8), words, seen, spans)
    keys = set()
    for start, stop in spans[:count].tolist():
        with suppress(ValueError):
            keys.add(json.loads(block[start:stop]))
    return lines, keys


@inline
def _note_key(data: Bytes, colon: int, seen: Numbers, spans: Spans, count: int) -> int:
    """Add the quoted key before `colon`, unless its hash is in `seen`. Return the new count."""
    end = colon - 1
    while end > 0 and data[unsigned(end)] == _SPACE:
        end -= 1
    if end < 1 or data[unsigned(end)] != _QUOTE:
        return count
    start, code = end - 1, 1
    while start > max(0, end - _LONGEST_KEY) and data[unsigned(start)] != _QUOTE:
        start, code = start - 1, code * 257 + data[unsigned(start)]
    slot = unsigned((code ^ (code >> 12)) & (_SLOTS - 1))
    if seen[slot] == code or data[start] != _QUOTE or count == len(spans):
        return count
    seen[slot], spans[count, 0], spans[count, 1] = code, start, end + 1
    return count + 1


@kernel
def _scan(data: Bytes, words: NDArray[np.uint64], seen: Numbers, spans: Spans) -> tuple[int, int]:
    count = lines = 0
    for at in range(len(data)):
        lines += data[at] == _LF
    for at in range(len(words)):
        # Eight bytes at a time: the top bit of each byte that is a colon is set.
        word = words[at] ^ (_ONES * np.uint64(_COLON))
        colons = ~(((word & _LOW_BITS) + _LOW_BITS) | word | _LOW_BITS)
        while colons:
            count = _note_key(data, 8 * at + (lowest_bit(colons) >> 3), seen, spans, count)
            colons &= colons - np.uint64(1)
    for at in range(8 * len(words), len(data)):
        if data[at] == _COLON:
            count = _note_key(data, at, seen, spans, count)
    return lines, count
