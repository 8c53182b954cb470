"""Fine-tuning the joint model, as one softmax regression with a Gaussian prior.

Its inputs are the network's pooled features, the start's own logits, the dump's hidden layer, words
for emotions, the emoticons, and the bag of features. The result is linear in all of them, so they
fold back into one head and one skip path. There is no intercept: one that is fitted on long texts
misleads on short ones.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from weibo_weak.classes import NEUTRAL, POLARITIES, SENTIMENTS
from weibo_weak.models.joint import Joint, base_of
from weibo_weak.models.joint.emoticons import with_lexicon
from weibo_weak.models.joint.emotions import emotion_of_each_feature
from weibo_weak.models.linear import FIRST_LAYER, bag_scales, project
from weibo_weak.models.model import Model
from weibo_weak.models.network import Tensors, Tuned
from weibo_weak.models.word_order import WordOrder
from weibo_weak.network.convolution import emoticon_scales
from weibo_weak.network.regression import Matrix, Problem, solve
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.text.buffers import Strings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.gold import GoldRows, Prepared
from weibo_weak.training.skip_path import SkipInputs, squared_leanings, with_gold_features

# The prior variance that each input gives a typical row's logit.
_POOLED_VARIANCE, _HIDDEN_VARIANCE, _EMOTICON_VARIANCE = 3.5, 1.0, 1.0
# That of the skip path, with two classes. With more, the ratios of the gold are noisier: each
# weight then moves less, and depends less on its ratio.
_SKIP_VARIANCE = 12.0
# That of the weight which all the words for one emotion share.
_EMOTION_VARIANCE = 60.0
# An emoticon that the network lacks is in the bag, where its input is several times smaller.
_NEW_EMOTICON_VARIANCE = 30.0
# That of the start's logits. It matters most where the gold's classes have other names.
_KNOWN_CLASS_VARIANCE, _NEW_CLASS_VARIANCE = 0.03, 1.0
# Beside its ratio in the gold, a weight may move by this much, and this much of its leaning.
_LEAST_REASON, _LEANING_REASON = 0.7, 0.5
# A class that the start has already begins at this share of its logits, unless gold taught it.
_TRUST = 0.85
# Model-written sentences on which the gold should change nothing. They keep negation, contrast,
# slang and English, of which a few hundred gold rows show too little.
_ANCHORS = Path(__file__).with_name("anchors.txt")
_ANCHOR_WEIGHT = 0.2
# Enough for a text with nothing to go on to be neutral, even if that class is rare in the gold.
_NEUTRAL_LEAD = 1.2


class _Start(NamedTuple):
    """What the start knows, as logits that are linear in the inputs. A class may come twice.

    Attributes:
        head: Outputs by pooled features.
        emoticons: Emoticons by outputs.
        skip: Features by outputs. Later outputs may be absent, and are then zero.
        carried: Outputs by the gold's classes: how much of each a class begins with.
    """

    head: NDArray[Any]
    emoticons: NDArray[Any]
    skip: NDArray[Any]
    carried: Matrix


class _Embedding(NamedTuple):
    """Feature `i` has row `rows[i]` of `table`, unless that is -1. `inputs` include the `gain`."""

    table: NDArray[Any]
    rows: NDArray[Any]
    gain: float
    inputs: Matrix


def finetune_word_order(
    model: Model, order: WordOrder, gold: Prepared, settings: FinetuneSettings
) -> Tuned:
    """A word-order network becomes a joint one, whose skip path starts empty."""
    base: Tensors = {}
    if model.classes == SENTIMENTS:
        order = with_lexicon(order, model.vocabulary, model.vocabulary.text.lexicon)
        base = base_of(order, model.temperature)
    return finetune(model, Joint.of(order, np.zeros(order.shape), base, {}), gold, settings)


def finetune(model: Model, network: Joint, gold: Prepared, settings: FinetuneSettings) -> Tuned:
    """Nothing is chosen on dev, which only calibrates."""
    vocabulary, tuned = _fit(model, network, gold.train, gold.classes, settings.freedom)
    logits = tuned.outputs(vocabulary.text.segment(gold.dev.texts), vocabulary).logits
    if settings.refit and gold.dev:
        del vocabulary, tuned  # With many classes, two models would not fit beside the solver.
        everything = gold.train + gold.dev
        vocabulary, tuned = _fit(model, network, everything, gold.classes, settings.freedom)
    return Tuned(vocabulary, tuned, logits, {}, [])


def _start(model: Model, network: Joint, classes: Sequence[str]) -> _Start:
    dense, scale = network.order.dense, 1 / model.temperature
    head, emoticons = scale * dense.head, scale * dense.emoticons
    carried = (1 if len(model.seen) else _TRUST) * np.equal.outer(model.classes, classes)
    if network.base and model.classes != SENTIMENTS:
        head = np.concatenate([head, network.base["head"]])
        emoticons = np.concatenate([emoticons, network.base["emoticons"]], axis=1)
        lacking = np.equal.outer(SENTIMENTS, classes) & ~carried.any(axis=0)
        carried = np.concatenate([carried, _TRUST * lacking])
    return _Start(head, emoticons, np.float32(scale) * network.bag.skip, carried)


def _embeddings(
    network: Joint, vocabulary: Vocabulary, bags: SkipInputs, size: int, with_emotions: bool
) -> list[_Embedding]:
    """The dump's hidden layer and the words for emotions. The first `size` bags are the gold."""
    found = []
    if network.dump:
        table, rows = network.dump[FIRST_LAYER], np.full(len(vocabulary), -1)
        rows[: len(network.dump["rows"])] = network.dump["rows"]
        hidden = bags.times(table, rows[bags.ids])
        gain = np.sqrt(_HIDDEN_VARIANCE / max(hidden[:size].var(axis=0).sum(), 1e-4))
        found.append(_Embedding(table, rows, gain, gain * hidden))
    if with_emotions:
        rows, count = emotion_of_each_feature(vocabulary)
        table, gain = np.eye(count), np.sqrt(_EMOTION_VARIANCE)
        found.append(_Embedding(table, rows, gain, gain * bags.times(table, rows[bags.ids])))
    return found


