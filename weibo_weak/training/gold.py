"""Gold rows in memory, and keeping training, dev and test rows apart."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.errors import InputError
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.store.manifest import digest
from weibo_weak.text.buffers import Strings
from weibo_weak.text.identity import Hashes, gold_identities
from weibo_weak.text.privacy import without_addresses
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.schedule import Examples

if TYPE_CHECKING:
    from weibo_weak.readers.gold import Gold


@dataclass(frozen=True, eq=False)
class GoldRows:
    """Raw texts as an Arrow array, and the name of each one's class."""

    texts: pa.Array
    labels: NDArray[np.str_]

    @classmethod
    def of(cls, gold: "Gold") -> Self:
        """The rows of a file."""
        return cls(gold.texts.cast(pa.large_string()), np.array(gold.labels, np.str_))

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: Self) -> Self:
        texts = pa.concat_arrays([self.texts, other.texts])
        return type(self)(texts, np.concatenate([self.labels, other.labels]))

    @cached_property
    def identities(self) -> Hashes:
        """Equal for repeats."""
        return gold_identities(self.texts)

    @cached_property
    def anonymous_texts(self) -> pa.Array:
        """The texts from which features may be added to a vocabulary."""
        return without_addresses(Strings.of(self.texts)).to_arrow()

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows at the given positions, or where a mask is true."""
        positions = np.arange(len(self))[rows]
        return type(self)(self.texts.take(positions), self.labels[positions])

    def of_classes(self, classes: Collection[str]) -> Self:
        """The rows that have one of `classes`."""
        return self.take(np.isin(self.labels, list(classes)))

    def without(self, identities: Hashes) -> Self:
        """The rows that repeat none of the texts with `identities`."""
        return self.take(~np.isin(self.identities, identities))

    def positions(self, classes: Sequence[str]) -> NDArray[np.int64]:
        """Each row's class, as its position in `classes`."""
        position = {name: number for number, name in enumerate(classes)}
        return np.array([position[label] for label in self.labels.tolist()], np.int64)

    def log_shares(self, classes: Sequence[str]) -> NDArray[np.float64]:
        """The logits that give each class its share of these rows. Their mean is 0."""
        logs = np.log(np.bincount(self.positions(classes), minlength=len(classes)))
        return np.asarray(logs - logs.mean())

    def examples(self, vocabulary: Vocabulary, classes: Sequence[str]) -> Examples:
        """The rows as a network takes them."""
        bags = vocabulary.bags(vocabulary.text.segment(self.texts))
        return Examples.of_labels(bags, self.positions(classes))

    def fingerprint(self) -> str:
        """Changes with any text or label."""
        return digest([self.texts.to_pylist(), self.labels.tolist()])

    def split(self, share: float, seed: int, staying: Hashes | None = None) -> tuple[Self, Self]:
        """The rest, and about `share` of each class. Repeats stay together; no class is emptied.

        Texts with the identities `staying` are never in the second part.
        """
        distinct, first = np.unique(self.identities, return_index=True)
        if staying is not None:
            is_free = ~np.isin(distinct, staying)
            distinct, first = distinct[is_free], first[is_free]
        random, aside = np.random.default_rng(seed), [distinct[:0]]
        for label in np.unique(self.labels):
            texts = random.permutation(distinct[self.labels[first] == label])
            aside.append(texts[: max(0, min(len(texts) - 1, round(share * len(texts))))])
        chosen = np.isin(self.identities, np.concatenate(aside))
        return self.take(~chosen), self.take(chosen)


