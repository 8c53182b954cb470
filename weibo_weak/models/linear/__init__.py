"""The linear model: a hidden layer, a head and a skip path over a bag of features."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import TrainingError
from weibo_weak.models.network import (
    LAYER_SETTINGS,
    Evidence,
    Network,
    Outputs,
    Pretrained,
    Pretraining,
    Tensors,
    Tuned,
)
from weibo_weak.network.bags import Bags
from weibo_weak.recipe import FinetuneSettings, PretrainSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.buffers import StringLists, frozen
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons, without_emoticons

if TYPE_CHECKING:
    from weibo_weak.models.model import Model
    from weibo_weak.training.gold import Prepared

FIRST_LAYER = "hidden.0.weight"
# Added to a bag's size before the root is taken, so that one word alone is not taken as proof.
_SIZE_ADDED = 8


class Linear(Network):
    """Its input is a bag divided by the root of its size.

    All its parts are linear, so the head's product with the hidden layer is added into `skip`,
    and predicting reads one short row a feature. The pretrained layers are kept for fine-tuning.
    """

    name = "linear"
    own_settings = (*LAYER_SETTINGS, "finetune.freedom")
    bias_name = "skip.bias"

    def __init__(self, tensors: Tensors) -> None:
        self.skip = np.require(tensors["skip.weight"], np.float32, ["C", "W"])
        self.bias = np.require(tensors["skip.bias"], np.float32, ["C", "W"])
        self.pretrained = {name: tensors[name] for name in tensors if not name.startswith("skip.")}
        self.embedding = self.pretrained.get(FIRST_LAYER, np.empty((0, 0), np.float16))
        self.shape = len(self.skip), len(self.bias)
        if self.skip.shape != self.shape:
            raise ValueError(f"skip.weight has shape {self.skip.shape}, not {self.shape}")

    def replacing(self, skip: NDArray[Any], bias: NDArray[Any]) -> Self:
        """The same hidden layer under another head and skip path."""
        return type(self)({**self.pretrained, "skip.weight": skip, "skip.bias": bias})

    def tensors(self) -> Tensors:
        return {**self.pretrained, "skip.weight": self.skip, "skip.bias": self.bias}

    def of_classes(self, positions: Sequence[int]) -> Self:
        return self.replacing(self.skip[:, list(positions)], self.bias[list(positions)])

    def scoring_tensors(self) -> Tensors:
        return {"skip.weight": self.skip.astype(np.float16), "skip.bias": self.bias}

    def logits(self, bags: Bags) -> NDArray[np.float32]:
        """A row of outputs for each bag."""
        sums: NDArray[np.float32] = bags.sums(self.skip) * bag_scales(bags)[:, None] + self.bias
        return sums

    def outputs(self, rows: Segmented, vocabulary: Vocabulary) -> Outputs:
        bags = vocabulary.bags(rows)
        return Outputs(self.logits(bags), bags.sizes == 0)

    def features(self, rows: Segmented, vocabulary: Vocabulary) -> NDArray[np.float32]:
        if not self.pretrained:
            raise TrainingError(
                "This linear model has no hidden layer: it was exported, or trained on gold "
                "alone. Use a pretrained model, or `ready`."
            )
        bags = vocabulary.bags(rows)
        known = bags.only(bags.ids < len(self.embedding))
        ids, columns = np.unique(known.ids, return_inverse=True)
        sums = Bags(columns.astype(np.int32), known.offsets).sums(
            self.embedding[ids].astype(np.float32)
        )
        return np.asarray(sums * bag_scales(bags)[:, None])

    def evidence(self, rows: Segmented, vocabulary: Vocabulary) -> Evidence:
        """A word has its characters' weights, and half of what it adds with each neighbour."""

        def sums(pieces: Segmented) -> NDArray[np.float32]:
            return vocabulary.bags(pieces).sums(self.skip)

        words = rows.tokens.items
        alone = sums(without_emoticons(StringLists.of_one(words)))
        total = alone.copy()
        for parity in range(min(2, words.rows - 1)):
            starts = np.arange(parity, words.rows + 1, 2, dtype=np.int64)
            first = starts[:-1]
            pairs = sums(without_emoticons(StringLists(words, frozen(starts))))
            shared = (pairs - alone[first] - alone[first + 1]) / 2
            shared[np.isin(first + 1, rows.tokens.offsets)] = 0
            total[first] += shared
            total[first + 1] += shared
        scales = bag_scales(vocabulary.bags(rows))[:, None]
        emoticons = sums(only_emoticons(rows.emoticons.items))
        return Evidence(
            total * scales[rows.tokens.owners()], emoticons * scales[rows.emoticons.owners()]
        ).shared_among_repeats(rows)

    @classmethod
    def untrained(cls, vocabulary: Vocabulary, settings: PretrainSettings) -> Pretrained:
        from weibo_weak.models.linear.emoticons import with_emoticons

        zeros = cls({"skip.weight": np.zeros((len(vocabulary), 2)), "skip.bias": np.zeros(2)})
        return Pretrained(*with_emoticons(vocabulary, zeros), 1.0, None)

    @classmethod
    def pretrain(cls, job: Pretraining) -> Pretrained:
        from weibo_weak.models.linear.pretraining import pretrain_from

        return pretrain_from(
            job, Linear(job.start.network.tensors()).pretrained if job.start else None
        )

    def finetune(
        self, model: "Model", gold: "Prepared", settings: FinetuneSettings, runtime: Runtime
    ) -> Tuned:
        from weibo_weak.models.linear.finetuning import finetune

        return finetune(model, self, gold, settings)


def bag_scales(bags: Bags) -> NDArray[np.float32]:
    """The value that every feature of a bag has as an input."""
    scales: NDArray[np.float32] = np.power(bags.sizes + _SIZE_ADDED, -0.5, dtype=np.float32)
    return scales


def in_pieces(embedding: NDArray[Any]) -> list[NDArray[Any]]:
    """Views of a few thousand rows each."""
    return np.array_split(embedding, math.ceil(len(embedding) / 8192) or 1)


def project(embedding: NDArray[Any], head: NDArray[Any]) -> NDArray[np.float32]:
    """`embedding @ head`, widening half-precision rows a few at a time."""
    pieces = in_pieces(embedding)
    return np.concatenate([rows.astype(np.float32) @ head.astype(np.float32) for rows in pieces])
