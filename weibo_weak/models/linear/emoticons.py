"""What the emoticons of a scored text say before any gold has corrected them."""

from collections.abc import Mapping, Sequence

import numpy as np

from weibo_weak.models.linear import Linear
from weibo_weak.network.softmax import softmax
from weibo_weak.text.buffers import Strings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons
from weibo_weak.training.shards import Batch

# What an emoticon of the lexicon adds to the sum of a bag's weights. Divided by the root of the
# bag's size, it decides a text of a few words and only tilts a long one.
_WEIGHT = 14.0
# An emoticon seen this many times is given half of the leaning that its rows suggest.
_DOUBT = 30


def leanings(network: Linear, rows: Batch, names: Sequence[str]) -> dict[str, float]:
    """From -1 to 1: how the texts that each emoticon comes with are scored.

    The ends of the scale are the mean scores of the two classes.
    """
    scores = softmax(network.logits(rows.features))[:, 1]
    if not {0, 1} <= set(rows.labels.tolist()):
        return {}
    low, high = (scores[rows.labels == label].mean() for label in (0, 1))
    relative = (2 * scores - low - high) / max(high - low, 0.1)
    ids = rows.emoticons.ids
    sums = np.bincount(ids, relative[rows.emoticons.owners()], len(names))
    means = np.clip(sums / (np.bincount(ids, minlength=len(names)) + _DOUBT), -1, 1)
    return dict(zip(names, means.tolist(), strict=True))


def with_emoticons(
    vocabulary: Vocabulary, network: Linear, learnt: Mapping[str, float] = {}
) -> tuple[Vocabulary, Linear]:
    """Add emoticons as features of the skip path. The lexicon outranks what was `learnt`."""
    lexicon = vocabulary.text.lexicon
    signs = {**learnt, **dict.fromkeys(lexicon.unreliable, 0), **lexicon.signs()}
    signs = {name: sign for name, sign in signs.items() if sign}
    names = only_emoticons(Strings.of(list(signs)))
    vocabulary = vocabulary.extended(names, [EMOTICON])
    skip = np.pad(network.skip, ((0, len(vocabulary) - len(network.skip)), (0, 0)))
    skip[vocabulary.bags(names).ids] = np.outer(list(signs.values()), [-_WEIGHT / 2, _WEIGHT / 2])
    return vocabulary, network.replacing(skip, network.bias)
