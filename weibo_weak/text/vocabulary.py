"""A vocabulary: features by id, and all that it takes to find them in a raw text."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.network.bags import Bags
from weibo_weak.network.sequences import Sequences
from weibo_weak.text import features
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.features import Segmented
from weibo_weak.text.grammar import Grammar
from weibo_weak.text.settings import TextSettings

VOCABULARY_FILE = "vocabulary.arrow"
# The groups in which rows are counted.
UNLABELLED, NEGATIVE_ROW, POSITIVE_ROW = range(3)


def count_features(rows: Segmented, kinds: Sequence[str], groups: Any) -> pa.Table:
    """Every feature of `rows` with its document frequencies, in the columns of a vocabulary."""
    counts = features.count(rows, kinds, groups, 3)
    return pa.table(
        {
            "key": counts.keys,
            "documents": counts.documents.sum(axis=1, dtype=np.uint32),
            "negative": counts.documents[:, NEGATIVE_ROW].astype(np.uint32),
            "positive": counts.documents[:, POSITIVE_ROW].astype(np.uint32),
            "token": counts.tokens.to_arrow(),
            "kind": counts.kinds,
        }
    )


class Vocabulary:
    """Row `i` of `table` is feature `i`: its `token`, `kind`, `key` and counts."""

    def __init__(self, table: pa.Table, text: TextSettings) -> None:
        if table.num_rows >= 1 << features.ID_BITS:
            raise InputError(f"{table.num_rows:,} features are too many; the limit is 16 million.")
        self.table = table.combine_chunks()
        self.text = text
        self._mask = features.kind_mask(text.features)

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @classmethod
    def decode(cls, content: bytes, text: TextSettings) -> Self:
        """Read what `encode` wrote."""
        return cls(pa.ipc.open_file(pa.py_buffer(content)).read_all(), text)

    def encode(self) -> bytes:
        """The table as an Arrow file."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, self.table.schema) as writer:
            writer.write_table(self.table)
        return bytes(sink.getvalue())

    @cached_property
    def keys(self) -> features.Keys:
        """The key of each feature."""
        # Arrow's own to_numpy would import pandas, which takes longer than loading a model.
        column = self.table["key"].combine_chunks()
        return np.frombuffer(column.buffers()[1] or b"", np.uint64, len(self), 8 * column.offset)

    @cached_property
    def _index(self) -> features.Keys:
        return features.build_index(self.keys)

    def shareable(self) -> Self:
        """The same ids, but with nothing at those of long numbers."""
        from weibo_weak.text.privacy import with_long_numbers_hidden

        table = with_long_numbers_hidden(self.table)
        return self if table is self.table else type(self)(table, self.text)

    def starts_with(self, other: "Vocabulary") -> bool:
        """Whether the ids of `other` mean the same here."""
        return self.text.cuts_like(other.text) and np.array_equal(
            self.keys[: len(other)], other.keys
        )

    def fingerprint(self) -> int:
        """Changes with the meaning of any id."""
        return xxhash.xxh3_64_intdigest(self.keys.tobytes() + self.text.user_words.encode())

    def bags(self, rows: Segmented) -> Bags:
        """The known features of each row."""
        return Bags(*features.look_up(rows, self._mask, self._index))

    def states(self, rows: Segmented) -> NDArray[np.uint8]:
        """The state of each token, by this vocabulary's grammar."""
        return (self.text.grammar or Grammar()).states(rows.tokens)

    def sequences(self, rows: Segmented, embedded: int, emoticons: int) -> tuple[Sequences, Bags]:
        """Each row's tokens in order, and its emoticons: see `features.look_up_in_order`."""
        return self.sequences_and_bags(rows, embedded, emoticons, with_bags=False)[:2]

    def sequences_and_bags(
        self, rows: Segmented, embedded: int, emoticons: int, with_bags: bool = True
    ) -> tuple[Sequences, Bags, Bags]:
        """What `sequences` and `bags` give, from one search."""
        return features.look_up_in_order(
            rows, self.states(rows), self._mask, self._index, embedded, emoticons, with_bags
        )

    def of_kind(self, kind: str) -> NDArray[np.bool_]:
        """Whether each feature is of `kind`."""
        import pyarrow.compute as pc

        return np.asarray(pc.equal(self.table["kind"], kind))

    def coverage(self, raw: Any) -> dict[str, float]:
        """For each kind of feature in the texts, the share of its occurrences that are known."""
        rows = self.text.segment(raw)
        found = count_features(rows, self.text.features, np.zeros(rows.tokens.rows))
        kinds, documents = found["kind"].to_numpy(), found["documents"].to_numpy()
        known = ~features.absent(found["key"].to_numpy(), self._index)
        return {
            features.KINDS[kind]: float(
                np.average(known[kinds == kind], weights=documents[kinds == kind])
            )
            for kind in np.unique(kinds)
        }

    def extended(self, rows: Segmented, kinds: Sequence[str], most: int | None = None) -> Self:
        """This vocabulary, followed by the features of `rows` that it lacks, with counts of 0.

        If those are more than `most`, only the commonest are added.
        """
        from weibo_weak.text.privacy import without_long_numbers

        found = count_features(rows, kinds, np.zeros(rows.tokens.rows))
        new = with_kind_names(found.filter(features.absent(found["key"].to_numpy(), self._index)))
        # In the order of their first use, the features would spell out the texts.
        commonest = without_long_numbers(new).sort_by(
            [("documents", "descending"), ("key", "ascending")]
        )
        new = commonest[:most].sort_by("key")
        for name in ("documents", "negative", "positive"):
            zeros = pa.array(np.zeros(new.num_rows, np.uint32))
            new = new.set_column(new.schema.get_field_index(name), name, zeros)
        all_kinds = tuple(dict.fromkeys([*self.text.features, *kinds]))
        text = msgspec.structs.replace(self.text, features=all_kinds)
        return type(self)(pa.concat_tables([self.table, new]), text)

    @classmethod
    def empty(cls, text: TextSettings) -> Self:
        """A vocabulary of no features."""
        nothing = without_emoticons(StringLists.empty(0))
        return cls(with_kind_names(count_features(nothing, (), np.zeros(0))), text)


def with_kind_names(counted: pa.Table) -> pa.Table:
    """Counted features in the column order of a stored vocabulary, each kind by its name."""
    names = Strings.of(features.KINDS).to_arrow().take(counted["kind"])
    table = counted.drop_columns("kind").append_column("kind", names)
    return table.select(["token", "kind", "documents", "negative", "positive", "key"])


def without_emoticons(tokens: StringLists) -> Segmented:
    """Distant rows: their emoticons are their labels, and must not be features."""
    return Segmented(tokens, StringLists.empty(tokens.rows))


def only_emoticons(names: Strings) -> Segmented:
    """A row for each name, with that emoticon and no text."""
    return Segmented(StringLists.empty(names.rows), StringLists.of_one(names))
