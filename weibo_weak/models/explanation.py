"""Why a text got its class: the words that weighed most, the other words, and the prior."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from weibo_weak.models.model import Model
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.vocabulary import without_emoticons

_WORDS = 5
_REST, _PRIOR = "(rest)", "(prior)"


def explain(model: Model, texts: Any) -> pa.LargeListArray:
    """For each text, `word` and `weight` pairs that add up to its score.

    The score is the log-odds of the predicted class over the others' mean. The five weightiest
    words come first, then `(rest)` and `(prior)`. A weight that rounds to 0 is left out.
    """
    network, vocabulary = model.network, model.vocabulary
    rows = vocabulary.text.segment(texts)
    logits = network.outputs(rows, vocabulary).logits
    predicted, every_row = logits.argmax(axis=1), np.arange(len(logits))

    def toward_prediction(shares: NDArray[Any], owners: NDArray[Any]) -> NDArray[Any]:
        own = shares[np.arange(len(owners)), predicted[owners]].astype(float)
        others = (shares.sum(axis=1) - own) / (len(model.classes) - 1)
        return np.asarray((own - others) / model.temperature)

    of_tokens, of_emoticons, negated = network.evidence(rows, vocabulary)
    tokens, names = rows.tokens.items.to_arrow(), rows.emoticons.items.to_arrow()
    if negated is not None:
        tokens = pc.if_else(negated, pc.utf8_replace_slice(tokens, 0, 0, "not "), tokens)
    words = pa.concat_arrays(
        [tokens, pc.replace_substring_regex(names, r"^([\pL\pN_?-]+)$", r"[\1]")]
    )
    owners = np.concatenate([rows.tokens.owners(), rows.emoticons.owners()])
    weights = toward_prediction(np.concatenate([of_tokens, of_emoticons]), owners)
    words, owners, weights = _weightiest(words, owners, weights)

    empty = network.outputs(without_emoticons(StringLists.empty(1)), vocabulary).logits
    priors = toward_prediction(np.broadcast_to(empty, logits.shape), every_row).round(2)
    rest = toward_prediction(logits, every_row) - priors - np.bincount(owners, weights, len(logits))
    extras = Strings.of([_REST, _PRIOR]).to_arrow().take(np.repeat([0, 1], len(logits)))
    owners = np.concatenate([owners, every_row, every_row])
    weights = np.concatenate([weights, rest.round(2), priors])
    order = np.argsort(owners, kind="stable")
    shown = order[weights[order] != 0]
    pairs = pa.StructArray.from_arrays(
        [pa.concat_arrays([words, extras]).take(shown), weights[shown]], ["word", "weight"]
    )
    offsets = np.searchsorted(owners[shown], np.arange(len(logits) + 1))
    return pa.LargeListArray.from_arrays(offsets, pairs)


def _weightiest(
    words: pa.Array, owners: NDArray[Any], weights: NDArray[Any]
) -> tuple[pa.Array, NDArray[Any], NDArray[Any]]:
    found = (
        pa.table({"row": owners, "word": words, "weight": weights})
        .group_by(["row", "word"], use_threads=False)
        .aggregate([("weight", "sum")])
    )
    owners, weights = found["row"].to_numpy(), found["weight_sum"].to_numpy().round(2)
    order = np.lexsort((-abs(weights), owners))
    place_in_row = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    best = order[place_in_row < _WORDS]
    return found["word"].combine_chunks().take(best), owners[best], weights[best]
