"""From counts to a verdict on each emoticon, and a lexicon that follows the verdicts."""

from collections.abc import Sequence
from typing import Literal, Self

import msgspec

from weibo_weak.classes import NEGATIVE, POLARITIES, POSITIVE
from weibo_weak.metrics import wilson
from weibo_weak.study.audit.counts import EmoticonCounts
from weibo_weak.text.lexicon import Lexicon

Flag = Literal["drifted", "doubtful", "add as positive", "add as negative"]

_OTHER = {POSITIVE: NEGATIVE, NEGATIVE: POSITIVE}
# Weibo renamed this picture, so it is expected to mean what the old name does.
_FORMER_NAMES = {"微笑": "呵呵"}
# The share on one side that a new name must surely exceed: in the gold, or in the messages that
# also have an emoticon of the lexicon. The second is weaker evidence, so it needs more.
_BY_GOLD, _BY_COMPANY = 0.6, 0.75
_FEWEST_GOLD_ROWS, _FEWEST_MESSAGES, _LISTED = 10, 30, 200
# Without gold, a rarer name is not suggested: it may be a tag that one account uses.
_LEAST_COVERAGE = 2e-4


class Share(msgspec.Struct):
    """`count` out of `total`, with the 95% Wilson interval."""

    count: int
    total: int
    share: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        """The share, which is 0 if there is nothing to count."""
        return cls(count, total, count / max(1, total), wilson(count, total))


class Finding(msgspec.Struct):
    """One emoticon, with its other spellings.

    Attributes:
        polarity: What the lexicon says, if anything.
        meaning: `polarity`, or else the side that the gold or its company is mostly on.
        coverage: The messages that have it.
        conflicts: Those of them, repeats aside, that also have an emoticon against `meaning`.
        agreement: The gold rows with it whose label is `meaning`.
    """

    name: str
    polarity: str | None
    meaning: str | None
    coverage: Share
    conflicts: Share | None
    agreement: Share | None
    flag: Flag | None


def findings(messages: EmoticonCounts, gold: EmoticonCounts, lexicon: Lexicon) -> list[Finding]:
    """The lexicon's emoticons, those in the gold, the commonest, and any other with a flag."""
    polarities = {name: POLARITIES[sign > 0] for name, sign in lexicon.signs().items()}
    wanted = {lexicon.aliases.get(name, name) for name in polarities} | set(gold.having)
    names = sorted(wanted | set(messages.having), key=lambda name: (-messages.having[name], name))
    found = (_finding(name, messages, gold, polarities) for name in names)
    return [f for rank, f in enumerate(found) if rank < _LISTED or f.name in wanted or f.flag]


def revised(lexicon: Lexicon, found: Sequence[Finding]) -> Lexicon:
    """`lexicon` without the emoticons that have drifted, and with the candidates."""
    drifted = {each.name for each in found if each.flag == "drifted"}

    def side(names: Sequence[str], polarity: str) -> tuple[str, ...]:
        kept = (name for name in names if lexicon.aliases.get(name, name) not in drifted)
        return (*kept, *(each.name for each in found if each.flag == f"add as {polarity}"))

    positive, negative = side(lexicon.positive, POSITIVE), side(lexicon.negative, NEGATIVE)
    return msgspec.structs.replace(lexicon, positive=positive, negative=negative)


def _finding(
    name: str, messages: EmoticonCounts, gold: EmoticonCounts, polarities: dict[str, str]
) -> Finding:
    polarity = polarities.get(name)
    meaning = polarity or _majority(name, gold) or _majority(name, messages)
    conflicts = agreement = None
    if meaning and messages.distinct[name]:
        conflicts = Share.of(messages.beside[name, _OTHER[meaning]], messages.distinct[name])
    if gold.distinct[name]:
        meaning = meaning or POSITIVE
        agreement = Share.of(gold.beside[name, meaning], gold.distinct[name])
    expected = polarity or polarities.get(_FORMER_NAMES.get(name, ""))
    flag = _flag(name, expected, messages, gold, is_new=not polarity)
    coverage = Share.of(messages.having[name], messages.rows)
    return Finding(name, polarity, meaning, coverage, conflicts, agreement, flag)


def _flag(
    name: str, expected: str | None, messages: EmoticonCounts, gold: EmoticonCounts, is_new: bool
) -> Flag | None:
    if expected and _least_share(name, _OTHER[expected], gold) > 0.5:
        return "drifted"
    if not is_new:
        is_outvoted = _majority(name, gold) not in (expected, None)
        return "doubtful" if is_outvoted and gold.distinct[name] >= _FEWEST_GOLD_ROWS else None
    # A name with a question mark was damaged by a wrong encoding.
    if expected or "?" in name or messages.distinct[name] < _FEWEST_MESSAGES:
        return None
    is_common = messages.having[name] >= _LEAST_COVERAGE * messages.rows
    for side in POLARITIES:
        by_gold = _least_share(name, side, gold) > _BY_GOLD
        by_company = is_common and _least_share(name, side, messages) > _BY_COMPANY
        if by_gold or (by_company and _majority(name, gold) != _OTHER[side]):
            return "add as positive" if side == POSITIVE else "add as negative"
    return None


def _majority(name: str, counts: EmoticonCounts) -> str | None:
    """The side on which the emoticon is the more frequent."""
    negative, positive = (counts.beside[name, s] / max(1, counts.sides[s]) for s in POLARITIES)
    return None if negative == positive else POLARITIES[positive > negative]


def _least_share(name: str, side: str, counts: EmoticonCounts) -> float:
    """The low end of the interval of the emoticon's share on `side`, were the sides equal."""
    own, other = counts.beside[name, side], counts.beside[name, _OTHER[side]]
    low = wilson(own, own + other)[0]
    weights = low * counts.sides[_OTHER[side]], (1 - low) * counts.sides[side]
    return weights[0] / sum(weights) if weights[0] else 0.0
