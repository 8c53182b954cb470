"""The shares of the whole crawl and of its groups, each from the best evidence that it has."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.findings.census import PROBABILITIES, Census
from weibo_weak.findings.inference import Estimates, Floats, estimate, labels_to_halve, rescaled
from weibo_weak.findings.labelled import FEWEST_LABELS, Labelled, is_seen
from weibo_weak.findings.results import Basis, Correction, Group, Share
from weibo_weak.models.model import Model

FEWEST_IN_A_GROUP = 30


class Shares:
    """Estimates for one crawl. The classes are the model's, then any others of the gold."""

    def __init__(
        self, census: Census, model: Model, gold: Labelled | None, without_repeats: bool
    ) -> None:
        self._gold, self._model = gold, model
        self._labelled = gold.rows if gold else census.gold.with_columns(label=pl.lit(""))
        # Only needed, and only kept, if the model has learnt some of the gold.
        self._unseen: pl.DataFrame | None = None
        if gold and gold.rows["is_seen"].any():
            self._unseen = census.sample.filter(~is_seen(census.sample["text"], model))
        if without_repeats:
            # The first copies in a random sample of rows are a random sample of the first copies.
            self._labelled = self._labelled.filter(~pl.col("is_repeat"))
            if self._unseen is not None:
                self._unseen = self._unseen.filter(~pl.col("is_repeat"))
            if gold and self._labelled.height < FEWEST_LABELS:
                raise InputError("Nearly all the labelled rows are repeats. Label more rows.")
        self.classes = [*model.classes, *sorted(set(self._labelled["label"]) - set(model.classes))]
        self.messages = int(census.days["rows"].sum())
        self._means = self._padded(census.days).sum(axis=0) / self.messages
        self._overall = self._estimate(pl.lit(True), self._means, self.messages) if gold else None

    def overall(self) -> dict[str, Share]:
        """Each class's share of all the messages."""
        return self._named(self._means, self._overall or self._means)

    def correction(self) -> Correction | None:
        """What the gold did, if there is any."""
        if not (self._gold and self._overall):
            return None
        rows, labels = self._labelled, self._labels(self._labelled)
        is_right = (rows["predicted"].to_numpy() == labels)[~rows["is_seen"].to_numpy()]
        alone = estimate(labels, np.zeros((rows.height, len(self.classes))), self.messages)
        repeats, more = (
            self._gold.rows.height - rows.height,
            labels_to_halve(len(rows), self.messages),
        )
        return Correction(
            labels=rows.height,
            seen=rows.height - len(is_right),
            accuracy=float(is_right.mean()) if len(is_right) >= FEWEST_LABELS else None,
            weights=dict(zip(self.classes, self._overall.weights.tolist(), strict=True)),
            labels_alone=self._named(self._means, alone),
            more_to_halve=math.ceil(more * self._gold.rows.height / rows.height),
            dropped={**self._gold.dropped, **({"repeat": repeats} if repeats else {})},
        )

    def groups(self, sums: pl.DataFrame, name: pl.Expr) -> list[Group]:
        """The shares of each group. `name` gives the group of a message, or of a row of `sums`."""
        totals = sums.group_by(name.alias("name")).agg(PROBABILITIES.sum(), pl.col("rows").sum())
        totals = totals.sort("name", nulls_last=True)
        labels = dict(self._labelled.group_by(name).len().iter_rows())
        means = self._padded(totals) / totals["rows"].to_numpy()[:, None]
        scaled = rescaled(self._padded(totals), self._overall.shares) if self._overall else means
        groups = []
        for at, (group, messages) in enumerate(totals.select("name", "rows").iter_rows()):
            count = labels.get(group, 0)
            basis: Basis = "overall correction" if self._overall else "model"
            found = scaled[at]
            if count >= min(FEWEST_IN_A_GROUP, messages):
                within = name.eq_missing(pl.lit(group, pl.String))
                basis, found = "labels", self._estimate(within, means[at], messages)
            groups.append(Group(group, messages, count, basis, self._named(means[at], found)))
        return groups

    def _estimate(self, within: pl.Expr, means: Floats, messages: int) -> Estimates:
        rows = self._labelled.filter(within)
        offsets = self._padded(rows) - means
        if self._unseen is not None:
            # A row that the model has learnt counts by its label alone. The others are a random
            # sample of the rows that it has not learnt, and are compared with those.
            unseen = self._padded(self._unseen.filter(within))
            offsets += means - (unseen.mean(axis=0) if len(unseen) else means)
            offsets[rows["is_seen"].to_numpy()] = 0
        return estimate(self._labels(rows), offsets, messages)

    def _labels(self, rows: pl.DataFrame) -> NDArray[Any]:
        return np.array([self.classes.index(label) for label in rows["label"]])

    def _padded(self, rows: pl.DataFrame) -> Floats:
        """The probabilities, with zeros for the classes that the model lacks."""
        lacking = len(self.classes) - len(self._model.classes)
        return np.pad(rows.select(PROBABILITIES).to_numpy().astype(float), [(0, 0), (0, lacking)])

    def _named(self, means: Floats, found: Estimates | Floats) -> dict[str, Share]:
        nothing = [None] * len(self.classes)
        columns: Sequence[Sequence[Any]] = (
            [column.tolist() for column in found[:3]]
            if isinstance(found, Estimates)
            else [found.tolist(), nothing, nothing]
        )
        return dict(zip(self.classes, map(Share, *columns, means.tolist()), strict=True))
