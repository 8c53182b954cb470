"""The words that weighed most in a prediction."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.model.model import Model
from weibo_weak.network.networks import Shallow, bag_scales
from weibo_weak.text.buffers import StringLists, Strings, frozen
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import only_emoticons, without_emoticons

_WORDS = 5


def explain(model: Model, texts: Any) -> pl.Series:
    """For each text, up to five `word` and `weight` pairs, the weightiest first.

    A weight is the log-odds that a word adds to the predicted class over the others' mean. It
    covers the word's characters, and half of what it adds together with each neighbour.
    """
    rows = model.vocabulary.text.segment(texts)
    bags = model.vocabulary.bags(rows)
    predicted = model.network.logits(bags).argmax(axis=1)
    scales = bag_scales(bags) if isinstance(model.network, Shallow) else np.ones(bags.rows)
    others = len(model.classes) - 1

    def weigh(items: StringLists, evidence: NDArray[Any], pattern: str) -> pl.DataFrame:
        row = items.owners()
        own = evidence[np.arange(len(row)), predicted[row]]
        weight = (own - (evidence.sum(axis=1) - own) / others) * scales[row] / model.temperature
        columns = {"row": row, "word": items.items.to_arrow(), "weight": weight.astype(float)}
        return pl.DataFrame(columns).with_columns(word=pl.format(pattern, "word"))

    weighed = [
        weigh(rows.tokens, _word_evidence(model, rows.tokens), "{}"),
        weigh(rows.emoticons, _evidence(model, only_emoticons(rows.emoticons.items)), "[{}]"),
    ]
    best = (
        pl.concat(weighed)
        .group_by("row", "word")
        .agg(pl.col("weight").mean().round(2))
        .filter(pl.col("weight").abs() > 0)
        .sort("row", pl.col("weight").abs(), "word", descending=[False, True, False])
        .group_by("row")
        .agg(words=pl.struct("word", "weight").head(_WORDS))
    )
    every_row = pl.DataFrame({"row": np.arange(bags.rows)})
    return every_row.join(best, on="row", how="left", maintain_order="left")["words"].fill_null([])


def _evidence(model: Model, rows: Segmented) -> NDArray[Any]:
    return model.network.evidence(model.vocabulary.bags(rows))


def _word_evidence(model: Model, tokens: StringLists) -> NDArray[Any]:
    words: Strings = tokens.items
    alone = _evidence(model, without_emoticons(StringLists.of_one(words)))
    total = alone.copy()
    for parity in (0, 1):
        starts = np.arange(parity, words.rows + 1, 2, dtype=np.int64)
        first = starts[:-1]
        if isinstance(model.network, Shallow) and len(first):
            pairs = _evidence(model, without_emoticons(StringLists(words, frozen(starts))))
            shared = (pairs - alone[first] - alone[first + 1]) / 2
            shared[np.isin(first + 1, tokens.offsets)] = 0
            total[first] += shared
            total[first + 1] += shared
    return total
