"""A quick search for the few texts that a slow pattern could change."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, lowest_bit, unsigned
from weibo_weak.scanning import WIDTH, openings, places
from weibo_weak.text.buffers import Bytes, Offsets, Strings, frozen

# Every text that `page_markup.remove_markup` would change contains one of these. A sign is looked
# for by the byte before its bar and the second after that, which are seldom found together.
_MARKUP = (
    *("<|", "&|", "{%|", "%|}", "[|组图共", "\xa0原|图", "/|/:"),
    *(f"转发|{part}{colon}" for part in ("理由", "内容") for colon in ":："),
    *(dots + word for dots in (".", ". ", "…", "… ") for word in ("全|文", "展|开")),
    *("展|开c", "全|文c", "收|起d", "全|文d"),
)
_LINK_STUBS = ("O|网页链接", "的微博视|频", "的秒拍视|频")


def _anchor(sign: str) -> int:
    return sign.encode().index(b"|") - 1


def _opening(sign: str) -> bytes:
    return sign.replace("|", "").encode()[_anchor(sign) :]


# One kernel serves both lists, since each kernel adds to the time of the first prediction.
_OPENINGS = openings(map(_opening, _MARKUP + _LINK_STUBS))


class Signs(NamedTuple):
    """Some `texts`, each with the place of the byte before its bar.

    Those that have the byte `b` there are `groups[b]` up to `groups[b + 1]`.
    """

    texts: Strings
    anchors: Offsets
    groups: Offsets

    @classmethod
    def of(cls, written: Iterable[str]) -> Self:
        """From texts with bars."""
        signs = sorted(written, key=_opening)
        groups = np.searchsorted([_opening(sign)[0] for sign in signs], np.arange(257))
        anchors = np.array([_anchor(sign) for sign in signs], np.int64)
        return cls(Strings.of(s.replace("|", "") for s in signs), frozen(anchors), frozen(groups))

    def found_in(self, texts: Strings) -> NDArray[np.bool_]:
        """Which of `texts` have one of the signs."""
        found = np.zeros(texts.rows, np.bool_)
        _find(*texts, *self.texts, self.anchors, self.groups, found)
        return found


MARKUP, LINK_STUBS = Signs.of(_MARKUP), Signs.of(_LINK_STUBS)


@inline
def holds(data: Bytes, at: int, stop: int, words: Bytes, bounds: Offsets, word: int) -> bool:
    """Whether `data[at:stop]` starts with one word of a column."""
    first, length = bounds[word], bounds[word + 1] - bounds[word]
    if at + length > stop:
        return False
    step = 0
    while step < length and data[at + step] == words[first + step]:
        step += 1
    return bool(step == length)


@kernel
def _find(
    data: Bytes,
    offsets: Offsets,
    signs: Bytes,
    bounds: Offsets,
    anchors: Offsets,
    groups: Offsets,
    found: NDArray[np.bool_],
) -> None:
    row = 0
    for start in range(0, len(data), WIDTH):
        bits = places(data, start, _OPENINGS)
        while bits:
            at, bits = start + lowest_bit(bits), bits & bits - unsigned(1)
            while offsets[unsigned(row + 1)] <= at:
                row += 1
            byte = data[unsigned(at)]
            for sign in range(groups[byte], groups[byte + 1]):
                if at - anchors[sign] >= offsets[row]:
                    stop = offsets[row + 1]
                    found[row] |= holds(data, at - anchors[sign], stop, signs, bounds, sign)
