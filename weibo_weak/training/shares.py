"""The shares of the classes that a fine-tuned model expects among new texts."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import RecipeError
from weibo_weak.readers.labels import class_names
from weibo_weak.recipe import Shares

# With `auto`, a class is expected at least this often for each text of the commonest class. One
# with very few rows is learnt badly, and needs more: `_FEW_ROWS_RATIO` over the root of its rows.
_LEAST_RATIO, _FEW_ROWS_RATIO, _MOST_RATIO = 0.2, 2.5, 0.5


def expected_shares(
    setting: Shares, classes: Sequence[str], gold_rows: NDArray[np.int64]
) -> NDArray[np.float64]:
    """What `finetune.shares` asks for, adding up to 1.

    >>> expected_shares("auto", "ab", np.array([380, 20])).round(2).tolist()
    [0.67, 0.33]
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
        automatic = np.clip(_FEW_ROWS_RATIO / np.sqrt(gold_rows), _LEAST_RATIO, _MOST_RATIO)
        least = automatic if setting == "auto" else float(setting == "even")
        weights = np.maximum(gold_rows, least * gold_rows.max())
    return np.asarray(weights / weights.sum())
