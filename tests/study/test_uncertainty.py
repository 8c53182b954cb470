import numpy as np
import pytest
from scipy import stats

from weibo_weak.metrics import wilson
from weibo_weak.study.experiment.summary import verdict
from weibo_weak.study.experiment.uncertainty import accuracy_interval, paired_difference

TRIALS = 1500


def simulated(seeds, rows, taste, unsteadiness, lead=0.0):
    """Pairs of methods that find the same rows hard, and the true accuracy of each.

    Each method has its own `taste` for rows, and each seed is better or worse as a whole.
    """
    normal, skill = np.random.default_rng(0).normal, np.array([1.1 + lead, 1.1])
    scores = (
        normal(0, 1, (TRIALS, 1, 1, rows))
        + normal(0, taste, (TRIALS, 2, 1, rows))
        + normal(0, unsteadiness, (TRIALS, 2, seeds, 1))
        + normal(0, 0.4, (TRIALS, 2, seeds, rows))
    )
    spread = np.linalg.norm([1, taste, unsteadiness, 0.4])
    return scores < skill[:, None, None], stats.norm.cdf(skill / spread)


def disputed(won, lost, rows, seeds=1):
    row = np.arange(rows)
    first, second = (row < won) | (row >= won + lost), row >= won
    return paired_difference(np.tile(first, (seeds, 1)), np.tile(second, (seeds, 1)))


@pytest.mark.parametrize(
    ("seeds", "taste", "unsteadiness"),
    [(1, 0, 0), (1, 0.4, 0), (3, 0, 0), (3, 0.4, 0), (3, 0, 0.1), (3, 0.4, 0.1)],
)
def test_equal_methods_are_told_apart_about_one_time_in_twenty(seeds, taste, unsteadiness):
    pairs, _ = simulated(seeds, 500, taste, unsteadiness)
    found = [paired_difference(*pair) for pair in pairs]
    rejected = [each.p_value < 0.05 for each in found]
    assert 0.035 < np.mean(rejected) < 0.07
    assert rejected == [not each.interval[0] <= 0 <= each.interval[1] for each in found]


@pytest.mark.parametrize(
    ("seeds", "rows", "unsteadiness"), [(1, 12, 0), (1, 100, 0), (3, 500, 0.2)]
)
def test_intervals_cover_the_truth(seeds, rows, unsteadiness):
    pairs, (better, worse) = simulated(seeds, rows, 0.2, unsteadiness, lead=0.3)
    for truth, intervals in [
        (better - worse, [paired_difference(*pair).interval for pair in pairs]),
        (better, [accuracy_interval(first) for first, _ in pairs]),
    ]:
        assert np.mean([low < truth < high for low, high in intervals]) > 0.93


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize(
    ("won", "lost"), [(1, 0), (4, 0), (5, 0), (6, 0), (11, 3), (2, 10), (7, 7)]
)
def test_few_disputed_rows_get_the_exact_test(won, lost, seeds):
    found, exact = disputed(won, lost, 200, seeds), stats.binomtest(won, won + lost).pvalue
    assert found.p_value == pytest.approx(exact)
    assert (verdict(found.interval, alike=False) == "not shown") == (exact > 0.05)


def test_equal_answers_show_methods_alike_only_on_enough_rows():
    few, many = disputed(0, 0, 12), disputed(0, 0, 500)
    assert few.interval[1] == -few.interval[0] == pytest.approx(0.265, abs=0.001)
    assert few.p_value == 1
    assert [verdict(each.interval, alike=True) for each in (few, many)] == ["not shown", "held"]


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_method_that_wins_every_row_still_gets_an_interval(rows):
    low, high = disputed(rows, 0, rows).interval
    assert low < high == 1
    assert (low > 0) == (rows == 40)


def test_one_seed_gives_the_textbook_statistics_and_unsteady_seeds_widen_them():
    first, second = np.random.default_rng(0).random((2, 1, 300)) < [[[0.9]], [[0.8]]]
    expected = stats.ttest_rel(first[0].astype(float), second[0].astype(float))
    found = paired_difference(first, second)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert accuracy_interval(first) == pytest.approx(wilson(first.sum(), 300))
    both = np.concatenate([first, second])
    assert np.ptp(accuracy_interval(both)) > np.ptp(wilson(both.sum() / 2, 300))
    assert {type(end) for end in accuracy_interval(both)} == {float}  # As JSON needs them.