def _fit(
    model: Model, network: Joint, gold: GoldRows, classes: Sequence[str], freedom: float
) -> tuple[Vocabulary, Joint]:
    text, size, order = model.vocabulary.text, len(gold), network.order
    vocabulary = with_gold_features(
        model.vocabulary, text.segment(gold.anonymous_texts), len(classes)
    )
    start = _start(model, network, classes)
    knows_classes = start.carried.any(axis=0).all()
    is_anchored = knows_classes and set(classes) <= set(SENTIMENTS)
    anchors = Strings.of(_ANCHORS.read_text("utf-8").splitlines() if is_anchored else [])
    rows = text.segment(pa.concat_arrays([gold.anonymous_texts, anchors.to_arrow()]))

    encoded, bags = order.encode(rows, vocabulary), vocabulary.bags(rows)
    pooled, inputs = order.summaries(encoded).astype(float), SkipInputs.of(bags, bag_scales(bags))
    emoticons = SkipInputs.of(encoded.emoticons, emoticon_scales(*encoded))
    logits = pooled @ start.head.T + emoticons.times(start.emoticons)
    logits[:, : start.skip.shape[1]] += inputs.times(start.skip)
    embeddings = _embeddings(network, vocabulary, inputs, size, with_emotions=not is_anchored)

    # No input is centred, since there is no intercept to take the mean. The floors keep an input
    # that hardly varies in the gold from being blown up.
    of_logits = _KNOWN_CLASS_VARIANCE if knows_classes else _NEW_CLASS_VARIANCE
    pooled_gains = np.sqrt(_POOLED_VARIANCE / pooled.shape[1] / (pooled[:size].var(axis=0) + 1e-3))
    logit_gain = np.sqrt(of_logits / max(logits[:size].var(axis=0).sum(), 0.1))
    blocks = [pooled_gains * pooled, logit_gain * logits, *(each.inputs for each in embeddings)]

    wanted = np.full((rows.tokens.rows, len(classes)), _ANCHOR_WEIGHT / len(classes))
    wanted[:size] = np.eye(len(classes))[gold.positions(classes)]
    inputs = inputs.movable(size, len(classes))
    variances = np.concatenate(
        [
            _skip_variances(model, start, inputs, wanted[:size], vocabulary, order.shape[0]),
            np.full((len(emoticons.ids), len(classes)), _EMOTICON_VARIANCE),
        ]
    )
    prior = is_anchored * _NEUTRAL_LEAD * np.equal(classes, NEUTRAL) + gold.log_shares(classes)
    offsets = logits @ start.carried + prior
    offsets[size:] = 0
    matrix = sparse.hstack([inputs.matrix, emoticons.matrix], "csr")
    ends, stacked = np.cumsum([block.shape[1] for block in blocks]), np.hstack(blocks)
    stacked *= np.sqrt(freedom)
    del blocks, pooled, logits, encoded, bags, rows
    dense, change = solve(Problem(offsets, stacked, matrix, np.sqrt(freedom * variances), wanted))
    del offsets, stacked, matrix, variances, wanted

    of_pooled, of_start, *of_embeddings = np.split(np.sqrt(freedom) * dense, ends[:-1])
    carried = start.carried + logit_gain * of_start
    named = start.emoticons @ carried
    named[emoticons.ids] += change[len(inputs.ids) :]
    skip = np.zeros((len(vocabulary), len(classes)), np.float32)
    np.matmul(
        start.skip, carried[: start.skip.shape[1]].astype(np.float32), skip[: len(start.skip)]
    )
    skip[inputs.ids] += change[: len(inputs.ids)]
    for each, weights in zip(embeddings, of_embeddings, strict=True):
        for some in np.array_split(np.flatnonzero(each.rows >= 0), 16):
            skip[some] += project(each.table[each.rows[some]], each.gain * weights)
    head = carried.T @ start.head + pooled_gains * of_pooled.T
    order = order.replacing(head=head, emoticons=named, prior=prior)
    return vocabulary, Joint.of(order, skip, network.base, network.dump)


def _skip_variances(
    model: Model,
    start: _Start,
    inputs: SkipInputs,
    wanted: Matrix,
    vocabulary: Vocabulary,
    known: int,
) -> Matrix:
    """The first `known` features are the network's, which has its own weights for emoticons."""
    signs = np.equal.outer(model.classes, POLARITIES) @ np.array([-1, 1], np.float32)
    polarity = np.pad(start.skip @ signs, (0, len(vocabulary) - len(start.skip)))
    leanings = squared_leanings(polarity[inputs.ids], polarity[polarity != 0])
    noise = min(wanted.shape[1] / 2, 3)
    reasons = _LEAST_REASON * noise + _LEANING_REASON * leanings
    variances = _SKIP_VARIANCE / noise * inputs.variances(wanted, reasons, vocabulary)
    is_new_emoticon = vocabulary.of_kind(EMOTICON)[inputs.ids] & (inputs.ids >= known)
    variances[is_new_emoticon] = _NEW_EMOTICON_VARIANCE
    return variances
