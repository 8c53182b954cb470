"""Cells that train scikit-learn's linear models, with solvers that draw no random numbers."""

from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from weibo_weak.network.bags import Bags
from weibo_weak.store.tasks import Outcome
from weibo_weak.study.experiment.blend import repeat_counts
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.trials import Trial, best_on_dev
from weibo_weak.study.results import DISTANT, LR, MIXED, SVM, WITH_DEV, Method
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.gold import GoldRows
from weibo_weak.training.shards import Batch, Shards

_COSTS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
# A fit on many rows is slow, so it tries only the costs between these bounds.
_BOUNDS = {
    (LR, DISTANT): (0.03, 10),
    (SVM, DISTANT): (0.003, 1),
    (LR, MIXED): (0.003, 1),
    (SVM, MIXED): (0.0003, 0.1),
}
_N_GRAMS = ("word", "word_pair", "character", "character_pair")
_INTERPOLATIONS = (0.25, 0.5, 1)
_BALANCED = "balanced"
# Ten times as tight as LIBLINEAR's own default for these solvers.
_TOLERANCE = 1e-3


def linear(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """LR or SVM on the network's own inputs. A row's weight stands for its repeats."""
    splits, vocabulary = material.splits, material.paper_vocabulary()
    classes = splits.classes
    pieces = [_rows(splits.train, vocabulary, classes)] if method.gold_rows else []
    if method.distant_rows:
        pieces.append(_distant_rows(Shards(material.paper_shards()), classes))
    inputs = sparse.vstack([piece[0] for piece in pieces], "csr")
    labels = np.concatenate([piece[1] for piece in pieces])
    held_out = [_rows(rows, vocabulary, classes)[0] for rows in (splits.dev, splits.test)]
    is_mixed = method.training == MIXED
    counts = repeat_counts(method.gold_rows, method.distant_rows) if is_mixed else [1]
    least, most = _BOUNDS.get((method.model, method.training), (0, np.inf))
    costs = [cost for cost in _COSTS if least <= cost <= most]
    trials = []
    for repeats, cost, balance in product(counts, costs, _balances(classes)):
        weights = np.where(np.arange(len(labels)) < method.gold_rows, repeats, 1.0)
        if method.gold_rows:
            weights[: method.gold_rows] *= _weights(labels[: method.gold_rows], balance)
        elif balance.get(_BALANCED):
            continue
        fitted = _solver(method.model, cost, len(classes)).fit(inputs, labels, weights)
        dev, test = map(fitted.predict, held_out)
        chosen = {"C": cost, "repeats": repeats} if is_mixed else {"C": cost}
        trials.append(Trial.of(chosen | balance, dev, test, splits))
    return Outcome(data=best_on_dev(trials))


def nbsvm(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """An SVM or LR on n-grams scaled by their naive-Bayes log-count ratios, from gold alone.

    With more than two classes, each is set against the rest, with ratios of its own.
    """
    splits, text = material.splits, material.paper_text()
    classes = splits.classes

    def trials(
        train: GoldRows, solvers: Iterable[dict[str, float]], betas: Sequence[float]
    ) -> Iterable[Trial]:
        vocabulary = Vocabulary.empty(text).extended(text.segment(train.texts), _N_GRAMS)
        inputs, labels = _rows(train, vocabulary, classes)
        held_out = [_rows(rows, vocabulary, classes)[0] for rows in (splits.dev, splits.test)]
        sides = [labels == n for n in (range(len(classes)) if len(classes) > 2 else [1])]
        ratios = np.array([_log_count_ratios(inputs, side) for side in sides])
        for solver in solvers:
            model, row_weights = LR if solver["logistic"] else SVM, _weights(labels, solver)
            fitted = [
                _solver(model, solver["C"], 2).fit(inputs @ sparse.diags(own), side, row_weights)
                for own, side in zip(ratios, sides, strict=True)
            ]
            learnt = np.concatenate([each.coef_ for each in fitted])
            biases = np.concatenate([each.intercept_ for each in fitted])
            for beta in betas:
                weights = ratios * (beta * learnt + (1 - beta) * abs(learnt).mean(axis=1)[:, None])
                dev, test = (_choices(rows @ weights.T + beta * biases) for rows in held_out)
                yield Trial.of(solver | {"beta": beta}, dev, test, splits)

    solvers = (
        {"logistic": logistic, "C": cost, **balance}
        for logistic, cost, balance in product((0, 1), _COSTS, _balances(classes))
    )
    best = best_on_dev(trials(splits.train, solvers, _INTERPOLATIONS))
    if method.training == WITH_DEV:
        (refitted,) = trials(splits.train + splits.dev, [best.chosen], [best.chosen["beta"]])
        best.right, best.macro_f1 = refitted.right, refitted.macro_f1
    return Outcome(data=best)


def _log_count_ratios(inputs: Any, side: NDArray[np.bool_]) -> Any:
    own, others = (1 + inputs.T @ rows for rows in (side, ~side))
    return np.log(own / own.sum()) - np.log(others / others.sum())


def _choices(margins: NDArray[Any]) -> Any:
    return margins.argmax(axis=1) if margins.shape[1] > 1 else (margins[:, 0] > 0).astype(int)


def _balances(classes: Sequence[str]) -> list[dict[str, float]]:
    """Beyond two classes, it is also tried to give each class of the gold the same weight."""
    return [{_BALANCED: 0}, {_BALANCED: 1}] if len(classes) > 2 else [{}]


def _weights(labels: NDArray[Any], settings: dict[str, float]) -> Any:
    return compute_sample_weight("balanced" if settings.get(_BALANCED) else None, labels)


def _solver(model: str, cost: float, classes: int) -> Any:
    if model == SVM:
        return LinearSVC(C=cost, dual=False, tol=_TOLERANCE, max_iter=10_000, random_state=0)
    # LIBLINEAR has no softmax.
    solver, tolerance = ("liblinear", _TOLERANCE) if classes == 2 else ("newton-cg", 1e-5)
    return LogisticRegression(C=cost, solver=solver, tol=tolerance, max_iter=1000, random_state=0)


def _rows(rows: GoldRows, vocabulary: Vocabulary, classes: Sequence[str]) -> tuple[Any, Any]:
    bags, targets, _ = rows.examples(vocabulary, classes)
    return _matrix(bags, vocabulary), targets.ids


def _distant_rows(shards: Shards, classes: Sequence[str]) -> tuple[Any, Any]:
    """Those of the gold's classes, since no other may be predicted."""
    distant = Batch.join([shards.read(number) for number in range(shards.count)])
    positions = np.array([classes.index(c) if c in classes else -1 for c in shards.classes])
    wanted = distant.take(np.flatnonzero(positions[distant.labels] >= 0))
    return _matrix(wanted.features, shards.vocabulary), positions[wanted.labels]


def _matrix(bags: Bags, vocabulary: Vocabulary) -> Any:
    # Unlike csr_array, csr_matrix narrows the offsets to the 32 bits that LIBLINEAR takes.
    rows = sparse.csr_matrix((np.ones(len(bags.ids)), *bags), (bags.rows, len(vocabulary)))
    return rows.sorted_indices()