class Prepared(NamedTuple):
    """Training and dev rows with no text in common, and what it took to get them."""

    train: GoldRows
    dev: GoldRows
    dropped: Counter[str]
    notes: list[str]

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of the training rows, in alphabetical order."""
        return tuple(np.unique(self.train.labels).tolist())

    @property
    def counts(self) -> NDArray[np.int64]:
        """The training rows of each class."""
        return np.unique(self.train.labels, return_counts=True)[1]

    @property
    def shares(self) -> NDArray[np.float64]:
        """The share of each class among the training rows."""
        return self.counts / len(self.train)


def prepare(
    train: GoldRows,
    dev: GoldRows | None,
    settings: FinetuneSettings,
    source: str = "gold",
    test: GoldRows | None = None,
    excluded: Hashes | None = None,
    learnt: Hashes | None = None,
) -> Prepared:
    """Drop the rows that would leak, report repeats, and set dev rows aside if there are none.

    `learnt` are the texts that the start was trained on. As dev rows they would seem too easy.
    """
    given = {"train": train, "dev": dev, "test": test}
    rows = {role: each for role, each in given.items() if each is not None}
    notes = [note for role, each in rows.items() if (note := _repeats(role, each))]
    # A test file that holds most of the gold is meant as a check of the fit, and is evaluated
    # as one. A smaller overlap is an accident that would make the score look too good.
    is_check_of_fit = bool(test) and 2 * len(train.without(rows["test"].identities)) < len(train)
    rows, dropped = remove_leaks(rows, excluded, is_check_of_fit)
    train, dev = rows["train"], rows.get("dev", train.take(np.arange(0)))
    _check_classes(train, dev, source, dropped)
    if learnt is not None and len(new := dev.without(learnt)) < len(dev):
        dropped["dev text that the start has learnt"], dev = len(dev) - len(new), new
    if not dev:
        train, dev = train.split(settings.dev_share, settings.seed, learnt)
        notes.append(f"Set {len(dev):,} gold rows aside as dev.")
    if learnt is not None and (known := len(train) - len(train.without(learnt))):
        notes.append(
            f"The start has learnt {known:,} of the rows already, so none of those is dev."
        )
    return Prepared(train, dev, dropped, notes)


def remove_leaks(
    given: Mapping[str, GoldRows], excluded: Hashes | None, train_may_be_tested: bool = False
) -> tuple[dict[str, GoldRows], Counter[str]]:
    """`train`, `dev` and `test` rows that share no text, and the rows dropped, by reason.

    Any of the three may be absent. Test rows always stay, even those that are `excluded`.
    """
    rows, dropped = dict(given), Counter[str]()

    def drop(role: str, unwanted: Hashes | None, reason: str) -> None:
        if role in rows and unwanted is not None:
            kept = rows[role].without(unwanted)
            dropped[reason] += len(rows[role]) - len(kept)
            rows[role] = kept

    for role in ("train", "dev"):
        drop(role, excluded, "in an excluded file")
    overlaps = [] if train_may_be_tested else [("train", "test")]
    for role, other in [*overlaps, ("dev", "test"), ("dev", "train")]:
        if other in rows:
            drop(role, rows[other].identities, f"{role} text that overlaps {other}")
    return rows, +dropped


def _repeats(name: str, rows: GoldRows) -> str | None:
    distinct = len(np.unique(rows.identities))
    if distinct == len(rows):
        return None
    pairs = set(zip(rows.identities.tolist(), rows.labels.tolist(), strict=True))
    repeats, relabelled = len(rows) - distinct, len(pairs) - distinct
    return f"Repeats in {name}: {repeats:,} rows, {relabelled:,} with another label."


def _check_classes(train: GoldRows, dev: GoldRows, source: str, dropped: Counter[str]) -> None:
    classes = np.unique(train.labels).tolist()
    if len(classes) < 2:
        found = f"only the class {classes[0]}" if classes else "no rows"
        reasons = "".join(f" (dropped {n:,}: {reason})" for reason, n in dropped.items() if n)
        raise InputError(f"{source}: {found} to train on{reasons}. Two classes are needed.")
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{source}: {len(classes):,} different labels, and the limit is {MOST_CLASSES}. "
            "If the wrong column was taken, name the right one with --label-column."
        )
    if strangers := sorted(set(dev.labels.tolist()) - set(classes)):
        raise InputError(f"{source}: no row has the class {strangers[0]}, which dev has. Add some.")
