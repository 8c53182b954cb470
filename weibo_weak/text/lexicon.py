"""Which emoticons are positive, which negative, and which are spellings of another."""

import json
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import RecipeError
from weibo_weak.recipe import read_toml
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.plain import make_plain


class Lexicon(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Emoticon names, in lower case and without brackets.

    An `unreliable` one has drifted too far for a dump to say what it means now. It counts for
    nothing in a scored text until gold gives it a weight.
    """

    positive: tuple[str, ...]
    negative: tuple[str, ...]
    aliases: dict[str, str] = {}
    unreliable: tuple[str, ...] = ()

    @classmethod
    def load(cls, lexicon: str | Path = "default") -> "Lexicon":
        """Read `default`, `paper` or a TOML file.

        >>> Lexicon.load().signs()["淚"]
        -1
        """
        named = lexicon in ("default", "paper")
        path = Path(__file__).parent / "lexicons" / f"{lexicon}.toml" if named else Path(lexicon)
        if not path.is_file():
            raise RecipeError(f"{lexicon}: no such lexicon. Give a TOML file, default or paper.")
        try:
            written = msgspec.convert(read_toml(path), cls)
        except msgspec.ValidationError as error:
            raise RecipeError(f"{path}: {error}.") from None
        found = cls(
            tuple(_name(path, name) for name in written.positive),
            tuple(_name(path, name) for name in written.negative),
            {_name(path, alias): _name(path, name) for alias, name in written.aliases.items()},
            tuple(_name(path, name) for name in written.unreliable),
        )
        sides = [
            {found.aliases.get(name, name) for name in side}
            for side in (found.positive, found.negative)
        ]
        if both := sorted(sides[0] & sides[1]):
            raise RecipeError(f"{path}: [{both[0]}] is both positive and negative. Keep one.")
        return found

    def signs(self) -> dict[str, int]:
        """1 or -1 for every spelling that has a polarity."""
        signs = dict.fromkeys(self.positive, 1) | dict.fromkeys(self.negative, -1)
        signs = {self.aliases.get(name, name): sign for name, sign in signs.items()}
        return signs | {alias: signs[to] for alias, to in self.aliases.items() if to in signs}

    def sides(self, emoticons: StringLists) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Whether each row has a positive emoticon, and whether it has a negative one."""
        signs = self.signs()
        positive, negative = ([name for name in signs if signs[name] == s] for s in (1, -1))
        return emoticons.has_any(positive), emoticons.has_any(negative)

    def to_toml(self) -> str:
        """The text of a lexicon file."""
        lines = [
            f"positive = {_quoted(self.positive)}",
            f"negative = {_quoted(self.negative)}",
            f"unreliable = {_quoted(self.unreliable)}",
            "\n[aliases]",
            *(f"{_quoted(alias)} = {_quoted(name)}" for alias, name in self.aliases.items()),
        ]
        return "\n".join(lines) + "\n"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _name(path: Path, written: str) -> str:
    found = make_plain(Strings.of([f"[{written.strip('[] ')}]"])).emoticons.items.to_list()
    if len(found) != 1:
        raise RecipeError(
            f"{path}: {written!r} cannot be an emoticon. A name is the 1 to 12 Han characters, "
            "letters or digits between the brackets of one such as [哈哈]."
        )
    return found[0]
