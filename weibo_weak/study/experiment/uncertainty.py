"""Intervals and paired tests that allow for the choice of test rows and of seeds.

A method's outcomes are a matrix with a row for each seed and a column for each test row.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from weibo_weak.metrics import wilson

_LEVEL = 0.05
# With at most this many rows in dispute, a bell curve is too rough, and chances are counted.
_FEW_ROWS = 25


class Difference(NamedTuple):
    """A difference in accuracy, its 95% interval, and the two-sided p-value of its being zero."""

    mean: float
    interval: tuple[float, float]
    p_value: float


class _Test(NamedTuple):
    """A p-value, and the margin that a difference must exceed for it to be under `_LEVEL`."""

    p_value: float
    margin: float


def accuracy_interval(right: NDArray[Any]) -> tuple[float, float]:
    """Wilson's interval, for as many fewer rows as make up for the spread between seeds."""
    mean, rows = float(right.mean()), float(right.shape[1])
    if _seeds_differ(right):
        error = _t_test(right.astype(float)).margin / float(stats.norm.isf(_LEVEL / 2))
        rows = min(rows, mean * (1 - mean) / error**2)
    return wilson(mean * rows, rows)


def paired_difference(first: NDArray[Any], second: NDArray[Any]) -> Difference:
    """Compare two methods row by row and seed by seed. The most cautious test that fits decides.

    Four rows against none could well be chance:

    >>> paired_difference(np.ones((1, 100)), np.arange(100)[None] >= 4).p_value
    0.125
    """
    gaps = first.astype(float) - second
    few = np.count_nonzero(gaps.sum(axis=0)) <= _FEW_ROWS
    tests = [_unseen_rows_test(gaps)]
    if few:
        tests.append(_exact_test(gaps))
    if not few or _seeds_differ(gaps):
        tests.append(_t_test(gaps))
    mean, margin = float(gaps.mean()), max(test.margin for test in tests)
    interval = max(mean - margin, -1.0), min(mean + margin, 1.0)
    return Difference(mean, interval, max(test.p_value for test in tests))


def _seeds_differ(values: NDArray[Any]) -> bool:
    return bool(np.ptp(values.sum(axis=1)))


def _t_test(values: NDArray[Any]) -> _Test:
    """Student's test of the mean, with the variances that rows and seeds each add."""
    seeds, rows = values.shape
    mean, by_row, by_seed = float(values.mean()), values.mean(axis=0), values.mean(axis=1)
    of_rows, of_seeds, freedom = by_row.var() / max(rows - 1, 1), 0.0, rows - 1.0
    if _seeds_differ(values):
        # A seed's luck on single rows shows in both spreads, and must be counted only once.
        luck = (values - by_row - by_seed[:, None]).var() / ((seeds - 1) * max(rows - 1, 1))
        of_rows, of_seeds = max(of_rows - luck, 0.0), by_seed.var() / (seeds - 1)
        # Satterthwaite's formula trusts a few seeds too much when they happen to agree. Giving
        # them twice their share brings the rate of false findings from up to 8% to about 5%.
        share = 2 * of_seeds / (2 * of_seeds + of_rows)
        freedom = 1 / (share**2 / (seeds - 1) + (1 - share) ** 2 / max(rows - 1, 1))
    error = math.sqrt(of_rows + of_seeds)
    if not error:
        return _Test(float(mean == 0), 0.0)
    p_value = 2 * stats.t.sf(abs(mean) / error, freedom)
    return _Test(float(p_value), float(error * stats.t.isf(_LEVEL / 2, freedom)))


def _exact_test(gaps: NDArray[Any]) -> _Test:
    """Count every way for the disputed rows to fall. With one seed this is McNemar's exact test."""
    leads = np.abs(gaps.sum(axis=0)).astype(int)
    chances = np.ones(1)
    for lead in leads[leads > 0]:
        chances = (np.pad(chances, (0, lead)) + np.pad(chances, (lead, 0))) / 2
    totals = np.abs(2 * np.arange(len(chances)) - leads.sum())
    p_values = np.bincount(totals, chances)[::-1].cumsum()[::-1]
    # Totals go in steps of two, so the margin lies between the last likely one and the next.
    likely = totals[p_values[totals] >= _LEVEL].max()
    return _Test(float(p_values[abs(int(gaps.sum()))]), float((likely + 1) / gaps.size))


def _unseen_rows_test(gaps: NDArray[Any]) -> _Test:
    """Allow for a kind of row so rare that the test set has none, so no interval is a point."""
    rows = gaps.shape[1]
    missed = (1 - abs(float(gaps.mean()))) ** rows
    return _Test(min(2 * missed, 1.0), 1 - (_LEVEL / 2) ** (1 / rows))
