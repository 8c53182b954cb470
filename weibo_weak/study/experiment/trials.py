"""One training of one method, and how it did."""

from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.metrics import score
from weibo_weak.study.experiment.splits import Splits
from weibo_weak.study.results import Method


class Trial(msgspec.Struct):
    """The settings that were tried, and how they did on dev and on test.

    Attributes:
        merit: What settings are chosen by: dev accuracy, and beyond two classes its mean with
            macro-F1, so that a baseline does not give up on the rare ones.
        right: Whether each test row was right.
    """

    chosen: dict[str, float]
    dev_accuracy: float
    merit: float
    right: list[bool]
    macro_f1: float

    @classmethod
    def of(
        cls, chosen: dict[str, float], dev: NDArray[Any], test: NDArray[Any], splits: Splits
    ) -> Self:
        """Judge the predicted positions in `splits.classes` of the dev and test rows."""
        classes = splits.classes
        certain, wanted = np.eye(len(classes)), splits.test.positions(classes)
        on_dev = score(certain[dev], splits.dev.positions(classes), classes)
        merit = on_dev.accuracy if len(classes) == 2 else (on_dev.accuracy + on_dev.macro_f1) / 2
        macro_f1 = score(certain[test], wanted, classes).macro_f1
        return cls(chosen, on_dev.accuracy, merit, (test == wanted).tolist(), macro_f1)


Trials = dict[Method, list[Trial]]


def best_on_dev(trials: Iterable[Trial]) -> Trial:
    """The first of those with the most merit."""
    return max(trials, key=lambda trial: trial.merit)
