"""Labels from bracket emoticons such as `[哈哈]`."""

import pyarrow as pa

from weibo_weak.classes import POLARITIES
from weibo_weak.labelling.meanings import dated_polarities
from weibo_weak.labelling.sources import Source, Texts, Votes
from weibo_weak.text.buffers import Strings
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import Flags
from weibo_weak.text.plain import may_have_emoticons

_RETIRED = ("呵呵", "挖鼻屎")


class Emoticons(Source):
    """A text with emoticons of only one side of the lexicon has that polarity.

    It removes nothing, since a plain text never has emoticons.
    """

    name, cue, undecided = "emoticons", "emoticon", "emoticons of both polarities"
    classes = POLARITIES
    uses_pictures = True

    def might_label(self, texts: Strings, messages: pa.Table) -> Flags:
        return may_have_emoticons(texts)

    def vote(self, texts: Texts) -> Votes:
        names = texts.emoticons.searchable()
        sides = dated_polarities(names, texts, self.lexicon)
        # The site shows no picture for a retired name or another spelling, only the name in
        # brackets. So a crawler that drops all pictures still keeps those.
        remnant_names = {*Lexicon.load().aliases, *_RETIRED}
        signs = {*self.lexicon.signs(), *self.lexicon.signs(len(self.lexicon.periods))}
        remnants = (sides[:, 0] | sides[:, 1]) & ~names.has_any(signs - remnant_names)
        return Votes.of(sides, int(remnants.sum()))
