"""Gold rows from columns in memory, whose labels may be of any type."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from weibo_weak.errors import InputError
from weibo_weak.readers.label_checks import check_labels
from weibo_weak.readers.labels import class_names, plain_label
from weibo_weak.text.buffers import Strings, is_null
from weibo_weak.training.gold import GoldRows


def values_of(labels: Any, rows: int) -> list[Any]:
    """A column of `rows` labels as plain Python values, with None for a null."""
    column = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    values = [value.item() if isinstance(value, np.generic) else value for value in column]
    if len(values) != rows:
        raise InputError(f"There are {rows:,} texts, but {len(values):,} labels.")
    if not all(is_null(value) or isinstance(value, str | int | float) for value in values):
        raise InputError("Expected one column of labels that are strings or numbers.")
    values = [None if is_null(value) else value for value in values]
    blank = {value for value in set(values) if not plain_label(value)}
    values = [None if value in blank else value for value in values]
    if len({isinstance(value, str) for value in values if value is not None}) > 1:
        raise InputError("The labels mix strings and numbers. Use one or the other.")
    return values


def class_of_labels(
    values: Sequence[Any], positive: str | None, classes: Collection[str] = ()
) -> dict[Any, str]:
    """The class of each distinct label: a polarity where the coding is clear, or else itself."""
    distinct = list(dict.fromkeys(value for value in values if value is not None))
    try:
        names = class_names(distinct, positive, classes=classes)
    except InputError:
        # Predictions go back in the caller's own labels, so nothing rests on which is positive.
        if positive or classes:
            raise
        names = list(map(str, distinct))
    return dict(zip(distinct, names, strict=True))


def _check(name: str, texts: Strings, values: Sequence[Any]) -> None:
    """Refuse the slips that are refused in a file."""
    plain = {value: plain_label(value) for value in set(values)}
    rows = pl.DataFrame({"text": texts.to_arrow(), "plain": [plain[value] for value in values]})
    rows = rows.with_row_index("row", 1).with_columns(path=pl.lit(name), file=pl.lit(name))
    check_labels(rows.filter(pl.col("plain") != ""), ())


def labelled_rows(
    pairs: Sequence[tuple[Any, Any]], positive: str | None
) -> tuple[list[GoldRows], dict[str, Any]]:
    """The labelled rows of each pair of texts and labels, and a label for each class."""
    texts = [Strings.of(column) for column, _ in pairs]
    values = [values_of(labels, each.rows) for each, (_, labels) in zip(texts, pairs, strict=True)]
    _check("labels", texts[0], values[0])
    names = class_of_labels([value for column in values for value in column], positive)
    rows = [
        GoldRows(each.to_arrow(), np.array([names.get(value, "") for value in column], np.str_))
        for each, column in zip(texts, values, strict=True)
    ]
    spelled = {name: value for value, name in reversed(names.items())}
    return [each.of_classes(spelled) for each in rows], spelled
