"""Softmax regression with a Gaussian prior, solved to its optimum."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from weibo_weak.jit import kernel, unsigned
from weibo_weak.network.softmax import log_softmax

Matrix = NDArray[np.float64]

# The prior curves the loss by at least 1, so the optimum is within this distance too.
_SMALL_GRADIENT = 0.05
# From this many classes on, the solver's time goes to moving rows of weights through the cache.
_MANY_CLASSES = 16
# A probability below this curves the loss too little to matter, and subnormal floats are slow.
_NEGLIGIBLE = 1e-12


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


class _Inputs(NamedTuple):
    """The linear map from all weights, as one vector, to the logits."""

    dense: NDArray[Any]
    bags: sparse.csr_array
    by_feature: sparse.csr_array
    spreads: NDArray[Any]

    def unpack(self, vector: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        head, skip = np.split(vector.reshape(-1, self.spreads.shape[1]), [self.dense.shape[1]])
        return head, self.spreads * skip

    def forward(self, vector: NDArray[Any]) -> NDArray[Any]:
        head, skip = self.unpack(vector)
        return np.asarray(self.dense @ head + _times(self.bags, skip))

    def backward(self, errors: NDArray[Any]) -> NDArray[Any]:
        of_skip = self.spreads * _times(self.by_feature, errors)
        return np.concatenate([self.dense.T @ errors, of_skip]).ravel()


def solve(problem: Problem) -> tuple[Matrix, Matrix]:
    """The most probable `head`, and `spreads * skip`."""
    offsets, dense, bags, spreads, wanted = problem
    classes, weights = offsets.shape[1], wanted.sum(axis=1, keepdims=True)
    exact = rough = _Inputs(dense, bags, bags.T.tocsr(), spreads)
    if classes >= _MANY_CLASSES:
        # The curvature only suggests steps, so single precision does not move the optimum.
        rough = _Inputs(*(part.astype(np.float32) for part in exact))
    precision = rough.spreads.dtype
    probabilities, weighted = np.empty((2, *offsets.shape), precision)
    gradient = np.empty((dense.shape[1] + len(spreads)) * classes)

    def loss_and_gradient(vector: Matrix) -> tuple[float, Matrix]:
        logs = log_softmax(offsets + exact.forward(vector))
        loss = vector @ vector / 2 - np.vdot(logs, wanted)
        found = np.exp(logs, out=logs)
        gradient[:] = vector + exact.backward(weights * found - wanted)
        probabilities[:] = found if rough is exact else found * (found > _NEGLIGIBLE)
        np.multiply(weights, probabilities, out=weighted)
        return float(loss), gradient.copy()

    def curvature(_: Matrix, direction: Matrix) -> Matrix:
        # Newton-CG asks for this only at the point whose gradient it took last.
        change = weighted * rough.forward(direction.astype(precision, copy=False))
        change -= probabilities * change.sum(axis=1, keepdims=True)
        return np.asarray(direction + rough.backward(change))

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
    return exact.unpack(found.x)


def _times(matrix: sparse.csr_array, rows: NDArray[Any]) -> NDArray[Any]:
    """`matrix @ rows`. SciPy's product does not use wide registers, which long rows need."""
    if rows.shape[1] < _MANY_CLASSES:
        return np.asarray(matrix @ rows)
    out = np.zeros((matrix.shape[0], rows.shape[1]), rows.dtype)
    _add_products(matrix.indptr, matrix.indices, matrix.data, np.ascontiguousarray(rows), out)
    return out


@kernel
def _add_products(bounds: Any, columns: Any, values: Any, rows: Any, out: Any) -> None:
    """Four terms at a time, so that a sum is stored less often. Missing ones count for nothing."""
    for row in range(len(out)):
        last, sums = bounds[row + 1] - 1, out[row]
        for a in range(bounds[row], last + 1, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            of_a, of_b = rows[unsigned(columns[a])], rows[unsigned(columns[b])]
            of_c, of_d = rows[unsigned(columns[c])], rows[unsigned(columns[d])]
            by_a, by_b = values[a], values[b] * (b > a)
            by_c, by_d = values[c] * (c > b), values[d] * (d > c)
            for at in range(len(sums)):
                sums[at] += by_a * of_a[at] + by_b * of_b[at] + by_c * of_c[at] + by_d * of_d[at]
