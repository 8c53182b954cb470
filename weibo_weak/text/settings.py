"""What the stages did to distant text, and so what must be done to any other."""

from functools import cached_property
from typing import Any, Self

import msgspec

from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.emoji import split_emoji
from weibo_weak.text.features import Segmented
from weibo_weak.text.folding import Folding
from weibo_weak.text.grammar import Grammar
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import clean, without_link_stubs
from weibo_weak.text.plain import make_plain
from weibo_weak.text.rules import RuleMatcher
from weibo_weak.text.segmenter import tokenize


class TextSettings(msgspec.Struct, frozen=True, dict=True):
    """Stored with every dataset and model, so that a default can change and they do not.

    Only a network that reads word order has `folding` and `grammar`.
    With `emoji`, Unicode emoji count as emoticons. Otherwise they are characters like any other.
    A model that `keeps_link_stubs` learnt captions such as O网页链接 as words, and also the rarer
    spellings of markers, such as `//:`.
    """

    lexicon: Lexicon
    user_words: str = ""
    features: tuple[str, ...] = ()
    emoji: bool = False
    folding: Folding | None = None
    grammar: Grammar | None = None
    keeps_link_stubs: bool = True

    def for_word_order(self) -> Self:
        """These settings, with today's folding and grammar."""
        folding = Folding.current()
        user_words = folding.apply(Strings.of([self.user_words])).to_list()[0]
        return msgspec.structs.replace(
            self, user_words=user_words, folding=folding, grammar=Grammar.current()
        )

    def cuts_like(self, other: Self) -> bool:
        """Whether both give the same tokens, in the same states."""
        mine, theirs = ((each.user_words, each.folding, each.grammar) for each in (self, other))
        return mine == theirs

    def cut(self, plain: Strings) -> StringLists:
        """The tokens of distant texts, which are plain already."""
        if self.folding:
            plain = make_plain(self.folding.apply(plain)).texts
        return tokenize(plain, self.user_words)

    def segment(self, raw: Any) -> Segmented:
        """The one way from raw messages to tokens, for gold texts and scored ones alike."""
        own, quoted = clean(Strings.of(raw), variants=not self.keeps_link_stubs)
        if not self.keeps_link_stubs:
            own, quoted = without_link_stubs(own), without_link_stubs(quoted)
        if self.folding:
            own, quoted = self.folding.apply(own), self.folding.apply(quoted)
        texts, emoticons, _ = make_plain(own, quoted)
        if self.lexicon.rules:
            emoticons = self._rules.as_features(texts, emoticons)
        if self.emoji:
            texts, emoticons = split_emoji(texts, emoticons)
        return Segmented(tokenize(texts, self.user_words), emoticons)

    @cached_property
    def _rules(self) -> RuleMatcher:
        return RuleMatcher(self.lexicon.rules, self.lexicon.aliases)
