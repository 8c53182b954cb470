"""The paper's model: ReLU layers and a head over a binary bag of words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from weibo_weak.classes import POLARITIES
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
from weibo_weak.text.buffers import StringLists
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons, without_emoticons

if TYPE_CHECKING:
    from weibo_weak.models.model import Model
    from weibo_weak.training.gold import Prepared


class Relu(Network):
    """Its tensors have the names of `Layers.tensors`."""

    name = "relu"
    bias_name = "head.bias"
    own_settings = LAYER_SETTINGS + tuple(
        f"finetune.{key}"
        for key in ("rates", "decays", "pulls", "epochs", "batch", "dropout", "slowdown")
    )
    usual_recipe = "paper"

    def __init__(self, tensors: Tensors) -> None:
        from weibo_weak.network.layers import Layers

        self.layers = Layers.of(tensors, relu=True)
        self.shape = self.layers.sizes[0], self.layers.sizes[-1]

    def tensors(self) -> Tensors:
        return self.layers.tensors()

    def of_classes(self, positions: Sequence[int]) -> Network:
        tensors = self.layers.tensors()
        head = {name: tensors[name][..., list(positions)] for name in ("head.weight", "head.bias")}
        return type(self)(tensors | head)

    def logits(self, bags: Bags) -> NDArray[np.float32]:
        """A row of outputs for each bag."""
        from weibo_weak.network.trainer import logits

        return logits(self.layers, bags)

    def outputs(self, rows: Segmented, vocabulary: Vocabulary) -> Outputs:
        bags = vocabulary.bags(rows)
        return Outputs(self.logits(bags), bags.sizes == 0)

    def features(self, rows: Segmented, vocabulary: Vocabulary) -> NDArray[np.float32]:
        width = self.layers.sizes[-2]
        identity = {"head.weight": np.eye(width), "head.bias": np.zeros(width)}
        return Relu({**self.tensors(), **identity}).logits(vocabulary.bags(rows))

    def evidence(self, rows: Segmented, vocabulary: Vocabulary) -> Evidence:
        """A word's evidence is its effect on an otherwise empty text."""
        words = without_emoticons(StringLists.of_one(rows.tokens.items))
        empty = self.outputs(without_emoticons(StringLists.empty(1)), vocabulary).logits
        alone = (words, only_emoticons(rows.emoticons.items))
        return Evidence(
            *(self.outputs(each, vocabulary).logits - empty for each in alone)
        ).shared_among_repeats(rows)

    @classmethod
    def untrained(cls, vocabulary: Vocabulary, settings: PretrainSettings) -> Pretrained:
        from weibo_weak.models.layered import new_layers

        layers = new_layers(settings, len(vocabulary), len(POLARITIES), True)
        return Pretrained(vocabulary, cls(layers.tensors()), 1.0, None)

    @classmethod
    def pretrain(cls, job: Pretraining) -> Pretrained:
        from weibo_weak.models.layered import train_layers

        trained = train_layers(job, job.start.network.tensors() if job.start else None, relu=True)
        network = cls(trained.with_class_head())
        return trained.judged(job.shards.vocabulary, network, network.logits)

    def finetune(
        self, model: "Model", gold: "Prepared", settings: FinetuneSettings, runtime: Runtime
    ) -> Tuned:
        from weibo_weak.models.relu.finetuning import finetune

        return finetune(model, self, gold, settings, runtime)
