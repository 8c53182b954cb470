"""The words that weighed most in a prediction."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weibo_weak.models.model import Model

_WORDS = 5


def explain(model: Model, texts: Any) -> pa.LargeListArray:
    """For each text, up to five `word` and `weight` pairs, the weightiest first.

    A weight is the log-odds that a word adds to the predicted class over the others' mean.
    """
    rows = model.vocabulary.text.segment(texts)
    predicted = model.network.outputs(rows, model.vocabulary).logits.argmax(axis=1)
    evidence = np.concatenate(model.network.evidence(rows, model.vocabulary))
    owners = np.concatenate([rows.tokens.owners(), rows.emoticons.owners()])
    own = evidence[np.arange(len(owners)), predicted[owners]]
    weights = (own - (evidence.sum(axis=1) - own) / (len(model.classes) - 1)) / model.temperature
    names = rows.emoticons.items.to_arrow()
    emoticons = pc.replace_substring_regex(names, r"^([\pL\pN_?-]+)$", r"[\1]")
    words = pa.concat_arrays([rows.tokens.items.to_arrow(), emoticons])
    found = (
        pa.table({"row": owners, "word": words, "weight": weights.astype(float)})
        .group_by(["row", "word"], use_threads=False)
        .aggregate([("weight", "mean")])
    )
    owners, weights = found["row"].to_numpy(), found["weight_mean"].to_numpy().round(2)
    order = np.lexsort((-abs(weights), owners))
    place_in_row = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    best = order[(place_in_row < _WORDS) & (weights[order] != 0)]
    pairs = pa.StructArray.from_arrays(
        [found["word"].combine_chunks().take(best), weights[best]], ["word", "weight"]
    )
    offsets = np.searchsorted(owners[best], np.arange(len(predicted) + 1))
    return pa.LargeListArray.from_arrays(offsets, pairs)
