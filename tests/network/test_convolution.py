"""The word-order kernels against a plain twin in float64, whose gradient is taken numerically."""

import numpy as np
import pytest

from weibo_weak.network import convolution
from weibo_weak.network.bags import Bags
from weibo_weak.network.convolution import Dense, Room
from weibo_weak.network.lanes import FIRST_SQUARE, LaneTrainer
from weibo_weak.network.lessons import Lessons
from weibo_weak.network.sequences import STATES, Sequences
from weibo_weak.network.softmax import log_softmax
from weibo_weak.network.threads import Crew

WIDTH, FEATURES, EMOTICONS, TARGETS, EMOTICON_WEIGHT = 32, 200, 6, 20, 0.5
PRIOR = np.array([0, 1, 0], np.float32)


def random_bags(random, rows, most, limit):
    offsets = np.append(0, random.integers(0, most + 1, rows)).cumsum()
    return Bags(random.integers(0, limit, offsets[-1]).astype(np.int32), offsets)


def random_lessons(rows, seed=0):
    random = np.random.default_rng(seed)
    offsets = random_bags(random, rows, 7, 1).offsets
    states = random.integers(0, STATES, offsets[-1]).astype(np.uint8)
    texts = Sequences(random_bags(random, offsets[-1], 3, FEATURES), states, offsets)
    classes = random.dirichlet([1, 1, 1], rows) * random.integers(0, 3, (rows, 1))
    evidence, targets = (random_bags(random, rows, 2, limit) for limit in (EMOTICONS, TARGETS))
    return Lessons(texts, evidence, classes.astype(np.float32), targets)


def random_weights():
    random = np.random.default_rng(1)
    shapes = [(FEATURES, WIDTH), (STATES, WIDTH), (WIDTH, 3 * WIDTH), (3 * WIDTH, 3 * WIDTH)]
    shapes += [(3 + TARGETS, 6 * WIDTH), (EMOTICONS, 3)]
    embedding, *dense = (random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes)
    return embedding, Dense(*dense)


def row_of(bags, row):
    return bags.ids[bags.offsets[row] : bags.offsets[row + 1]]


def twin(embedding, dense, rows, row):
    """The summary and all outputs of one row."""
    tokens = range(rows.texts.offsets[row], rows.texts.offsets[row + 1])
    sums = [embedding[row_of(rows.texts.features, token)].sum(axis=0) for token in tokens]
    vectors = np.reshape(sums, (-1, WIDTH)) * dense.gates[rows.texts.states[tokens]]
    padded = np.pad(vectors, ((1, 1), (0, 0)))
    to_previous, to_itself, to_next = np.split(dense.filters, 3, axis=1)
    filtered = padded[2:] @ to_previous + vectors @ to_itself + padded[:-2] @ to_next
    mixed, count = vectors + np.maximum(filtered, 0), max(len(tokens), 1)
    pooled = np.concatenate(
        [vectors.sum(axis=0) / count**0.5, mixed.sum(axis=0) / count, mixed.max(axis=0, initial=0)]
    )
    summary = np.concatenate([pooled, np.maximum(pooled @ dense.hidden, 0)])
    outputs, evidence = dense.head @ summary, row_of(rows.evidence, row)
    scale = (8 / (8 + len(tokens)) / max(len(evidence), 1)) ** 0.5
    outputs[:3] += PRIOR + scale * dense.emoticons[evidence].sum(axis=0)
    return summary, outputs


def twin_loss(weights, rows):
    loss = 0
    for row in range(rows.texts.rows):
        outputs = twin(weights[0], Dense(*weights[1:]), rows, row)[1][None]
        loss -= rows.classes[row] @ log_softmax(outputs[:, :3])[0]
        if len(targets := row_of(rows.emoticons, row)):
            loss -= EMOTICON_WEIGHT * log_softmax(outputs[:, 3:])[0, targets].mean()
    return loss


def slope(weights, part, direction, rows):
    def moved(step):
        return [
            w.astype(float) + (step * direction if n == part else 0) for n, w in enumerate(weights)
        ]

    return (twin_loss(moved(1e-7), rows) - twin_loss(moved(-1e-7), rows)) / 2e-7


