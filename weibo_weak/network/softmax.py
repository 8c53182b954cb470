"""From logits to probabilities, losses, and the temperature that calibrates them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_TEMPERATURES = np.geomspace(1 / 4, 16, 49)
FEWEST_ROWS_TO_CALIBRATE = 20


def log_softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Log probabilities, row by row."""
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    logs: NDArray[np.float64] = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Probabilities, row by row."""
    odds: NDArray[np.float64] = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def fit_temperature(logits: NDArray[Any], labels: NDArray[Any]) -> float:
    """The divisor of the logits that gives held-out rows the lowest loss.

    `labels` has a class for each row, or a row of probabilities.
    As in Platt's method, one imagined mistake keeps a few easy rows from suggesting certainty.
    """
    if len(labels) < FEWEST_ROWS_TO_CALIBRATE:
        return 1.0
    doubt = 1 / (len(labels) + 2)
    wanted = labels if labels.ndim == 2 else np.eye(logits.shape[1])[labels]

    def loss(temperature: float) -> float:
        logs = log_softmax(logits / temperature)
        return float(-(1 - doubt) * (logs * wanted).sum(axis=1).mean() - doubt * logs.mean())

    return float(min(_TEMPERATURES, key=loss))
