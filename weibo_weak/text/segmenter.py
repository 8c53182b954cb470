"""Word segmentation that gives exactly the tokens of `jieba.lcut`."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, signed, unsigned
from weibo_weak.recipe import PathLike, as_paths
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.buffers import Bytes, Offsets, StringLists, Strings, character_at, frozen
from weibo_weak.text.dictionary import (
    BASE_SHIFT,
    CODE_MASK,
    FIRST_HAN,
    FIRST_LETTER,
    OUTSIDE,
    PERCENT,
    POINT,
    ROOT,
    SCORE_MASK,
    SCORE_SHIFT,
    SPLIT_WORD,
    load_tables,
    read_user_words,
)

Integers = NDArray[Any]
Floats = NDArray[np.float64]

_B, _M, _E, _S, _START = range(5)
_BYTES_A_THREAD = 1 << 18


class Segmenter:
    """Cuts texts into words, with jieba's dictionary and any user dictionaries.

    >>> Segmenter().cut(["今天天气真好"]).to_pylist()
    [['今天天气', '真', '好']]
    """

    def __init__(
        self, dictionaries: PathLike | Iterable[PathLike] = (), threads: int | None = None
    ) -> None:
        self._user_words = read_user_words(as_paths(dictionaries))
        self._runtime = Runtime(threads) if threads else Runtime()

    def cut(self, texts: Any) -> pa.LargeListArray:
        """The tokens of each text of a list or column, using all cores. A null has none."""
        strings = Strings.of(texts)
        pieces = min(self._runtime.threads, len(strings.data) // _BYTES_A_THREAD)
        if pieces < 2:
            return tokenize(strings, self._user_words).to_arrow()
        cuts = np.searchsorted(strings.offsets, np.linspace(0, len(strings.data), pieces + 1))
        cuts[-1] = strings.rows
        shares = [strings.offsets[start : stop + 1] for start, stop in pairwise(cuts)]
        cut = partial(_token_ends, strings.data, user_words=self._user_words)
        done = list(self._runtime.map(cut, shares))
        ends = np.concatenate([[0], *(ends[1:] for ends, _ in done)])
        rows = np.concatenate([[0], *(np.diff(rows) for _, rows in done)]).cumsum()
        return StringLists(Strings(strings.data, ends), rows).to_arrow()


def tokenize(texts: Strings, user_words: str = "") -> StringLists:
    """The tokens of `texts`, cut on the calling thread. They share the texts' bytes."""
    ends, rows = _token_ends(texts.data, texts.offsets, user_words)
    return StringLists(Strings(texts.data, frozen(ends)), frozen(rows))


def _token_ends(data: Bytes, offsets: Offsets, user_words: str) -> tuple[Offsets, Offsets]:
    size = int(offsets[-1] - offsets[0])
    longest = size if len(offsets) < 3 else np.diff(offsets).max()
    ends, rows = np.empty(size + 2, np.int64), np.empty(len(offsets), np.int64)
    letters, places, steps = (np.empty(longest + 3, np.int64) for _ in range(3))
    tables, route = load_tables(user_words), np.empty(longest + 3)
    count = _cut(data, offsets, *tables, letters, places, steps, route, ends, rows)
    return ends[:count], rows


@kernel
def _cut(
    data: Bytes,
    offsets: Offsets,
    codes: Integers,
    trie: Integers,
    scores: Floats,
    emissions: Floats,
    transitions: Floats,
    letters: Integers,
    places: Integers,
    steps: Integers,
    route: Floats,
    ends: Offsets,
    rows: Offsets,
) -> int:
    """Write the byte at which each token ends, and return how many of `ends` were written."""
    # A bare 0 or 1 is a type of its own to Numba, which would compile each step once more for it.
    ends[0], rows[0], count = offsets[0], 0, signed(1)
    for row in range(len(offsets) - 1):
        at, stop, length = offsets[row], offsets[row + 1], signed(0)
        while at < stop:
            point, width = character_at(data, at)
            if point == 13 and at + 1 < stop and data[unsigned(at + 1)] == 10:
                width = 2  # jieba keeps CR LF together.
            letters[unsigned(length)] = codes[unsigned(min(point, 0xFFFF))]
            places[unsigned(length)] = at
            at += width
            length += 1
        places[length] = stop
        letters[length] = letters[length + 1] = letters[length + 2] = OUTSIDE
        _find_route(letters, length, trie, scores, route, steps)

        # Neighbouring characters that the route leaves single may be a word unknown to it.
        at = signed(0)
        while at < length:
            after = at + steps[unsigned(at)]
            if (after == at + 1) & (steps[unsigned(after)] == 1):
                while steps[unsigned(after)] == 1:
                    after += 1
                count = _cut_singles(
                    letters, places, at, after, trie, emissions, transitions, steps, ends, count
                )
            else:
                after = max(after, at + 1)
                ends[unsigned(count)] = places[unsigned(after)]
                count += 1
            at = after
        rows[row + 1] = count - 1
    return count


@inline
def _child(trie: Integers, slot: int, code: int) -> int:
    """The slot that `code` leads to from `slot`, or 0, which leads nowhere."""
    child: int = trie[unsigned((slot >> BASE_SHIFT) + code)]
    return child if child & CODE_MASK == code else 0


@inline
def _score_index(slot: int) -> int:
    return unsigned(slot >> SCORE_SHIFT & SCORE_MASK)


