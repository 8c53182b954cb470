"""What a kind of model is. `kinds.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.history import Check, PretrainHistory
from weibo_weak.recipe import FinetuneSettings, PretrainSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from weibo_weak.models.model import Model
    from weibo_weak.training.gold import GoldRows, Prepared
    from weibo_weak.training.shards import Shards

# The keys that the kinds which are a stack of layers over a bag have in common.
LAYER_SETTINGS = tuple(
    f"pretrain.{key}"
    for key in (
        *("hidden", "activation", "dropout", "input_dropout", "optimizer"),
        *("batch", "slowdown", "decay", "check_every"),
    )
)
Tensors = Mapping[str, NDArray[Any]]


class Outputs(NamedTuple):
    """A row of logits for each text, and whether the network knew nothing in it."""

    logits: NDArray[Any]
    unknown: NDArray[np.bool_]


class Evidence(NamedTuple):
    """What each token, and each emoticon, adds to the logits of its text: a row for each.

    `negated` marks the tokens that were read as negated, if the kind can tell.
    """

    tokens: NDArray[Any]
    emoticons: NDArray[Any]
    negated: NDArray[np.bool_] | None = None

    def shared_among_repeats(self, rows: Segmented) -> "Evidence":
        """For a bag, in which a word counts once however often it is written."""
        tokens, emoticons = (each.repeats()[:, None] for each in rows)
        return self._replace(tokens=self.tokens / tokens, emoticons=self.emoticons / emoticons)


class Pretraining(NamedTuple):
    """The work of pretraining.

    Attributes:
        dev: Gold to validate on. Without it, some distant rows are held back.
        start: A model of the same kind and classes to go on from.
        checkpoint: The start of the names of the files that an interrupted run resumes from.
    """

    shards: "Shards"
    settings: PretrainSettings
    runtime: Runtime
    dev: "GoldRows | None" = None
    start: "Model | None" = None
    checkpoint: Path | None = None


class Pretrained(NamedTuple):
    """A network that has seen no gold, and its calibration."""

    vocabulary: Vocabulary
    network: "Network"
    temperature: float
    history: PretrainHistory | None


class Tuned(NamedTuple):
    """A fine-tuned network, and the logits that its settings gave dev before any refit."""

    vocabulary: Vocabulary
    network: "Network"
    dev_logits: NDArray[Any]
    chosen: dict[str, int | float]
    curve: list[Check]


class Network(ABC):
    """The weights of one kind of model, with its ways to train, score and explain.

    It is never changed once made. Training code is imported inside the methods that need it,
    so that predicting starts quickly.

    Attributes:
        name: What recipes and manifests call the kind.
        own_settings: The recipe keys that this kind reads and some other kind does not.
        usual_recipe: The bundled recipe whose `finetune` table suits it; None for the default.
        reads_order: Whether it takes tokens in order and folded, rather than a bag.
        bias_name: The tensor that is added to the logits of every text.
        shape: The features of its vocabulary, and its classes.
    """

    name: ClassVar[str]
    own_settings: ClassVar[tuple[str, ...]]
    usual_recipe: ClassVar[str | None] = None
    reads_order: ClassVar[bool] = False
    bias_name: ClassVar[str]
    shape: tuple[int, int]

    @abstractmethod
    def __init__(self, tensors: Tensors) -> None:
        """The network that `tensors` gave. Raises KeyError or ValueError if they do not fit."""

    @abstractmethod
    def tensors(self) -> Tensors:
        """What is stored."""

    @abstractmethod
    def of_classes(self, positions: Sequence[int]) -> "Network":
        """The network that has only these outputs."""

    def scoring_tensors(self) -> Tensors:
        """What is stored of a model that will not be trained further."""
        return self.tensors()

    def was_pretrained_on(self, counted: Vocabulary, own: Vocabulary) -> bool:
        """Whether shards with the vocabulary `counted` suit this network, which has `own`."""
        return own.shareable().starts_with(counted.shareable())

    def shifted(self, change: NDArray[Any]) -> "Network":
        """The network whose logits are all higher by `change`."""
        tensors = self.tensors()
        return type(self)({**tensors, self.bias_name: tensors[self.bias_name] + change})

    @abstractmethod
    def outputs(self, rows: Segmented, vocabulary: Vocabulary) -> Outputs:
        """Score texts that are already cut."""

    @abstractmethod
    def features(self, rows: Segmented, vocabulary: Vocabulary) -> NDArray[np.float32]:
        """What the network makes of each text before its head reads it."""

    @abstractmethod
    def evidence(self, rows: Segmented, vocabulary: Vocabulary) -> Evidence:
        """What an explanation is made from."""

    @classmethod
    @abstractmethod
    def untrained(cls, vocabulary: Vocabulary, settings: PretrainSettings) -> Pretrained:
        """The start of training on gold alone, with the two polarities as its classes."""

    @classmethod
    @abstractmethod
    def pretrain(cls, job: Pretraining) -> Pretrained:
        """Learn from distant rows."""

    @abstractmethod
    def finetune(
        self, model: "Model", gold: "Prepared", settings: FinetuneSettings, runtime: Runtime
    ) -> Tuned:
        """A network for the classes of `gold`. `model` is the one that has this network."""
