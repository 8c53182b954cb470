"""The shares of the classes that a fine-tuned model expects among new texts."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import RecipeError
from weibo_weak.readers.labels import class_names
from weibo_weak.recipe import Shares

# With `auto`, no class is expected less than this often for each text of the commonest class.
_LEAST_RATIO = 1 / 3


def expected_shares(
    setting: Shares, classes: Sequence[str], in_gold: NDArray[np.float64]
) -> NDArray[np.float64]:
    """What `finetune.shares` asks for, adding up to 1.

    >>> expected_shares("auto", "ab", np.array([0.95, 0.05])).round(2).tolist()
    [0.75, 0.25]
    """
    if isinstance(setting, Mapping):
        stated = dict(
            zip(
                class_names(setting, None, "finetune.shares", classes),
                setting.values(),
                strict=True,
            )
        )
        if sorted(stated) != sorted(classes):
            raise RecipeError(
                f"finetune.shares has {', '.join(setting)}. Give a share for each class of the "
                f"gold: {', '.join(classes)}."
            )
        weights = np.array([stated[name] for name in classes])
    else:
        least = {"gold": 0, "auto": _LEAST_RATIO, "even": 1}[setting]
        weights = np.maximum(in_gold, least * in_gold.max())
    return np.asarray(weights / weights.sum())
