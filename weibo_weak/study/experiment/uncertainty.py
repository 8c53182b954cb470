"""Intervals and paired tests that allow for the choice of test rows and of seeds.

A method's outcomes are a matrix with a row for each seed and a column for each test row.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from weibo_weak.metrics import wilson


class Difference(NamedTuple):
    """A difference in accuracy, its 95% interval, and the two-sided p-value of its being zero."""

    mean: float
    interval: tuple[float, float]
    p_value: float


def accuracy_interval(right: NDArray[Any]) -> tuple[float, float]:
    """Wilson's interval, for as many fewer rows as make up for the spread between seeds."""
    mean, rows = float(right.mean()), float(right.shape[1])
    if between_seeds := _variance_of_mean(right.mean(axis=1)):
        rows = 1 / (1 / rows + between_seeds / (mean * (1 - mean)))
    return wilson(mean * rows, rows)


def paired_difference(first: NDArray[Any], second: NDArray[Any]) -> Difference:
    """A t-test, paired by test row and by seed, with Satterthwaite's degrees of freedom."""
    gaps = first.astype(float) - second
    mean = float(gaps.mean())
    sources = [gaps.mean(axis=0), gaps.mean(axis=1)]
    parts = [(v, len(each) - 1) for each in sources if (v := _variance_of_mean(each))]
    if not parts:
        return Difference(mean, (mean, mean), float(mean == 0))
    variance = sum(v for v, _ in parts)
    spread = stats.t(variance**2 / sum(v**2 / n for v, n in parts), scale=math.sqrt(variance))
    half = float(spread.ppf(0.975))
    return Difference(mean, (mean - half, mean + half), float(2 * spread.sf(abs(mean))))


def _variance_of_mean(values: NDArray[Any]) -> float:
    return float(np.var(values, ddof=1)) / len(values) if len(values) > 1 else 0.0
