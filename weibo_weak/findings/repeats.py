"""Telling which messages have come before, in little memory."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.jit import kernel, unsigned
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.features import Segmented
from weibo_weak.text.hashing import absorb, finish
from weibo_weak.text.identity import WORDS_TO_TELL_APART, Hashes, identify

# A filter of 64 MB with so many keys takes about 1 new message in 10,000 for a repeat.
_FILTER_WORDS, _KEYS_A_FILTER, _BITS_A_KEY = 1 << 23, 16_000_000, 8


def message_keys(cut: Segmented) -> tuple[Hashes, Hashes]:
    """Two hashes of each message: one that finds it in a sheet, and one that repeats share.

    The first ignores the emoji and the spaces that a spreadsheet may lose. The second ignores
    punctuation and emoticons, except in a message of very few words.
    """
    texts, emoticons = _joined(cut.tokens), _joined(cut.emoticons)
    ranks, _, lengths = identify(texts)
    in_sheet = ranks ^ identify(emoticons, seed=1).ranks
    short = np.flatnonzero(lengths < WORDS_TO_TELL_APART)
    both = {"text": texts.to_arrow().take(short), "emoticons": emoticons.to_arrow().take(short)}
    ranks[short] = pl.DataFrame(both).hash_rows().to_numpy()
    return in_sheet, ranks


def _joined(lists: StringLists) -> Strings:
    return Strings.wrap(lists.items.data, lists.items.offsets[lists.offsets])


class Repeats:
    """A Bloom filter of the keys so far. When it is full, another is begun beside it."""

    def __init__(self) -> None:
        self._filters: list[Hashes] = []
        self._keys = 0

    def mark(self, keys: Hashes) -> NDArray[np.bool_]:
        """Whether each key has come before, in this call or an earlier one."""
        if self._keys >= _KEYS_A_FILTER * len(self._filters):
            self._filters.append(np.zeros(_FILTER_WORDS, np.uint64))
        found = np.zeros(len(keys), np.bool_)
        for words in self._filters:
            _look_up(np.array(keys), words, words is self._filters[-1], found)
        self._keys += len(keys) - int(found.sum())
        return found


@kernel
def _look_up(keys: Hashes, words: Hashes, should_add: bool, found: NDArray[np.bool_]) -> None:
    for row in range(len(keys)):
        place = keys[row] & unsigned(len(words) - 1)
        spread, bits = finish(absorb(keys[row], 0)), unsigned(0)
        for step in range(_BITS_A_KEY):
            bits |= unsigned(1) << (spread >> unsigned(6 * step) & unsigned(63))
        found[row] |= words[place] & bits == bits
        if should_add and not found[row]:
            words[place] |= bits
