"""Giving the emoticons of a network with three sentiments the meanings of a lexicon."""

import numpy as np

from weibo_weak.models.word_order import WordOrder
from weibo_weak.text.buffers import Strings
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons

# What an emoticon of the lexicon adds to the log-odds at least: enough to decide a few words.
_LEAST_LEAD = 3.5


def with_lexicon(network: WordOrder, vocabulary: Vocabulary, lexicon: Lexicon) -> WordOrder:
    """The lexicon counts for more than what the network has learnt about an emoticon."""
    meanings = dict.fromkeys(lexicon.unreliable, 0) | lexicon.signs()
    found = network.encode(only_emoticons(Strings.of(list(meanings))), vocabulary).emoticons
    emoticons = network.dense.emoticons.copy()
    signs, learnt = np.array([*meanings.values()])[found.sizes > 0], emoticons[found.ids]
    lacking = np.maximum(_LEAST_LEAD - signs * (learnt[:, 2] - learnt[:, 0]), 0)
    raised = np.outer(signs * lacking / 2, [-1, 0, 1])
    emoticons[found.ids] = (signs != 0)[:, None] * learnt + raised
    return network.replacing(emoticons=emoticons)
