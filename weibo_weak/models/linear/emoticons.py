"""What the emoticons, emoji and rules' cues of a scored text say before gold has corrected them.

They were taken out of the distant texts, so pretraining gives them no weight of their own.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weibo_weak.classes import POLARITIES
from weibo_weak.models.linear import Linear
from weibo_weak.network.softmax import softmax
from weibo_weak.text.buffers import Strings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons
from weibo_weak.training.shards import Batch

# What an emoticon of the lexicon adds to its class's lead, in the sum of a bag's weights. Divided
# by the root of the bag's size, it decides a text of a few words and only tilts a long one.
_WEIGHT = 14.0
# An emoticon seen this many times is given half of the leaning that its rows suggest.
_DOUBT = 30


def leanings(network: Linear, rows: Batch, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """For each class, from -1/2 to 1/2: how the texts that each emoticon comes with are scored.

    The ends of the scale are the mean scores of the other classes' rows, and of the class's own.
    """
    scores = softmax(network.logits(rows.features))
    ids, owners = rows.emoticons.ids, rows.emoticons.owners()
    seen = np.bincount(ids, minlength=len(names))
    found = np.zeros((len(names), scores.shape[1]))
    for label, column in enumerate(scores.T):
        own, others = (
            column[rows.labels == label],
            column[(rows.labels != label) & (rows.labels >= 0)],
        )
        if len(own) and len(others):
            middle = others.mean() + (own.mean() - others.mean()) / scores.shape[1]
            relative = (column - middle) / max(own.mean() - others.mean(), 0.1)
            found[:, label] = np.bincount(ids, relative[owners], len(names)) / (seen + _DOUBT)
    return dict(zip(names, found.clip(-0.5, 0.5), strict=True))


def with_emoticons(
    vocabulary: Vocabulary,
    network: Linear,
    classes: Sequence[str] = POLARITIES,
    learnt: Mapping[str, NDArray[Any]] = {},
) -> tuple[Vocabulary, Linear]:
    """Add emoticons as features of the skip path. The lexicon outranks what was `learnt`."""
    lexicon = vocabulary.text.lexicon
    one_class = dict(zip(classes, np.eye(len(classes)) - 1 / len(classes), strict=True))
    meanings = lexicon.meanings()
    weights = {name: leaning for name, leaning in learnt.items() if name not in lexicon.unreliable}
    weights |= {name: one_class[label] for name, label in meanings.items() if label in classes}
    weights = {name: each for name, each in weights.items() if each.any()}
    names = only_emoticons(Strings.of(list(weights)))
    vocabulary = vocabulary.extended(names, [EMOTICON])
    skip = np.pad(network.skip, ((0, len(vocabulary) - len(network.skip)), (0, 0)))
    found = vocabulary.bags(names)
    rows = np.reshape(list(weights.values()), (-1, len(classes)))
    skip[found.ids] = _WEIGHT * rows[found.sizes > 0]
    return vocabulary, network.replacing(skip, network.bias)
