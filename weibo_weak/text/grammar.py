"""The state of each token: whether it is negated, and on which side of a "but" it stands."""

import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, signed, unsigned
from weibo_weak.network.sequences import (
    AFFIRMED,
    AFTER_NEGATED,
    AFTER_TURN,
    BEFORE_TURN,
    CONCEDED,
    NEGATED,
    NEGATED_TWICE,
    NEGATIONS,
    PLAIN,
    SKIPPED,
    TOPIC,
)
from weibo_weak.text.buffers import Bytes, Offsets, StringLists, frozen

_SPACE, _HASH, _STAR, _FIRST_LETTER = b" #*a"
_ORDINARY, _NEGATOR, _LIGHT, _BREAK, _TURN, _CLAUSE_TURN, _CONCESSION, _BLANK = range(8)
_ROLES = "ordinary", "negators", "light", "breaks", "turns", "clause_turns", "concessions", "blanks"
_MOST_TOPIC_TOKENS = 24
_MOST_BLANK_BYTES = 32
_HAN_BYTES = 3
_MULTIPLIER = 0x1F3D5B79A1C3E5F7
_REMEMBERED_PHRASES = 1024


class Grammar(msgspec.Struct, frozen=True):
    """Lists of words, parted by spaces. grammar.toml says what each list does."""

    ordinary: str = ""
    negators: str = ""
    light: str = ""
    breaks: str = ""
    turns: str = ""
    clause_turns: str = ""
    concessions: str = ""
    blanks: str = ""

    @classmethod
    @cache
    def current(cls) -> Self:
        """The lists that new models get."""
        lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
        return cls(**{role: " ".join(words.split()) for role, words in lists.items()})

    def states(self, tokens: StringLists) -> NDArray[np.uint8]:
        """The state of each token; `SKIPPED` for a space, and throughout a blank text.

        So is a token that ends a phrase of three which the text has had before. A complaint that
        is pasted twenty times would otherwise look like nothing that the network has learnt from.
        """
        out = np.empty(tokens.items.rows, np.uint8)
        phrases = np.zeros(_REMEMBERED_PHRASES, np.int64)
        _states(*tokens.items, tokens.offsets, *_index(self), phrases, out)
        return out


class _Index(NamedTuple):
    """A hash table from the key of a word to its role. Key 0 marks an empty slot."""

    keys: NDArray[np.int64]
    roles: NDArray[np.uint8]


@lru_cache(maxsize=4)
def _index(grammar: Grammar) -> _Index:
    lists = [getattr(grammar, name).split() for name in _ROLES]
    size = 1 << (16 * sum(map(len, lists))).bit_length()
    keys, roles = np.zeros(size, np.uint64), np.zeros(size, np.uint8)
    for role, words in enumerate(lists):
        for word in words:
            key = 0
            for byte in word.encode():
                key = (key + byte) * _MULTIPLIER % 2**64
            slot = (key >> 32) % size
            while keys[slot] and keys[slot] != key:
                slot = (slot + 1) % size
            keys[slot], roles[slot] = key, role
    return _Index(frozen(keys.view(np.int64)), frozen(roles))


@inline
def _with_byte(key: int, byte: int) -> int:
    return signed(unsigned(key + signed(byte)) * unsigned(_MULTIPLIER))


@inline
def _slot(keys: NDArray[np.int64], key: int) -> int:
    slot = key >> 32 & len(keys) - 1
    while (keys[unsigned(slot)] != 0) & (keys[unsigned(slot)] != key):
        slot = slot + 1 & len(keys) - 1
    return unsigned(slot)


@inline
def _key(data: Bytes, start: int, stop: int) -> int:
    key = signed(0)
    for at in range(start, stop):
        key = _with_byte(key, data[unsigned(at)])
    return key


