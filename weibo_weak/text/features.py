"""Features of a segmented text as 64-bit keys: counted for a vocabulary, or looked up in one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import inline, kernel, prefetch, signed, unsigned
from weibo_weak.network.bags import Bags
from weibo_weak.network.sequences import SKIPPED, Sequences
from weibo_weak.text.buffers import Bytes, Offsets, StringLists, Strings, character_at
from weibo_weak.text.hashing import START, absorb, finish

Keys = NDArray[np.uint64]
Integers = NDArray[Any]

EMOTICON = "emoticon"
KINDS = ("word", "word_pair", "character", "character_pair", EMOTICON)
_WORD, _WORD_PAIR, _CHARACTER, _CHARACTER_PAIR, _EMOTICON = range(len(KINDS))
_SPACE = ord(" ")
# A slot of an index holds the high bits of a key above the feature's id; 0 is an empty slot.
ID_BITS = 24
_ID_MASK = (1 << ID_BITS) - 1
_NO_BAGS = np.empty(0, np.uint64), np.empty(0, np.int32), np.zeros(1, np.int64)


class Segmented(NamedTuple):
    """The tokens of plain texts, and the emoticons that count as their features."""

    tokens: StringLists
    emoticons: StringLists

    def buffers(self) -> tuple[Any, ...]:
        """The arrays in the order in which the kernels take them."""
        tokens, emoticons = self
        return (*tokens.items, tokens.offsets, *emoticons.items, emoticons.offsets)

    def most_features(self) -> int:
        """An upper bound on the features of one row, repeats included."""
        tokens, emoticons = self
        longest = len(tokens.items.data)
        if tokens.rows > 1:
            longest = np.diff(tokens.items.offsets[tokens.offsets]).max()
        return 4 * longest + emoticons.items.rows + 1


class FeatureCounts(NamedTuple):
    """Distinct features, in order of first occurrence.

    `tokens` spells them, with a space inside a word pair. `documents[i, g]` is the number of
    rows of group `g` that have feature `i`.
    """

    keys: Keys
    kinds: NDArray[np.uint8]
    tokens: Strings
    documents: NDArray[np.int32]


def kind_mask(kinds: Iterable[str]) -> int:
    """Feature kinds as the bits that the kernels take."""
    return sum(1 << KINDS.index(kind) for kind in set(kinds))


def count(
    rows: Segmented, kinds: Iterable[str], groups: Integers, group_count: int
) -> FeatureCounts:
    """Exact document frequencies. `groups` holds each row's group, from 0."""
    row_keys = np.empty(rows.most_features(), np.uint64)
    spans = np.empty((len(row_keys), 5), np.int64)
    size = len(rows.tokens.items.data) + len(rows.emoticons.items.data)
    mask, groups = kind_mask(kinds), groups.astype(np.int64)
    room = 1 << (size // (8 if mask > 1 else 64) + 64).bit_length()
    while True:
        keys, found = np.empty(room, np.uint64), np.empty(room, np.uint8)
        text, ends = np.empty(8 * size + 1, np.uint8), np.empty(room + 1, np.int64)
        documents = np.zeros((room, group_count), np.int32)
        table = np.zeros((2 * room, 2), np.uint64)
        outputs = keys, found, text, ends, documents
        distinct = _count(rows.buffers(), mask, groups, row_keys, spans, table, *outputs)
        if distinct >= 0:
            tokens = Strings.wrap(text, ends[: distinct + 1])
            return FeatureCounts(keys[:distinct], found[:distinct], tokens, documents[:distinct])
        room *= 2


def build_index(keys: Keys) -> Keys:
    """A hash table from each key to its position in `keys`."""
    index = np.zeros(1 << (3 * len(keys) + 1).bit_length(), np.uint64)
    _fill_index(np.array(keys), index)
    return index


def absent(keys: Keys, index: Keys) -> NDArray[np.bool_]:
    """For each of `keys`, whether `index` lacks it."""
    out = np.empty(len(keys), np.bool_)
    _mark_absent(np.array(keys), index, out)
    return out


def look_up(rows: Segmented, mask: int, index: Keys) -> tuple[Integers, Offsets]:
    """Each row's distinct known features, as ids and row offsets."""
    row_keys = np.empty(rows.most_features(), np.uint64)
    seen, ids, offsets = _room_for_bags(rows, index)
    _look_up(rows.buffers(), mask, index, row_keys, seen, ids, offsets)
    return ids[: offsets[-1]], offsets


def _room_for_bags(rows: Segmented, index: Keys) -> tuple[Keys, Integers, Offsets]:
    seen = np.zeros(len(index) // 128 + 1, np.uint64)
    most = 2 * (len(rows.tokens.items.data) + rows.tokens.items.rows) + rows.emoticons.items.rows
    return seen, np.empty(most + 1, np.int32), np.zeros(rows.tokens.rows + 1, np.int64)


def look_up_in_order(
    rows: Segmented,
    states: Bytes,
    mask: int,
    index: Keys,
    embedded: int,
    emoticons: int,
    with_bags: bool,
) -> tuple[Sequences, Bags, Bags]:
    """Each row's tokens with their known features, and its distinct known emoticons.

    Tokens get ids below `embedded`. The next `emoticons` ids are numbered from 0 again.
    Last comes what `look_up` would give, at little cost, or no rows unless `with_bags`.
    """
    row_keys = np.empty(rows.most_features(), np.uint64)
    starts, count = np.empty(len(row_keys) + 1, np.int64), rows.tokens.items.rows
    ids = np.empty(2 * (len(rows.tokens.items.data) + count) + 1, np.int32)
    bounds, kept = np.empty(count + 1, np.int64), np.empty(count, np.uint8)
    found = np.empty(rows.emoticons.items.rows, np.int32)
    offsets, found_offsets = np.empty((2, rows.tokens.rows + 1), np.int64)
    seen, bag_ids, bag_offsets = _room_for_bags(rows, index) if with_bags else _NO_BAGS
    outputs = ids, bounds, kept, offsets, found, found_offsets, seen, bag_ids, bag_offsets
    _look_up_in_order(
        rows.buffers(), states, mask, index, embedded, emoticons, row_keys, starts, *outputs
    )
    bounds = bounds[: offsets[-1] + 1]
    texts = Sequences(Bags(ids[: bounds[-1]], bounds), kept[: offsets[-1]], offsets)
    bags = Bags(bag_ids[: bag_offsets[-1]], bag_offsets)
    return texts, Bags(found[: found_offsets[-1]], found_offsets), bags


@inline
def _note(spans: Any, at: int, kind: int, first: tuple[int, int], second: tuple[int, int]) -> None:
    if spans is not None:
        spans[at, 0] = kind
        spans[at, 1], spans[at, 2] = first
        spans[at, 3], spans[at, 4] = second


@inline
def _row_keys(
    buffers: tuple[Any, ...], row: int, mask: int, keys: Keys, spans: Any, starts: Any
) -> int:
    """Write the keys of a row, repeats included. Pairs reach over spaces.

    `spans`, unless None, gets each key's kind and the one or two byte ranges that spell it.
    `starts`, unless None, gets the place of each token's first key, and then of the emoticons'.
    """
    data, ends, tokens, names, name_ends, emoticons = buffers
    nothing = (0, 0)
    size, last_word, last_character = 0, START, START
    word_span = character_span = nothing
    for token in range(tokens[row], tokens[row + 1]):
        start, stop = ends[unsigned(token)], ends[unsigned(token + 1)]
        if starts is not None:
            starts[unsigned(token - tokens[row])] = size
        if start == stop or data[unsigned(start)] == _SPACE:
            continue
        word, at = START, start
        while at < stop:
            point, width = character_at(data, at)
            word = absorb(word, point)
            if mask >> _CHARACTER & 3:
                character = absorb(START + unsigned(_CHARACTER << 32), point)
                keys[unsigned(size)] = finish(character)
                _note(spans, size, _CHARACTER, (at, at + width), nothing)
                size += mask >> _CHARACTER & 1
                keys[unsigned(size)] = finish(absorb(last_character, point))
                _note(spans, size, _CHARACTER_PAIR, character_span, (at, at + width))
                size += mask >> _CHARACTER_PAIR & (character_span[1] > 0)
                last_character, character_span = character, (at, at + width)
            at += width
        word = finish(word)
        keys[unsigned(size)] = word
        _note(spans, size, _WORD, (start, stop), nothing)
        size += mask >> _WORD & 1
        keys[unsigned(size)] = finish(absorb(absorb(last_word, _WORD_PAIR), word))
        _note(spans, size, _WORD_PAIR, word_span, (start, stop))
        size += mask >> _WORD_PAIR & (word_span[1] > 0)
        last_word, word_span = word, (start, stop)
    if starts is not None:
        starts[tokens[row + 1] - tokens[row]] = size
    for emoticon in range(emoticons[row], emoticons[row + 1]):
        name = START + unsigned(_EMOTICON << 32)
        for at in range(name_ends[emoticon], name_ends[emoticon + 1]):
            name = absorb(name, names[at])
        keys[size] = finish(name)
        _note(spans, size, _EMOTICON, (name_ends[emoticon], name_ends[emoticon + 1]), nothing)
        size += mask >> _EMOTICON & 1
    return size


@kernel
def _count(
    buffers: tuple[Any, ...],
    mask: int,
    groups: Integers,
    row_keys: Keys,
    spans: Integers,
    table: Keys,
    keys: Keys,
    kinds: Bytes,
    text: Bytes,
    ends: Offsets,
    documents: Integers,
) -> int:
    """The number of distinct features, or -1 if there is no room for them.

    A row of `table` holds a key, then the last row that had it (plus one) above its position.
    """
    distinct = ends[0] = 0
    last = len(table) - 1
    for row in range(len(groups)):
        size = _row_keys(buffers, row, mask, row_keys, spans, None)
        for at in range(size):
            prefetch(table, 2 * (signed(row_keys[at]) & last))
        for at in range(size):
            key = row_keys[at]
            slot = signed(key) & last
            while (table[unsigned(slot), 0] != key) & (table[unsigned(slot), 1] != 0):
                slot = slot + 1 & last
            entry = signed(table[unsigned(slot), 1])
            if entry == 0:
                if distinct == len(keys):
                    return -1
                kind = spans[at, 0]
                source = buffers[3] if kind == _EMOTICON else buffers[0]
                end = _append(source, spans[at, 1], spans[at, 2], text, ends[distinct])
                text[end] = _SPACE
                end = _append(source, spans[at, 3], spans[at, 4], text, end + (kind == _WORD_PAIR))
                keys[distinct], kinds[distinct], ends[distinct + 1] = key, kind, end
                table[slot, 0], entry = key, distinct
                distinct += 1
            position = entry & 0xFFFFFFFF
            documents[unsigned(position), groups[row]] += entry >> 32 != row + 1
            table[unsigned(slot), 1] = row + 1 << 32 | position
    return distinct


@inline
def _append(source: Bytes, start: int, stop: int, text: Bytes, end: int) -> int:
    for at in range(start, stop):
        text[unsigned(end + at - start)] = source[unsigned(at)]
    return end + stop - start


@inline
def _find(index: Keys, key: int) -> int:
    """The slot that holds `key`, or the empty one where it would go."""
    last = len(index) - 1
    slot = signed(key) & last
    while (index[unsigned(slot)] != 0) & (signed(index[unsigned(slot)] ^ key) >> ID_BITS != 0):
        slot = slot + 1 & last
    return unsigned(slot)


@kernel
def _fill_index(keys: Keys, index: Keys) -> None:
    for position in range(len(keys)):
        index[_find(index, keys[position])] = signed(keys[position]) & ~_ID_MASK | position + 1


@kernel
def _mark_absent(keys: Keys, index: Keys, out: NDArray[np.bool_]) -> None:
    for position in range(len(keys)):
        out[position] = index[_find(index, keys[position])] == 0


@inline
def _to_ids(index: Keys, row_keys: Keys, count: int) -> None:
    """Replace keys by their ids. An unknown feature's -1 becomes the largest number of all."""
    for at in range(count):
        prefetch(index, signed(row_keys[at]) & len(index) - 1)
    for at in range(count):
        row_keys[at] = (signed(index[_find(index, row_keys[at])]) & _ID_MASK) - 1


@inline
def _add_bag(
    row_ids: Keys, count: int, seen: Keys, ids: Integers, offsets: Offsets, row: int
) -> None:
    """Write the distinct known ones of `row_ids` as the bag of `row`."""
    size = offsets[row]
    seen[0] = 1  # Bit 0 stands for every unknown feature, and so passes for a repeat.
    for at in range(count):
        found = signed(row_ids[at]) + 1
        word = signed(seen[unsigned(found >> 6)])
        seen[unsigned(found >> 6)] = word | 1 << (found & 63)
        ids[unsigned(size)] = found - 1
        size += ~word >> (found & 63) & 1
    for at in range(offsets[row], size):
        seen[unsigned(ids[unsigned(at)] + 1 >> 6)] = 0
    offsets[row + 1] = size


@kernel
def _look_up(
    buffers: tuple[Any, ...],
    mask: int,
    index: Keys,
    row_keys: Keys,
    seen: Keys,
    ids: Integers,
    offsets: Offsets,
) -> None:
    for row in range(len(offsets) - 1):
        keys = _row_keys(buffers, row, mask, row_keys, None, None)
        _to_ids(index, row_keys, keys)
        _add_bag(row_keys, keys, seen, ids, offsets, row)


@kernel
def _look_up_in_order(
    buffers: tuple[Any, ...],
    states: Bytes,
    mask: int,
    index: Keys,
    embedded: int,
    emoticons: int,
    row_keys: Keys,
    starts: Offsets,
    ids: Integers,
    bounds: Offsets,
    kept: Bytes,
    offsets: Offsets,
    found: Integers,
    found_offsets: Offsets,
    seen: Keys,
    bag_ids: Integers,
    bag_offsets: Offsets,
) -> None:
    size = count = found_size = bounds[0] = offsets[0] = found_offsets[0] = 0
    for row in range(len(offsets) - 1):
        keys = _row_keys(buffers, row, mask, row_keys, None, starts)
        _to_ids(index, row_keys, keys)
        if len(seen):
            _add_bag(row_keys, keys, seen, bag_ids, bag_offsets, row)
        first, last = buffers[2][row], buffers[2][row + 1]
        for token in range(last - first):
            if states[unsigned(first + token)] == SKIPPED:
                continue
            for at in range(starts[unsigned(token)], starts[unsigned(token + 1)]):
                ids[unsigned(size)] = row_keys[unsigned(at)]
                size += row_keys[unsigned(at)] < unsigned(embedded)
            kept[unsigned(count)] = states[unsigned(first + token)]
            count += 1
            bounds[unsigned(count)] = size
        for at in range(starts[last - first], keys):
            emoticon = signed(row_keys[at]) - embedded
            is_new = 0 <= emoticon < emoticons
            for earlier in range(found_offsets[row], found_size):
                is_new &= found[earlier] != emoticon
            if is_new:
                found[found_size] = emoticon
                found_size += 1
        offsets[row + 1], found_offsets[row + 1] = count, found_size
