"""Labels from Unicode emoji such as 👍."""

import msgspec
import pyarrow as pa

from weibo_weak.classes import POLARITIES
from weibo_weak.labelling.meanings import dated_polarities
from weibo_weak.labelling.sources import Source, Texts, Votes
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.emoji import may_have_emoji, split_emoji
from weibo_weak.text.markup import Flags
from weibo_weak.text.settings import TextSettings


class Emoji(Source):
    """A text with emoji of only one side of the lexicon has that polarity.

    Every emoji leaves the text and joins its emoticons, so pretraining learns to predict it.
    """

    name, cue, undecided = "emoji", "emoji", "emoji of both polarities"
    classes = POLARITIES
    uses_pictures = True

    def might_label(self, texts: Strings, messages: pa.Table) -> Flags:
        return may_have_emoji(texts)

    def vote(self, texts: Texts) -> Votes:
        _, emoji = split_emoji(texts.plain, StringLists.empty(texts.plain.rows))
        return Votes.of(dated_polarities(emoji.searchable(), texts, self.lexicon))

    def remove_cues(self, texts: Texts) -> Texts:
        plain, emoticons = split_emoji(texts.plain, texts.emoticons)
        return texts._replace(plain=plain, emoticons=emoticons)

    def for_scoring(self, text: TextSettings) -> TextSettings:
        return msgspec.structs.replace(text, emoji=True)
