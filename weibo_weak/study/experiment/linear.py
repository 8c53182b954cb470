"""Cells that train LIBLINEAR's models. Its primal solvers draw no random numbers."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from weibo_weak.classes import POLARITIES
from weibo_weak.network.bags import Bags
from weibo_weak.store.tasks import Outcome
from weibo_weak.study.experiment.blend import repeat_counts
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.trials import Trial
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
# Ten times as tight as LIBLINEAR's own default for these solvers.
_TOLERANCE = 1e-3


def linear(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """LR or SVM on the network's own inputs. A row's weight stands for its repeats."""
    shards, splits = Shards(material.shards), material.splits
    vocabulary = shards.vocabulary
    pieces = [_rows(splits.train, vocabulary)] if method.gold_rows else []
    if method.distant_rows:
        distant = Batch.join([shards.read(number) for number in range(shards.count)])
        pieces.append((_matrix(distant.features, vocabulary), distant.labels))
    inputs = sparse.vstack([piece[0] for piece in pieces], "csr")
    labels = np.concatenate([piece[1] for piece in pieces])
    held_out = [_rows(rows, vocabulary)[0] for rows in (splits.dev, splits.test)]
    is_mixed = method.training == MIXED
    counts = repeat_counts(method.gold_rows, method.distant_rows) if is_mixed else [1]
    least, most = _BOUNDS.get((method.model, method.training), (0, np.inf))
    costs = [cost for cost in _COSTS if least <= cost <= most]
    trials = []
    for repeats, cost in product(counts, costs):
        weights = np.where(np.arange(len(labels)) < method.gold_rows, repeats, 1.0)
        fitted = _solver(method.model, cost).fit(inputs, labels, weights)
        dev, test = map(fitted.predict, held_out)
        chosen = {"C": cost, "repeats": repeats} if is_mixed else {"C": cost}
        trials.append(Trial.of(chosen, dev, test, splits))
    return Outcome(data=max(trials, key=lambda trial: trial.dev_accuracy))


def nbsvm(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """An SVM or LR on n-grams scaled by their naive-Bayes log-count ratios, from gold alone."""
    splits, text = material.splits, Shards(material.shards).vocabulary.text

    def trials(train: GoldRows, solvers: Any, interpolations: Any) -> list[Trial]:
        vocabulary = Vocabulary.empty(text).extended(text.segment(train.texts), _N_GRAMS)
        inputs, labels = _rows(train, vocabulary)
        held_out = [_rows(rows, vocabulary)[0] for rows in (splits.dev, splits.test)]
        negative, positive = (1 + inputs.T @ (labels == label) for label in (0, 1))
        ratios = np.log(positive / positive.sum()) - np.log(negative / negative.sum())
        found = []
        for logistic, cost in solvers:
            fitted = _solver(LR if logistic else SVM, cost).fit(
                inputs @ sparse.diags(ratios), labels
            )
            for beta in interpolations:
                weights = ratios * (beta * fitted.coef_[0] + (1 - beta) * abs(fitted.coef_).mean())
                dev, test = (rows @ weights + beta * fitted.intercept_ > 0 for rows in held_out)
                chosen = {"logistic": logistic, "C": cost, "beta": beta}
                found.append(Trial.of(chosen, dev, test, splits))
        return found

    tried = trials(splits.train, product((0, 1), _COSTS), _INTERPOLATIONS)
    best = max(tried, key=lambda trial: trial.dev_accuracy)
    if method.training == WITH_DEV:
        logistic, cost, beta = best.chosen.values()
        (refitted,) = trials(splits.train + splits.dev, [(logistic, cost)], [beta])
        best.right = refitted.right
    return Outcome(data=best)


def _solver(model: str, cost: float) -> Any:
    if model == LR:
        return LogisticRegression(
            C=cost, solver="liblinear", tol=_TOLERANCE, max_iter=1000, random_state=0
        )
    return LinearSVC(C=cost, dual=False, tol=_TOLERANCE, max_iter=10_000, random_state=0)


def _rows(rows: GoldRows, vocabulary: Vocabulary) -> tuple[Any, NDArray[Any]]:
    bags, targets, _ = rows.examples(vocabulary, POLARITIES)
    return _matrix(bags, vocabulary), targets.ids


def _matrix(bags: Bags, vocabulary: Vocabulary) -> Any:
    # Unlike csr_array, csr_matrix narrows the offsets to the 32 bits that LIBLINEAR takes.
    rows = sparse.csr_matrix((np.ones(len(bags.ids)), *bags), (bags.rows, len(vocabulary)))
    return rows.sorted_indices()
