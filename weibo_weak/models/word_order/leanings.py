"""What an emoticon outside the lexicon says, judged by the texts that it comes with."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.models.word_order import Encoded, WordOrder
from weibo_weak.models.word_order.start import Emoticons
from weibo_weak.network.bags import Bags
from weibo_weak.network.convolution import Floats
from weibo_weak.network.sequences import Sequences
from weibo_weak.network.softmax import softmax
from weibo_weak.network.threads import Crew
from weibo_weak.training.shards import Batch, Shards

# An emoticon seen this many times is given half of the leaning that its rows suggest.
_DOUBT = 30
_MOST_SHARDS = 8
# So many rows give the mean score of an emoticon's texts to about 0.01, and of all to about 0.005.
_ROWS_FOR_EACH, _ROWS_FOR_ALL = 512, 4096


class _Sample(NamedTuple):
    """Some texts of one shard. The emoticon `ids[i]` is in text `owners[i]`.

    Attributes:
        stands_for: How many of the shard's uses of that emoticon each of these stands for.
    """

    texts: Sequences
    owners: NDArray[np.int64]
    ids: NDArray[np.int32]
    stands_for: NDArray[np.float64]


class Leanings:
    """Keeps a few texts for each emoticon as the first shards go by, to score them later.

    Attributes:
        shards: How many of the first shards it must be given.
    """

    def __init__(self, shards: Shards, start: Emoticons) -> None:
        lexicon, self.shards = start.vocabulary.text.lexicon, min(shards.count, _MOST_SHARDS)
        listed = [*lexicon.meanings(), *lexicon.unreliable]
        self._rows = start.rows
        self._is_free = (start.rows >= 0) & ~np.isin(shards.emoticons, listed)
        self._samples: dict[int, _Sample] = {}

    def note(self, batch: Batch, place: int) -> None:
        """Take in the shard at this `place`. It is shuffled, so its first rows are a sample."""
        if place >= self.shards:
            return
        assert batch.sequences is not None
        emoticons = batch.emoticons.only(self._is_free[batch.emoticons.ids])
        order, uses = np.argsort(emoticons.ids, kind="stable"), np.bincount(emoticons.ids)
        most = _ROWS_FOR_EACH // self.shards
        first = order[np.arange(len(order)) - np.repeat(uses.cumsum() - uses, uses) < most]
        owners, ids = emoticons.owners()[first], emoticons.ids[first]
        rows = np.union1d(np.arange(min(emoticons.rows, _ROWS_FOR_ALL // self.shards)), owners)
        texts, stands_for = batch.sequences.take(rows), np.maximum(1, uses[ids] / most)
        self._samples[place] = _Sample(texts, rows.searchsorted(owners), ids, stands_for)

    def write(self, weights: Floats, network: WordOrder, crew: Crew) -> None:
        """Overwrite the `weights` of each emoticon outside the lexicon."""

        def score(sample: _Sample) -> NDArray[np.float64]:
            return softmax(network.logits(Encoded(sample.texts, Bags.empty(sample.texts.rows))))

        samples = [self._samples[place] for place in range(self.shards)]
        sums, everything = np.zeros((len(self._rows), weights.shape[1])), 0.0
        for sample, chances in zip(samples, crew.map(score, samples), strict=True):
            np.add.at(sums, sample.ids, chances[sample.owners] * sample.stands_for[:, None])
            everything += chances[: _ROWS_FOR_ALL // self.shards].sum(axis=0)
        usual = everything / np.sum(everything)
        shares = (sums + _DOUBT * usual) / (sums.sum(axis=1, keepdims=True) + _DOUBT)
        weights[self._rows[self._is_free]] = np.log(shares / usual)[self._is_free]
