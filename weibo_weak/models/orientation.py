"""Noticing gold whose positive and negative are the other way round from a model's."""

from typing import Any

import numpy as np

from weibo_weak.classes import NEGATIVE, POLARITIES, POSITIVE
from weibo_weak.errors import InputError
from weibo_weak.history import History
from weibo_weak.models.model import Model
from weibo_weak.readers.labels import plain_label
from weibo_weak.training.gold import GoldRows

# A model that knows nothing about the gold seems this far reversed about once in a hundred times.
CLEARLY_REVERSED = -2.5
# Numbers say little about which is positive: an encoder gives them in alphabetical order.
_LIKELY_REVERSED = -0.5
_MOST_ROWS = 2000


def agreement(model: Model, gold: GoldRows) -> float:
    """Student's t of the correlation between the model's polarity and the gold's; 0 if unknown."""
    rows = gold.of_classes(POLARITIES)
    if not set(POLARITIES) <= set(model.classes) or model.history == History() or len(rows) < 3:
        return 0.0
    rows = rows.take(np.arange(0, len(rows), -(-len(rows) // _MOST_ROWS)))
    chances = model.score(rows.texts).probabilities
    leanings = chances[:, model.classes.index(POSITIVE)] - chances[:, model.classes.index(NEGATIVE)]
    labels = rows.positions(POLARITIES)
    if not (labels.std() and leanings.std()):
        return 0.0
    correlation = np.corrcoef(leanings, labels)[0, 1]
    return float(correlation * np.sqrt((len(rows) - 2) / max(1 - correlation**2, 1e-9)))


def check_direction(model: Model, gold: GoldRows, positive: str | None, whose: str) -> bool:
    """Whether `gold` is the model's the other way round, and the user insists on that.

    Without `positive`, or with one that asks for labels to be turned round, this is refused.
    """
    if agreement(model, gold) >= CLEARLY_REVERSED:
        return False
    if positive and plain_label(positive) not in ("0", "-1", NEGATIVE):
        return True
    raise InputError(
        f"{whose} positive texts are those that the model calls negative, and the other way "
        "round. Name the label that they really use for praise with --positive, such as "
        "--positive 0 or --positive negative."
    )


def opposite(name: str) -> str:
    """The other polarity. Any other class is its own opposite."""
    return {NEGATIVE: POSITIVE, POSITIVE: NEGATIVE}.get(name, name)


def in_the_models_direction(
    model: Model, rows: list[GoldRows], labels: dict[str, Any]
) -> tuple[list[GoldRows], dict[str, Any]]:
    """Swap the two polarities if the first of `rows` has them the other way round.

    `labels` has the caller's own label for each class. Predictions come back in those, so the
    caller notices nothing, and the model's `positive` is still the positive one.
    """
    is_coded = not isinstance(labels.get(POSITIVE), str)
    if agreement(model, rows[0]) >= (_LIKELY_REVERSED if is_coded else CLEARLY_REVERSED):
        return rows, labels
    swapped = [
        GoldRows(each.texts, np.array([*map(opposite, each.labels)], np.str_)) for each in rows
    ]
    return swapped, {opposite(name): label for name, label in labels.items()}
