"""One training of one method, and how it did."""

from typing import Any, Self

import msgspec
from numpy.typing import NDArray

from weibo_weak.classes import POLARITIES
from weibo_weak.study.experiment.splits import Splits
from weibo_weak.study.results import Method


class Trial(msgspec.Struct):
    """The settings chosen on dev, their accuracy there, and whether each test row was right."""

    chosen: dict[str, float]
    dev_accuracy: float
    right: list[bool]

    @classmethod
    def of(
        cls, chosen: dict[str, float], dev: NDArray[Any], test: NDArray[Any], splits: Splits
    ) -> Self:
        """Judge the predicted positions in `POLARITIES` of the dev and test rows."""
        accuracy = float((dev == splits.dev.positions(POLARITIES)).mean())
        return cls(chosen, accuracy, (test == splits.test.positions(POLARITIES)).tolist())


Trials = dict[Method, list[Trial]]
