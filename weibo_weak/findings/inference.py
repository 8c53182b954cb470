"""Shares of classes from a labelled random sample and a model's probabilities.

The method is PPI++ (Angelopoulos, Duchi and Zrnic, 2023), with its interval adapted to small
samples, rare classes and a finite file.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.metrics import wilson

Floats = NDArray[np.float64]

# A model that is too unsure of itself, or finds too few of a class, needs a weight above 1.
_MOST_WEIGHT = 3.0
# Added to the squared errors with and without the model. A small sample that happens to hold none
# of the model's rare mistakes would otherwise make it look perfect.
_UNSEEN_ERRORS = 1.0
_RAKING_ROUNDS = 50


class Estimates(NamedTuple):
    """For each class: its share, the ends of its 95% interval, and the weight of the model."""

    shares: Floats
    low: Floats
    high: Floats
    weights: Floats


def estimate(labels: NDArray[Any], offsets: Floats, population: int) -> Estimates:
    """The shares among `population` rows, of which a simple random sample has `labels`.

    Args:
        labels: Each labelled row's class, as a column of `offsets`.
        offsets: Each labelled row's probabilities, less their mean over the population. A row or
            a column of zeros gets no help from the model.
        population: The number of rows that the sample was drawn from.

    >>> estimate(np.array([0, 1, 1, 1]), np.zeros((4, 2)), 4).high.tolist()
    [0.25, 0.75]
    """
    rows, classes = offsets.shape
    truth = np.eye(classes)[labels]
    if rows >= population:
        exact = truth.mean(axis=0)
        return Estimates(exact, exact, exact, np.zeros(classes))
    weights = _weights_without_each_row(truth, offsets)
    corrected = truth - weights * offsets
    errors = rows * corrected.var(axis=0) + _UNSEEN_ERRORS
    shares = corrected.mean(axis=0)
    # Each class has its own weight, so the sum is a little off. The least sure classes give way.
    shares = np.clip(shares + (1 - shares.sum()) * errors / errors.sum(), 0, None)
    shares /= shares.sum()
    # How many labels alone would be as precise. Wilson's interval for so many keeps within 0 to 1,
    # and leans away from the nearer end, as that of a rare class must.
    worth = rows * (rows * truth.var(axis=0) + _UNSEEN_ERRORS) / errors / (1 - rows / population)
    low, high = np.array([wilson(*each) for each in zip(shares * worth, worth, strict=True)]).T
    return Estimates(
        shares, np.minimum(low, shares), np.maximum(high, shares), weights.mean(axis=0)
    )


def _weights_without_each_row(truth: Floats, offsets: Floats) -> Floats:
    """The weight that gives the least variance, tuned for each row on all the other rows.

    No row then helps to explain itself, and the weight's own noise counts among the errors.
    """
    rows = len(truth)
    if rows < 10:
        return np.zeros_like(offsets)
    centred = offsets - offsets.mean(axis=0)
    products, squares = centred * (truth - truth.mean(axis=0)), centred**2
    covariance, variance = (x.sum(axis=0) - x * rows / (rows - 1) for x in (products, squares))
    return np.asarray(covariance / np.maximum(variance, 1e-9)).clip(0, _MOST_WEIGHT)


def labels_to_halve(labels: int, population: int) -> int:
    """How many more labels would make the intervals about half as wide.

    >>> labels_to_halve(200, 10**9), labels_to_halve(200, 1000)
    (600, 300)
    """
    return math.ceil(4 * labels * population / (population + 3 * labels)) - labels


def rescaled(sums: Floats, shares: Floats) -> Floats:
    """Each group's shares, with one factor a class that makes all groups add up to `shares`.

    `sums` has a row for each group: the model's probabilities, summed over its messages.
    """
    sizes = sums.sum(axis=1, keepdims=True)
    # A class that the model lacks starts out equally rare everywhere.
    scaled = sums + 1e-9 * sizes
    for _ in range(_RAKING_ROUNDS):
        scaled *= shares / np.maximum(scaled.sum(axis=0), 1e-300)
        scaled *= sizes / scaled.sum(axis=1, keepdims=True)
    return np.asarray(scaled / sizes)
