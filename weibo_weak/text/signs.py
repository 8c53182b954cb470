"""A quick search for the few texts that a slow pattern could change."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, lowest_bit, unsigned
from weibo_weak.scanning import WIDTH, openings, places
from weibo_weak.text.buffers import Bytes, Offsets, Strings, frozen

# Every text that `page_markup.remove_markup` would change contains one of these. The bar marks
# the byte at which a sign is looked for: one that is rare inside Chinese characters.
_MARKUP = (
    *("|<", "|&", "{|%", "|%}", "|[组图共", "|\xa0原图", "//|:"),
    *("转发理由|:", "转发内容|:", "转发理由|：", "转发内容|："),
    *("|.全文", "|. 全文", "|…全文", "|… 全文", "|.展开", "|. 展开", "|…展开", "|… 展开"),
    *("展开|c", "全文|c", "收起|d", "全文|d"),
)
_LINK_STUBS = ("|O网页链接", "的微博视|频", "的秒拍视|频")
# One kernel serves both lists, since each kernel adds to the time of the first prediction.
_OPENINGS = openings(sign.partition("|")[2] for sign in _MARKUP + _LINK_STUBS)


class Signs(NamedTuple):
    """Some `texts`, each with the place of its bar.

    Those with the byte `b` after the bar are `groups[b]` up to `groups[b + 1]`.
    """

    texts: Strings
    anchors: Offsets
    groups: Offsets

    def found_in(self, texts: Strings) -> NDArray[np.bool_]:
        """Which of `texts` have one of the signs."""
        found = np.zeros(texts.rows, np.bool_)
        _find(*texts, *self.texts, self.anchors, self.groups, found)
        return found


def _signs(written: tuple[str, ...]) -> Signs:
    ordered = sorted(written, key=lambda sign: sign.partition("|")[2])
    texts = Strings.of(sign.replace("|", "") for sign in ordered)
    anchors = frozen(np.array([sign.encode().index(b"|") for sign in ordered], np.int64))
    groups = np.searchsorted(texts.data[texts.offsets[:-1] + anchors], np.arange(257))
    return Signs(texts, anchors, frozen(groups))


MARKUP, LINK_STUBS = _signs(_MARKUP), _signs(_LINK_STUBS)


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
