"""The part of a fine-tuning that gives each feature of the gold a weight of its own."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from weibo_weak.network.bags import Bags
from weibo_weak.network.regression import Matrix
from weibo_weak.text.features import EMOTICON, Segmented
from weibo_weak.text.vocabulary import Vocabulary

# The solver's memory grows with features times classes. Past this, only common features move.
_MOST_WEIGHTS = 3_000_000


def with_gold_features(vocabulary: Vocabulary, rows: Segmented, classes: int) -> Vocabulary:
    """`vocabulary`, followed by the features and emoticons that only `rows` have."""
    return vocabulary.extended(
        rows, [*vocabulary.text.features, EMOTICON], _MOST_WEIGHTS // classes
    )


class SkipInputs(NamedTuple):
    """Bags as a matrix. Column `i` is the feature `ids[i]`."""

    ids: NDArray[np.int32]
    matrix: sparse.csr_array

    @classmethod
    def of(cls, bags: Bags, scales: NDArray[Any]) -> Self:
        """Every feature of row `i` has the value `scales[i]`."""
        ids, columns = np.unique(bags.ids, return_inverse=True)
        values = np.repeat(scales.astype(float), bags.sizes)
        return cls(ids, sparse.csr_array((values, columns, bags.offsets), (bags.rows, len(ids))))

    def times(self, weights: NDArray[Any], rows: NDArray[Any] | None = None) -> Matrix:
        """The matrix times the features' `weights`. `rows` says which row each has, or -1."""
        rows = np.where(self.ids < len(weights), self.ids, -1) if rows is None else rows
        return np.asarray(self.matrix[:, rows >= 0] @ weights[rows[rows >= 0]].astype(float))

    def movable(self, gold_rows: int, classes: int) -> Self:
        """Only the features of the first `gold_rows` rows, and no more than the solver can hold."""
        counts = np.bincount(self.matrix[:gold_rows].indices, minlength=len(self.ids))
        most = min(_MOST_WEIGHTS // classes, np.count_nonzero(counts))
        columns = np.sort(np.argsort(-counts, kind="stable")[:most])
        return type(self)(self.ids[columns], self.matrix[:, columns])

    def variances(self, wanted: Matrix, reasons: NDArray[Any], vocabulary: Vocabulary) -> Matrix:
        """How freely each weight may move, such that a typical row's logit has a variance of 1.

        A weight moves more if its naive-Bayes ratio in the gold is large, if there are other
        `reasons`, or if its feature is rare. `wanted` has the classes of the first rows.
        Emoticons get none, since they are on another scale.
        """
        gold = self.matrix[: len(wanted)]
        counts = (gold != 0).T @ wanted
        # A small class is smoothed less, or every unseen feature would seem to speak for it.
        totals = counts.sum(axis=0) + 1
        logs = np.log(counts / totals + 1 / totals.mean())
        ratios = 2 * (logs - logs.mean(axis=1, keepdims=True))
        documents = vocabulary.table["documents"].to_numpy()
        rarity = np.log((2 * documents.max(initial=0) + 4) / (documents[self.ids] + 1))
        rarity *= ~vocabulary.of_kind(EMOTICON)[self.ids]
        variances = (ratios**2 + reasons[:, None]) * rarity[:, None]
        return np.asarray(variances / ((gold.power(2) @ variances).mean() or 1))


def squared_leanings(polarity: NDArray[Any], typical: NDArray[Any]) -> NDArray[Any]:
    """How strong each feature's pretrained `polarity` is, beside the `typical` ones."""
    spread = typical.std() if len(typical) else 0
    return np.asarray((polarity / spread) ** 2 if spread else np.zeros(len(polarity)))
