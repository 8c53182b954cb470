import numpy as np
import pytest

import weibo_weak
from weibo_weak.network import bag_lanes
from weibo_weak.network.bags import Bags
from weibo_weak.network.layers import Layers
from weibo_weak.network.softmax import softmax
from weibo_weak.network.threads import LANES, Crew
from weibo_weak.network.trainer import FIRST_SQUARE
from weibo_weak.training import checkpoints, epochs

FEATURES, WIDTH, OUTPUTS, RATE = 300, 20, 40, 0.05


def plain_rounds(layers, bags, labels, lane_rows):
    """The method of the module's docstring, in NumPy."""
    first, bias, head, head_bias = (view.astype(float) for view in layers.tensors().values())
    squares = np.full(FEATURES, FIRST_SQUARE)
    lane_squares = np.full((LANES, 1 + OUTPUTS), FIRST_SQUARE)
    for start in range(0, len(labels), LANES * lane_rows):
        notes, heads = [], []
        for lane in range(LANES):
            own_bias, own_head, own_head_bias = bias.copy(), head.copy(), head_bias.copy()
            for row in range(start + lane * lane_rows, start + (lane + 1) * lane_rows):
                ids = bags.ids[bags.offsets[row] : bags.offsets[row + 1]]
                hidden = first[ids].sum(axis=0) / np.sqrt(len(ids)) + own_bias
                errors = softmax((hidden @ own_head + own_head_bias)[None])[0]
                errors[labels[row]] -= 1
                delta = own_head @ errors
                notes.append((ids, delta))
                lane_squares[lane] += [np.mean(delta**2), *(errors**2 * np.mean(hidden**2))]
                steps = RATE * np.sqrt(LANES / lane_squares[lane])
                own_bias -= steps[0] * delta
                own_head -= np.outer(hidden, steps[1:] * errors)
                own_head_bias -= steps[1:] * errors
            heads.append((own_bias, own_head, own_head_bias))
        bias, head, head_bias = (np.mean(copies, axis=0) for copies in zip(*heads, strict=True))
        for ids, delta in notes:
            squares[ids] += np.mean(delta**2) / len(ids)
            first[ids] -= RATE * np.outer(1 / np.sqrt(len(ids) * squares[ids]), delta)
    return first, bias, head, head_bias


@pytest.mark.parametrize("threads", [1, 3, 20])
def test_lanes_equal_their_plain_twin(threads, monkeypatch):
    monkeypatch.setattr(bag_lanes, "_MOST_LANE_ROWS", 3)
    random = np.random.default_rng(0)
    rows = [random.choice(FEATURES, random.integers(1, 30), replace=False) for _ in range(96)]
    bags = Bags(np.concatenate(rows).astype(np.int32), np.cumsum([0, *map(len, rows)]))
    labels = random.integers(0, OUTPUTS, len(rows))
    layers = Layers([FEATURES, WIDTH, OUTPUTS], relu=False).randomise(0)
    with Crew(threads) as crew:
        trainer = bag_lanes.BagLaneTrainer(layers, dropout=0, input_dropout=0, seed=0, crew=crew)
        trainer.state()["learnt"][:] = 10**6
        trainer.fit(bags, Bags.of_one(labels), RATE)
        found = trainer.layers().tensors().values()
    for ours, plain in zip(found, plain_rounds(layers, bags, labels, 3), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_threads_and_an_interruption_change_no_weight(default_run, sample, tmp_path, monkeypatch):
    def pretrain(name, threads):
        how = {"recipe": "fast", "runtime": weibo_weak.Runtime(threads)}
        return weibo_weak.pretrain(default_run / "shards", tmp_path / name, **how).files

    def interrupted(*arguments):
        passes.append(None)
        if len(passes) == 6:
            raise KeyboardInterrupt
        return one_pass(*arguments)

    monkeypatch.setattr(epochs, "FEWEST_ROWS_FOR_LANES", 1)
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    whole = pretrain("whole", 1)
    passes, one_pass = [], bag_lanes.BagLaneTrainer._pass
    monkeypatch.setattr(bag_lanes.BagLaneTrainer, "_pass", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pretrain("resumed", 2)
    assert pretrain("resumed", 3) == whole
    assert weibo_weak.evaluate(tmp_path / "whole", sample["test"]).accuracy > 0.68
