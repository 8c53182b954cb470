"""Softmax regression with a Gaussian prior, solved to its optimum."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from weibo_weak.network.softmax import log_softmax

Matrix = NDArray[np.float64]


class Problem(NamedTuple):
    """Logits are `offsets + dense @ head + bags @ (spreads * skip)`.

    Every entry of `head` and `skip` has a standard normal prior, so the scale of `dense` and
    `spreads` says how freely each weight may move. A row of `wanted` has the share of each class
    in a row's target, times the weight of that row.
    """

    offsets: Matrix
    dense: Matrix
    bags: sparse.csr_array
    spreads: Matrix
    wanted: Matrix


def solve(problem: Problem) -> tuple[Matrix, Matrix]:
    """The most probable `head`, and `spreads * skip`."""
    offsets, dense, bags, spreads, wanted = problem
    classes, weights = offsets.shape[1], wanted.sum(axis=1, keepdims=True)
    by_feature = bags.T.tocsr()
    probabilities = np.empty_like(offsets)

    def unpack(vector: Matrix) -> tuple[Matrix, Matrix]:
        head, skip = np.split(vector.reshape(-1, classes), [dense.shape[1]])
        return head, spreads * skip

    def forward(vector: Matrix) -> Matrix:
        head, skip = unpack(vector)
        return np.asarray(dense @ head + bags @ skip)

    def backward(errors: Matrix) -> Matrix:
        return np.concatenate([dense.T @ errors, spreads * (by_feature @ errors)]).ravel()

    def loss_and_gradient(vector: Matrix) -> tuple[float, Matrix]:
        logs = log_softmax(offsets + forward(vector))
        np.exp(logs, out=probabilities)
        loss = vector @ vector / 2 - np.vdot(logs, wanted)
        return float(loss), vector + backward(weights * probabilities - wanted)

    def curvature(_: Matrix, direction: Matrix) -> Matrix:
        # Newton-CG asks for this only at the point whose gradient it took last.
        change = weights * probabilities * forward(direction)
        return direction + backward(change - probabilities * change.sum(axis=1, keepdims=True))

    start = np.zeros((dense.shape[1] + len(spreads)) * classes)
    found = optimize.minimize(
        loss_and_gradient, start, jac=True, hessp=curvature, method="Newton-CG", tol=1e-4
    )
    return unpack(found.x)
