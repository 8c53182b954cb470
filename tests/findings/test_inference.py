import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak.findings import repeats
from weibo_weak.findings.inference import estimate, labels_to_halve, rescaled
from weibo_weak.network.softmax import softmax


def population(shares, skill, bias=0, rows=20_000):
    random = np.random.default_rng(0)
    labels = random.choice(len(shares), rows, p=shares)
    logits = skill * np.eye(len(shares))[labels] + random.normal(size=(rows, len(shares)))
    logits[:, 0] += bias
    probabilities = softmax(logits)
    return labels, probabilities - probabilities.mean(axis=0)


def draws(labels, offsets, size, count):
    """The shares, lows, highs and weights of each draw."""
    random = np.random.default_rng(1)
    samples = (random.choice(len(labels), size, replace=False) for _ in range(count))
    return np.stack([estimate(labels[at], offsets[at], len(labels)) for at in samples], axis=1)


@pytest.mark.parametrize(
    ("made", "size"),
    [
        ({"shares": [0.25, 0.35, 0.4], "skill": 2}, 100),
        ({"shares": [0.25, 0.35, 0.4], "skill": 2, "bias": 2}, 200),
        ({"shares": [0.05, 0.95], "skill": 2}, 200),
        ({"shares": [0.3, 0.7], "skill": 0}, 100),
        ({"shares": [0.3, 0.7], "skill": 2, "rows": 300}, 200),
    ],
    ids=["fair", "biased", "rare", "useless", "most of the file"],
)
def test_intervals_cover_the_truth_95_times_in_100(made, size):
    labels, offsets = population(**made)
    truth = np.bincount(labels) / len(labels)
    shares, low, high, _ = draws(labels, offsets, size, 2000)
    assert ((low <= truth) & (truth <= high)).mean(axis=0) == pytest.approx(0.95, abs=0.02)
    assert shares.mean(axis=0) == pytest.approx(truth, abs=0.003)


@pytest.mark.parametrize(("skill", "most"), [(2, 0.75), (0, 1.02)])
def test_a_good_model_narrows_the_intervals_and_a_useless_one_does_no_harm(skill, most):
    labels, offsets = population([0.25, 0.35, 0.4], skill)
    ours, alone = (draws(labels, each, 200, 50) for each in (offsets, 0 * offsets))
    assert (ours[2] - ours[1]).mean() < most * (alone[2] - alone[1]).mean()


def test_the_labels_asked_for_halve_the_intervals():
    labels, offsets = population([0.3, 0.7], 2, rows=3000)
    sizes = 200, 200 + labels_to_halve(200, 3000)
    before, after = (draws(labels, offsets, size, 50) for size in sizes)
    assert (after[2] - after[1]).mean() / (before[2] - before[1]).mean() == pytest.approx(0.5, 0.05)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=40), st.integers(0, 99), st.integers(0, 99))
def test_shares_add_up_to_1_and_lie_in_their_intervals(labels, seed, others):
    random = np.random.default_rng(seed)
    offsets = random.dirichlet([0.2] * 4, len(labels)) - random.dirichlet([0.2] * 4)
    shares, low, high, _ = estimate(np.array(labels), offsets, len(labels) + others)
    assert shares.sum() == pytest.approx(1)
    assert (np.diff([0 * low, low, shares, high, 0 * low + 1], axis=0) >= 0).all()


def test_rescaled_groups_add_up_to_the_whole():
    sums, shares = np.array([[90.0, 10, 0], [100, 200, 0]]), np.array([0.2, 0.7, 0.1])
    groups = rescaled(sums, shares)
    assert np.array([0.25, 0.75]) @ groups == pytest.approx(shares)
    assert groups[0, 0] > groups[1, 0]


def test_repeats_are_those_that_a_set_finds_when_filters_fill_up(monkeypatch):
    monkeypatch.setattr(repeats, "_KEYS_A_FILTER", 2000)
    monkeypatch.setattr(repeats, "_FILTER_WORDS", 1 << 14)
    random, marker = np.random.default_rng(0), repeats.Repeats()
    keys = random.choice(random.integers(0, 2**64, 8000, np.uint64), 12_000)
    marked = np.concatenate([marker.mark(part) for part in np.split(keys, 12)])
    assert np.flatnonzero(~marked).tolist() == sorted(np.unique(keys, return_index=True)[1])
