"""The model that reads word order. network/convolution.py gives its formulas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import TrainingError
from weibo_weak.models.network import (
    Evidence,
    Network,
    Outputs,
    Pretrained,
    Pretraining,
    Tensors,
    Tuned,
)
from weibo_weak.network import convolution
from weibo_weak.network.bags import Bags
from weibo_weak.network.convolution import Dense, Floats, Room, aligned
from weibo_weak.network.sequences import NEGATED, NEGATIONS, SKIPPED, STATES, Sequences
from weibo_weak.recipe import FinetuneSettings, PretrainSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons

if TYPE_CHECKING:
    from weibo_weak.models.model import Model
    from weibo_weak.training.gold import Prepared

_NO_SUMMARIES = np.empty((0, 0), np.float32)
_WIDEST_REGISTER = 16


class Encoded(NamedTuple):
    """Texts as the network takes them. `emoticons` are rows of `Dense.emoticons`."""

    texts: Sequences
    emoticons: Bags


class WordOrder(Network):
    """The vocabulary has a feature for each row of `embedding`, then one for each emoticon.

    Attributes:
        embedding: In 8 bits. Times `scales`, it is what training gave.
        dense: The other weights, for scoring: these gates include `scales`.
        prior: The logits of a text with nothing to go on.
    """

    name = "word_order"
    own_settings = ("pretrain.width", "finetune.freedom")
    reads_order = True
    bias_name = "prior"

    def __init__(self, tensors: Tensors) -> None:
        features, width = tensors["embedding"].shape
        classes, emoticons = len(tensors["prior"]), len(tensors["emoticons"])
        shapes = {
            "scales": (width,),
            "prior": (classes,),
            "gates": (STATES, width),
            "filters": (width, 3 * width),
            "hidden": (3 * width, 3 * width),
            "head": (classes, 6 * width),
            "emoticons": (emoticons, classes),
        }
        if width % _WIDEST_REGISTER or not width:
            raise ValueError(f"embedding has width {width}, no multiple of {_WIDEST_REGISTER}")
        for name, shape in shapes.items():
            if tensors[name].shape != shape:
                raise ValueError(f"{name} has shape {tensors[name].shape}, not {shape}")
        floats = {name: _aligned_copy(tensors[name], np.float32) for name in shapes}
        self.embedding = _aligned_copy(tensors["embedding"], np.int8)
        self._tensors = {**floats, "embedding": self.embedding}
        self.scales, self.prior = floats["scales"], floats["prior"]
        gates = _aligned_copy(floats["gates"] * self.scales, np.float32)
        self.dense = Dense(*(floats[name] for name in Dense._fields))._replace(gates=gates)
        self.shape = features + emoticons, classes

    def replacing(self, **tensors: NDArray[Any]) -> Self:
        """The same network with some other tensors."""
        return type(self)(self._tensors | tensors)

    def tensors(self) -> Tensors:
        return self._tensors

    def of_classes(self, positions: Sequence[int]) -> Self:
        chosen, dense = list(positions), self.dense
        return self.replacing(
            head=dense.head[chosen], emoticons=dense.emoticons[:, chosen], prior=self.prior[chosen]
        )

    def encode(self, rows: Segmented, vocabulary: Vocabulary) -> Encoded:
        """Texts that are already cut, as ids."""
        return Encoded(*vocabulary.sequences(rows, len(self.embedding), len(self.dense.emoticons)))

    def encode_with_bags(self, rows: Segmented, vocabulary: Vocabulary) -> tuple[Encoded, Bags]:
        """What `encode` gives, and each text's bag."""
        sizes = len(self.embedding), len(self.dense.emoticons)
        texts, emoticons, bags = vocabulary.sequences_and_bags(rows, *sizes)
        return Encoded(texts, emoticons), bags

    def logits(self, rows: Encoded, summaries: Floats = _NO_SUMMARIES) -> Floats:
        """A row of outputs for each text. Also fills `summaries`, if given."""
        out = np.empty((rows.texts.rows, len(self.prior)), np.float32)
        room = Room.of(len(self.scales), rows.texts)
        convolution.score(
            self.embedding, self.dense, self.prior, *rows, room, out.ravel(), summaries
        )
        return out

    def summaries(self, rows: Encoded) -> Floats:
        """The pooled features of each text, which the head reads. Emoticons are not in them."""
        out = np.empty((rows.texts.rows, self.dense.head.shape[1]), np.float32)
        self.logits(rows, out)
        return out

    def outputs(self, rows: Segmented, vocabulary: Vocabulary) -> Outputs:
        encoded = self.encode(rows, vocabulary)
        known = encoded.texts.flat().sizes + encoded.emoticons.sizes
        return Outputs(self.logits(encoded), known == 0)

    def features(self, rows: Segmented, vocabulary: Vocabulary) -> Floats:
        return self.summaries(self.encode(rows, vocabulary))

    def evidence(self, rows: Segmented, vocabulary: Vocabulary) -> Evidence:
        """Exact shares: with the prior, they add up to the logits."""
        texts, emoticons = self.encode(rows, vocabulary)
        states, classes = vocabulary.states(rows), len(self.prior)
        room, shares = Room.of(len(self.scales), texts), np.empty(len(texts.states), np.float32)
        tokens = np.zeros((len(states), classes), np.float32)
        scratch = np.empty_like(room.sums)
        for number, only in enumerate(np.eye(classes, dtype=np.float32)):
            convolution.attribute(self.embedding, self.dense, texts, only, room, scratch, shares)
            tokens[states != SKIPPED, number] = shares
        alone = self.encode(only_emoticons(rows.emoticons.items), vocabulary).emoticons
        owners = rows.emoticons.owners()[alone.sizes > 0]
        # An emoticon counts once, however often its text repeats it.
        pairs = owners * len(self.dense.emoticons) + alone.ids
        _, pair, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
        scales = convolution.emoticon_scales(texts, emoticons)[owners] / repeats[pair]
        named = np.zeros((alone.rows, classes), np.float32)
        named[alone.sizes > 0] = self.dense.emoticons[alone.ids] * scales[:, None]
        return Evidence(tokens, named, (states != SKIPPED) & (states % NEGATIONS == NEGATED))

    @classmethod
    def untrained(cls, vocabulary: Vocabulary, settings: PretrainSettings) -> Pretrained:
        raise TrainingError(
            "A word_order network needs pretraining: gold alone is too little for it. Start from "
            "`ready`, or from a model that you have pretrained."
        )

    @classmethod
    def pretrain(cls, job: Pretraining) -> Pretrained:
        from weibo_weak.models.word_order.pretraining import pretrain

        return pretrain(job)

    def finetune(
        self, model: "Model", gold: "Prepared", settings: FinetuneSettings, runtime: Runtime
    ) -> Tuned:
        from weibo_weak.models.joint.finetuning import finetune_word_order

        return finetune_word_order(model, self, gold, settings)


def _aligned_copy(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    copy = aligned(array.size, dtype).reshape(array.shape)
    copy[...] = array
    return copy
