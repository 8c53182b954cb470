"""Columns of text as the bare UTF-8 buffers that kernels walk, to and from Arrow."""

from collections.abc import Iterable
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.jit import inline, signed, unsigned

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]


class Strings(NamedTuple):
    """Text `i` is the valid UTF-8 in `data[offsets[i]:offsets[i + 1]]`; `offsets[0]` is 0.

    Build one with `of` or `wrap`. Both make the arrays read-only, because Numba would compile
    every kernel a second time for writable ones.
    """

    data: Bytes
    offsets: Offsets

    @classmethod
    def wrap(cls, data: Bytes, offsets: Offsets) -> Self:
        """Take over what a kernel wrote; `data` may be longer than the texts."""
        return cls(frozen(data[: offsets[-1]]), frozen(offsets))

    @classmethod
    def of(cls, texts: Any) -> Self:
        """View a list, or a NumPy, pandas, Polars or Arrow column. A null is an empty text."""
        if isinstance(texts, cls):
            return texts
        if isinstance(texts, str | bytes):
            raise InputError("Expected a list or column of texts, not one text. Pass [text].")
        if isinstance(texts, pa.Array | pa.ChunkedArray):
            return cls._of_arrow(texts)
        if getattr(texts, "ndim", 1) != 1 or hasattr(texts, "columns"):
            return cls.of(_only_column(texts))
        if hasattr(texts, "__arrow_c_stream__") and str(texts.dtype).lower() != "object":
            return cls._of_arrow(pa.chunked_array(texts))
        return cls._of_objects(texts)

    @classmethod
    def _of_objects(cls, texts: Iterable[Any]) -> Self:
        # pa.array would import pandas, and refuse a whole list for one lone surrogate.
        encoded = [
            text.encode(errors="ignore") if isinstance(text, str) else _missing(text)
            for text in texts
        ]
        offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int64, len(encoded) + 1)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), frozen(offsets))

    @classmethod
    def _of_arrow(cls, texts: Any) -> Self:
        if texts.type != pa.large_string():
            kind = texts.type.value_type if pa.types.is_dictionary(texts.type) else texts.type
            is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
            if not is_text and texts.null_count < len(texts):
                raise InputError(f"Expected a column of texts, found one of {texts.type}.")
            if kind != texts.type:
                texts = texts.cast(pa.dictionary(texts.type.index_type, pa.large_string()))
            texts = texts.cast(pa.large_string())
        if texts.null_count:
            texts = texts.fill_null("")
        if isinstance(texts, pa.ChunkedArray):
            texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
        if len(texts) == 0:
            return cls._of_objects([])
        _, offsets, data = texts.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
        start = bounds[0]
        return cls.wrap(np.frombuffer(data or b"", np.uint8)[start:], bounds - start)

    @property
    def rows(self) -> int:
        """The number of texts."""
        return len(self.offsets) - 1

    def between(self, start: int, stop: int) -> Self:
        """Texts `start` up to `stop`, sharing their bytes with this column."""
        bounds = self.offsets[start : stop + 1]
        return self.wrap(self.data[bounds[0] :], bounds - bounds[0])

    def only(self, rows: NDArray[np.bool_]) -> Self:
        """The texts of `rows`."""
        # pa.array would import pandas.
        bits = pa.py_buffer(np.packbits(rows, bitorder="little"))
        mask = pa.Array.from_buffers(pa.bool_(), len(rows), [None, bits])
        return self._of_arrow(self.to_arrow().filter(mask))

    def replaced(self, rows: NDArray[np.bool_], new: Self) -> Self:
        """The texts, with those of `new` in the places of `rows`, which should be few."""
        sizes = np.diff(self.offsets)
        sizes[rows] = np.diff(new.offsets)
        starts, stops = self.offsets[:-1][rows].tolist(), self.offsets[1:][rows].tolist()
        kept = (self.data[a:b] for a, b in zip([0, *stops], [*starts, None], strict=True))
        added = (new.data[a:b] for a, b in pairwise([*new.offsets.tolist(), None]))
        data = np.concatenate(list(chain.from_iterable(zip(kept, added, strict=True))))
        return self.wrap(data, np.concatenate([[0], sizes.cumsum()]))

    def batches(self, size: int) -> list[Self]:
        """Runs of whole texts, of about `size` bytes each."""
        if len(self.data) <= size:
            return [self]
        starts = np.searchsorted(self.offsets, np.arange(0, len(self.data), size))
        return [self.between(*span) for span in pairwise(sorted({*starts.tolist(), self.rows}))]

    def to_arrow(self) -> pa.LargeStringArray:
        """The same memory as an Arrow array."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), self.rows, buffers, null_count=0)

    def to_list(self) -> list[str]:
        """The texts as Python strings."""
        data = self.data.tobytes()
        return [data[start:stop].decode() for start, stop in pairwise(self.offsets.tolist())]


class StringLists(NamedTuple):
    """Row `i` holds `items` `offsets[i]` up to `offsets[i + 1]`: its tokens, or its emoticons."""

    items: Strings
    offsets: Offsets

    @classmethod
    def of(cls, lists: Any) -> Self:
        """View an Arrow column of string lists without nulls."""
        if isinstance(lists, pa.ChunkedArray):
            lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
        offsets = lists.offsets.to_numpy().astype(np.int64)
        return cls(Strings.of(lists.flatten()), frozen(offsets - offsets[0]))

    @classmethod
    def of_one(cls, items: Strings) -> Self:
        """A list for each item."""
        return cls(items, frozen(np.arange(items.rows + 1, dtype=np.int64)))

    @classmethod
    def empty(cls, rows: int) -> Self:
        """`rows` empty lists."""
        return cls(Strings.of([]), frozen(np.zeros(rows + 1, np.int64)))

    @property
    def rows(self) -> int:
        """The number of lists."""
        return len(self.offsets) - 1

    def owners(self) -> Offsets:
        """The row of each item."""
        return np.repeat(np.arange(self.rows), np.diff(self.offsets))

    def repeats(self) -> Offsets:
        """How often each item is in its own row."""
        codes = self.items.to_arrow().dictionary_encode().indices.to_numpy()
        pairs = self.owners() * self.items.rows + codes
        _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        return counts[pair]

    def has_any(self, wanted: Iterable[str]) -> NDArray[np.bool_]:
        """Whether each row has one of `wanted`."""
        return self.searchable().has_any(wanted)

    def searchable(self) -> "Searchable":
        """The same lists, for several calls of `has_any`."""
        coded = self.items.to_arrow().dictionary_encode()
        return Searchable(coded.dictionary, coded.indices.to_numpy(), self.owners(), self.rows)

    def to_arrow(self) -> pa.LargeListArray:
        """The same memory as an Arrow list array."""
        kind = pa.large_list(pa.large_string())
        buffers = [None, pa.py_buffer(self.offsets)]
        return pa.Array.from_buffers(kind, self.rows, buffers, children=[self.items.to_arrow()])


class Searchable(NamedTuple):
    """Lists whose items are hashed already: item `i` is `distinct[codes[i]]`."""

    distinct: pa.Array
    codes: NDArray[np.int32]
    owners: Offsets
    rows: int

    def has_any(self, wanted: Iterable[str]) -> NDArray[np.bool_]:
        """Whether each row has one of `wanted`."""
        import pyarrow.compute as pc

        is_wanted = np.asarray(pc.is_in(self.distinct, Strings.of(wanted).to_arrow()))
        found = np.zeros(self.rows, np.bool_)
        found[self.owners.compress(is_wanted.take(self.codes))] = True
        return found


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Make `array` read-only, and return it."""
    array.setflags(write=False)
    return array


@inline
def character_at(data: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts at byte `at`, and its length in bytes."""
    lead = signed(data[unsigned(at)])
    if lead < 0x80:
        return lead, 1
    second = signed(data[unsigned(at + 1)]) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, 2
    third = signed(data[unsigned(at + 2)]) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, 3
    fourth = signed(data[unsigned(at + 3)]) & 0x3F
    return (lead & 0x07) << 18 | second << 12 | third << 6 | fourth, 4


def _only_column(table: Any) -> Any:
    if len(table.shape) != 2 or table.shape[1] != 1:
        raise InputError(f"Expected one column of texts, found shape {table.shape}. Select one.")
    if isinstance(table, np.ndarray):
        return table[:, 0]
    return table.column(0) if isinstance(table, pa.Table) else table[table.columns[0]]


def is_null(value: Any) -> bool:
    """Whether `value` is None, NaN or one of pandas' nulls."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def _missing(value: Any) -> bytes:
    if is_null(value):
        return b""
    raise InputError(f"Expected a text or a null, found {type(value).__name__} {value!r:.40}.")
