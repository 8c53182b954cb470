"""The distant rows whose words speak most strongly against their emoticons."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.classes import POLARITIES, POSITIVE
from weibo_weak.datasets import DISTANT, MODEL
from weibo_weak.models.folder import load_model
from weibo_weak.models.model import Model
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.parts import read_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Stored

_LISTED = 200


def polarity_model(stages: dict[str, Manifest]) -> str | None:
    """The folder of the model that judges the distant rows, if the run has both."""
    # The fine-tuned model comes last, since it leans toward the gold's own subject.
    models = (name for name in ("pretrained", "model") if name in stages and "distant" in stages)
    return next((n for n in models if MODEL.details_of(stages[n]).classes == POLARITIES), None)


def most_doubtful(distant: Path, model: Path, runtime: Runtime) -> pa.Table:
    """The rows to which `model` gives the other polarity, surest first."""
    parts = DISTANT.open(distant).parts
    score = partial(_doubtful, load_model(model))
    worst: list[pl.DataFrame] = []
    for rows in runtime.map(score, iter(parts), "audit: labels", [distant.resolve()]):
        worst = [_surest(pl.concat([*worst, rows]))]
    return worst[0].to_arrow()


def _doubtful(model: Model, part: Stored) -> pl.DataFrame:
    table = read_part(part, ["id", "text", "emoticons", "label"])
    rows = pl.DataFrame(table).drop_nulls("label")
    negative, positive = model.score(rows["text"].to_arrow()).probabilities.T
    doubt = np.where(rows["label"] == POSITIVE, negative, positive)
    written = pl.col("emoticons").list.eval("[" + pl.element() + "]").list.join("")
    return _surest(rows.with_columns(written, doubt=doubt).filter(pl.col("doubt") > 0.5))


def _surest(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("doubt", "text", descending=True).head(_LISTED)
