"""A model: raw texts in, calibrated class probabilities out."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.classes import POLARITIES, SENTIMENTS
from weibo_weak.errors import InputError, TrainingError
from weibo_weak.history import History
from weibo_weak.models.batches import batches_of
from weibo_weak.models.network import Network
from weibo_weak.network.softmax import softmax
from weibo_weak.recipe import Recipe
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import Vocabulary


class Scored(NamedTuple):
    """A row of probabilities for each text, and whether the model knew none of its features."""

    probabilities: NDArray[np.float64]
    unknown: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Model:
    """Never changed once made, so any number of threads may use one.

    Attributes:
        classes: The name of each output.
        recipe: What it was trained with, and is fine-tuned with unless told otherwise.
        temperature: What the logits are divided by.
        seen: The identities of the gold texts that it was trained on.
        history: Learning curves and chosen settings.
        scoring_only: It was exported, and lacks what further training needs.
    """

    vocabulary: Vocabulary
    network: Network
    classes: tuple[str, ...]
    recipe: Recipe
    temperature: float = 1.0
    seen: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    history: History = field(default_factory=History)
    scoring_only: bool = False

    def __post_init__(self) -> None:
        if self.network.shape != (len(self.vocabulary), len(self.classes)):
            raise ValueError("its weights were made for another vocabulary or other classes")

    @property
    def learnt(self) -> NDArray[np.uint64]:
        """The identities of all gold texts that it has learnt from, its lexicon's included."""
        return np.union1d(self.seen, self.vocabulary.text.lexicon.seen())

    def check_trainable(self) -> None:
        """Refuse to train an exported model."""
        if self.scoring_only:
            raise TrainingError(
                "This model was exported for scoring only. Start from the folder that it was "
                "exported from."
            )

    def of_classes(self, classes: Iterable[str]) -> "Model":
        """The model that chooses among `classes` alone, with their odds unchanged."""
        wanted = set(classes)
        if len(wanted) < 2 or not wanted <= set(self.classes):
            raise InputError(
                f"Cannot choose among {', '.join(sorted(wanted)) or 'no classes'}. Name two or "
                f"more of the model's classes: {', '.join(self.classes)}."
            )
        kept = [number for number, name in enumerate(self.classes) if name in wanted]
        labels = self.history.labels and [self.history.labels[number] for number in kept]
        return replace(
            self,
            network=self.network.of_classes(kept),
            classes=tuple(self.classes[number] for number in kept),
            history=msgspec.structs.replace(self.history, labels=labels),
        )

    def for_gold(self, labels: Iterable[str]) -> "Model":
        """The model to judge by gold with these `labels`: it says neutral only if the gold does."""
        lacks_neutral = self.classes == SENTIMENTS and set(labels) == set(POLARITIES)
        return self.of_classes(POLARITIES) if lacks_neutral else self

    def score(self, texts: Any, runtime: Runtime | None = None) -> Scored:
        """Score a list or column of raw messages: on `runtime`'s threads, or else on this one."""
        batches = batches_of(texts, runtime.threads if runtime else 1)
        if len(batches) == 1:
            return self._score_raw(batches[0])
        scored = (runtime.map if runtime else map)(self._score_raw, batches)
        return Scored(*map(np.concatenate, zip(*scored, strict=True)))

    def features(self, texts: Any, runtime: Runtime) -> NDArray[np.float32]:
        """A row of numbers for each raw message: what the network's head reads."""

        def of_batch(batch: Any) -> NDArray[np.float32]:
            return self.network.features(self.vocabulary.text.segment(batch), self.vocabulary)

        return np.concatenate(list(runtime.map(of_batch, batches_of(texts, runtime.threads))))

    def score_segmented(self, rows: Segmented) -> Scored:
        """Score texts that are already cut."""
        logits, unknown = self.network.outputs(rows, self.vocabulary)
        return Scored(softmax(logits / self.temperature), unknown)

    def _score_raw(self, texts: Any) -> Scored:
        return self.score_segmented(self.vocabulary.text.segment(texts))
