"""The distant rows whose words speak most strongly against their labels."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.datasets import DISTANT, MODEL
from weibo_weak.models.folder import load_model
from weibo_weak.models.model import Model
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.parts import read_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Stored

_LISTED = 200


def judging_model(stages: dict[str, Manifest]) -> str | None:
    """The folder of the model that judges the distant rows, if the run has both."""
    # The fine-tuned model comes last, since it leans toward the gold's own subject.
    if "distant" not in stages:
        return None
    classes = tuple(DISTANT.details_of(stages["distant"]).classes)
    models = (name for name in ("pretrained", "model") if name in stages)
    return next((n for n in models if MODEL.details_of(stages[n]).classes == classes), None)


def most_doubtful(distant: Path, model: Path, runtime: Runtime) -> pa.Table:
    """The rows to which `model` gives another class, surest first."""
    parts = DISTANT.open(distant).parts
    score = partial(_doubtful, load_model(model))
    worst: list[pl.DataFrame] = []
    for rows in runtime.map(score, iter(parts), "audit: labels", [distant.resolve()]):
        worst = [_surest(pl.concat([*worst, rows]))]
    return worst[0].to_arrow()


def _doubtful(model: Model, part: Stored) -> pl.DataFrame:
    table = read_part(part, ["id", "text", "emoticons", "label", "labelled_by"])
    rows = pl.DataFrame(table).drop_nulls("label")
    probabilities = model.score(rows["text"].to_arrow()).probabilities
    labels = rows["label"].cast(pl.Enum(model.classes)).to_physical().to_numpy()
    doubt = 1 - probabilities[np.arange(rows.height), labels]
    rows = rows.with_columns(doubt=doubt).filter(probabilities.argmax(axis=1) != labels)
    written = pl.element().str.replace(r"^([\w?-]+)$", "[${1}]")
    return _surest(rows.with_columns(pl.col("emoticons").list.eval(written).list.join("")))


def _surest(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("doubt", "text", descending=True).head(_LISTED)
