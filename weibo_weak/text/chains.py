"""One pass that tidies white space and parts a message's own words from its `//@` chain."""

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, unsigned
from weibo_weak.scanning import copy, openings, skip
from weibo_weak.text.buffers import Bytes, Offsets, Strings, character_at, frozen

_KEEP, _BLANK, _DROP, _JOINER, _MENTION = range(5)
_SPACE, _SLASH, _AT, _COLON, _HASH = b" /@:#"
_WHITE = "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
# U+E627 is the topic icon of Weibo's own font.
_INVISIBLE = "\x7f\xad\u200b\u200c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ue627\ufeff"


def _kinds() -> Bytes:
    """What to do with each character below U+10000."""
    kinds = np.full(0x10000, _KEEP, np.uint8)
    kinds[:0x20] = kinds[list(map(ord, _INVISIBLE))] = _DROP
    kinds[0x2000:0x200B] = kinds[list(map(ord, _WHITE))] = _BLANK
    kinds[0x200D] = _JOINER
    kinds[list(map(ord, "@＠"))] = _MENTION
    return frozen(kinds)


_KINDS = _kinds()
_NOT_KEPT = openings(map(chr, np.flatnonzero(_KINDS).tolist()))


def opening_characters() -> NDArray[np.bool_]:
    """For each character below U+10000, whether own words keep it if a message starts with it."""
    is_kept: NDArray[np.bool_] = (_KINDS == _KEEP) | (_KINDS == _MENTION)
    is_kept[list(map(ord, "/／:"))] = False
    return is_kept


def split_chains(
    texts: Strings, replaced: NDArray[np.bool_], replacements: Strings
) -> tuple[Strings, Strings]:
    """Own words and chains of `texts`, whose `replaced` rows are read from `replacements`."""
    size = len(texts.data) + len(replacements.data)
    own, chains = np.empty(size, np.uint8), np.empty(size, np.uint8)
    own_ends, chain_ends = np.zeros(texts.rows + 1, np.int64), np.zeros(texts.rows + 1, np.int64)
    _split(*texts, replaced, *replacements, _KINDS, own, own_ends, chains, chain_ends)
    return Strings.wrap(own, own_ends), Strings.wrap(chains, chain_ends)


@inline
def _before_slash(out: Bytes, first: int, end: int) -> int:
    """Where the slash that ends `out[first:end]` starts, a space after it allowed, or -1."""
    if end > first and out[end - 1] == _SPACE:
        end -= 1
    if end > first and out[end - 1] == _SLASH:
        return end - 1
    if end - 3 >= first and out[end - 3] == 0xEF and character_at(out, end - 3)[0] == 0xFF0F:
        return end - 3
    return -1


@inline
def _tidy(data: Bytes, at: int, stop: int, kinds: Bytes, out: Bytes, first: int) -> tuple[int, int]:
    """Write a message from `out[first]` on. Return where its chain starts and where it ends."""
    end, chain = first, -1
    while at < stop:
        kept = skip(data, at, stop, _NOT_KEPT) - at
        copy(out, end, data, at, kept)
        at, end = at + kept, end + kept
        if at == stop:
            break
        code, length = character_at(data, at)
        kind = int(kinds[code])
        if kind == _JOINER:  # Only between emoji, which start with 0xF0 or 0xE2, does it show.
            joins = at + 3 < stop and (data[at + 3] >= 0xF0 or data[at + 3] == 0xE2)
            kind = _KEEP if joins else _DROP
        elif kind == _MENTION:
            marker = _before_slash(out, first, _before_slash(out, first, end))
            if marker < 0:
                kind = _KEEP
            else:
                out[marker], out[marker + 1], out[marker + 2] = _SLASH, _SLASH, _AT
                end = marker + 3
                chain = marker if chain < 0 else chain
        if kind == _KEEP:
            for step in range(length):
                out[unsigned(end + step)] = data[unsigned(at + step)]
            end += length
        elif kind == _BLANK and end > first and out[end - 1] != _SPACE:
            out[end] = _SPACE
            end += 1
        at += length
    if end > first and out[end - 1] == _SPACE:
        end -= 1
    return (end if chain < 0 else chain), end


@kernel
def _split(
    data: Bytes,
    offsets: Offsets,
    replaced: NDArray[np.bool_],
    other_data: Bytes,
    other_offsets: Offsets,
    kinds: Bytes,
    own: Bytes,
    own_ends: Offsets,
    chains: Bytes,
    chain_ends: Offsets,
) -> None:
    other = 0
    for row in range(len(replaced)):
        source, start, stop = data, offsets[row], offsets[row + 1]
        if replaced[row]:
            source, start, stop = other_data, other_offsets[other], other_offsets[other + 1]
            other += 1
        # weiboSpider leaves a colon before a long post. A smiley such as :) keeps its own.
        if stop - start > 1 and source[start] == _COLON:
            start += source[start + 1] >= 0xE3 or source[start + 1] == _HASH
        first = own_ends[row]
        chain, end = _tidy(source, start, stop, kinds, own, first)
        copy(chains, chain_ends[row], own, chain, end - chain)
        chain_ends[row + 1] = chain_ends[row] + end - chain
        own_ends[row + 1] = chain - (chain > first and own[chain - 1] == _SPACE)
