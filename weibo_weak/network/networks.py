"""The two forms in which a trained network is kept and applied."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.jit import kernel, unsigned
from weibo_weak.network.bags import Bags

Tensors = Mapping[str, NDArray[Any]]

FIRST_LAYER = "hidden.0.weight"
# Added to a bag's size before the root is taken, so that one word alone is not taken as proof.
_SIZE_ADDED = 8


class Deep:
    """ReLU layers and a head, by the names of `Layers.tensors`."""

    form = "deep"

    def __init__(self, tensors: Tensors) -> None:
        # Imported here, since the other form predicts without the trainer and loads faster so.
        from weibo_weak.network.layers import Layers

        self.layers = Layers.of(tensors, relu=True)
        self.shape = self.layers.sizes[0], self.layers.sizes[-1]

    def tensors(self) -> Tensors:
        """What is stored."""
        return self.layers.tensors()

    def logits(self, bags: Bags) -> NDArray[np.float32]:
        """A row of outputs for each bag."""
        from weibo_weak.network.trainer import logits

        return logits(self.layers, bags)

    def evidence(self, bags: Bags) -> NDArray[Any]:
        """How far each bag moves the outputs from those of an empty one."""
        return self.logits(bags) - self.logits(Bags(bags.ids[:0], np.zeros(2, np.int64)))


class Shallow:
    """A linear hidden layer, a head and a skip path, all over a bag divided by its size's root.

    The three are linear, so the head's product with the hidden layer is added into `skip`, and
    predicting reads one short row a feature. The pretrained layers are kept for fine-tuning.
    """

    form = "shallow"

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
        """What is stored."""
        return {**self.pretrained, "skip.weight": self.skip, "skip.bias": self.bias}

    def logits(self, bags: Bags) -> NDArray[np.float32]:
        """A row of outputs for each bag."""
        outputs: NDArray[np.float32] = self.evidence(bags) * bag_scales(bags)[:, None] + self.bias
        return outputs

    def evidence(self, bags: Bags) -> NDArray[Any]:
        """The sum of each bag's weights."""
        if not bags.fit(len(self.skip)):
            raise IndexError("a bag has an id that the network lacks")
        sums = np.empty((bags.rows, len(self.bias)), np.float32)
        _add_weights(*bags, self.skip, sums)
        return sums


def bag_scales(bags: Bags) -> NDArray[np.float32]:
    """The value that every feature of a bag has as an input of a shallow network."""
    scales: NDArray[np.float32] = np.power(bags.sizes + _SIZE_ADDED, -0.5, dtype=np.float32)
    return scales


def project(embedding: NDArray[Any], head: NDArray[Any]) -> NDArray[np.float32]:
    """`embedding @ head`, widening half-precision rows a few at a time."""
    pieces = np.array_split(embedding, math.ceil(len(embedding) / 8192) or 1)
    return np.concatenate([rows.astype(np.float32) @ head.astype(np.float32) for rows in pieces])


@kernel
def _add_weights(
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    weights: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    for row in range(len(sums)):
        for output in range(sums.shape[1]):
            total = np.float32(0)
            for at in range(offsets[row], offsets[row + 1]):
                total += weights[unsigned(ids[unsigned(at)]), output]
            sums[row, output] = total
