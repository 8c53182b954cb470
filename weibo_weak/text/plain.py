"""Plain text: a cleaned message in lower case, its mentions and links gone, its emoticons apart."""

import string
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, signed, unsigned
from weibo_weak.scanning import copy, openings, skip
from weibo_weak.text.buffers import Bytes, Offsets, StringLists, Strings, character_at, frozen
from weibo_weak.text.markup import Flags, clean, without_link_stubs


def _encoded(text: str) -> Bytes:
    return np.frombuffer(text.encode(), np.uint8)


_CHAIN, _REPLY, _OLD_REPLY = _encoded("//@"), _encoded("回复"), _encoded("回覆")
_HTTP, _HTTPS, _WWW, _SHORT = map(_encoded, ["http://", "https://", "www.", "t.cn/"])
_WIDE_COLON = _encoded("：")
# Brackets that the site itself writes: [超话], [地点], [视频], [图片], [组图共3张], [10张].
_TOPIC, _PLACE, _VIDEO, _PICTURE, _SHEETS = map(
    _encoded, ["超话]", "地点]", "视频]", "图片]", "张]"]
)
_SPACE, _OPEN, _CLOSE, _AT, _SLASH, _COLON, _QUESTION = b" []@/:?"
_LONGEST_EMOTICON = 12
_LONGEST_NAME = 30  # A Han character counts twice, as it does when one registers.

_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_IN_NAME = np.array([chr(byte).isalnum() or chr(byte) in "_-" for byte in range(128)])
_IN_LINK = np.array([32 < byte < 127 and chr(byte) not in '[]<>"@(){}' for byte in range(256)])
_BRACKET = openings("[")
# Where anything starts that is not simply copied: also a capital, or a link in lower case.
_NOTABLE = openings(
    [*" [@", "//@", "htt", "htT", "www", "wwW", "t.c", "t.C", *string.ascii_uppercase]
)


class Plain(NamedTuple):
    """Plain texts with their emoticons. Message `i` gave `offsets[i]` up to `offsets[i + 1]`."""

    texts: Strings
    emoticons: StringLists
    offsets: Offsets


