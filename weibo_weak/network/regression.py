"""Softmax regression with a Gaussian prior, solved to its optimum."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from weibo_weak.network.softmax import log_softmax

Matrix = NDArray[np.float64]

# The prior curves the loss by at least 1, so the optimum is within this distance too.
_SMALL_GRADIENT = 0.05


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
    gradient = np.empty((dense.shape[1] + len(spreads)) * classes)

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
        gradient[:] = vector + backward(weights * probabilities - wanted)
        return float(loss), gradient.copy()

    def curvature(_: Matrix, direction: Matrix) -> Matrix:
        # Newton-CG asks for this only at the point whose gradient it took last.
        change = weights * probabilities * forward(direction)
        return direction + backward(change - probabilities * change.sum(axis=1, keepdims=True))

    def stop_at_optimum(_: Matrix) -> None:
        # The solver's own test is for a short step, which it also takes far from the optimum.
        if np.linalg.norm(gradient) < _SMALL_GRADIENT:
            raise StopIteration

    found = optimize.minimize(
        loss_and_gradient,
        np.zeros_like(gradient),
        jac=True,
        hessp=curvature,
        method="Newton-CG",
        tol=1e-12,
        callback=stop_at_optimum,
    )
    return unpack(found.x)
