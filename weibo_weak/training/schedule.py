"""The paper's schedule: lower the rate when validation gets worse, and keep the best weights."""

import math
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import TrainingError
from weibo_weak.history import Check
from weibo_weak.network.bags import Bags, Shares
from weibo_weak.network.softmax import log_softmax
from weibo_weak.network.threads import slices
from weibo_weak.network.trainer import Trainer

# A loss above this means divergence: mere guessing gives 0.7 with two classes, and 7 with 1,000.
_DIVERGED_LOSS = 50
_CHECKED_TOGETHER = 200


class Examples(NamedTuple):
    """Bags of features, the outputs that each should give, and the share of each output."""

    bags: Bags
    targets: Bags
    shares: Shares

    @classmethod
    def of_labels(cls, bags: Bags, labels: NDArray[Any]) -> "Examples":
        """Rows with one output each."""
        return cls(bags, Bags.of_one(labels), np.ones(bags.rows))

    def between(self, start: int, stop: int) -> "Examples":
        """Rows `start` up to `stop`."""
        shares = self.shares[self.targets.offsets[start] : self.targets.offsets[stop]]
        return Examples(self.bags.between(start, stop), self.targets.between(start, stop), shares)

    def shuffled(self, seed: int, epoch: int) -> "Examples":
        """The same rows, in an order of this epoch's own."""
        order = np.random.default_rng([seed, epoch]).permutation(self.bags.rows)
        entries = Bags(np.arange(len(self.shares), dtype=np.int32), self.targets.offsets).take(
            order
        )
        return Examples(self.bags.take(order), self.targets.take(order), self.shares[entries.ids])


def check_for_divergence(mean_loss: float, values: NDArray[Any], rate: float) -> None:
    """Stop a training whose loss has blown up, or whose weights or logits are not finite."""
    if not (mean_loss < _DIVERGED_LOSS and math.isfinite(values.sum(dtype=float))):
        raise TrainingError(f"The loss diverged at a learning rate of {rate:g}. Set a lower rate.")


class Schedule(msgspec.Struct):
    """The state of one training, apart from its weights.

    Attributes:
        rate: The current learning rate.
        slowdown: What the rate is multiplied by after a check that is worse than the last.
        by_accuracy: Judge checks by accuracy and only then by loss, or by loss alone.
    """

    rate: float
    slowdown: float
    by_accuracy: bool
    curve: list[Check] = []
    unchecked_rows: int = 0
    unchecked_loss: float = 0.0

    def fit(self, trainer: Trainer, rows: Examples) -> None:
        """Train on `rows` once, at the current rate."""
        self.unchecked_loss += trainer.fit(rows.bags, rows.targets, self.rate, rows.shares)
        self.unchecked_rows += rows.bags.rows

    def check(self, trainer: Trainer, validation: Examples) -> bool:
        """Add a point to the curve and adjust the rate. True if the weights are the best yet."""
        training_loss = self.unchecked_loss / max(1, self.unchecked_rows)

        def judge(some: slice) -> tuple[NDArray[np.float64], int]:
            """Each target's part of the loss, and the rows whose highest output is a target."""
            bags, targets, shares = validation.between(some.start, some.stop)
            logits, owners = trainer.logits(bags), targets.owners()
            check_for_divergence(training_loss, logits, self.rate)
            losses = -log_softmax(logits)[owners, targets.ids] * shares
            return losses, int((logits.argmax(axis=1)[owners] == targets.ids).sum())

        checked = validation.bags.rows
        losses, right = zip(
            *trainer.crew.map(judge, slices(checked, _CHECKED_TOGETHER)), strict=True
        )
        scores = float(np.concatenate(losses).sum() / checked), float(sum(right) / checked)
        rows = self.unchecked_rows + (self.curve[-1].rows if self.curve else 0)
        self.curve.append(Check(rows, self.rate, training_loss, *scores))
        self.unchecked_rows, self.unchecked_loss = 0, 0.0
        if len(self.curve) > 1 and self.merit(self.curve[-1])[0] < self.merit(self.curve[-2])[0]:
            self.rate *= self.slowdown
        return self.best is self.curve[-1]

    def merit(self, check: Check) -> tuple[float, float]:
        """Higher is better."""
        return (check.accuracy if self.by_accuracy else -check.loss), -check.loss

    @property
    def best(self) -> Check:
        """The first of the best checks."""
        return max(self.curve, key=self.merit)
