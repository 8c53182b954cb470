"""Stochastic training of a stack of layers, with both L2 penalties of the paper's equation 4."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import TrainingError
from weibo_weak.network import kernels
from weibo_weak.network.bags import Bags, Shares
from weibo_weak.network.kernels import ALL, Scratch, Step, Weights
from weibo_weak.network.layers import Floats, Layers, Layout, aligned_zeros
from weibo_weak.network.threads import Crew, slices

_NOTHING = np.empty(0, np.float32)
_NO_DROPOUT = Step(0.0, 0.0, ALL, ALL, _NOTHING, np.zeros(1, np.uint64))
# Adagrad's sums start here, so that a rare feature's first step is not a full one.
FIRST_SQUARE = 0.01
_PIECE_FLOATS = 1 << 21


class Trainer:
    """Minimises `loss + decay * |w|² + pull * |w - start|²` on one thread.

    The same seed and rows give the same weights. `start` is left as it is.

    Attributes:
        crew: The threads that may help with copies and checks.
    """

    def __init__(
        self,
        start: Layers,
        *,
        batch: int,
        decay: float = 0.0,
        pull: float = 0.0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        adagrad: bool = False,
        seed: int = 0,
        crew: Crew | None = None,
        size: int = 0,
    ) -> None:
        """`size` is the length of the array of weights, if it must have room after them."""
        self._start, self._batch, self.crew = start, batch, crew or Crew()
        offset, centre = aligned_zeros(size or len(start.weights)), _NOTHING
        self._copy(start.weights, offset, 1)
        if pull:
            # The two penalties are one, about the point where their gradients cancel.
            centre = aligned_zeros(len(offset))
            np.multiply(start.weights, pull / (decay + pull), out=centre)
            offset -= centre
        self._weights = Weights(offset, centre, np.ones(1))
        rows = start.layout.starts[-1] if adagrad else 0
        self._step = Step(
            rate=0.0,
            penalty=float(decay + pull),
            keep_inputs=max(1, round(ALL * (1 - input_dropout))),
            keep_units=max(1, round(ALL * (1 - dropout))),
            squares=np.full(rows, FIRST_SQUARE, np.float32),
            random=np.asarray(np.random.SeedSequence(seed).generate_state(1, np.uint64), np.uint64),
        )

    def fit(self, bags: Bags, targets: Bags, rate: float, shares: Shares | None = None) -> float:
        """One pass over the rows in order. Returns their summed loss.

        Without `shares`, a row's target is spread evenly over its bag of `targets`.
        """
        shares = targets.even_shares() if shares is None else shares
        layout, step = self._start.layout, self._step._replace(rate=float(rate))
        _check_range(bags, layout.sizes[0])
        _check_range(targets, layout.sizes[-1])
        if targets.rows != bags.rows or len(shares) != len(targets.ids):
            raise ValueError(f"{bags.rows} bags, but {targets.rows} targets")
        if 2 * rate * step.penalty >= 1:
            raise TrainingError("The L2 penalties wipe out the weights at this rate. Lower them.")
        return self._pass(step, bags, targets, shares)

    def _pass(self, step: Step, bags: Bags, targets: Bags, shares: Shares) -> float:
        layout = self._start.layout
        room = Scratch.of(layout, bags, min(self._batch, max(1, bags.rows)))
        return kernels.train(layout, self._weights, step, bags, targets, shares, room)

    def logits(self, bags: Bags) -> Floats:
        """The outputs of the current weights, without dropout."""
        return _logits(self._start.layout, self._weights, bags)

    def copy_to(self, layers: Layers) -> Layers:
        """Overwrite `layers`, which have the sizes of the start, with the current weights."""
        offset, centre, scale = self._weights
        self._copy(offset, layers.weights, scale[0])
        if len(centre):
            layers.weights += centre
        return layers

    def _copy(self, source: Floats, target: Floats, factor: float) -> None:
        self.crew.map(
            lambda some: np.multiply(source[some], np.float32(factor), out=target[some]),
            slices(len(self._start.weights), _PIECE_FLOATS),
        )

    def layers(self) -> Layers:
        """A copy of the current weights."""
        return self.copy_to(Layers(self._start.sizes, self._start.layout.relu))

    def state(self) -> dict[str, NDArray[Any]]:
        """The arrays that change in training: a checkpoint saves them, and overwrites them."""
        offset, _, scale = self._weights
        step = self._step
        return {"offset": offset, "scale": scale, "squares": step.squares, "random": step.random}


def logits(layers: Layers, bags: Bags) -> Floats:
    """The head's outputs, a row for each bag."""
    return _logits(layers.layout, Weights(layers.weights, _NOTHING, np.ones(1)), bags)


def _logits(layout: Layout, weights: Weights, bags: Bags) -> Floats:
    _check_range(bags, layout.sizes[0])
    out = np.empty((bags.rows, layout.sizes[-1]), np.float32)
    kernels.logits(layout, weights, _NO_DROPOUT, bags, Scratch.of(layout, bags, 1), out)
    return out


def _check_range(bags: Bags, limit: int) -> None:
    if not bags.has_ids_below(limit):
        raise TrainingError(f"An id lies outside the {limit:,} that the network has.")
