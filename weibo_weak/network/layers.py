"""A stack of layers over a binary bag, packed into one array the way the kernels read it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weibo_weak.network.vectors import block_shape

Floats = NDArray[np.float32]


class Layout(NamedTuple):
    """Where each weight is. The array is a matrix of rows, `stride` floats apart.

    A hidden layer has a row for each of its inputs and then one for its bias, so that an input
    that is zero costs nothing. The head has a row for each output, and its biases come last.

    Attributes:
        shape: The blocks in which a row is handled.
        stride: The widest hidden layer, padded to whole blocks.
        sizes: Inputs, the width of each hidden layer, outputs.
        starts: The first row of each hidden layer, of the head, and of the head's biases.
        relu: Whether hidden units are rectified. If not, they are linear, and each input is one
            over the root of the bag's size instead of one.
    """

    shape: tuple[int, ...]
    stride: int
    sizes: NDArray[np.int64]
    starts: NDArray[np.int64]
    relu: bool


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, so that no register's worth straddles two."""
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size]


class Layers:
    """Hidden layers and a head. They start as zeros."""

    def __init__(self, sizes: Sequence[int], relu: bool) -> None:
        shape, stride = block_shape(max(sizes[1:-1]))
        starts = np.cumsum([0, *(size + 1 for size in sizes[:-2]), sizes[-1]], dtype=np.int64)
        self.sizes = tuple(sizes)
        self.layout = Layout(shape, stride, np.array(sizes, np.int64), starts, relu)
        self.weights = aligned_zeros(starts[-1] * stride + sizes[-1])

    def tensors(self) -> dict[str, Floats]:
        """Writable views without padding. Every matrix is (inputs, outputs)."""
        stride, starts = self.layout.stride, self.layout.starts
        rows = self.weights[: starts[-1] * stride].reshape(-1, stride)
        views = {}
        for layer, (inputs, width) in enumerate(pairwise(self.sizes[:-1])):
            views[f"hidden.{layer}.weight"] = rows[starts[layer] :][:inputs, :width]
            views[f"hidden.{layer}.bias"] = rows[starts[layer] + inputs, :width]
        views["head.weight"] = rows[starts[-2] :, : self.sizes[-2]].T
        views["head.bias"] = self.weights[starts[-1] * stride :]
        return views

    @classmethod
    def of(cls, tensors: Mapping[str, NDArray[Any]], relu: bool) -> Self:
        """A copy of `tensors`, which have the names and shapes that `tensors()` gives."""
        matrices = [tensors[f"hidden.{layer}.weight"] for layer in range(len(tensors) // 2 - 1)]
        layers = cls([*map(len, matrices), *tensors["head.weight"].shape], relu)
        for name, view in layers.tensors().items():
            if tensors[name].shape != view.shape:
                raise ValueError(f"{name} has shape {tensors[name].shape}, not {view.shape}")
            view[...] = tensors[name]
        return layers

    def randomise(self, seed: int) -> Self:
        """Uniform weights that keep the size of a signal from layer to layer; zero biases."""
        random = np.random.default_rng(seed)
        for name, view in self.tensors().items():
            if view.ndim == 2:
                # Only a few of the first layer's inputs are ever present together.
                bound = (
                    (0.05 if self.layout.relu else 0.01)
                    if name == "hidden.0.weight"
                    else np.sqrt(6 / sum(view.shape))
                )
                for start in range(0, len(view), 1 << 14):
                    rows = view[start : start + (1 << 14)]
                    rows[...] = (2 * random.random(rows.shape, np.float32) - 1) * bound
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine may pad rows differently, and a copied array is not aligned.
        return self.of, (self.tensors(), self.layout.relu)
