"""Shuffled batches from a folder of shards, with three shards in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.datasets import SHARDS
from weibo_weak.errors import InputError, StoreError
from weibo_weak.network.bags import Bags
from weibo_weak.network.sequences import Sequences
from weibo_weak.network.threads import Crew
from weibo_weak.recipe import PathLike
from weibo_weak.store.parts import read_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.vocabulary import VOCABULARY_FILE, Vocabulary

_HELD_BACK_SHARE = 0.05
MOST_HELD_BACK = 10_000
FIRST_TEXTS_FILE = "first-texts.arrow"

Rows = TypeVar("Rows")


class Batch(NamedTuple):
    """Some distant rows.

    Attributes:
        features: Ids in `Shards.vocabulary`, as compressed sparse rows.
        labels: Positions in `Shards.classes`, such as 0 for negative and 1 for positive.
            A row outside the balanced sample has -1.
        emoticons: Positions in `Shards.emoticons`.
        probabilities: A column for each class: another model's scores, or else 1 for the label.
            A row without a label has zeros.
        is_scored: Whether the label is another model's, and so was not taken from an emoticon.
        sequences: The tokens in order, if the shards were made for a network that reads them.
    """

    features: Bags
    labels: NDArray[np.int8]
    emoticons: Bags
    probabilities: NDArray[np.float32]
    is_scored: NDArray[np.bool_]
    sequences: Sequences | None = None

    def take(self, rows: NDArray[Any]) -> "Batch":
        """The rows at the given positions."""
        return Batch(
            self.features.take(rows),
            self.labels[rows],
            self.emoticons.take(rows),
            self.probabilities[rows],
            self.is_scored[rows],
            self.sequences and self.sequences.take(rows),
        )

    def labelled(self) -> "Batch":
        """The rows that have a label."""
        return self.take(np.flatnonzero(self.labels >= 0))

    def between(self, start: int, stop: int) -> "Batch":
        """Rows `start` up to `stop`."""
        return Batch(
            self.features.between(start, stop),
            self.labels[start:stop],
            self.emoticons.between(start, stop),
            self.probabilities[start:stop],
            self.is_scored[start:stop],
            self.sequences and self.sequences.between(start, stop),
        )

    @classmethod
    def join(cls, pieces: Sequence["Batch"]) -> "Batch":
        """The rows of `pieces`, one after another."""
        features, labels, emoticons, probabilities, is_scored, sequences = zip(*pieces, strict=True)
        return cls(
            Bags.join(features),
            np.concatenate(labels),
            Bags.join(emoticons),
            np.concatenate(probabilities),
            np.concatenate(is_scored),
            sequences[0] and Sequences.join(sequences),
        )


def certain(labels: NDArray[np.int8], classes: int) -> NDArray[np.float32]:
    """The probabilities that `labels` alone give."""
    probabilities: NDArray[np.float32] = (labels[:, None] == np.arange(classes)).astype(np.float32)
    return probabilities


class Shards:
    """The output of `encode`. Each shard is a random sample of the whole.

    Attributes:
        classes: The names of the classes, in alphabetical order.
        emoticons: The names of the distant rows' emoticons, commonest first.
    """

    def __init__(self, folder: PathLike) -> None:
        opened = SHARDS.open(folder)
        self.folder, self.manifest, self.details = opened.path, opened.manifest, opened.details
        self._parts = opened.parts
        self._columns = ["features", "label", "emoticons", "probabilities", "sequence"]
        self.classes = tuple(self.details.classes)
        self.emoticons = [name for name, _ in self.details.emoticons]

    @property
    def count(self) -> int:
        """The number of shards."""
        return len(self._parts)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The features that the ids stand for."""
        content = self.manifest.file(VOCABULARY_FILE).read(self.folder)
        return Vocabulary.decode(content, self.details.text)

    def other_vocabulary(self) -> str:
        """The message for a model that cannot go on training with these shards."""
        return (
            f"{self.folder} and the model have different vocabularies. Encode the shards with "
            "the vocabulary that the model was pretrained on."
        )

    def without(self, column: str) -> Self:
        """The same shards, quicker to read for the lack of `features` or of `sequence`."""
        lighter = copy(self)
        lighter._columns = [name for name in self._columns if name != column]
        return lighter

    def read(self, number: int) -> Batch:
        """All rows of one shard, in their stored order, with every id checked."""
        table = read_part(self._parts[number], self._columns)
        labels = table["label"].fill_null(-1).to_numpy()
        sequences = Sequences.of(table["sequence"]) if "sequence" in table.column_names else None
        probabilities, is_scored = certain(labels, len(self.classes)), np.zeros(len(labels), bool)
        if "probabilities" in table.column_names:
            scores = table["probabilities"].combine_chunks()
            values = scores.flatten().to_numpy().reshape(-1, len(self.classes))
            is_scored = np.asarray(scores.is_valid())
            probabilities[is_scored] = values
        batch = Batch(
            Bags.of(table["features"]) if "features" in self._columns else Bags.empty(len(labels)),
            labels,
            Bags.of(table["emoticons"]),
            probabilities,
            is_scored,
            sequences,
        )
        if not (
            batch.features.has_ids_below(self.details.features)
            and batch.emoticons.has_ids_below(len(self.emoticons))
            and (sequences is None or sequences.is_valid(self.details.features))
        ):
            raise StoreError(f"{self._parts[number].path} has ids beyond its vocabulary.")
        return batch

    def held_back(self) -> Batch:
        """The first few stored rows, to validate on where there is no gold."""
        first = self.read(0)
        share = round(_HELD_BACK_SHARE * self.manifest.rows_out)
        return first.between(0, min(MOST_HELD_BACK, max(share, 1), len(first.labels) // 2))

    def first_texts(self) -> pa.Table:
        """The `text` and `labelled_by` of the rows that may be held back. Version 1 has none."""
        for file in self.manifest.files:
            if file.name == FIRST_TEXTS_FILE:
                return pa.ipc.open_file(pa.py_buffer(file.read(self.folder))).read_all()
        return pa.table({"text": [], "labelled_by": []})

    def shuffled(self, seed: int = 0, epoch: int = 0) -> Iterator[Batch]:
        """Each shard's rows in random order, the shards in random order, reading ahead."""
        return Runtime(1).map(
            lambda number: self._mixed(number, seed, epoch), iter(self._order(seed, epoch))
        )

    def for_training(
        self,
        prepare: Callable[[Batch, int], Rows],
        crew: Crew,
        *,
        seed: int,
        epochs: int,
        held_back: int,
        done: int,
    ) -> Iterator[Rows]:
        """`prepare` of each shard that `shuffled` gives in each epoch, and of its place among them.

        Leaves out the first `held_back` stored rows, and the `done` shards that would come first.
        """
        order = [number for epoch in range(epochs) for number in self._order(seed, epoch)]

        def load(place: int) -> Rows:
            return prepare(self._mixed(order[place], seed, place // self.count, held_back), place)

        return crew.ahead(load, range(done, len(order)))

    def _order(self, seed: int, epoch: int) -> list[int]:
        return list(np.random.default_rng([seed, epoch]).permutation(self.count).tolist())

    def _mixed(self, number: int, seed: int, epoch: int, held_back: int = 0) -> Batch:
        batch, first = self.read(number), held_back if number == 0 else 0
        random = np.random.default_rng([seed, epoch, number + 1])
        return batch.take(first + random.permutation(len(batch.labels) - first))

    def batches(
        self, size: int, *, seed: int = 0, epoch: int = 0, unlabelled: bool = False
    ) -> Iterator[Batch]:
        """One epoch of shuffled batches of `size` rows; only the last may be smaller.

        Rows outside the balanced sample are left out unless `unlabelled` is true.
        """
        if size < 1:
            raise InputError(f"A batch needs at least 1 row, not {size}.")
        left: list[Batch] = []
        for shard in self.shuffled(seed, epoch):
            wanted = shard if unlabelled else shard.labelled()
            rows = Batch.join([*left, wanted])
            whole = len(rows.labels) // size * size
            for start in range(0, whole, size):
                yield rows.between(start, start + size)
            left = [rows.between(whole, len(rows.labels))]
        yield from (rows for rows in left if len(rows.labels))
