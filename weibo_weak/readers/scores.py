"""Another model's output, from `p_<class>` columns or a column of labels, in one form."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.readers.batches import RowBatch
from weibo_weak.readers.fields import is_probability_name
from weibo_weak.readers.labels import KNOWN_LABELS, plain_labels

_ENTRY = pa.struct([("label", pa.large_string()), ("probability", pa.float32())])
SCORES = pa.large_list(_ENTRY)
# Probabilities that were rounded may add up to this much more or less than 1.
_ROUNDING = 0.05


class Scores(NamedTuple):
    """A column of type `SCORES`, the rows of each label, and why some were left null, if so."""

    column: pa.Array
    labels: dict[str, int]
    error: str = ""


def read_scores(batch: RowBatch, place: str, prefers_labels: bool = False) -> Scores:
    """The scores of each row: its probabilities, or else its label with probability 1."""
    rows = batch.rows
    has_labels = bool(batch.fields.roles["label"] or rows["label"].count())
    if not (prefers_labels and has_labels):
        if "scores" in rows and rows["scores"].count():
            labels = rows["scores"].explode().struct.field("label")
            return Scores(rows["scores"].rechunk().to_arrow().cast(SCORES), _counts(labels))
        if scores := _from_probabilities(rows, place):
            return scores
    scores = _from_labels(rows["label" if has_labels else "prediction"])
    lone = [name for name in batch.fields.columns if name.lower() in ("p_positive", "p_negative")]
    if len(lone) == 1 and not scores.labels:
        return scores._replace(
            error=f"{place} has only {lone[0]}. Add the other class's p_ column."
        )
    return scores


def scores_beside_gold(batch: RowBatch) -> pa.Array:
    """The scores of rows whose label is a gold label, which is therefore never used."""
    roles, predictions = batch.fields.roles, batch.rows["prediction"]
    if roles["prediction"] == roles["label"]:
        predictions = predictions.clear(len(predictions))
    return (_from_probabilities(batch.rows, "") or _from_labels(predictions)).column


def _numbers(cells: pl.Series) -> pl.Series:
    """Cells such as 0.25, 0,25 and 25%."""
    cells = cells.str.strip_chars().str.replace(",", ".", literal=True)
    numbers = cells.str.strip_chars_end("% ").cast(pl.Float64, strict=False).fill_nan(None)
    return numbers / (1 + 99 * cells.str.ends_with("%").cast(pl.Int64))


def _from_probabilities(rows: pl.DataFrame, place: str) -> Scores | None:
    """A row must add up to 1 or to 100, or else have a number from 0 to 1 in every column."""
    numbers = [_numbers(rows[name]) for name in rows.columns if is_probability_name(name)]
    if len(numbers := [column for column in numbers if column.count()]) < 2:
        return None
    table = pl.DataFrame(numbers)
    for name in table.columns if table.width > 2 else ():
        # A column such as p_value may stand beside the probabilities.
        others = table.drop(name)
        if _adds_up(others) and not _adds_up(table) and name[2:].lower() not in KNOWN_LABELS:
            table = others
            break
    written = table.to_numpy()
    values, is_missing = np.nan_to_num(written.clip(-1, 1000)), np.isnan(written)
    values[np.abs(values.sum(axis=1) / 100 - 1) <= _ROUNDING] /= 100
    is_complete = (np.abs(values.sum(axis=1) - 1) <= _ROUNDING) | ~is_missing.any(axis=1)
    is_valid = is_complete & ((values >= 0) & (values <= 1)).all(axis=1)
    error = ""
    if len(wrong := np.flatnonzero(~is_valid & ~is_missing.all(axis=1))):
        row = ", ".join(f"{k} = {v}" for k, v in table.row(int(wrong[0]), named=True).items())
        error = (
            f"{place}: a row has {row[:200]}, which are not probabilities. To use them as scores, "
            "write numbers from 0 to 1, or name a column of labels with --label-column."
        )
    has_scores = is_valid & values.any(axis=1)
    names = [name[2:].lower() for name in table.columns]
    labels = pl.Series(names).gather(np.tile(np.arange(len(names)), has_scores.sum()))
    column = _column(labels, values[has_scores].ravel(), has_scores * len(names))
    return Scores(column, _counts(labels), error)


def _adds_up(table: pl.DataFrame) -> bool:
    return bool(((table.sum_horizontal(ignore_nulls=False) - 1).abs() <= 0.002).all())


def _from_labels(cells: pl.Series) -> Scores:
    if not cells.count():
        return Scores(pa.nulls(len(cells), SCORES), {})
    labels = plain_labels(cells)
    column = _column(labels.drop_nulls(), np.ones(labels.count()), labels.is_not_null().to_numpy())
    return Scores(column, _counts(labels))


def _counts(labels: pl.Series) -> dict[str, int]:
    return dict(labels.drop_nulls().alias("label").value_counts().iter_rows())


def _column(labels: pl.Series, values: NDArray[np.float64], sizes: NDArray[np.int64]) -> pa.Array:
    """Lists of `sizes` entries each. A row without entries is null."""
    leaves = [labels.rechunk().to_arrow(), values.astype(np.float32)]
    entries = pa.StructArray.from_arrays(leaves, fields=list(_ENTRY))
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    return pa.LargeListArray.from_arrays(offsets, entries, SCORES, mask=pa.array(sizes == 0))