def make_plain(own: Strings, quoted: Strings | None = None, *, apart: bool = False) -> Plain:
    """Make cleaned messages plain. Whatever is removed leaves one space.

    Args:
        own: The authors' own words.
        quoted: Their `//@` chains, if these are wanted.
        apart: Give each quoted part as a text of its own, after the own words of its message.

    >>> plain = make_plain(Strings.of(["@小明 哈哈OK[泪]到了 http://t.cn/x"]))
    >>> plain.texts.to_list(), plain.emoticons.items.to_list()
    (['哈哈ok 到了'], ['泪'])
    """
    if quoted is None:
        quoted = Strings.wrap(own.data, np.zeros(own.rows + 1, np.int64))
    size = len(own.data) + len(quoted.data)
    most = own.rows + 1 + apart * len(quoted.data) // len(_CHAIN)
    data, names = np.empty(size + own.rows, np.uint8), np.empty(size, np.uint8)
    ends, lists = np.empty(most, np.int64), np.empty(most, np.int64)
    name_ends, sources = np.empty(size // 3 + 1, np.int64), np.empty(own.rows + 1, np.int64)
    _make_plain(*own, *quoted, apart, data, ends, names, name_ends, lists, sources)
    count = sources[-1] + 1
    emoticons = Strings.wrap(names, name_ends[: lists[count - 1] + 1])
    texts = Strings.wrap(data, ends[:count])
    return Plain(texts, StringLists(emoticons, frozen(lists[:count])), sources)


def may_have_emoticons(texts: Strings) -> Flags:
    """Whether each cleaned text has a bracket: a quick way to pass over most messages."""
    found = np.empty(texts.rows, np.bool_)
    _find_brackets(*texts, found)
    return found


def from_raw(texts: Any, *, apart: bool = False) -> Plain:
    """Clean raw messages and make them plain, keeping each one's quoted chain."""
    return make_plain(*map(without_link_stubs, clean(Strings.of(texts))), apart=apart)


@inline
def is_han(point: int) -> bool:
    """Whether a code point is a Han character."""
    return (0x3400 <= point <= 0x9FFF) | (0x20000 <= point <= 0x323AF)


@kernel
def _find_brackets(data: Bytes, offsets: Offsets, found: Flags) -> None:
    for row in range(len(found)):
        found[row] = skip(data, offsets[row], offsets[row + 1], _BRACKET) < offsets[row + 1]


@kernel
def _make_plain(
    own: Bytes,
    own_offsets: Offsets,
    quoted: Bytes,
    quoted_offsets: Offsets,
    apart: bool,
    out: Bytes,
    ends: Offsets,
    names: Bytes,
    name_ends: Offsets,
    lists: Offsets,
    sources: NDArray[np.int64],
) -> None:
    size = texts = emoticons = 0
    ends[0] = name_ends[0] = lists[0] = sources[0] = 0
    for row in range(len(own_offsets) - 1):
        for side in range(2):
            data = quoted if side else own
            offsets = quoted_offsets if side else own_offsets
            at, stop = offsets[row], offsets[row + 1]
            while at < stop:
                same = skip(data, at, stop, _NOTABLE) - at
                copy(out, size, data, at, same)
                at, size = at + same, size + same
                if at == stop:
                    break
                byte, after = data[unsigned(at)], _end_of_removed(data, at, stop)
                if after == at:
                    out[unsigned(size)] = _LOWER[byte]
                    size += 1
                    at += 1
                    continue
                if byte == _OPEN and not _is_site_tag(data, at + 1, after):
                    written = name_ends[emoticons] - (at + 1)
                    for inner in range(at + 1, after - 1):
                        names[written + inner] = _LOWER[data[inner]]
                    emoticons += 1
                    name_ends[emoticons] = written + after - 1
                elif byte == _AT:
                    size = _without_reply(out, ends[texts], size)
                size = _trimmed(out, ends[texts], size)
                if apart and side and byte == _SLASH:
                    texts += 1
                    ends[texts], lists[texts] = size, emoticons
                elif size > ends[texts]:
                    out[size] = _SPACE
                    size += 1
                at = after
        size = _trimmed(out, ends[texts], size)
        texts += 1
        ends[texts], lists[texts], sources[row + 1] = size, emoticons, texts


@inline
def _trimmed(out: Bytes, start: int, size: int) -> int:
    return size - 1 if size > start and out[size - 1] == _SPACE else size


@inline
def _without_reply(out: Bytes, start: int, size: int) -> int:
    at = size - len(_REPLY)
    is_reply = at >= start and (_has(out, at, size, _REPLY) or _has(out, at, size, _OLD_REPLY))
    return at if is_reply else size


@inline
def _has(data: Bytes, at: int, stop: int, wanted: Bytes) -> bool:
    if at + len(wanted) > stop:
        return False
    matched = 0
    while matched < len(wanted) and _LOWER[data[unsigned(at + matched)]] == wanted[matched]:
        matched += 1
    return matched == len(wanted)


@inline
def _end_of_removed(data: Bytes, at: int, stop: int) -> int:
    """The end of the space, emoticon, mention or link at `at`; `at` itself if there is none."""
    byte = data[unsigned(at)]
    if byte == _SPACE:
        return at + 1
    if byte == _OPEN:
        return _end_of_emoticon(data, at, stop)
    if byte == _AT:
        return _end_of_mention(data, at + 1, stop)
    if byte == _SLASH:
        return _end_of_mention(data, at + len(_CHAIN), stop) if _has(data, at, stop, _CHAIN) else at
    if not (
        _has(data, at, stop, _HTTP)
        or _has(data, at, stop, _HTTPS)
        or _has(data, at, stop, _SHORT)
        or (_has(data, at, stop, _WWW) and at + 4 < stop and 97 <= _LOWER[data[at + 4]] <= 122)
    ):
        return at
    while at < stop and _IN_LINK[data[unsigned(at)]]:
        at += 1
    return at


@inline
def _end_of_emoticon(data: Bytes, start: int, stop: int) -> int:
    at = start + 1
    for length in range(_LONGEST_EMOTICON + 1):
        if at == stop:
            break
        point, width = character_at(data, at)
        if point == _CLOSE and length:
            return at + 1
        if not (is_han(point) or (point < 128 and (_IN_NAME[point] or point == _QUESTION))):
            break
        at += width
    return start


@inline
def _is_site_tag(data: Bytes, name: int, stop: int) -> bool:
    if stop - name > len(_SHEETS) and _has(data, stop - len(_SHEETS), stop, _SHEETS):
        return 48 <= signed(data[stop - len(_SHEETS) - 1]) <= 57
    return (
        _has(data, name, stop, _TOPIC)
        or _has(data, name, stop, _PLACE)
        or _has(data, name, stop, _VIDEO)
        or _has(data, name, stop, _PICTURE)
    )


@inline
def _end_of_mention(data: Bytes, name: int, stop: int) -> int:
    at, length = name, 0
    while at < stop:
        point, width = character_at(data, at)
        if not (is_han(point) or point == 0xB7 or (point < 128 and _IN_NAME[point])):
            break
        at += width
        length += min(width, 2)
        if length > _LONGEST_NAME:
            return name  # The name runs into the sentence, and there is no telling where it ends.
    colon = at + 1 if at < stop and data[at] == _SPACE else at
    if colon < stop and data[colon] == _COLON:
        return colon + 1
    return colon + len(_WIDE_COLON) if _has(data, colon, stop, _WIDE_COLON) else at
