"""From the labels in a gold file to class names."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from weibo_weak.classes import NEGATIVE, NEUTRAL, POSITIVE
from weibo_weak.errors import InputError

POLARITY_OF = {
    word: name
    for name, words in {
        POSITIVE: "positive pos 正面 积极 正向 正 褒义 好评 正面情感 正面情绪 積極 true",
        NEGATIVE: "negative neg 负面 消极 负向 负 贬义 差评 负面情感 负面情绪 負向 負面 消極 false",
        NEUTRAL: "neutral neu 中性 中立 中 中评 中性情感",
    }.items()
    for word in words.split()
}
_EMOTIONS = "happy angry sad fear surprise none like happiness disgust sadness anger other"
_CHINESE_EMOTIONS = "喜悦 高兴 开心 愤怒 厌恶 低落 悲伤 恐惧 惊讶 惊奇 无情绪"
KNOWN_LABELS = (*POLARITY_OF, *_EMOTIONS.split(), *_CHINESE_EMOTIONS.split())
# These show that a column or a file's name is a label. The others often mean something else.
LABEL_WORDS = frozenset(KNOWN_LABELS) - {"true", "false", "none", "like", "other", "中"}
_MISSING = {"", "nan", "null", "na", "n/a", "<na>", "-", "?", "[]", "\\n"}
_CODES = {"1", "0", "-1"}


def plain_label(value: Any) -> str:
    """A label in lower case, with `1.0` and `+1` as `1`. Empty if there is none."""
    if value is None:
        return ""
    label = unicodedata.normalize("NFKC", str(value)).strip().lower().replace("−", "-")
    label = re.sub(r"""^\[(?:['"]([^'"]*)['"]|(-?\d+))\]$""", r"\1\2", label)  # A list of one.
    label = label.removeprefix("__label__").rstrip(".。")
    if re.fullmatch(r"[-+]?\d{1,9}([.,]\d+)?(e[-+]?\d\d?)?", label):
        return f"{float(label.replace(',', '.')) + 0.0:.12g}"
    is_spreadsheet_error = re.fullmatch(r"#(n/a|[\w/]+[!?])", label)
    return "" if label in _MISSING or is_spreadsheet_error else label


def plain_labels(cells: pl.Series) -> pl.Series:
    """`plain_label` of each cell, and null where there is none."""
    plain = {cell: plain_label(cell) or None for cell in cells.drop_nulls().unique()}
    return cells.replace_strict(plain, default=None, return_dtype=pl.String)


def stray_labels(counts: Mapping[str, int]) -> set[str]:
    """Labels outside a polarity coding that are on under one row in 1,000 together."""
    for coding in (_CODES, POLARITY_OF.keys()):
        others = counts.keys() - coding
        if 1000 * sum(counts[label] for label in others) < sum(counts.values()):
            return others
    return set()


def class_names(
    values: Iterable[Any],
    positive: Any = None,
    source: str = "labels",
    classes: Collection[str] = (),
) -> list[str]:
    """The class of each value: `positive`, `negative` or `neutral`, or else its own name.

    Args:
        values: Labels of any type. None may be missing.
        positive: The value that is positive, for a coding such as 1/2 that does not say.
        source: What to call the labels in an error.
        classes: A model's classes. They settle a coding that `values` show only in part.

    >>> class_names([1, 0]), class_names(["1", "0", "-1"])
    (['positive', 'negative'], ['positive', 'neutral', 'negative'])
    """
    values = [None if value is None else str(value) for value in values]
    labels = {value: plain_label(value) for value in set(values)}
    if "" in labels.values():
        row = [labels[value] for value in values].index("")
        raise InputError(f"{source}: row {row + 1} has no label. Label it or leave it out.")
    coding = _coding(set(labels.values()), plain_label(positive), source, classes)
    return [coding[labels[value]] for value in values]


def _coding(
    labels: set[str], positive: str, source: str, classes: Collection[str]
) -> dict[str, str]:
    own = {label: label for label in labels}
    named = {label: POLARITY_OF[label] for label in labels & POLARITY_OF.keys()}
    codes = labels - named.keys()
    shown = ", ".join(sorted(labels)[:12])
    if labels <= set(classes):
        return own
    if positive:
        return _with_positive(labels, positive, f"{source}: among the labels {shown}")
    if codes <= _CODES:
        if NEUTRAL in classes and "0" in codes and "-1" not in codes:
            raise InputError(
                f"{source}: the model has a neutral class, so 0 may be neutral or negative. Write "
                "the classes' names in the file, or give --positive 1 if 0 is negative."
            )
        zero = NEUTRAL if "-1" in codes else NEGATIVE
        return {**named, "1": POSITIVE, "0": zero, "-1": NEGATIVE}
    if all(map(_is_number, codes)) and len(labels) <= 3:
        raise InputError(
            f"{source}: the labels are {shown}, which does not say which is positive. Give "
            "--positive VALUE, or write the classes' names in the file."
        )
    if words := sorted(label for label in labels if not _is_number(label) and {"0", "1"} <= codes):
        raise InputError(
            f"{source}: `{words[0]}` stands among labels that are numbers ({shown}). Correct it."
        )
    return own | named if {POSITIVE, NEGATIVE} <= set(named.values()) else own


def _with_positive(labels: set[str], positive: str, place: str) -> dict[str, str]:
    """The other of two labels is negative; of three numbers, the middle one is neutral."""
    if labels <= POLARITY_OF.keys() and positive not in labels:
        return {label: POLARITY_OF[label] for label in labels}
    others = labels - {positive}
    if len(others) <= 1:
        return {positive: POSITIVE, **dict.fromkeys(others, NEGATIVE)}
    if positive not in labels:
        raise InputError(f"{place} there is no `{positive}`. Correct --positive.")
    middle = [label for label in others if POLARITY_OF.get(label) == NEUTRAL]
    if all(map(_is_number, labels)):
        middle = sorted(labels, key=float)[1:2]
    if len(labels) > 3 or len(middle) != 1 or positive in middle:
        raise InputError(
            f"{place}, --positive {positive} does not say which is negative. Write the classes' "
            "names in the file, such as positive, neutral and negative."
        )
    return {**dict.fromkeys(others, NEGATIVE), middle[0]: NEUTRAL, positive: POSITIVE}


def _is_number(label: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", label) is not None