@inline
def _find_route(
    letters: Integers, length: int, trie: Integers, scores: Floats, route: Floats, steps: Integers
) -> None:
    """Right to left, the length of the best word at each character; 0 outside words.

    Three levels of the trie are read whether or not they match. That leaves almost no branch to
    mispredict, so the cache misses of several characters overlap. A tie goes to the longer word.
    """
    unknown = scores[len(scores) - 1]
    route[length] = route[length + 1] = route[length + 2] = 0.0
    steps[length] = 0
    after_one = after_two = after_three = 0.0
    for at in range(length - 1, -1, -1):
        code = letters[unsigned(at)]
        one = trie[unsigned(ROOT + code)]
        two = _child(trie, one, letters[unsigned(at + 1)])
        slot = _child(trie, two, letters[unsigned(at + 2)])
        by_two = scores[_score_index(two)] + after_two
        by_three = scores[_score_index(slot)] + after_three
        best, step = max(by_two, by_three), 2 + (by_three >= by_two)
        size = 3
        while slot >> BASE_SHIFT:
            slot = _child(trie, slot, letters[unsigned(at + size)])
            size += 1
            if _score_index(slot) > SPLIT_WORD:
                by_more = scores[_score_index(slot)] + route[unsigned(at + size)]
                if by_more >= best:
                    best, step = by_more, size
        # A character that is no word itself stands alone only if no longer word starts at it.
        single = scores[_score_index(one)]
        by_one = (unknown if max(single, best) == -np.inf else single) + after_one
        inside = code != OUTSIDE
        steps[unsigned(at)] = (1 + (step - 1) * (best >= by_one)) * inside
        after_three, after_two = after_two, after_one
        after_one = max(best, by_one) * inside
        route[unsigned(at)] = after_one


@inline
def _look_up(trie: Integers, letters: Integers, start: int, stop: int) -> int:
    slot = trie[unsigned(ROOT + letters[unsigned(start)])]
    for at in range(start + 1, stop):
        slot = _child(trie, slot, letters[unsigned(at)])
    return _score_index(slot)


@inline
def _cut_singles(
    letters: Integers,
    places: Integers,
    start: int,
    stop: int,
    trie: Integers,
    emissions: Floats,
    transitions: Floats,
    marks: Integers,
    ends: Offsets,
    count: int,
) -> int:
    """Cut a run of single characters: Han by the HMM, letters and digits by pattern."""
    is_word = _look_up(trie, letters, start, stop) > SPLIT_WORD
    at = start
    while at < stop:
        after = at + 1
        if is_word:
            pass
        elif letters[unsigned(at)] < FIRST_HAN:
            after = _end_of_ascii(letters, at, stop)
        else:
            while after < stop and letters[unsigned(after)] >= FIRST_HAN:
                after += 1
            _mark_word_ends(letters, at, after, emissions, transitions, marks)
            if trie[0]:
                _split_banned(trie, letters, at, after, marks)
            for inner in range(at, after - 1):
                ends[unsigned(count)] = places[unsigned(inner + 1)]
                count += marks[unsigned(inner)]
        ends[unsigned(count)] = places[unsigned(after)]
        count += 1
        at = after
    return count


@inline
def _end_of_ascii(letters: Integers, at: int, stop: int) -> int:
    """The end of `[a-zA-Z0-9]+(\\.\\d+)?%?`, or of a run of symbols."""
    if letters[at] >= POINT:
        while at < stop and POINT <= letters[at] < FIRST_HAN:
            at += 1
        return at
    while at < stop and letters[unsigned(at)] < POINT:
        at += 1
    if at + 1 < stop and letters[at] == POINT and letters[at + 1] < FIRST_LETTER:
        at += 1
        while at < stop and letters[at] < FIRST_LETTER:
            at += 1
    return at + 1 if at < stop and letters[at] == PERCENT else at


@inline
def _mark_word_ends(
    letters: Integers, start: int, stop: int, emissions: Floats, moves: Floats, marks: Integers
) -> None:
    """Viterbi: set `marks` to 1 where a word ends. Sums and ties go in jieba's order."""
    code = unsigned(letters[unsigned(start)])
    b = moves[_START, _B] + emissions[code, _B]
    m = moves[_START, _M] + emissions[code, _M]
    e = moves[_START, _E] + emissions[code, _E]
    s = moves[_START, _S] + emissions[code, _S]
    for at in range(start + 1, stop):
        code = unsigned(letters[unsigned(at)])
        e_b, s_b = e + moves[_E, _B] + emissions[code, _B], s + moves[_S, _B] + emissions[code, _B]
        b_m, m_m = b + moves[_B, _M] + emissions[code, _M], m + moves[_M, _M] + emissions[code, _M]
        b_e, m_e = b + moves[_B, _E] + emissions[code, _E], m + moves[_M, _E] + emissions[code, _E]
        e_s, s_s = e + moves[_E, _S] + emissions[code, _S], s + moves[_S, _S] + emissions[code, _S]
        b, m, e, s = max(e_b, s_b), max(b_m, m_m), max(b_e, m_e), max(e_s, s_s)
        # Two bits for each state: the state before it on its best path.
        marks[unsigned(at)] = (
            (_E + (s_b >= e_b))
            | (m_m >= b_m) << 2 * _M
            | (m_e >= b_e) << 2 * _E
            | (_E + (s_s >= e_s)) << 2 * _S
        )
    state = _E + (s >= e)
    for at in range(stop - 1, start - 1, -1):
        before = marks[unsigned(at)] >> 2 * state & 3
        marks[unsigned(at)] = state >= _E
        state = before


@inline
def _split_banned(
    trie: Integers, letters: Integers, start: int, stop: int, marks: Integers
) -> None:
    """A user's word of frequency 0 falls apart even when the HMM finds it."""
    for at in range(start, stop):
        if marks[at]:
            if _look_up(trie, letters, start, at + 1) == SPLIT_WORD:
                for inner in range(start, at):
                    marks[inner] = 1
            start = at + 1
