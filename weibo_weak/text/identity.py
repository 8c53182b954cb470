"""When two plain texts are the same message, and in which order messages are sampled."""

from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from weibo_weak.jit import kernel
from weibo_weak.text.buffers import Bytes, Offsets, Strings, character_at
from weibo_weak.text.hashing import START, absorb, finish
from weibo_weak.text.markup import Flags
from weibo_weak.text.plain import from_raw, is_han

Hashes = NDArray[np.uint64]

_HAN_FOR_A_LOOSE_KEY = 3
WORDS_TO_TELL_APART = 5


class Identities(NamedTuple):
    """For each text:

    Attributes:
        ranks: A seeded hash of its Han characters, letters and digits. Texts that differ only in
            spaces, punctuation or emoji are repeats, and share a rank.
        loose_keys: A hash of its Han characters alone, if it has three. This looser match keeps
            gold texts out of the distant rows even when a price or a short link differs.
        lengths: Its Han characters, plus its runs of letters and digits.
    """

    ranks: Hashes
    loose_keys: Hashes
    lengths: NDArray[np.int64]


def identify(texts: Strings, seed: int = 0, only: Flags | None = None) -> Identities:
    """The identities of plain texts, the same on every machine and in every release.

    Texts outside `only` are not read, and get those of an empty text.
    """
    ranks, loose_keys = np.empty((2, texts.rows), np.uint64)
    found = Identities(ranks, loose_keys, np.empty(texts.rows, np.int64))
    wanted = np.ones(texts.rows, np.bool_) if only is None else only
    _identify(*texts, wanted, seed, ranks, loose_keys, found.lengths)
    return found


def gold_identities(raw: Any) -> Hashes:
    """Equal for raw messages that are repeats. In a text of very few words, everything counts."""
    plain = from_raw(raw)
    ranks, _, lengths = identify(plain.texts)
    names = plain.emoticons.items
    emoticons = Strings.wrap(names.data, names.offsets[plain.emoticons.offsets])
    for row in np.flatnonzero(lengths < WORDS_TO_TELL_APART).tolist():
        both = (column.between(row, row + 1).data.tobytes() for column in (plain.texts, emoticons))
        ranks[row] = xxhash.xxh3_64_intdigest(b"[".join(both))
    return ranks


@kernel
def _identify(
    data: Bytes,
    offsets: Offsets,
    wanted: Flags,
    seed: int,
    ranks: Hashes,
    loose_keys: Hashes,
    lengths: NDArray[np.int64],
) -> None:
    for row in range(len(offsets) - 1):
        everything = han_only = START
        han, runs, in_run = 0, 0, False
        at, stop = offsets[row], offsets[row + wanted[row]]
        while at < stop:
            point, width = character_at(data, at)
            at += width
            if is_han(point):
                everything, han_only = absorb(everything, point), absorb(han_only, point)
                han, in_run = han + 1, False
            elif (
                48 <= point <= 57
                or 97 <= point <= 122
                or 0x3041 <= point <= 0x30FA  # Kana
                or 0xAC00 <= point <= 0xD7A3  # Hangul
            ):
                everything = absorb(everything, point)
                runs, in_run = runs + (not in_run), True
            else:
                in_run = False
        ranks[row] = finish(absorb(absorb(everything, seed), 0))
        loose_keys[row] = finish(han_only if han >= _HAN_FOR_A_LOOSE_KEY else everything)
        lengths[row] = han + runs
