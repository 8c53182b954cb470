"""Counting emoticons in the authors' own words: by the company they keep, and by gold label."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from weibo_weak.classes import NEGATIVE, POLARITIES, POSITIVE
from weibo_weak.datasets import MESSAGES
from weibo_weak.errors import InputError
from weibo_weak.recipe import LabelSettings
from weibo_weak.store.parts import read_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Stored
from weibo_weak.text.buffers import Strings
from weibo_weak.text.identity import identify
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import clean
from weibo_weak.text.plain import make_plain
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
    folder: Path, lexicon: Lexicon, settings: LabelSettings, runtime: Runtime
) -> EmoticonCounts:
    """Count the messages in the date window. Repeats are found within each part."""
    total, parts = EmoticonCounts(), MESSAGES.open(folder).parts
    count = partial(_count_part, lexicon, settings)
    for counts in runtime.map(count, iter(parts), "audit", [folder.resolve()]):
        total.add(counts, lexicon)
    return total


def count_gold(gold: GoldRows, lexicon: Lexicon, source: str) -> EmoticonCounts:
    """Count the positive and negative rows of a gold file."""
    rows = gold.of_classes(POLARITIES)
    if not rows:
        raise InputError(
            f"{source}: no row is labelled positive or negative. Name the label that means "
            "positive with --positive."
        )
    frame = _emoticons(clean(Strings.of(rows.texts))[0], lexicon)
    sides: dict[str, Any] = {side: rows.labels == side for side in POLARITIES}
    return _count(frame.with_columns(**sides), len(rows))


def _count_part(lexicon: Lexicon, settings: LabelSettings, part: Stored) -> EmoticonCounts:
    messages = pl.DataFrame(read_part(part, ["text", "created_at"]))
    if settings.since:
        messages = messages.filter(pl.col("created_at").dt.date() >= settings.since)
    if settings.until:
        messages = messages.filter(pl.col("created_at").dt.date() <= settings.until)
    texts = messages["text"].filter(messages["text"].str.contains("[", literal=True))
    return _count(_emoticons(Strings.of(texts.to_arrow()), lexicon), messages.height)


def _emoticons(own: Strings, lexicon: Lexicon) -> pl.DataFrame:
    plain = make_plain(own)
    positive, negative = lexicon.sides(plain.emoticons)
    columns = {"name": plain.emoticons.to_arrow(), POSITIVE: positive, NEGATIVE: negative}
    return pl.DataFrame({"rank": identify(plain.texts).ranks, **columns}).with_columns(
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
