"""Unicode emoji, taken out of plain texts as whole sequences and listed with their emoticons.

An emoji's name is its sequence without skin tone, gender sign or variation selector, so that
👍🏽 is 👍. Joined pictures, flags and keycaps are one emoji each.
"""

import numpy as np

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.scanning import copy, skip
from weibo_weak.text.buffers import Bytes, Offsets, StringLists, Strings, character_at, frozen
from weibo_weak.text.markup import Flags

_SPACE = ord(" ")
_JOINER, _KEYCAP, _AS_TEXT, _AS_PICTURE = 0x200D, 0x20E3, 0xFE0E, 0xFE0F
_FEMALE, _MALE = 0x2640, 0x2642
# The first and third bytes of the characters at which an emoji may be found.
_OPENINGS = (
    (0xE2, 0xE2, 0, 255),
    (0xE3, 0xE3, 0x97, 0x99),
    (0xEF, 0xEF, 0x8E, 0x8F),
    (0xF0, 0xF0, 0, 255),
)


def split_emoji(texts: Strings, emoticons: StringLists) -> tuple[Strings, StringLists]:
    """Plain `texts` with a space for each emoji, and each row's `emoticons` and then its emoji.

    >>> texts, names = split_emoji(Strings.of(["到货👍🏽了❤️"]), StringLists.empty(1))
    >>> texts.to_list(), names.items.to_list()
    (['到货 了'], ['👍', '❤'])
    """
    size, old = len(texts.data), emoticons.items
    out, ends = np.empty(size, np.uint8), np.empty(texts.rows + 1, np.int64)
    names = np.empty(size + len(old.data), np.uint8)
    name_ends, lists = np.empty(size // 3 + old.rows + 1, np.int64), np.empty_like(ends)
    _split(*texts, *old, emoticons.offsets, out, ends, names, name_ends, lists)
    found = Strings.wrap(names, name_ends[: lists[-1] + 1])
    return Strings.wrap(out, ends), StringLists(found, frozen(lists))


def may_have_emoji(texts: Strings) -> Flags:
    """Whether `split_emoji` would change each text."""
    found = np.empty(texts.rows, np.bool_)
    _find(*texts, found)
    return found


@inline
def _is_picture(point: int) -> bool:
    """Whether a character is an emoji even without a variation selector after it."""
    if point >= 0x1F000:
        return point <= 0x1FAFF
    if 0x2600 <= point <= 0x27BF:
        return not 0x2768 <= point <= 0x2793  # Brackets, and numbers in circles
    return (
        0x231A <= point <= 0x231B
        or 0x23E9 <= point <= 0x23FA
        or 0x25FD <= point <= 0x25FE
        or 0x2B05 <= point <= 0x2B07
        or 0x2B1B <= point <= 0x2B1C
        or point in (0x203C, 0x2049, 0x2B50, 0x2B55, 0x3297, 0x3299)
    )


@inline
def _is_mark(point: int) -> bool:
    """Whether a character only changes how its neighbours are drawn."""
    return point in (_JOINER, _KEYCAP, _AS_TEXT, _AS_PICTURE)


@inline
def _is_symbol(point: int) -> bool:
    """Whether a variation selector makes an emoji of a character, as it does of © and ▶."""
    return point in (0xA9, 0xAE, 0x3030, 0x303D) or 0x2122 <= point <= 0x2935


@inline
def _next_emoji(data: Bytes, start: int, stop: int) -> int:
    """Where the next emoji or stray mark starts, or else `stop`."""
    at = skip(data, start, stop, _OPENINGS)
    while at < stop:
        point, width = character_at(data, at)
        if _is_picture(point):
            return at
        if _is_mark(point):
            before = at - 1
            while before > start and data[before] & 0xC0 == 0x80:
                before -= 1
            if before < start:
                return at
            base, last = character_at(data, before)[0], point
            if point == _AS_PICTURE and at + width < stop:
                last = character_at(data, at + width)[0]
            is_keycap = last == _KEYCAP and (48 <= base <= 57 or base in (35, 42))
            return before if is_keycap or (point == _AS_PICTURE and _is_symbol(base)) else at
        at = skip(data, at + width, stop, _OPENINGS)
    return stop


@inline
def _read_emoji(data: Bytes, at: int, stop: int, names: Bytes, end: int) -> tuple[int, int]:
    """Write the name of the emoji at `at`. Returns where it ends in `data` and in `names`."""
    first, width = character_at(data, at)
    if _is_mark(first):
        return at + width, end
    copy(names, end, data, at, width)
    at, end = at + width, end + width
    is_half_a_flag = 0x1F1E6 <= first <= 0x1F1FF
    while at < stop:
        point, width = character_at(data, at)
        is_in_name = point == _KEYCAP or 0xE0020 <= point <= 0xE007F  # The tags of a flag
        if point == _JOINER and at + width < stop:
            joined, more = character_at(data, at + width)
            if _is_picture(joined) or _is_symbol(joined):
                width, is_in_name = width + more, joined not in (_FEMALE, _MALE)
        elif is_half_a_flag and 0x1F1E6 <= point <= 0x1F1FF:
            is_half_a_flag, is_in_name = False, True
        elif not (is_in_name or _is_mark(point) or 0x1F3FB <= point <= 0x1F3FF):  # Skin tones
            break
        if is_in_name:
            copy(names, end, data, at, width)
            end += width
        at += width
    return at, end


@kernel
def _find(data: Bytes, offsets: Offsets, found: Flags) -> None:
    for row in range(len(found)):
        found[row] = _next_emoji(data, offsets[row], offsets[row + 1]) < offsets[row + 1]


@kernel
def _split(
    data: Bytes,
    offsets: Offsets,
    old_names: Bytes,
    old_ends: Offsets,
    old_lists: Offsets,
    out: Bytes,
    ends: Offsets,
    names: Bytes,
    name_ends: Offsets,
    lists: Offsets,
) -> None:
    size = count = ends[0] = name_ends[0] = lists[0] = 0
    for row in range(len(offsets) - 1):
        for old in range(old_lists[row], old_lists[row + 1]):
            length = old_ends[old + 1] - old_ends[old]
            copy(names, name_ends[count], old_names, old_ends[old], length)
            name_ends[count + 1] = name_ends[count] + length
            count += 1
        at, stop = offsets[row], offsets[row + 1]
        while at < stop:
            if data[unsigned(at)] == _SPACE and (size == ends[row] or out[size - 1] == _SPACE):
                at += 1
            same = _next_emoji(data, at, stop) - at
            copy(out, size, data, at, same)
            at, size = at + same, size + same
            if at < stop:
                at, end = _read_emoji(data, at, stop, names, name_ends[count])
                if end > name_ends[count]:
                    count += 1
                    name_ends[count] = end
                    if size > ends[row] and out[size - 1] != _SPACE:
                        out[size] = _SPACE
                        size += 1
        if size > ends[row] and out[size - 1] == _SPACE:
            size -= 1
        ends[row + 1], lists[row + 1] = size, count
