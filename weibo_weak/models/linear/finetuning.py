"""Fine-tuning the linear model: a new head on its hidden layer, and a skip path for the gold.

Both are fitted together as one softmax regression. Its prior plays the part of equation 4: each
weight is pulled toward its pretrained value, the less the more reason there is for it to move.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from weibo_weak.classes import POLARITIES
from weibo_weak.models.linear import Linear, bag_scales, project
from weibo_weak.models.model import Model
from weibo_weak.models.network import Tuned
from weibo_weak.network.bags import Bags
from weibo_weak.network.regression import Matrix, Problem, solve
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.gold import GoldRows, Prepared

# The prior variance of a typical row's logit that comes from the skip path, from the head, and
# from the pretrained polarity. The last carries the lexicon over to classes of other names.
_SKIP_VARIANCE, _HEAD_VARIANCE, _POLARITY_VARIANCE = 50.0, 2.0, 0.1
_EMOTICON_VARIANCE = 60.0
# Emoticons tell less about opinions than about moods, so the words start at half their weight.
_TRUST_IN_DISTANT = 0.5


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
    rows = model.vocabulary.text.segment(gold.texts)
    vocabulary = model.vocabulary.extended(rows, [*model.vocabulary.text.features, EMOTICON])
    bags, labels = vocabulary.bags(rows), gold.positions(classes)
    is_emoticon, embedding = vocabulary.of_kind(EMOTICON), network.embedding

    # Padding gives the gold's own features, and any class that is new, a start of zero.
    earlier = np.pad(network.skip, ((0, len(vocabulary) - len(network.skip)), (0, 1)))
    column = {name: number for number, name in enumerate(model.classes)}
    negative, positive = (earlier[:, column.get(name, -1)] for name in POLARITIES)
    polarity = positive - negative
    skip = earlier[:, [column.get(name, -1) for name in classes]]
    if not len(model.seen):
        skip[~is_emoticon] *= _TRUST_IN_DISTANT

    active, positions = np.unique(bags.ids, return_inverse=True)
    values = np.repeat(bag_scales(bags).astype(float), bags.sizes)
    inputs = sparse.csr_array((values, positions, bags.offsets), (bags.rows, len(active)))
    embedded = active[active < len(embedding)]
    hidden = inputs[:, : len(embedded)] @ embedding[embedded].astype(float)
    score = inputs @ polarity[active]
    # The floors keep something that hardly varies in the gold from being blown up.
    head_gain = np.sqrt(freedom * _HEAD_VARIANCE / max(hidden.var(axis=0).sum(), 1e-4))
    score_gain = np.sqrt(freedom * _POLARITY_VARIANCE / max(score.var(), 0.1))
    dense = np.column_stack([head_gain * hidden, score_gain * score, np.ones(bags.rows)])

    # A weight may move more if gold or distant rows speak for its feature, or if that is rare.
    ratios = _log_count_ratios(
        Bags(positions.astype(np.int32), bags.offsets), labels, len(active), len(classes)
    )
    typical = polarity[: len(embedding)].std() if len(embedding) else 0
    leaning = polarity[active] / typical if typical else np.zeros(len(active))
    documents = vocabulary.table["documents"].to_numpy()
    rarity = np.log((2 * documents.max(initial=0) + 4) / (documents[active] + 1))
    variances = (ratios**2 + leaning[:, None] ** 2) * (rarity * ~is_emoticon[active])[:, None]
    variances *= _SKIP_VARIANCE / ((inputs.power(2) @ variances).mean() or 1)
    variances[is_emoticon[active]] = _EMOTICON_VARIANCE

    offsets = inputs @ skip[active]
    head, change = solve(Problem(offsets, dense, inputs, np.sqrt(freedom * variances), labels))
    skip[active] += change
    skip[: len(embedding)] += project(embedding, head_gain * head[:-2])
    skip += np.outer(polarity, (score_gain * head[-2]).astype(np.float32))
    return vocabulary, network.replacing(skip, head[-1])


def _log_count_ratios(bags: Bags, labels: NDArray[Any], features: int, classes: int) -> Matrix:
    """Naive Bayes' evidence of each feature for each class, against the classes' mean."""
    cells = bags.ids * classes + labels[bags.owners()]
    counts = np.bincount(cells, minlength=features * classes).reshape(-1, classes) + 1
    logs = np.log(counts / counts.sum(axis=0))
    return np.asarray(2 * (logs - logs.mean(axis=1, keepdims=True)))
