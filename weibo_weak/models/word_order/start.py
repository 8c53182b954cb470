"""The weights from which the word-order network starts to learn."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from weibo_weak.classes import NEUTRAL
from weibo_weak.errors import TrainingError
from weibo_weak.models.network import Pretraining
from weibo_weak.models.word_order import WordOrder
from weibo_weak.network.convolution import Dense, Floats, aligned
from weibo_weak.network.threads import slices
from weibo_weak.text.buffers import Strings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.vocabulary import Vocabulary, only_emoticons

# The gates of each part of a text and each negation, in the order of network/sequences.py.
_PART_GATES = 1.0, 0.5, 1.3, 0.4, 0.7
_NEGATION_GATES = 1.0, -0.5, 0.6, 0.7
_EMBEDDING_SPREAD = 0.03
_NEUTRAL_PRIOR = 1.0
_PIECE_ROWS = 4096
# What an emoticon of the lexicon adds to the logit of its class, until rows say otherwise.
_LEXICON_WEIGHT = 2.5
# A rarer name in brackets may be anything that someone typed.
_FEWEST_EMOTICON_ROWS = 5


class Emoticons(NamedTuple):
    """A vocabulary with its emoticons, and their first weights.

    Attributes:
        rows: The row of `weights` for each emoticon of the shards, or -1.
    """

    vocabulary: Vocabulary
    weights: Floats
    rows: np.ndarray


def prior_of(classes: Sequence[str]) -> Floats:
    """With nothing to go on a text is neutral, and all other classes are even. It is not learnt."""
    return np.array([_NEUTRAL_PRIOR * (name == NEUTRAL) for name in classes], np.float32)


def first_weights(job: Pretraining, emoticons: Callable[[], Emoticons]) -> tuple[Floats, Dense]:
    """Those of `job.start`, or else random ones. The head for emoticons is always new.

    `emoticons` is called last, so another thread may work them out meanwhile.
    """
    shards, random = job.shards, np.random.default_rng(job.settings.seed)
    features, earlier = len(shards.vocabulary), job.start and job.start.network
    width = len(earlier.scales) if isinstance(earlier, WordOrder) else job.settings.width
    outputs = len(shards.classes) + min(job.settings.emoticons, len(shards.emoticons))

    def drawn(rows: int, columns: int, spread: float) -> Floats:
        """Uniform weights, which are far quicker to draw than normal ones of this spread."""
        weights = aligned(rows * columns).reshape(rows, columns)
        for some in slices(rows, _PIECE_ROWS):
            piece = random.random(dtype=np.float32, out=weights[some])
            piece -= 0.5
            piece *= spread * 12**0.5
        return weights

    embedding = drawn(features, width, _EMBEDDING_SPREAD)
    head = drawn(outputs, 6 * width, (6 * width) ** -0.5)
    if job.start and isinstance(earlier, WordOrder):
        if len(earlier.embedding) != features:
            raise TrainingError(shards.other_vocabulary())
        embedding[:] = earlier.embedding * earlier.scales
        head[: len(shards.classes)] = earlier.dense.head
        dense = earlier.dense._replace(gates=earlier.tensors()["gates"], head=head)
    else:
        gates = np.outer(np.outer(_PART_GATES, _NEGATION_GATES), np.ones(width)).astype(np.float32)
        filters, hidden = (drawn(n * width, 3 * width, (3 * width) ** -0.5) for n in (1, 3))
        dense = Dense(gates, filters, hidden, head, emoticons().weights)
    return embedding, dense


def first_emoticons(job: Pretraining) -> Emoticons:
    """Those of `job.start`, or else the common ones and the lexicon's."""
    shards, earlier = job.shards, job.start and job.start.network
    if job.start and isinstance(earlier, WordOrder):
        vocabulary, weights = job.start.vocabulary, earlier.dense.emoticons
    else:
        vocabulary, weights = _with_emoticons(job)
    found = vocabulary.bags(only_emoticons(Strings.of(shards.emoticons)))
    rows = np.full(len(shards.emoticons), -1, np.int32)
    rows[found.sizes > 0] = found.ids - len(shards.vocabulary)
    return Emoticons(vocabulary, weights, rows)


def _with_emoticons(job: Pretraining) -> tuple[Vocabulary, Floats]:
    shards = job.shards
    meanings = shards.vocabulary.text.lexicon.meanings()
    common = [name for name, rows in shards.details.emoticons if rows >= _FEWEST_EMOTICON_ROWS]
    names = list(dict.fromkeys([*common, *meanings]))
    agrees = np.equal.outer(
        np.array([meanings.get(name) for name in names], object), shards.classes
    )
    alone = only_emoticons(Strings.of(names))
    vocabulary, features = shards.vocabulary.extended(alone, [EMOTICON]), len(shards.vocabulary)
    weights = np.zeros((len(vocabulary) - features, len(shards.classes)), np.float32)
    found = vocabulary.bags(alone)
    weights[found.ids - features] = _LEXICON_WEIGHT * agrees[found.sizes > 0]
    return vocabulary, weights
