"""Fine-tuning the linear model: a new head on its hidden layer, and a skip path for the gold.

Both are fitted together as one softmax regression. Its prior plays the part of equation 4: each
weight is pulled toward its pretrained value, the less the more reason there is for it to move.
"""

from collections.abc import Sequence

import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.models.linear import Linear, bag_scales, project
from weibo_weak.models.model import Model
from weibo_weak.models.network import Tuned
from weibo_weak.network.regression import Problem, solve
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.gold import GoldRows, Prepared
from weibo_weak.training.skip_path import SkipInputs, squared_leanings, with_gold_features

# The prior variance of a typical row's logit that comes from the skip path, from the head, and
# from the pretrained polarity. The last carries the lexicon over to classes of other names.
_SKIP_VARIANCE, _HEAD_VARIANCE, _POLARITY_VARIANCE = 50.0, 2.0, 0.1
_EMOTICON_VARIANCE = 60.0
# Emoticons tell less about opinions than about moods, so the words start at half their weight.
_TRUST_IN_DISTANT = 0.5
_ROWS_AT_ONCE = 1 << 15


def finetune(model: Model, network: Linear, gold: Prepared, settings: FinetuneSettings) -> Tuned:
    """Nothing is chosen on dev: the optimum is so flat that a search there does worse."""
    vocabulary, tuned = _fit(model, network, gold.train, gold.classes, settings.freedom)
    logits = tuned.logits(gold.dev.examples(vocabulary, gold.classes).bags)
    if settings.refit and gold.dev:
        everything = gold.train + gold.dev
        vocabulary, tuned = _fit(model, network, everything, gold.classes, settings.freedom)
    return Tuned(vocabulary, tuned, logits, {}, [])


def _fit(
    model: Model, network: Linear, gold: GoldRows, classes: Sequence[str], freedom: float
) -> tuple[Vocabulary, Linear]:
    rows = model.vocabulary.text.segment(gold.anonymous_texts)
    vocabulary = with_gold_features(model.vocabulary, rows, len(classes))
    bags, wanted = vocabulary.bags(rows), np.eye(len(classes))[gold.positions(classes)]
    is_emoticon, embedding = vocabulary.of_kind(EMOTICON), network.embedding

    # Padding gives the gold's own features, and any class that is new, a start of zero.
    earlier = np.pad(network.skip, ((0, len(vocabulary) - len(network.skip)), (0, 1)))
    column = {name: number for number, name in enumerate(model.classes)}
    negative, positive = (earlier[:, column.get(name, -1)] for name in POLARITIES)
    polarity = positive - negative
    skip = np.ascontiguousarray(earlier[:, [column.get(name, -1) for name in classes]])
    if not len(model.seen):
        skip *= np.where(is_emoticon, 1, _TRUST_IN_DISTANT).astype(np.float32)[:, None]

    inputs = SkipInputs.of(bags, bag_scales(bags))
    hidden, score = inputs.times(embedding), inputs.times(polarity)
    # The floors keep something that hardly varies in the gold from being blown up.
    head_gain = np.sqrt(freedom * _HEAD_VARIANCE / max(hidden.var(axis=0).sum(), 1e-4))
    score_gain = np.sqrt(freedom * _POLARITY_VARIANCE / max(score.var(), 0.1))
    dense = np.column_stack([head_gain * hidden, score_gain * score, np.ones(bags.rows)])

    bias = gold.log_shares(classes)
    offsets = bags.sums(skip) * bag_scales(bags)[:, None] + bias
    inputs = inputs.movable(bags.rows, len(classes))
    leanings = squared_leanings(polarity[inputs.ids], polarity[: len(embedding)])
    variances = _SKIP_VARIANCE * inputs.variances(wanted, leanings, vocabulary)
    variances[is_emoticon[inputs.ids]] = _EMOTICON_VARIANCE

    spreads = np.sqrt(freedom * variances)
    head, change = solve(Problem(offsets, dense, inputs.matrix, spreads, wanted))
    skip[inputs.ids] += change
    for start in range(0, len(skip), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        skip[some][: len(embedding[some])] += project(embedding[some], head_gain * head[:-2])
        skip[some] += np.outer(polarity[some], score_gain * head[-2])
    return vocabulary, network.replacing(skip, bias + head[-1])
