"""Training, dev and test rows that share no text, and that have no emoticons to give them away."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold_files, read_texts
from weibo_weak.recipe import PathLike, Recipe
from weibo_weak.text.identity import gold_identities
from weibo_weak.text.plain import from_raw
from weibo_weak.training.gold import GoldRows, remove_leaks

# The paper's split.
_SIZES = {"train": 800, "dev": 400, "test": 500}
_FEWEST_OF_A_CLASS = 2


class Splits(NamedTuple):
    """The three sets of gold rows, and what it took to get them."""

    train: GoldRows
    dev: GoldRows
    test: GoldRows
    dropped: dict[str, int]
    notes: list[str]

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of the gold, in alphabetical order."""
        return tuple(np.unique(self.train.labels).tolist())

    def are_named_by(self, classes: Collection[str]) -> bool:
        """Whether a model of `classes` can give every class of the gold."""
        return set(self.classes) <= set(classes)

    def some_train(self, rows: int, seed: int) -> GoldRows:
        """`rows` training rows with the classes in proportion. Fewer rows nest in more."""
        random, places = np.random.default_rng(seed), np.empty(len(self.train))
        for label in self.classes:
            own = self.train.labels == label
            places[own] = random.permutation(own.sum()) / own.sum()
        return self.train.take(np.sort(np.argsort(places, kind="stable")[:rows]))


def read_splits(
    gold: PathLike,
    dev: PathLike | None,
    test: PathLike | None,
    exclude: Sequence[PathLike],
    recipe: Recipe,
) -> Splits:
    """Read the files that are given, and take the other sets from `gold`."""
    paths = {name: path for name, path in zip(_SIZES, (gold, dev, test), strict=True) if path}
    files = read_gold_files(list(paths.values()), recipe.ingest)
    dropped = sum((Counter(file.dropped) for file in files), Counter[str]())
    notes = [note for file in files for note in file.notes]
    if any(from_raw(file.texts).emoticons.items.rows for file in files):
        notes.append("Emoticons were removed from the gold, so that every method sees the same.")
    rows = {
        name: GoldRows(_plain(file.texts), GoldRows.of(file).labels)
        for name, file in zip(paths, files, strict=True)
    }

    excluded = [gold_identities(_plain(read_texts(path, recipe.ingest))) for path in exclude]
    rows, leaks = remove_leaks(rows, np.concatenate(excluded) if excluded else None)
    dropped += leaks
    for name in [name for name in ("test", "dev") if name not in rows]:
        share = _SIZES[name] / sum(_SIZES[n] for n in _SIZES if n == "train" or n not in rows)
        rows["train"], rows[name] = rows["train"].split(share, recipe.finetune.seed)
        notes.append(f"Set {len(rows[name]):,} gold rows aside as {name}.")
    for name in _SIZES:
        _check(rows[name], rows["train"], name, paths.get(name, gold), +dropped)
    return Splits(rows["train"], rows["dev"], rows["test"], dict(+dropped), notes)


def _plain(texts: pa.Array) -> pa.Array:
    return from_raw(texts).texts.to_arrow()


def _check(
    rows: GoldRows, train: GoldRows, name: str, path: PathLike, dropped: Counter[str]
) -> None:
    counts = Counter(rows.labels.tolist())
    if len(counts) > MOST_CLASSES:
        raise InputError(
            f"{path}: {len(counts):,} different labels, and the limit is {MOST_CLASSES}. Name the "
            "right column with --label-column."
        )
    if sum(count >= _FEWEST_OF_A_CLASS for count in counts.values()) < 2:
        found = ", ".join(f"{n:,} {label}" for label, n in counts.most_common(5)) or "no"
        reasons = "".join(f" (dropped {n:,}: {reason})" for reason, n in dropped.items())
        raise InputError(
            f"{path}: {found} rows are left for {name}{reasons}. The experiment needs two classes "
            f"of at least {_FEWEST_OF_A_CLASS} rows in each set. Add rows."
        )
    if strangers := sorted(set(counts) - set(train.labels.tolist())):
        raise InputError(
            f"{path} has the class {strangers[0]}, and no training row has. Add some to --gold."
        )
