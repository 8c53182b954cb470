"""A lexicon: what emoticons and emoji mean, when they meant it, and the user's own rules."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import RecipeError
from weibo_weak.recipe import read_toml
from weibo_weak.text.buffers import Strings
from weibo_weak.text.emoji import split_emoji
from weibo_weak.text.identity import Hashes
from weibo_weak.text.plain import make_plain
from weibo_weak.text.rules import Rule, checked_rules, cue_name


class Period(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Meanings that changed. They hold for labelling messages from the day `since`.

    Attributes:
        neither: Names that no longer have a polarity.
        shown_by: Names that were not in use before. They date a dump that has no dates.
    """

    since: date
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    neither: tuple[str, ...] = ()
    shown_by: tuple[str, ...] = ()


class Lexicon(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A name is an emoji, or an emoticon in lower case and without brackets.

    Attributes:
        aliases: Other spellings, each with the name that it stands for.
        unreliable: Names whose meaning has changed too much to be learnt from a dump. They count
            for nothing in a scored text until gold gives them a weight.
        periods: From the oldest to the newest.
        rules: Keywords, hashtags and patterns, by class.
        learnt_from: The identities of the gold texts by which `audit` changed it, in hexadecimal.
    """

    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    aliases: dict[str, str] = {}
    unreliable: tuple[str, ...] = ()
    periods: tuple[Period, ...] = ()
    rules: dict[str, Rule] = {}
    learnt_from: str = ""

    @classmethod
    def load(cls, lexicon: str | Path = "default") -> "Lexicon":
        """Read `default`, `paper` or a TOML file. A file of rules alone adds them to `default`.

        >>> Lexicon.load().signs()["淚"]
        -1
        """
        if lexicon in ("default", "paper"):
            return _bundled(str(lexicon))
        if not Path(lexicon).is_file():
            raise RecipeError(f"{lexicon}: no such lexicon. Give a TOML file, default or paper.")
        found = _read(Path(lexicon))
        if found.rules and found == cls(rules=found.rules):
            return msgspec.structs.replace(cls.load(), rules=found.rules)
        if not (found.positive and found.negative):
            raise RecipeError(f"{lexicon} needs names in both `positive` and `negative`, or rules.")
        return found

    def signs(self, periods: int = 0) -> dict[str, int]:
        """1 or -1 for every spelling that has a polarity, after the first few `periods`."""
        signs = self._signs_of(self.positive, self.negative)
        for period in self.periods[:periods]:
            signs |= self._signs_of(period.positive, period.negative, period.neither)
        signs |= {alias: signs[to] for alias, to in self.aliases.items() if to in signs}
        return {name: sign for name, sign in signs.items() if sign}

    def meanings(self) -> dict[str, str]:
        """The class that each emoticon, emoji and rule's cue speaks for in a scored text."""
        of_pictures = {name: POLARITIES[sign > 0] for name, sign in self.signs().items()}
        return of_pictures | {cue_name(label): label for label in self.rules}

    def seen(self) -> Hashes:
        """The identities of the gold texts that shaped it. They are no fair test of it."""
        return np.frombuffer(bytes.fromhex(self.learnt_from), ">u8").astype(np.uint64)

    def shaped_by(self, identities: Hashes) -> "Lexicon":
        """The same lexicon, with more texts among those that it has `seen`."""
        every = np.union1d(self.seen(), identities).astype(">u8")
        return msgspec.structs.replace(self, learnt_from=every.tobytes().hex())

    def to_toml(self) -> str:
        """The text of a lexicon file."""
        return msgspec.toml.encode(self).decode()

    def _signs_of(self, *lists: Iterable[str]) -> dict[str, int]:
        signs: dict[str, int] = {}
        for names, sign in zip(lists, (1, -1, 0), strict=False):
            for name in (self.aliases.get(name, name) for name in names):
                if signs.setdefault(name, sign) != sign:
                    raise ValueError(f"{written(name)} is both positive and negative, or neither")
        return signs


def is_emoji(name: str) -> bool:
    """Whether a lexicon's name is that of an emoji. An emoticon's ends in a letter or the like."""
    return not (name[-1].isalnum() or name[-1] in "_-?") or name[-1] in "ℹ"


def written(name: str) -> str:
    """A name as it stands in a message."""
    return name if is_emoji(name) else f"[{name}]"


@cache
def _bundled(name: str) -> Lexicon:
    return _read(Path(__file__).parent / "lexicons" / f"{name}.toml")


def _read(path: Path) -> Lexicon:
    try:
        given = msgspec.convert(read_toml(path), Lexicon)
        periods = (
            Period(p.since, *map(_names, (p.positive, p.negative, p.neither, p.shown_by)))
            for p in sorted(given.periods, key=lambda period: period.since)
        )
        found = Lexicon(
            _names(given.positive),
            _names(given.negative),
            dict(zip(_names(given.aliases), _names(given.aliases.values()), strict=True)),
            _names(given.unreliable),
            tuple(periods),
            checked_rules(given.rules),
            given.learnt_from,
        )
        if not re.fullmatch("(?:[0-9a-f]{16})*", found.learnt_from):
            raise ValueError("learnt_from is damaged. Run weibo-weak audit again")
        found.signs(len(found.periods))
    except (ValueError, msgspec.ValidationError) as error:
        raise RecipeError(f"{path}: {error}.") from None
    return found


def _names(given: Iterable[str]) -> tuple[str, ...]:
    """Names as they will be found in texts."""
    bare = [name.strip("[] ") for name in given]
    plain = make_plain(Strings.of([f"[{name}]" for name in bare]))
    _, names = split_emoji(plain.texts, plain.emoticons)
    for name, start, stop in zip(bare, names.offsets, names.offsets[1:], strict=False):
        if stop - start != 1:
            raise ValueError(
                f"{name!r} cannot be an emoticon. A name is one emoji, or the 1 to 12 Han "
                "characters, letters or digits between the brackets of an emoticon such as [哈哈]"
            )
    return tuple(names.items.to_list())
