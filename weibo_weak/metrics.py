"""How good a set of predictions is, and how sure one can be of that."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

_Z = 1.959964
_BINS = 10


class Scores(msgspec.Struct):
    """Predictions against gold labels.

    Attributes:
        interval: The 95% Wilson interval of `accuracy`.
        confusion: A row for each gold class and a column for each predicted one.
        calibration_error: The gap between confidence and accuracy, averaged over ten bins.
        calibration: Rows, mean confidence and accuracy in each bin that is not empty.
        precision: For each class, the share of its predictions that are right; None if it has none.
        recall: For each class, the share of its rows that were found; None if it has none.
    """

    rows: int
    accuracy: float
    interval: tuple[float, float]
    macro_f1: float
    calibration_error: float
    classes: list[str]
    confusion: list[list[int]]
    calibration: list[tuple[int, float, float]]
    precision: dict[str, float | None] = {}
    recall: dict[str, float | None] = {}

    def __post_init__(self) -> None:
        counts = np.array(self.confusion)
        self.precision, self.recall = (
            {
                name: float(right / total) if total else None
                for name, right, total in zip(self.classes, counts.diagonal(), totals, strict=True)
            }
            for totals in (counts.sum(axis=0), counts.sum(axis=1))
        )


class Evaluation(Scores):
    """Scores on every labelled row.

    Attributes:
        without_emoticons: The scores with emoticons removed, if the labels merely repeat them.
        unseen: The scores on the other rows, if the model was trained on some of these texts.
        no_known_feature: Rows in which the model knew nothing.
    """

    without_emoticons: Scores | None = None
    unseen: Scores | None = None
    no_known_feature: int = 0
    dropped: dict[str, int] = msgspec.field(default_factory=dict)
    notes: list[str] = msgspec.field(default_factory=list)


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """The 95% interval of a proportion.

    >>> [round(end, 2) for end in wilson(8, 10)]
    [0.49, 0.94]
    """
    if not trials:
        return 0.0, 1.0
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    middle, total = successes + _Z**2 / 2, trials + _Z**2
    return max(0.0, (middle - half) / total), min(1.0, (middle + half) / total)


def score(probabilities: NDArray[Any], labels: NDArray[Any], classes: Sequence[str]) -> Scores:
    """Score rows of class probabilities against the positions of their gold classes."""
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    right, count = predicted == labels, len(classes)
    confusion = np.bincount(labels * count + predicted, minlength=count**2).reshape(count, count)
    involved = confusion.sum(axis=0) + confusion.sum(axis=1)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    calibration = [
        (int(rows.sum()), float(confidence[rows].mean()), float(right[rows].mean()))
        for rows in (bins == number for number in np.unique(bins))
    ]
    return Scores(
        rows=len(labels),
        accuracy=float(right.mean()),
        interval=wilson(int(right.sum()), len(labels)),
        macro_f1=float(np.mean(2 * confusion.diagonal()[involved > 0] / involved[involved > 0])),
        calibration_error=sum(n * abs(sure - hit) for n, sure, hit in calibration) / len(labels),
        classes=list(classes),
        confusion=confusion.tolist(),
        calibration=calibration,
    )
