"""Fine-tuning the word-order network: a regression moves its head and its emoticons' weights."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from weibo_weak.models.model import Model
from weibo_weak.models.network import Tuned
from weibo_weak.models.word_order import Encoded, WordOrder
from weibo_weak.models.word_order.start import prior_of
from weibo_weak.network.convolution import emoticon_scales
from weibo_weak.network.regression import Problem, solve
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.training.gold import GoldRows, Prepared

# The prior variance of a typical row's logit that comes from the head, and from one emoticon.
_HEAD_VARIANCE, _EMOTICON_VARIANCE = 2.0, 1.0
# The classes that the network has already start at this share of their weights.
_TRUST = 0.7


def finetune(model: Model, network: WordOrder, gold: Prepared, settings: FinetuneSettings) -> Tuned:
    """Nothing is chosen on dev, which only calibrates."""
    tuned = _fit(model, network, gold.train, gold.classes, settings.freedom)
    logits = tuned.logits(_encoded(model, network, gold.dev))
    if settings.refit and gold.dev:
        tuned = _fit(model, network, gold.train + gold.dev, gold.classes, settings.freedom)
    return Tuned(model.vocabulary, tuned, logits, {}, [])


def _encoded(model: Model, network: WordOrder, gold: GoldRows) -> Encoded:
    return network.encode(model.vocabulary.text.segment(gold.texts), model.vocabulary)


def _fit(
    model: Model, network: WordOrder, gold: GoldRows, classes: Sequence[str], freedom: float
) -> WordOrder:
    carried = _TRUST * np.equal.outer(classes, model.classes)
    head, emoticons = carried @ network.dense.head, network.dense.emoticons @ carried.T
    start = network.replacing(head=head, emoticons=emoticons, prior=prior_of(classes))
    rows = _encoded(model, network, gold)
    summaries, bags = start.summaries(rows).astype(float), rows.emoticons
    # No feature is centred, since the network has no bias that could take the mean.
    gains = np.sqrt(freedom * _HEAD_VARIANCE / summaries.shape[1] / (summaries.var(axis=0) + 1e-3))
    values = emoticon_scales(*rows)[bags.owners()]
    present = sparse.csr_array((values, *bags), (bags.rows, len(emoticons)))
    spreads = np.full(emoticons.shape, np.sqrt(freedom * _EMOTICON_VARIANCE))
    offsets, labels = start.logits(rows).astype(float), gold.positions(classes)
    of_head, of_emoticons = solve(Problem(offsets, gains * summaries, present, spreads, labels))
    return start.replacing(head=head + gains * of_head.T, emoticons=emoticons + of_emoticons)
