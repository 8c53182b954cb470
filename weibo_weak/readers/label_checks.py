"""Refusing gold labels that can be read, but almost surely hold a mistake."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from difflib import get_close_matches

import polars as pl

from weibo_weak.classes import MOST_CLASSES, NEUTRAL
from weibo_weak.errors import InputError
from weibo_weak.readers.labels import KNOWN_LABELS

# Classes in their own right, although each differs from another in just one character.
_EMOTIONS = "开心 伤心 担心 恶心 喜悦 喜欢 喜爱 惊讶 惊喜 惊奇 惊恐 恐惧 悲伤 悲哀 失望 希望 绝望"
# A file that lacks a label is suspect if chance would make it so less often than this.
_CHANCE = 1e-4


def check_labels(rows: pl.DataFrame, classes: Collection[str], is_settled: bool = False) -> None:
    """Check all the gold of a command. A model's `classes` are never taken for mistakes.

    `rows` has the `path` that the user gave, `file`, `row`, `text`, and the `plain` label.
    The coding `is_settled` if the user said which label is positive.
    """
    files: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for file, label, count in rows.group_by("file", "plain", maintain_order=True).len().rows():
        files[file][label] = count
    counts = Counter(rows["plain"])
    check_zero_means_one_thing(files)
    if NEUTRAL not in classes and not is_settled and has_stray_minus_one(counts):
        raise InputError(
            f"{_first_row(rows, '-1')} has the label -1, which is on {counts['-1']:,} of "
            f"{rows.height:,} rows and would make every 0 neutral. Correct it or, if 0 is neutral, "
            "write the labels as positive, neutral and negative."
        )
    for label in counts if len(counts) <= 2 * MOST_CLASSES else ():
        if label not in classes and (meant := _mistyped_for(label, counts)):
            raise InputError(
                f"{_first_row(rows, label)} has the label `{label}`, which looks like `{meant}` "
                "mistyped. Correct it or, if it is a class, give it more rows or another name."
            )
    for (path,), group in rows.group_by("path", maintain_order=True):
        _check_files_are_labelled(path, {f: files[f] for f in group["file"].unique().sort()})


def has_stray_minus_one(counts: Counter[str]) -> bool:
    """Whether a few -1 among 1 and 0 would turn every negative into neutral."""
    return 0 < counts["-1"] <= max(counts["0"] / 10, min(3, counts["0"] / 5))


def check_zero_means_one_thing(files: dict[str, Counter[str]]) -> None:
    """Refuse a file of 1 and 0 beside one that has -1, unless it may lack -1 by chance."""
    signed = {file: counts for file, counts in files.items() if "-1" in counts}
    total = sum(signed.values(), Counter())
    for file, counts in files.items() if signed else ():
        chance = (1 - total["-1"] / total.total()) ** counts.total()
        if counts.keys() == {"1", "0"} and ("0" not in total or chance < _CHANCE):
            raise InputError(
                f"{file} has the labels 1 and 0, but {next(iter(signed))} has -1, so 0 may be "
                "negative or neutral. Use one coding in all files, or write the classes' names."
            )


def _mistyped_for(label: str, counts: Counter[str]) -> str | None:
    """The common label that a very rare one is about one character away from."""
    if label in KNOWN_LABELS or label in _EMOTIONS.split() or re.search(r"\d", label):
        return None
    rows = counts[label]
    common = [
        other
        for other, count in counts.items()
        if abs(len(other) - len(label)) <= 1
        and (count >= 10 * rows and (rows <= 2 or other in KNOWN_LABELS))
    ]
    likeness = max(0.75 if label.isascii() else 0.5, 0.99 - 1 / len(label))
    return next(iter(get_close_matches(label, common, 1, likeness)), None)


def _check_files_are_labelled(path: str, files: dict[str, Counter[str]]) -> None:
    """Corpora come with unlabelled files in which one label fills the column."""
    mixed = sum((counts for counts in files.values() if len(counts) > 1), Counter())
    for file, counts in files.items():
        label, rows = counts.most_common(1)[0]
        if len(counts) == 1 and mixed[label] and (mixed[label] / mixed.total()) ** rows < _CHANCE:
            raise InputError(
                f"{path}: all {rows:,} rows of {file} have the label {label}, unlike its other "
                "files. If that label means nothing, name the gold file and not its folder. "
                "Otherwise join the files into one."
            )


def _first_row(rows: pl.DataFrame, label: str) -> str:
    file, number, text = rows.filter(plain=label).select("file", "row", "text").row(0)
    return f"{file}: row {number}, {text[:20]!r},"
