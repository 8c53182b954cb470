"""How many texts of each class the sample takes, and from which range of ranks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from weibo_weak.recipe import LabelSettings

# One rare class among many may cut the others to no less than this share of a middling class.
_LEAST_SHARE_OF_MEDIAN = 0.25


class Quota(NamedTuple):
    """A number of distinct texts of each class, and of those without a label."""

    classes: Sequence[int]
    unlabelled: int

    @property
    def total(self) -> int:
        """All the texts."""
        return sum(self.classes) + self.unlabelled


def class_size(available: Sequence[int], settings: LabelSettings) -> int:
    """The most texts that one class gets.

    >>> class_size([300, 100], LabelSettings()), class_size([900, 800, 3], LabelSettings())
    (100, 200)
    """
    sizes = sorted(size for size in available if size)
    if not settings.balance:
        return settings.per_class
    median = sizes[(len(sizes) - 1) // 2]
    return min(settings.per_class, max(sizes[0], int(_LEAST_SHARE_OF_MEDIAN * median)))


def share_out(found: Sequence[Quota], settings: LabelSettings) -> list[Quota]:
    """What each range gives, so that the lowest ranks fill the classes, and then the rest."""
    counts = np.array([quota.classes for quota in found])
    size = class_size(counts.sum(axis=0).tolist(), settings)
    labelled = np.diff(np.minimum(counts.cumsum(axis=0), size), axis=0, prepend=0)
    rest = np.array([quota.total for quota in found]) - labelled.sum(axis=1)
    unlabelled = np.diff(np.minimum(rest.cumsum(), settings.unlabelled), prepend=0)
    return [Quota(*each) for each in zip(labelled.tolist(), unlabelled.tolist(), strict=True)]
