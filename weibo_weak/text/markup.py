"""The one cleaner: from a message as it was saved to its own words and its quoted chain.

Kernels see every message. Only those that show a sign of HTML, entities or page markers pass
through `page_markup.remove_markup` first, so ordinary text loads no regular expression engine.
"""

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import kernel, unsigned
from weibo_weak.scanning import openings, skip
from weibo_weak.text.buffers import Bytes, Offsets, Strings, character_at
from weibo_weak.text.chains import opening_characters, split_chains
from weibo_weak.text.signs import LINK_STUBS, MARKUP, holds

Flags = NDArray[np.bool_]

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
_OPENS_OWN_WORDS = opening_characters()
_OPENS_OWN_WORDS[[ord(opening[0]) for opening in _PLACEHOLDERS.to_list()]] = False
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
    marked, stripped = MARKUP.found_in(texts), _NO_TEXTS
    if marked.any():
        from weibo_weak.text import page_markup

        stripped = page_markup.remove_markup(texts, marked, variants)
    return split_chains(texts, marked, stripped)


def are_ordinary(texts: Strings) -> Flags:
    """Which raw texts are sure to have no markup, to have own words, and to be no placeholder.

    It may pass too few, never too many.

    >>> are_ordinary(Strings.of(["好", "//@甲:好", "", "好&amp;", "此微博已被删除"])).tolist()
    [True, False, False, False, False]
    """
    found = ~MARKUP.found_in(texts)
    _open_with_words(*texts, _OPENS_OWN_WORDS, found)
    return found


def without_link_stubs(texts: Strings) -> Strings:
    """Cleaned texts without the captions that stand for links in a page's text.

    >>> without_link_stubs(Strings.of(["报名O网页链接[哈哈]", "LOL赢了L某人的微博视频"])).to_list()
    ['报名[哈哈]', 'LOL赢了']
    """
    marked = LINK_STUBS.found_in(texts)
    if not marked.any():
        return texts
    from weibo_weak.text import page_markup

    return texts.replaced(marked, page_markup.remove_link_stubs(texts.only(marked)))


def is_placeholder(own: Strings) -> Flags:
    """Which cleaned texts are Weibo's notice of a deleted or hidden post."""
    found = np.zeros(own.rows, np.bool_)
    _open_with(*own, *_PLACEHOLDERS, found)
    return found


@kernel
def _open_with_words(data: Bytes, offsets: Offsets, is_word: Flags, found: Flags) -> None:
    for row in range(len(found)):
        point = character_at(data, offsets[row])[0] if offsets[row] < offsets[row + 1] else 0
        found[row] &= is_word[unsigned(min(point, len(is_word) - 1))]


@kernel
def _open_with(data: Bytes, offsets: Offsets, words: Bytes, bounds: Offsets, found: Flags) -> None:
    for row in range(len(found)):
        if (
            skip(data, offsets[row], min(offsets[row] + 1, offsets[row + 1]), _NOTICES)
            > offsets[row]
        ):
            continue
        for word in range(len(bounds) - 1):
            found[row] |= holds(data, offsets[row], offsets[row + 1], words, bounds, word)
