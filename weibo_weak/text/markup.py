"""The one cleaner: from a message as it was saved to its own words and its quoted chain.

Kernels see every message. Only those that show a sign of HTML, entities or page markers pass
through `page_markup.remove_markup` first, so ordinary text loads no regular expression engine.
"""

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.text.buffers import Bytes, Offsets, Strings, frozen
from weibo_weak.text.chains import split_chains
from weibo_weak.text.scanning import openings, skip

Flags = NDArray[np.bool_]

# Every text that `remove_markup` would change contains one of these. The bar marks the byte at
# which a sign is looked for: one that does not occur inside Chinese characters.
_SIGNS = (
    *("|<", "|&", "{|%", "|%}", "|[组图共", "|\xa0原图", "//|:"),
    *("转发理由|:", "转发内容|:", "转发理由|：", "转发内容|："),
    *("|.全文", "|. 全文", "|…全文", "|… 全文", "|.展开", "|. 展开", "|…展开", "|… 展开"),
    *("展开|c", "全文|c", "收起|d", "全文|d"),
)
_SIGN_TEXTS = Strings.of(sign.replace("|", "") for sign in _SIGNS)
_SIGN_ANCHORS = frozen(np.array([sign.encode().index(b"|") for sign in _SIGNS], np.int64))
_SIGN_BYTES = frozen(_SIGN_TEXTS.data[_SIGN_TEXTS.offsets[:-1] + _SIGN_ANCHORS])
_SIGN_OPENINGS = openings(sign.partition("|")[2] for sign in _SIGNS)

_PLACEHOLDERS = Strings.of(
    opening.replace("，", comma)
    for comma in ("，", ",")
    for opening in (
        "抱歉，此微博已被",
        "抱歉，此微博不适宜对外公开",
        "抱歉，作者已设置仅展示",
        "抱歉，由于作者设置",
        "抱歉，你暂时没有这条微博的查看权限",
        "此微博已被作者删除",
        "此微博已被删除",
        "该微博因被多人举报",
        "该微博因被投诉",
        "该账号因被投诉",
        "根据博主设置，此内容无法访问",
    )
)
_NOTICES = openings(_PLACEHOLDERS.to_list())
_NO_TEXTS = Strings.of([])


def clean(texts: Strings, variants: bool = True) -> tuple[Strings, Strings]:
    """The author's own words, and the chain that they quote, for each message.

    Emoticon pictures become `[名]`, white space becomes single spaces, and every part of a chain
    starts with `//@`. The source post of a repost is in neither result. Without `variants`,
    the rarer spellings of markers, such as `//:` and `转发理由：`, stay as words.

    >>> own, quoted = clean(Strings.of(["好<img alt=[赞] src=a.png> // @甲:同意"]))
    >>> own.to_list(), quoted.to_list()
    (['好[赞]'], ['//@甲:同意'])
    """
    marked = np.empty(texts.rows, np.bool_)
    stripped = _NO_TEXTS
    if _mark(*texts, *_SIGN_TEXTS, _SIGN_ANCHORS, _SIGN_BYTES, marked):
        from weibo_weak.text import page_markup

        stripped = page_markup.remove_markup(texts, marked, variants)
    return split_chains(texts, marked, stripped)


def without_link_stubs(texts: Strings) -> Strings:
    """Cleaned texts without the captions that stand for links in a page's text.

    >>> without_link_stubs(Strings.of(["报名O网页链接[哈哈]", "LOL赢了L某人的微博视频"])).to_list()
    ['报名[哈哈]', 'LOL赢了']
    """
    content = texts.data[texts.offsets[0] : texts.offsets[-1]].tobytes()
    if "网页链接".encode() not in content and "视频".encode() not in content:
        return texts
    from weibo_weak.text import page_markup

    return page_markup.remove_link_stubs(texts)


def is_placeholder(own: Strings) -> Flags:
    """Which cleaned texts are Weibo's notice of a deleted or hidden post."""
    found = np.zeros(own.rows, np.bool_)
    _open_with(*own, *_PLACEHOLDERS, found)
    return found


@inline
def _holds(data: Bytes, at: int, stop: int, words: Bytes, bounds: Offsets, word: int) -> bool:
    """Whether `data[at:stop]` starts with one word of a column."""
    first, length = bounds[word], bounds[word + 1] - bounds[word]
    if at + length > stop:
        return False
    step = 0
    while step < length and data[at + step] == words[first + step]:
        step += 1
    return bool(step == length)


@kernel
def _mark(
    data: Bytes,
    offsets: Offsets,
    signs: Bytes,
    bounds: Offsets,
    anchors: Offsets,
    sign_bytes: Bytes,
    marked: Flags,
) -> int:
    count = 0
    for row in range(len(marked)):
        start, stop = offsets[row], offsets[row + 1]
        found = False
        at = skip(data, start, stop, _SIGN_OPENINGS)
        while not found and at < stop:
            byte = data[unsigned(at)]
            for sign in range(len(anchors)):
                if sign_bytes[sign] == byte and at - anchors[sign] >= start:
                    found |= _holds(data, at - anchors[sign], stop, signs, bounds, sign)
            at = skip(data, at + 1, stop, _SIGN_OPENINGS)
        marked[row] = found
        count += found
    return count


@kernel
def _open_with(data: Bytes, offsets: Offsets, words: Bytes, bounds: Offsets, found: Flags) -> None:
    for row in range(len(found)):
        if (
            skip(data, offsets[row], min(offsets[row] + 1, offsets[row + 1]), _NOTICES)
            > offsets[row]
        ):
            continue
        for word in range(len(bounds) - 1):
            found[row] |= _holds(data, offsets[row], offsets[row + 1], words, bounds, word)
