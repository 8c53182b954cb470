"""The language of a page. English is in the code, and each other language in a TOML file."""

import re
import tomllib
from functools import cache
from pathlib import Path

from weibo_weak.errors import InputError

LANGUAGES = {"en": "en", "zh": "zh-Hans"}
_NUMBER, _ANY = "{n}", "{}"
_LONGEST_NOTE = 1000


class Language:
    """Call it with an English phrase and what goes in its gaps: `{}`, or `{n}` for a number.

    >>> Language("zh")("from {n} files", "3"), Language("zh").note("Set 40 gold rows aside as dev.")
    ('来自 3 个文件', '从标注数据中留出 40 条作为验证集。')
    """

    def __init__(self, code: str) -> None:
        if code not in LANGUAGES:
            raise InputError(f"There is no language `{code}`. Give --language en or zh.")
        self.code, self.tag = code, LANGUAGES[code]
        self._phrases = _phrases(code)

    def __call__(self, phrase: str, *values: object) -> str:
        translated = self._phrases.get(phrase, phrase)
        return translated.replace(_NUMBER, _ANY).format(*values) if values else translated

    def note(self, text: str) -> str:
        """Translate a sentence whose gaps were filled long ago, such as a manifest's note.

        One that the language's file lacks stays in English.
        """
        if text in self._phrases or len(text) > _LONGEST_NOTE:
            return self(text)
        for phrase, pattern in _patterns(self.code):
            if found := pattern.fullmatch(text):
                lists = ("、".join(map(self.note, gap.split(", "))) for gap in found.groups())
                return self(phrase, *lists)
        return text


@cache
def _phrases(code: str) -> dict[str, str]:
    file = Path(__file__).with_name(f"{code}.toml")
    return {} if code == "en" else tomllib.loads(file.read_text("utf-8"))


@cache
def _patterns(code: str) -> list[tuple[str, re.Pattern[str]]]:
    """The phrases that have gaps, the longest and so most particular first."""
    gaps = {_NUMBER: r"([-+]?\d[\d,.e%-]*)", _ANY: "(.+?)"}
    found = []
    for phrase in sorted((each for each in _phrases(code) if "{" in each), key=len, reverse=True):
        parts = (gaps.get(part) or re.escape(part) for part in re.split(r"(\{n?\})", phrase))
        found.append((phrase, re.compile("".join(parts))))
    return found
