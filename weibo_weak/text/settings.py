"""What the stages did to distant text, and so what must be done to any other."""

from typing import Any

import msgspec

from weibo_weak.text.features import Segmented
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.plain import from_raw
from weibo_weak.text.segmenter import tokenize


class TextSettings(msgspec.Struct, frozen=True):
    """Stored with every dataset and model, so that a default can change and they do not."""

    lexicon: Lexicon
    user_words: str = ""
    features: tuple[str, ...] = ()

    def segment(self, raw: Any) -> Segmented:
        """The one way from raw messages to tokens, for gold texts and scored ones alike."""
        plain = from_raw(raw)
        return Segmented(tokenize(plain.texts, self.user_words), plain.emoticons)