@inline
def _role(
    key: int, data: Bytes, start: int, stop: int, keys: NDArray[np.int64], roles: Bytes
) -> int:
    slot = _slot(keys, key)
    if keys[slot] == 0 and stop - start >= _HAN_BYTES:
        key = _with_byte(signed(0), _STAR)
        for back in range(_HAN_BYTES):
            key = _with_byte(key, data[unsigned(stop - _HAN_BYTES + back)])
        slot = _slot(keys, key)
    return signed(roles[slot])


@inline
def _is_blank(data: Bytes, start: int, stop: int, keys: NDArray[np.int64], roles: Bytes) -> bool:
    if stop - start > _MOST_BLANK_BYTES:
        return False
    key = signed(0)
    for at in range(start, stop):
        if data[unsigned(at)] >= _FIRST_LETTER:
            key = _with_byte(key, data[unsigned(at)])
    return bool(roles[_slot(keys, key)] == _BLANK)


@kernel
def _states(
    data: Bytes,
    ends: Offsets,
    rows: Offsets,
    keys: NDArray[np.int64],
    roles: Bytes,
    phrases: NDArray[np.int64],
    out: Bytes,
) -> None:
    for row in range(len(rows) - 1):
        first, last = rows[row], rows[row + 1]
        is_blank = _is_blank(data, ends[first], ends[last], keys, roles)
        negation, negators, part = AFFIRMED, 0, PLAIN
        turn = topic = -1
        clause = first
        key = pair = signed(0)
        for token in range(first, last):
            start, stop = ends[unsigned(token)], ends[unsigned(token + 1)]
            is_skipped = is_blank or start == stop or data[unsigned(start)] == _SPACE
            is_repeat = False
            if not is_skipped:
                before, key = key, _key(data, start, stop)
                phrase, pair = _with_byte(pair + key, 0), _with_byte(_with_byte(before, 0) + key, 0)
                # With the row added, what earlier texts have left here matches nothing.
                slot = unsigned(phrase >> 32 & _REMEMBERED_PHRASES - 1)
                is_repeat, phrases[slot] = phrases[slot] == phrase + row, phrase + row
            if is_skipped:
                # A space parts Chinese clauses, but not English words, or a negator from its word.
                is_english = token > first and data[max(start - 1, 0)] < 0x80
                role = _LIGHT if is_english or negators else _BREAK
            elif data[unsigned(start)] == _HASH:
                role = _BREAK
                is_closed = topic >= 0 and token - topic <= _MOST_TOPIC_TOKENS
                for inside in range(topic + 1 if is_closed else token, token):
                    if out[inside] != SKIPPED:
                        out[inside] = NEGATIONS * TOPIC + out[inside] % NEGATIONS
                turn = -1 if is_closed and turn > topic else turn
                topic = -1 if is_closed else token
            else:
                role = _role(key, data, start, stop, keys, roles)

            state = AFFIRMED
            if role == _NEGATOR:
                negators += 1
            elif role == _LIGHT:
                state = AFTER_NEGATED if negators else negation
            elif role in (_ORDINARY, _BLANK) or (role == _CLAUSE_TURN and token > clause):
                state = negation
                if negators:
                    state = NEGATED if negators % 2 else NEGATED_TWICE
                    negation, negators = AFTER_NEGATED if negators % 2 else AFFIRMED, 0
            else:
                negation, negators, clause = AFFIRMED, 0, token + 1
                part = CONCEDED if role == _CONCESSION else PLAIN
                if role in (_TURN, _CLAUSE_TURN) and token > first:
                    turn = token
            out[unsigned(token)] = SKIPPED if is_skipped or is_repeat else NEGATIONS * part + state
        # A text that ends on its "but" has not turned to anything.
        if 0 <= turn < last - 1:
            for token in range(first, last):
                if out[unsigned(token)] < NEGATIONS:
                    out[unsigned(token)] += NEGATIONS * (
                        BEFORE_TURN if token < turn else AFTER_TURN
                    )
