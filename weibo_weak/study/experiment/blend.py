"""Distant rows as the experiment varies them: fewer of them, or with gold mixed in."""

from pathlib import Path

import numpy as np

from weibo_weak.network.bags import Bags
from weibo_weak.training.schedule import Examples
from weibo_weak.training.shards import Batch, Shards, certain

# The gold rows, once repeated, as a share of the distant ones.
_GOLD_SHARES = (1 / 16, 1 / 4, 1)


def repeat_counts(gold_rows: int, distant_rows: int) -> list[int]:
    """How many times the gold may be repeated among the distant rows.

    >>> repeat_counts(800, 128_000)
    [10, 40, 160]
    """
    return sorted({max(1, round(share * distant_rows / gold_rows)) for share in _GOLD_SHARES})


class Blend(Shards):
    """The first `rows` distant rows, which are a random sample, and copies of `gold` among them."""

    def __init__(
        self, folder: Path, rows: int, gold: Examples | None = None, repeats: int = 0
    ) -> None:
        super().__init__(folder)
        ends = np.cumsum([part.rows for part in self.manifest.parts])
        self._sizes = [size for size in np.diff(np.minimum(ends, rows), prepend=0) if size]
        self._parts = [p for p in self._parts if p.part.rows][: len(self._sizes)]
        self._gold, self._repeats = gold, repeats

    def read(self, number: int) -> Batch:
        """One shard, with its share of the gold."""
        distant = super().read(number).between(0, self._sizes[number])
        if self._gold is None:
            return distant
        bags, targets, _ = self._gold
        rows = np.arange(number, bags.rows * self._repeats, self.count) % bags.rows
        labels = targets.ids[rows].astype(np.int8)
        no_emoticons = Bags(bags.ids[:0], np.zeros(len(rows) + 1, np.int64))
        wanted, is_scored = certain(labels, len(self.classes)), np.zeros(len(labels), bool)
        gold = Batch(bags.take(rows), labels, no_emoticons, wanted, is_scored)
        return Batch.join([distant, gold])
