"""Fine-tuning a shallow network: a new head on its hidden layer, and a skip path for the gold.

Both are fitted together as one softmax regression. Its prior plays the part of equation 4: each
weight is pulled toward its pretrained value, the less the more reason there is for it to move.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from weibo_weak.model.model import Model
from weibo_weak.network.bags import Bags
from weibo_weak.network.networks import FIRST_LAYER, Shallow, bag_scales, project
from weibo_weak.network.regression import Matrix, Problem, solve
from weibo_weak.network.softmax import cross_entropy, fit_temperature
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.lexicon import POLARITIES
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.gold import GoldRows, Prepared
from weibo_weak.training.schedule import Tuned

P = dict(skip=15.0, hidden=2.0, pol=0.5, a=0.6, c=0.45, trust=0.5, emo=7.0, idf=1.0, e=1.0, add=1.0)


class _Plan(NamedTuple):
    """A regression, and what turns its solution into a network."""

    vocabulary: Vocabulary
    start: Shallow
    problem: Problem
    active: NDArray[Any]
    polarity: NDArray[Any]
    centre: Matrix
    gains: Matrix


def tune_shallow(
    model: Model, network: Shallow, gold: Prepared, settings: FinetuneSettings, runtime: Runtime
) -> Tuned:
    """Solve for each of `finetune.freedoms` side by side, and keep the lowest loss on dev."""
    plan = _plan(model, network, gold.train, gold.classes)
    solved = runtime.map(partial(_solve, plan.problem), list(settings.freedoms), "finetune")
    networks = [_network(plan, *solution) for solution in solved]
    dev = gold.dev.examples(plan.vocabulary, gold.classes)
    logits = [candidate.logits(dev.bags) for candidate in networks]
    losses = [
        cross_entropy(each / fit_temperature(each, dev.targets.ids), dev.targets) for each in logits
    ]
    best = int(np.argmin(losses))
    freedom, chosen = settings.freedoms[best], networks[best]
    if settings.refit:
        plan = _plan(model, network, gold.train + gold.dev, gold.classes)
        chosen = _network(plan, *_solve(plan.problem, freedom))
    return Tuned(plan.vocabulary, chosen, logits[best], {"freedom": freedom}, [])


def _solve(problem: Problem, freedom: float) -> tuple[Matrix, Matrix]:
    root = np.sqrt(freedom)
    head, skip = solve(problem._replace(dense=root * problem.dense, spreads=root * problem.spreads))
    return root * head, skip


def _plan(model: Model, network: Shallow, gold: GoldRows, classes: Sequence[str]) -> _Plan:
    rows = model.vocabulary.text.segment(gold.texts)
    vocabulary = model.vocabulary.extended(rows, [*model.vocabulary.text.features, EMOTICON])
    bags, labels = vocabulary.bags(rows), gold.positions(classes)
    is_emoticon = vocabulary.of_kind(EMOTICON)

    # Padding gives the gold's own features, and any class that is new, a start of zero.
    earlier = np.pad(network.skip, ((0, len(vocabulary) - len(network.skip)), (0, 1)))
    column = {name: number for number, name in enumerate(model.classes)}
    negative, positive = (earlier[:, column.get(name, -1)] for name in POLARITIES)
    polarity = positive - negative
    trust = np.where(is_emoticon, P["e"], 1.0 if len(model.seen) else P["trust"]).astype(np.float32)
    skip = earlier[:, [column.get(name, -1) for name in classes]] * trust[:, None]
    start = network.replacing(skip, np.zeros(len(classes)))

    active, positions = np.unique(bags.ids, return_inverse=True)
    values = np.repeat(bag_scales(bags).astype(float), bags.sizes)
    inputs = sparse.csr_array((values, positions, bags.offsets), (bags.rows, len(active)))
    embedding = _embedding(network)
    embedded = active[active < len(embedding)]
    hidden = inputs[:, : len(embedded)] @ embedding[embedded].astype(float)
    dense = np.column_stack([hidden, inputs @ polarity[active]])
    centre, variances = dense.mean(axis=0), dense.var(axis=0) + 1e-9
    gains = np.sqrt(
        [*[P["hidden"] / (variances[:-1].sum() or 1)] * hidden.shape[1], P["pol"] / variances[-1]]
    )

    typical = polarity[: len(embedding)].std() if len(embedding) else 0
    leaning = polarity[active] / typical if typical else np.zeros(len(active))
    documents = vocabulary.table["documents"].to_numpy()
    rarity = np.log((2 * documents.max(initial=0) + 4) / (documents[active] + 1)) ** P["idf"]
    spreads = (
        _spreads(Bags(positions, bags.offsets), labels, classes, leaning) * np.sqrt(rarity)[:, None]
    )
    spreads[is_emoticon[active]] = 0
    spreads *= np.sqrt(P["skip"] / ((inputs.power(2) @ spreads**2).mean() if spreads.any() else 1))
    spreads[is_emoticon[active]] = P["emo"]

    dense = np.column_stack([(dense - centre) * gains, np.ones(bags.rows)])
    problem = Problem(start.logits(bags).astype(float), dense, inputs, spreads, labels)
    return _Plan(vocabulary, start, problem, active, polarity, centre, gains)


def _spreads(bags: Bags, labels: NDArray[Any], classes: Sequence[str], leaning: Matrix) -> Matrix:
    """How far each feature's weight for each class may move, before scaling.

    Its naive-Bayes log-count ratio in the gold is the main reason, and a pretrained polarity
    that agrees adds to it.
    """
    cells = bags.ids * len(classes) + labels[bags.owners()]
    counts = (
        np.bincount(cells, minlength=len(leaning) * len(classes)).reshape(-1, len(classes))
        + P["add"]
    )
    logs = np.log(counts / counts.sum(axis=0))
    ratios = 2 * (logs - logs.mean(axis=1, keepdims=True))
    signs = np.array([(name == POLARITIES[1]) - (name == POLARITIES[0]) for name in classes])
    return np.asarray(
        np.hypot(ratios + P["a"] * np.outer(leaning, signs), P["c"] * leaning[:, None])
    )


def _network(plan: _Plan, head: Matrix, change: Matrix) -> Shallow:
    """Fold the head, and the centring of its inputs, into the skip path."""
    head, bias = head[:-1] * plan.gains[:, None], head[-1]
    skip = plan.start.skip + np.outer(plan.polarity, head[-1].astype(np.float32))
    embedding = _embedding(plan.start)
    skip[: len(embedding)] += project(embedding, head[:-1])
    skip[plan.active] += change
    return plan.start.replacing(skip, bias - plan.centre @ head)


def _embedding(network: Shallow) -> NDArray[Any]:
    return network.pretrained.get(FIRST_LAYER, np.empty((0, 0), np.float16))
