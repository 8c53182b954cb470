"""What pages and crawlers add to a message: tags, entities, cut markers and source posts."""

import html
from html.entities import html5

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.text.buffers import Strings

# Messages hold literal angle brackets, as in <VOGUE> or <a walk to remember>, so a tag needs a
# name that pages use, and either nothing more or an attribute with a value.
_ATTRIBUTES = r"(?:(?-u:\s)[^<>=]*=[^<>]*)? */?>"
_INLINE = rf"</?(?i-u:a|b|em|font|i|img|span|strong|u|wbr){_ATTRIBUTES}"
_BREAK = rf"</?(?i-u:br|div|li|p|ul){_ATTRIBUTES}"
_PICTURE = (
    r"""<(?i-u:img)\s[^<>]*?(?i-u:alt|title)=["']?"""
    r"""(\[[^\[\]<>]+\]|\p{Extended_Pictographic}[^"'<>\s]*)[^<>]*>"""
)
_ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});"
_DOTS = r"(?:\.{3,6}|…{1,2}) ?"
_CUT = (
    rf"(?:{_DOTS}(?:展开全文|全文|展开)c?|(?:{_DOTS})?(?:展开(?:全文)?c|收起(?:全文)?d)|\xa0原图)"
    r"[\s\u200b]*($|//\s*@)"
)
_SOURCE_AFTER = r"(?s)\n\s*(?:原始用户:[^\n]*\n\s*)?转发内容:.*"
# Other spellings of the markers: a sign of each, its pattern, and the usual spelling.
_VARIANTS = (
    ("转发理由：", r"^\s*转发理由：", "转发理由:"),
    ("转发内容", r"\n\s*(?:原始用户[:：][^\n]*\n\s*)?转发内容[:：]", "\n转发内容:"),
    ("//:", "//:", "//@:"),  # Some crawlers drop the names of a chain.
    (
        "全文：",
        rf"({_DOTS}全文)： ?http://m\.weibo\.cn/[\d/]+([\s\u200b]*(?:$|//\s*@))",
        "${1}${2}",
    ),
)
# The first letter is an icon in Weibo's own font.
_LINK_STUB = r"O网页链接|L[[\w-]&&[^L]]{1,30}的(?:微博|秒拍)视频"
_REASON = "转发理由:"


def remove_markup(texts: Strings, marked: NDArray[np.bool_], variants: bool = True) -> Strings:
    """The `marked` texts without markup, and its `variants`. Time is linear in their length."""
    column = pl.Series(texts.only(marked).to_arrow())

    def holds(*signs: str) -> bool:
        """A long pattern takes more time than a look for what it needs."""
        return column.str.contains("|".join(map(pl.escape_regex, signs))).any()

    if holds("<") and column.str.contains(f"{_INLINE}|{_BREAK}").any():
        column = column.str.replace_all(_PICTURE, "${1}").str.replace_all(_INLINE, "")
        column = column.str.replace_all(_BREAK, "\n")
    if holds("&"):
        column = _decode_entities(column)
    for sign, pattern, usual in _VARIANTS if variants else ():
        if holds(sign):
            column = column.str.replace_all(pattern, usual)
    if holds(_REASON):
        before, after = column.str.splitn(_REASON, 2).struct.unnest()
        # In Weibo-COV the source post comes first. Inside a chain the words are only a quote.
        is_repost = after.is_not_null() & ~before.str.contains("//@", literal=True)
        column = after.zip_with(is_repost, column)
    if holds("转发内容:"):
        column = column.str.replace(_SOURCE_AFTER, "")
    if holds("{%", "%}", "[组图共"):
        column = column.str.replace_all(r"\{%|%\}|\[组图共[0-9]+张\](?:\s*原图)?", "")
    if holds("全文", "展开", "收起", "\xa0原图"):
        column = column.str.replace_all(_CUT, "${1}")
    return Strings.of(column.to_arrow())


def remove_link_stubs(texts: Strings) -> Strings:
    """The texts without `O网页链接` and `L某人的微博视频`."""
    return Strings.of(pl.Series(texts.to_arrow()).str.replace_all(_LINK_STUB, "").to_arrow())


def _decode_entities(column: pl.Series) -> pl.Series:
    """Decode only whole entities: `html.unescape` alone would turn `&copy=1` in a link into ©."""
    found = column.str.extract_all(_ENTITY).explode(empty_as_null=False).unique()
    known = [entity for entity in found if entity[1] == "#" or entity[1:] in html5]
    if not known:
        return column
    return column.str.replace_many(known, [html.unescape(entity) for entity in known])