def trained(rows, batch, threads=1, rates=(0.05, 0.002), saved=None):
    trainer = LaneTrainer(*random_weights(), PRIOR, batch, EMOTICON_WEIGHT)
    for name, array in (saved or {}).items():
        trainer.state()[name][:] = array
    with Crew(threads) as crew:
        return trainer, trainer.fit(rows, rates, (1, 1), crew)


def test_logits_and_summaries_equal_the_twins():
    (embedding, dense), rows = random_weights(), random_lessons(40)
    logits, summaries = np.empty(40 * 3, np.float32), np.empty((40, 6 * WIDTH), np.float32)
    room = Room.of(WIDTH, rows.texts)
    convolution.score(embedding, dense, PRIOR, rows.texts, rows.evidence, room, logits, summaries)
    for row in range(40):
        summary, outputs = twin(embedding, dense, rows, row)
        np.testing.assert_allclose(summaries[row], summary, atol=1e-4)
        np.testing.assert_allclose(logits[3 * row : 3 * row + 3], outputs[:3], atol=1e-4)


@pytest.mark.parametrize("name", Dense._fields)
def test_dense_gradients_equal_numerical_ones(name):
    (embedding, dense), rows = random_weights(), random_lessons(24)
    trainer, loss = trained(rows, batch=24)
    assert loss == pytest.approx(twin_loss([embedding, *dense], rows), rel=1e-4)
    # After one step, Adam's mean is a tenth of the gradient.
    part = Dense._fields.index(name)
    gradient = 10 * np.split(trainer.state()["means"], np.cumsum([w.size for w in dense]))[part]
    direction = np.random.default_rng(2).normal(size=dense[part].shape)
    expected = slope([embedding, *dense], 1 + part, direction, rows)
    assert gradient @ direction.ravel() == pytest.approx(expected, rel=2e-3)


def test_embeddings_take_adagrad_steps_along_numerical_gradients():
    (embedding, dense), rows = random_weights(), random_lessons(12)
    trainer, _ = trained(rows, batch=12, rates=(1, 0))
    once = np.flatnonzero(np.bincount(rows.texts.features.ids) == 1)
    roots = np.sqrt(trainer.state()["squares"][once, None])
    gradient = (embedding - trainer.embedding)[once] * roots
    np.testing.assert_allclose(roots[:, 0] ** 2, FIRST_SQUARE + (gradient**2).mean(1), rtol=1e-3)
    direction = np.zeros(embedding.shape)
    direction[once] = np.random.default_rng(3).normal(size=gradient.shape)
    expected = slope([embedding, *dense], 0, direction, rows)
    assert (gradient * direction[once]).sum() == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("threads", [2, 3, 20])
def test_any_number_of_threads_gives_the_same_weights(threads):
    rows = random_lessons(205)
    (one, loss), (many, same_loss) = trained(rows, 50), trained(rows, 50, threads)
    assert loss == same_loss
    np.testing.assert_equal(one.state(), many.state())


def test_a_restored_trainer_carries_on_exactly():
    trainer, _ = trained(random_lessons(100), 32)
    restored, _ = trained(random_lessons(100, seed=1), 32, saved=trainer.state())
    trainer.fit(random_lessons(100, seed=1), (0.05, 0.002), (1, 1), Crew())
    np.testing.assert_equal(trainer.state(), restored.state())


def test_the_tokens_shares_add_up_to_the_logit_even_when_tokens_tie():
    (embedding, dense), rows = random_weights(), random_lessons(30)
    alike = Sequences(Bags.of_one(np.zeros(6)), np.zeros(6, np.uint8), np.array([0, 6]))
    texts = Sequences.join([rows.texts.between(0, 29), alike])
    mix = np.array([1, -2, 0.5], np.float32)
    shares, room = np.empty(len(texts.states), np.float32), Room.of(WIDTH, texts)
    convolution.attribute(embedding, dense, texts, mix, room, room.sums.copy(), shares)
    for row in range(30):
        summary, _ = twin(embedding, dense, rows._replace(texts=texts), row)
        total = shares[texts.offsets[row] : texts.offsets[row + 1]].sum()
        assert total == pytest.approx(mix @ dense.head[:3] @ summary, abs=1e-3)
