import pickle

import numpy as np
import pytest

from weibo_weak import TrainingError
from weibo_weak.network.bags import Bags
from weibo_weak.network.layers import Layers
from weibo_weak.network.trainer import FIRST_SQUARE, Trainer, logits

INPUTS = 30


def random_bags(rows, limit, most, seed):
    random = np.random.default_rng(seed)
    bags = [random.choice(limit, random.integers(1, most + 1), replace=False) for _ in range(rows)]
    return Bags(np.concatenate(bags).astype(np.int32), np.cumsum([0, *map(len, bags)]))


def network(hidden, outputs=3, relu=True):
    layers = Layers([INPUTS, *hidden, outputs], relu)
    random = np.random.default_rng(0)
    for view in layers.tensors().values():
        view[...] = random.normal(size=view.shape) / np.sqrt(len(view))
    return layers


def as_doubles(layers):
    return [view.astype(np.float64) for view in layers.tensors().values()]


def dense_forward(weights, layout, bags):
    inputs = bags.to_dense(INPUTS).astype(np.float64)
    if not layout.relu:
        inputs /= np.sqrt(inputs.sum(axis=1, keepdims=True))
    seen = [inputs]
    for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        units = seen[-1] @ matrix + bias
        seen.append(np.maximum(units, 0) if layout.relu else units)
    return seen, seen[-1] @ weights[-2] + weights[-1]


def dense_loss_and_gradient(weights, layout, bags, targets):
    seen, outputs = dense_forward(weights, layout, bags)
    wanted = targets.to_dense(outputs.shape[1]).astype(np.float64) / targets.sizes[:, None]
    logs = outputs - np.log(np.exp(outputs).sum(axis=1, keepdims=True))
    delta, gradient = (np.exp(logs) - wanted) / bags.rows, []
    for inputs, matrix in zip(seen[::-1], weights[-2::-2], strict=True):
        gradient = [inputs.T @ delta, delta.sum(axis=0), *gradient]
        delta = delta @ matrix.T * (inputs > 0 if layout.relu else 1)
    return -(wanted * logs).sum() / bags.rows, gradient


SHAPES = [
    {"hidden": [200, 200, 200]},
    {"hidden": [200, 7], "outputs": 2},
    {"hidden": [300, 70]},
    {"hidden": [64], "outputs": 25, "relu": False},
]


@pytest.mark.parametrize("shape", SHAPES)
def test_forward_pass_equals_numpy(shape):
    layers, bags = network(**shape), random_bags(20, INPUTS, 9, 1)
    expected = dense_forward(as_doubles(layers), layers.layout, bags)[1]
    np.testing.assert_allclose(logits(layers, bags), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("decay", "pull"), [(0, 0), (0.02, 0), (0, 0.05), (0.02, 0.05), (3, 4)])
def test_sparse_steps_and_lazy_penalties_equal_dense_ones(shape, decay, pull):
    layers = network(**shape)
    bags, targets = random_bags(143, INPUTS, 4, 1), random_bags(143, layers.sizes[-1], 2, 2)
    trainer = Trainer(layers, batch=10, decay=decay, pull=pull)
    loss = trainer.fit(bags, targets, 0.05)

    start, weights, expected_loss = as_doubles(layers), as_doubles(layers), 0
    for first in range(0, 143, 10):
        batch = bags.between(first, first + 10), targets.between(first, first + 10)
        mean, gradient = dense_loss_and_gradient(weights, layers.layout, *batch)
        expected_loss += mean * batch[0].rows
        for w, w0, g in zip(weights, start, gradient, strict=True):
            w -= 0.05 * (g + 2 * decay * w + 2 * pull * (w - w0))
    assert loss == pytest.approx(expected_loss, rel=1e-4)
    for found, expected in zip(as_doubles(trainer.layers()), weights, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("dropout", [0, 0.5])
def test_step_follows_the_numerical_gradient(dropout):
    layers = network([200, 200, 200])
    rows = random_bags(10, INPUTS, 6, 1), random_bags(10, 3, 1, 2)

    def step(start, rate):
        trainer = Trainer(start, batch=10, dropout=dropout, input_dropout=dropout, seed=3)
        return trainer.fit(*rows, rate) / 10, trainer.layers()

    moved = step(layers, 1)[1].tensors()
    for name, tensor in layers.tensors().items():
        gradient = tensor - moved[name]
        nudge = 2e-3 * gradient / np.linalg.norm(gradient)
        up, down = (
            step(Layers.of({**layers.tensors(), name: tensor + way * nudge}, True), 0)[0]
            for way in (1, -1)
        )
        assert (up - down) / 4e-3 == pytest.approx(np.linalg.norm(gradient), rel=0.03)


def test_adagrad_divides_each_row_by_the_root_of_its_summed_squares():
    layers = network([64], relu=False)
    bags, targets = random_bags(15, INPUTS, 5, 1), random_bags(15, 3, 2, 2)
    trainer = Trainer(layers, batch=1, adagrad=True)
    trainer.fit(bags, targets, 0.1)

    weights = as_doubles(layers)
    squares = [np.full(size, FIRST_SQUARE) for size in ((INPUTS, 1), 1, 3)]
    for row in range(15):
        one = bags.between(row, row + 1), targets.between(row, row + 1)
        gradient = dense_loss_and_gradient(weights, layers.layout, *one)[1]
        squares[0] += (gradient[0] ** 2).mean(axis=1, keepdims=True)
        squares[1] += (gradient[1] ** 2).mean()
        squares[2] += (gradient[2] ** 2).mean(axis=0)
        for w, g, square in zip(weights, gradient, [*squares, squares[2]], strict=True):
            w -= 0.1 * g / np.sqrt(square)
    for found, expected in zip(as_doubles(trainer.layers()), weights, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("dropout", [0.5, 0.25])
def test_dropout_silences_the_stated_share_of_units(dropout):
    layers = network([200])
    layers.tensors()["hidden.0.bias"][:] = 1
    one, still = Bags.of_one(np.zeros(1)), []
    for seed in range(30):
        trainer = Trainer(layers, batch=1, dropout=dropout, seed=seed)
        trainer.fit(one, one, 0.1)
        still.append(trainer.layers().tensors()["hidden.0.bias"] == 1)
    assert np.mean(still) == pytest.approx(dropout, abs=0.03)


def test_layers_survive_the_trip_to_a_worker():
    layers, bags = network([200, 7]), random_bags(5, INPUTS, 4, 1)
    assert (logits(pickle.loads(pickle.dumps(layers)), bags) == logits(layers, bags)).all()


@pytest.mark.parametrize("stray", [INPUTS, -1])
def test_id_outside_the_network_never_reaches_a_kernel(stray):
    with pytest.raises(TrainingError, match="outside"):
        logits(network([200]), Bags.of_one(np.array([stray])))
