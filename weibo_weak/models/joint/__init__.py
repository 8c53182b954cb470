"""The joint model: a word-order network and a skip path over a bag, with their logits added.

The network brings what `ready` knows. The skip path holds what the user's dump and gold add.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.models.linear import Linear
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
from weibo_weak.models.word_order import Encoded, WordOrder
from weibo_weak.recipe import FinetuneSettings, PretrainSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from weibo_weak.models.model import Model
    from weibo_weak.training.gold import Prepared

ORDER, DUMP, BASE = "order.", "dump.", "base."


class Joint(Network):
    """The vocabulary is that of `order`, followed by the features of the dump and of the gold.

    Attributes:
        order: Only its head and its emoticons' weights ever differ from `ready`'s.
        bag: The skip path. Its bias is zero, since `order` has the prior.
        base: The `head` and `emoticons` that `order` first had, for negative, neutral and positive.
        dump: The layers that were pretrained on the dump. `rows` has each feature's row in the
            first of them, or -1. Like `base`, they serve only further training, and may be absent.
    """

    name = "joint"
    own_settings = (*LAYER_SETTINGS, "finetune.freedom")
    bias_name = f"{ORDER}prior"

    def __init__(self, tensors: Tensors) -> None:
        self.order = WordOrder(_under(ORDER, tensors))
        self.bag = Linear(
            {"skip.weight": tensors["skip.weight"], "skip.bias": 0 * self.order.prior}
        )
        self.base, self.dump = _under(BASE, tensors), _under(DUMP, tensors)
        self.shape = self.bag.shape
        if self.shape[0] < self.order.shape[0]:
            raise ValueError("skip.weight has fewer rows than the network has features")

    @classmethod
    def of(cls, order: WordOrder, skip: NDArray[Any], base: Tensors, dump: Tensors) -> Self:
        """The network of these parts."""
        return cls(_tensors(order, skip, base, dump))

    def tensors(self) -> Tensors:
        return _tensors(self.order, self.bag.skip, self.base, self.dump)

    def scoring_tensors(self) -> Tensors:
        return _tensors(self.order, self.bag.scoring_tensors()["skip.weight"], {}, {})

    def of_classes(self, positions: Sequence[int]) -> Self:
        skip = self.bag.skip[:, list(positions)]
        return self.of(self.order.of_classes(positions), skip, self.base, self.dump)

    def outputs(self, rows: Segmented, vocabulary: Vocabulary) -> Outputs:
        encoded, bags = self.order.encode_with_bags(rows, vocabulary)
        is_blank = _are_blank(rows, encoded) & (encoded.emoticons.sizes == 0)
        logits = self.order.logits(encoded) + self.bag.logits(bags) * ~is_blank[:, None]
        return Outputs(logits, (bags.sizes == 0) | is_blank)

    def features(self, rows: Segmented, vocabulary: Vocabulary) -> NDArray[np.float32]:
        return self.order.features(rows, vocabulary)

    def evidence(self, rows: Segmented, vocabulary: Vocabulary) -> Evidence:
        in_order, in_bag = (part.evidence(rows, vocabulary) for part in (self.order, self.bag))
        counts = ~_are_blank(rows, self.order.encode(rows, vocabulary))[rows.tokens.owners(), None]
        return in_order._replace(
            tokens=in_order.tokens + in_bag.tokens * counts,
            emoticons=in_order.emoticons + in_bag.emoticons,
        )

    def was_pretrained_on(self, counted: Vocabulary, own: Vocabulary) -> bool:
        return (
            "fingerprint" in self.dump and int(self.dump["fingerprint"][0]) == counted.fingerprint()
        )

    @classmethod
    def untrained(cls, vocabulary: Vocabulary, settings: PretrainSettings) -> Pretrained:
        from weibo_weak.models.joint.pretraining import from_ready

        return from_ready(vocabulary.text)

    @classmethod
    def pretrain(cls, job: Pretraining) -> Pretrained:
        from weibo_weak.models.joint.pretraining import pretrain

        return pretrain(job)

    def finetune(
        self, model: "Model", gold: "Prepared", settings: FinetuneSettings, runtime: Runtime
    ) -> Tuned:
        from weibo_weak.models.joint.finetuning import finetune

        return finetune(model, self, gold, settings)


def base_of(order: WordOrder, temperature: float) -> Tensors:
    """The `base` of a network for negative, neutral and positive."""
    return {
        "head": order.dense.head / temperature,
        "emoticons": order.dense.emoticons / temperature,
    }


def _are_blank(rows: Segmented, encoded: Encoded) -> NDArray[np.bool_]:
    """Which rows have only tokens that the grammar passes over, as 转发微博 does."""
    return np.asarray((encoded.texts.sizes == 0) & (np.diff(rows.tokens.offsets) > 0))


def _under(prefix: str, tensors: Tensors) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


def _tensors(order: WordOrder, skip: NDArray[Any], base: Tensors, dump: Tensors) -> Tensors:
    groups = {ORDER: order.tensors(), BASE: base, DUMP: dump}
    named = {prefix + name: group[name] for prefix, group in groups.items() for name in group}
    return {**named, "skip.weight": skip}
