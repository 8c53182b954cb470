"""Pretraining a stack of layers over a bag, which the linear and the ReLU model share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from weibo_weak.errors import InputError, TrainingError
from weibo_weak.history import Check, PretrainHistory
from weibo_weak.models.network import Network, Pretrained, Pretraining, Tensors
from weibo_weak.network.bags import Bags
from weibo_weak.network.layers import Layers
from weibo_weak.network.softmax import fit_temperature
from weibo_weak.recipe import PretrainSettings
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.epochs import examples, run_epochs


class TrainedLayers(NamedTuple):
    """The layers of the best check. Their outputs are the classes, and then the emoticons.

    Attributes:
        bags: The validation rows that have a class; `wanted` has their probabilities.
    """

    layers: Layers
    classes: int
    curve: list[Check]
    rows: int
    held_back: int
    bags: Bags
    wanted: NDArray[Any]

    def with_class_head(self) -> Tensors:
        """The tensors, without the outputs for emoticons."""
        tensors = self.layers.tensors()
        head = {name: tensors[name][..., : self.classes] for name in ("head.weight", "head.bias")}
        return tensors | head

    def judged(
        self, vocabulary: Vocabulary, network: Network, logits_of: Callable[[Bags], NDArray[Any]]
    ) -> Pretrained:
        """The finished network, with its accuracy and temperature on the validation rows."""
        logits = logits_of(self.bags)
        right = logits.argmax(axis=1) == self.wanted.argmax(axis=1)
        accuracy = float(right.sum() / max(1, len(right)))
        history = PretrainHistory(self.curve, self.rows, self.held_back, accuracy)
        return Pretrained(vocabulary, network, fit_temperature(logits, self.wanted), history)


def new_layers(settings: PretrainSettings, inputs: int, outputs: int, relu: bool) -> Layers:
    """Random layers of the recipe's sizes."""
    return Layers([inputs, *settings.hidden, outputs], relu).randomise(settings.seed)


def train_layers(job: Pretraining, start: Tensors | None, relu: bool) -> TrainedLayers:
    """Train from the layers `start`, or else from random ones."""
    shards, settings, classes = job.shards, job.settings, len(job.shards.classes)
    if start:
        layers = Layers.of(start, relu)
    else:
        outputs = classes + min(settings.emoticons, len(shards.emoticons))
        layers = new_layers(settings, len(shards.vocabulary), outputs, relu)
    if layers.sizes[0] != len(shards.vocabulary):
        raise TrainingError(shards.other_vocabulary())
    if job.dev:
        held_back = 0
        validation = job.dev.examples(shards.vocabulary, shards.classes)
        bags, wanted = validation.bags, validation.targets.to_dense(classes)
    else:
        held = shards.held_back()
        held_back = len(held.labels)
        validation = examples(held, classes, layers.sizes[-1] - classes)
        labelled = held.labelled()
        bags, wanted = labelled.features, labelled.probabilities
        if not validation.bags.rows:
            raise InputError(
                f"{shards.folder}: {shards.manifest.rows_out} distant rows are too few to hold "
                "some back for validation. Add messages."
            )
    best, schedule, rows = run_epochs(
        shards, layers, settings, validation, bool(job.dev), held_back, job.checkpoint, job.runtime
    )
    return TrainedLayers(best, classes, schedule.curve, rows, held_back, bags, wanted)
