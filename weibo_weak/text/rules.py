"""A user's keywords, hashtags and patterns: finding them in plain texts, and removing them."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.text.buffers import StringLists, Strings, frozen
from weibo_weak.text.plain import make_plain

if TYPE_CHECKING:
    import polars as pl

# A cue right after this is no sign of its class: 不开心 is not joy. The 别 of 特别 negates nothing.
_NEGATION = (
    r"(?:(?:不|没有?|(?:^|[^特分个告区级类性识差离])别)"
    r"(?:是|会|再|要|用|太|很|那么|这么|怎么|什么|够)* ?"
    r"|(?:(?-u:\b)(?:not|never|no)|n['’]t) (?:(?:very|so|too|that|really|be|feel) )*)"
)
# Plain texts have no control characters, so this one can mark where a negation ends.
_MARK = "\x01"
_EDGE = r"(?-u:\b)"
# Skin tones and variation selectors, which an emoji in a text may or may not have.
_EMOJI_MARKS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_MOST_REMOVALS = 3


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The cues of one class. A keyword in brackets is an emoticon."""

    keywords: tuple[str, ...] = ()
    hashtags: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


def cue_name(label: str) -> str:
    """The feature that a scored text gets for having a cue of the class `label`."""
    return f"rule:{label}"


def checked_rules(given: Mapping[str, Rule]) -> dict[str, Rule]:
    """Rules in the spelling of plain texts, and classes named as in a gold file.

    Raises ValueError for a rule that could never match, or that matches every text.
    """
    if not given:
        return {}
    import polars as pl

    from weibo_weak.readers.labels import class_names

    names = class_names(given, source="rules")
    if len(set(names)) < len(names):
        raise ValueError(f"two of the classes {', '.join(given)} are the same. Merge them")
    if len(names) > MOST_CLASSES:
        raise ValueError(f"there are {len(names):,} classes, and the limit is {MOST_CLASSES}")
    for name, rule in given.items():
        if rule == Rule():
            raise ValueError(f"rules.{name} needs keywords, hashtags or patterns")
        for pattern in rule.patterns:
            try:
                matches_nothing = pl.Series([""]).str.contains(pattern)[0]
            except pl.exceptions.ComputeError as error:
                reason = next((x for x in str(error).splitlines() if x.startswith("error")), "")
                raise ValueError(f"the pattern {pattern!r} cannot be used ({reason})") from None
            if matches_nothing:
                raise ValueError(f"the pattern {pattern!r} matches the empty text. Make it longer")
    rules = (
        Rule(
            tuple(map(_plain, rule.keywords)),
            tuple(_plain(tag.strip("# ").removesuffix("[超话]")) for tag in rule.hashtags),
            rule.patterns,
        )
        for rule in given.values()
    )
    return dict(sorted(zip(names, rules, strict=True)))


def _plain(cue: str) -> str:
    plain = make_plain(Strings.of([" ".join(_EMOJI_MARKS.sub("", cue).split())]))
    (text,), emoticons = plain.texts.to_list(), plain.emoticons.items.to_list()
    if len(emoticons) + bool(text) != 1:
        raise ValueError(
            f"{cue!r} can never match. A keyword is some words or one emoticon, and texts have "
            "no mentions or links"
        )
    return text or f"[{emoticons[0]}]"


