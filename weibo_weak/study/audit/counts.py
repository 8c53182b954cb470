"""Counting emoticons in the authors' own words: by the company they keep, and by gold label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.classes import NEGATIVE, POLARITIES, POSITIVE
from weibo_weak.datasets import Folder, MessagesDetails
from weibo_weak.errors import InputError
from weibo_weak.labelling.candidates import find_candidates
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.meanings import polarities
from weibo_weak.labelling.statistics import VoteCounts, add_up
from weibo_weak.labelling.texts import outside_window
from weibo_weak.stages.ingest_again import read_again
from weibo_weak.store.parts import read_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Stored
from weibo_weak.text.buffers import Strings
from weibo_weak.text.emoji import may_have_emoji, split_emoji
from weibo_weak.text.identity import Hashes, gold_identities, identify
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import clean
from weibo_weak.text.plain import from_raw, make_plain, may_have_emoticons
from weibo_weak.training.gold import GoldRows

# Any short word in brackets looks like an emoticon, so a huge dump has no end of rare names.
_MOST_NAMES = 20_000


@dataclass
class EmoticonCounts:
    """Emoticons in some rows.

    Attributes:
        having: The rows that have each emoticon.
        distinct: The same without repeats, as are the rest.
        sides: The rows on each side: those with that label, or an emoticon of that polarity.
        beside: The rows on each side that have each emoticon, by emoticon and side.
    """

    rows: int = 0
    having: Counter[str] = field(default_factory=Counter)
    distinct: Counter[str] = field(default_factory=Counter)
    sides: Counter[str] = field(default_factory=Counter)
    beside: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, other: "EmoticonCounts", lexicon: Lexicon) -> None:
        """Take in `other`, and forget the rarest names outside the lexicon if there are many."""
        self.rows += other.rows
        self.having.update(other.having)
        self.distinct.update(other.distinct)
        self.sides.update(other.sides)
        self.beside.update(other.beside)
        if len(self.having) > 2 * _MOST_NAMES:
            rare = {name for name, _ in self.having.most_common()[_MOST_NAMES:]}
            for name in rare - set(lexicon.signs()):
                del self.having[name], self.distinct[name]
                del self.beside[name, NEGATIVE], self.beside[name, POSITIVE]


def count_messages(
    dump: Folder[MessagesDetails], labeller: Labeller, runtime: Runtime
) -> tuple[EmoticonCounts, VoteCounts]:
    """Count the messages in the date window. Repeats are found within each part."""
    total, votes = EmoticonCounts(), []
    count = partial(_count_part, labeller, dump.details.kept)
    for counts, voted in (
        read_again(dump, count, runtime)
        if dump.details.unstored
        else runtime.map(count, iter(dump.parts), "audit", [dump.path.resolve()])
    ):
        total.add(counts, labeller.lexicon)
        votes.append(voted)
    return total, add_up(votes)


def count_gold(gold: GoldRows, labeller: Labeller, source: str) -> EmoticonCounts:
    """Count the positive and negative rows of a gold file."""
    if not gold.of_classes(labeller.classes):
        raise InputError(
            f"{source}: no row is labelled {' or '.join(labeller.classes[:10])}. If its labels are "
            "numbers, name the one that means positive with --positive."
        )
    rows = gold.of_classes(POLARITIES)
    frame = _emoticons(clean(Strings.of(rows.texts))[0], labeller)
    sides: dict[str, Any] = {side: rows.labels == side for side in POLARITIES}
    return _count(frame.with_columns(**sides), len(rows))


def counted_identities(gold: GoldRows, labeller: Labeller) -> Hashes:
    """Those of the rows that speak for or against an emoticon, as they are and without it."""
    rows = gold.of_classes(POLARITIES)
    names = _emoticons(clean(Strings.of(rows.texts))[0], labeller)["name"]
    rows = rows.take(names.list.len().to_numpy() > 0)
    return np.union1d(rows.identities, gold_identities(from_raw(rows.texts).texts.to_arrow()))


def _count_part(
    labeller: Labeller, kept: Sequence[str], part: Stored | pa.Table
) -> tuple[EmoticonCounts, VoteCounts]:
    messages = (read_part(part) if isinstance(part, Stored) else part).drop_columns(["file", *kept])
    in_window = np.ones(messages.num_rows, np.bool_)
    for outside in outside_window(messages, labeller.settings).values():
        in_window &= ~outside
    own = Strings.of(messages["text"])
    texts = messages["text"].filter(in_window & (may_have_emoticons(own) | may_have_emoji(own)))
    counts = _count(_emoticons(Strings.of(texts), labeller), int(in_window.sum()))
    return counts, find_candidates(messages, [], labeller).votes


def _emoticons(own: Strings, labeller: Labeller) -> pl.DataFrame:
    texts, names, _ = make_plain(own)
    if labeller.text.emoji:
        texts, names = split_emoji(texts, names)
    lexicon = labeller.lexicon
    negative, positive = polarities(names.searchable(), lexicon.signs()).T
    columns = {"name": names.to_arrow(), POSITIVE: positive, NEGATIVE: negative}
    return pl.DataFrame({"rank": identify(texts).ranks, **columns}).with_columns(
        pl.col("name").list.eval(pl.element().replace(lexicon.aliases)).list.unique().list.sort()
    )


def _count(frame: pl.DataFrame, rows: int) -> EmoticonCounts:
    def names(of: pl.DataFrame) -> Counter[str]:
        every = of.select("name").filter(pl.col("name").list.len() > 0).explode("name")
        return Counter(dict(every.group_by("name").len().iter_rows()))

    distinct = frame.unique()
    sides = {side: distinct.filter(side) for side in POLARITIES}
    return EmoticonCounts(
        rows,
        names(frame),
        names(distinct),
        Counter({side: each.height for side, each in sides.items()}),
        Counter({(name, side): n for side in sides for name, n in names(sides[side]).items()}),
    )
