import numpy as np
import pytest

from weibo_weak.network.bags import Bags
from weibo_weak.network.sequences import Sequences


def random_bags(random, rows, most):
    offsets = np.append(0, random.integers(0, most + 1, rows)).cumsum()
    return Bags(random.integers(0, 100, offsets[-1]).astype(np.int32), offsets)


@pytest.mark.parametrize(("rows", "most"), [(0, 0), (5, 0), (6000, 2), (9, 5000)])
def test_only_keeps_the_chosen_ids_in_their_rows(rows, most):
    bags = random_bags(np.random.default_rng(0), rows, most)
    expected = [[id_ for id_ in row if id_ % 3] for row in bags.to_arrow().to_pylist()]
    assert bags.only(bags.ids % 3 > 0).to_arrow().to_pylist() == expected


@pytest.mark.parametrize("taken", [0, 300])
def test_taken_sequences_equal_arrows(taken):
    random = np.random.default_rng(0)
    offsets = random_bags(random, 200, 6).offsets
    states = random.integers(0, 20, offsets[-1]).astype(np.uint8)
    texts = Sequences(random_bags(random, offsets[-1], 3), states, offsets)
    rows = random.integers(0, 200, taken)
    assert texts.take(rows).to_arrow().equals(texts.to_arrow().take(rows))