class RuleMatcher:
    """Where keywords overlap, the longest counts. Letter case does not matter."""

    def __init__(self, rules: Mapping[str, Rule], aliases: Mapping[str, str]) -> None:
        self.classes = tuple(rules)
        self._literals: dict[str, list[int]] = {}
        self._emoticons: list[set[str]] = []
        self._patterns: dict[int, str] = {}
        for number, rule in enumerate(rules.values()):
            names = {cue[1:-1] for cue in rule.keywords if re.fullmatch(r"\[.+]", cue)}
            self._emoticons.append(names | {alias for alias in aliases if aliases[alias] in names})
            words = [cue for cue in rule.keywords if cue[1:-1] not in names]
            # A Latin keyword must be a whole word: `sad` is not in `crusade`.
            latin = [word for word in words if _is_latin(word[0]) or _is_latin(word[-1])]
            others = [word for word in words if word not in latin]
            # [超话] inside a hashtag leaves a space.
            tags = [f"#{tag}{space}#" for tag in rule.hashtags for space in ("", " ")]
            for literal in others + tags:
                self._literals.setdefault(literal, []).append(number)
            if patterns := [*map(_whole_word, latin), *rule.patterns]:
                self._patterns[number] = "(?i)" + "|".join(f"(?:{each})" for each in patterns)
        # Pairs of characters reach over spaces, so a cue with a space in it is still one.
        spaced = (f"{cue[:at]} {cue[at:]}" for cue in self._literals for at in range(1, len(cue)))
        self._cues = sorted({*self._literals, *spaced}, key=lambda cue: (-len(cue), cue))

    def find(self, texts: Strings, emoticons: StringLists) -> NDArray[np.bool_]:
        """Whether each text has a cue of each class."""
        import polars as pl

        column = pl.Series(texts.to_arrow())
        found = np.zeros((texts.rows, len(self.classes)), np.bool_)
        if self._cues and texts.rows:
            cues = pl.DataFrame({"cue": self._literals.keys(), "class": self._literals.values()})
            cues = cues.with_columns(_marked(cues["cue"]))
            wanted = sorted(
                {*cues["cue"], *(_MARK + cues["cue"])}, key=lambda cue: (-len(cue), cue)
            )
            matches = (
                _marked(column)
                .str.extract_many(wanted, leftmost=True)
                .to_frame("cue")
                .with_row_index()
                .explode("cue", empty_as_null=False)
                .join(cues.explode("class", empty_as_null=False), on="cue")
            )
            found[matches["index"].to_numpy(), matches["class"].to_numpy()] = True
        for number, pattern in self._patterns.items():
            matched = column.str.contains(pattern)
            if matched.any():
                matched = column.str.replace_all(f"{_NEGATION}(?:{pattern})", " ").str.contains(
                    pattern
                )
            found[:, number] |= matched.to_numpy()
        for number, names in enumerate(self._emoticons):
            if names:
                found[:, number] |= emoticons.has_any(names)
        return found

    def remove(self, texts: Strings) -> Strings:
        """Each cue becomes a space. A text from which one cannot be removed becomes empty."""
        import polars as pl

        column = pl.Series(texts.to_arrow())
        rows = self._has_cue(column).arg_true()
        left = column.gather(rows)
        # Removing one cue can join the two halves of another, as in 开开心心.
        for _ in range(_MOST_REMOVALS):
            if self._cues:
                left = left.str.replace_many(self._cues, [" "] * len(self._cues), leftmost=True)
            for pattern in self._patterns.values():
                left = left.str.replace_all(pattern, " ")
            left = left.str.replace_all(" {2,}", " ").str.strip_chars(" ")
            if not self._matches(left).any():
                break
        left = left.set(self._has_cue(left), "")
        return Strings.of(column.scatter(rows, left).rechunk().to_arrow())

    def as_features(self, texts: Strings, emoticons: StringLists) -> StringLists:
        """Each row's `emoticons`, and then the `cue_name` of each class that it has a cue of."""
        import pyarrow as pa

        rows, classes = np.nonzero(self.find(texts, emoticons))
        names = Strings.of(map(cue_name, self.classes)).to_arrow().take(classes)
        owners = np.concatenate([emoticons.owners(), rows])
        order = np.argsort(owners, kind="stable")
        items = Strings.of(pa.concat_arrays([emoticons.items.to_arrow(), names]).take(order))
        return StringLists(items, frozen(np.searchsorted(owners[order], np.arange(texts.rows + 1))))

    def _has_cue(self, texts: "pl.Series") -> "pl.Series":
        return self._matches(texts) | self._matches(texts.str.replace_all(" ", "", literal=True))

    def _matches(self, texts: "pl.Series") -> "pl.Series":
        found = texts.str.contains_any(self._cues) if self._cues else texts.is_null()
        for pattern in self._patterns.values():
            found |= texts.str.contains(pattern)
        return found


def _marked(texts: "pl.Series") -> "pl.Series":
    return texts.str.replace_all(_NEGATION, "${0}" + _MARK)


def _is_latin(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _whole_word(word: str) -> str:
    import polars as pl

    start, end = (_EDGE if _is_latin(character) else "" for character in (word[0], word[-1]))
    return start + pl.escape_regex(word) + end
