"""Adding a dump to the ready model: a linear network learns it, and their logits are mixed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.classes import POLARITIES, SENTIMENTS
from weibo_weak.labelling.labeller import SOURCES
from weibo_weak.models.folder import READY, load_model
from weibo_weak.models.joint import Joint, base_of
from weibo_weak.models.joint.emoticons import with_lexicon
from weibo_weak.models.joint.merging import merged, merged_text
from weibo_weak.models.linear import Linear
from weibo_weak.models.linear.pretraining import pretrain_from
from weibo_weak.models.model import Model
from weibo_weak.models.network import Pretrained, Pretraining, Tensors
from weibo_weak.models.orientation import check_direction
from weibo_weak.models.word_order import WordOrder
from weibo_weak.models.word_order.start import prior_of
from weibo_weak.network.softmax import log_softmax
from weibo_weak.network.threads import Crew
from weibo_weak.text.buffers import Strings
from weibo_weak.text.settings import TextSettings
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.gold import GoldRows
from weibo_weak.training.shards import Shards

# The weights of the ready model's logits and of the dump's. Emoticons are far noisier labels
# than those that `ready` learnt from, so they only add a little.
_USUAL_MIX = np.array([0.9, 0.2])
_MIX_SPREAD = 1.0
_NOT_LAYERS = ("rows", "fingerprint")


def from_ready(text: TextSettings) -> Pretrained:
    """The ready model for the two polarities, with an empty skip path."""
    ready = load_model(READY)
    vocabulary = Vocabulary(ready.vocabulary.table, merged_text(ready.vocabulary.text, text))
    skip = np.zeros((len(vocabulary), len(POLARITIES)), np.float32)
    order, base = _for_classes(ready, POLARITIES, text)
    return Pretrained(vocabulary, Joint.of(order, skip, base, {}), 1.0, ready.history.pretrain)


def pretrain(job: Pretraining) -> Pretrained:
    """Train the dump's linear network, and join it to the ready model."""
    layers = None
    if job.start:
        dump = Joint(job.start.network.tensors()).dump
        layers = {name: dump[name] for name in dump if name not in _NOT_LAYERS}
    with Crew() as crew:
        # This runs while the first weights are drawn, which takes one thread.
        ready = crew.later(lambda: _Ready.of(job.shards))
        return _joined(pretrain_from(job, layers), job.shards, ready())


class _Ready(NamedTuple):
    """The ready model, and its network and `base` for the classes of some shards."""

    model: Model
    order: WordOrder
    base: Tensors

    @classmethod
    def of(cls, shards: Shards) -> "_Ready":
        model = load_model(READY)
        return cls(model, *_for_classes(model, shards.classes, shards.details.text))


def with_ready(alone: Pretrained, shards: Shards) -> Pretrained:
    """For classes that `ready` lacks, it adds nothing until there is gold."""
    return _joined(alone, shards, _Ready.of(shards))


def _joined(alone: Pretrained, shards: Shards, prepared: _Ready) -> Pretrained:
    (own, linear, temperature, history), (ready, order, base) = alone, prepared
    assert isinstance(linear, Linear)
    vocabulary, rows = merged(ready.vocabulary, own.shareable())
    skip = np.pad(linear.skip, ((0, 1), (0, 0)))[rows] / temperature
    bag = Linear({"skip.weight": skip, "skip.bias": linear.bias / temperature})

    mix, with_bias = np.array([0.0, 1.0]), True
    if set(shards.classes) <= set(SENTIMENTS):
        assert history
        judged, wanted = _judged_rows(shards, history.held_back)
        check_direction(ready, judged, None, "The dump's")
        mix, with_bias = (
            (_fitted_mix(order, bag, vocabulary, judged, wanted), True)
            if judged
            else (_USUAL_MIX, False)
        )
    order = order.replacing(
        head=mix[0] * order.dense.head,
        emoticons=mix[0] * order.dense.emoticons,
        prior=mix[0] * order.prior + with_bias * mix[1] * bag.bias,
    )
    dump = {
        **linear.pretrained,
        "rows": np.where(rows < len(linear.embedding), rows, -1).astype(np.int32),
        "fingerprint": np.array([shards.vocabulary.fingerprint()], np.uint64),
    }
    return Pretrained(vocabulary, Joint.of(order, mix[1] * skip, base, dump), 1.0, history)


def _for_classes(
    ready: Model, classes: Sequence[str], text: TextSettings
) -> tuple[WordOrder, Tensors]:
    """The ready network with an output for each class, and its `base`."""
    network = ready.network
    assert isinstance(network, WordOrder)
    base = base_of(with_lexicon(network, ready.vocabulary, text.lexicon), ready.temperature)
    carried = np.equal.outer(SENTIMENTS, classes)
    head, emoticons = carried.T @ base["head"], base["emoticons"] @ carried
    return network.replacing(head=head, emoticons=emoticons, prior=prior_of(classes)), base


def _judged_rows(shards: Shards, held_back: int) -> tuple[GoldRows, NDArray[np.float32]]:
    """The held-back rows whose label is someone's judgement, such as a rating, with their scores.

    A mix that was fitted to emoticons would favour the part that has learnt their noise.
    """
    first = shards.first_texts()[:held_back]
    judges = [source.name for source in SOURCES if source.is_judgement]
    rows = np.flatnonzero([name in judges for name in first["labelled_by"].to_pylist()])
    texts = Strings.of(first["text"]).to_arrow().take(rows)
    stored = shards.read(0).take(rows)
    return GoldRows(texts, np.array(shards.classes)[stored.labels]), stored.probabilities


def _fitted_mix(
    order: WordOrder,
    bag: Linear,
    vocabulary: Vocabulary,
    judged: GoldRows,
    wanted: NDArray[np.float32],
) -> NDArray[np.float64]:
    from scipy import optimize

    rows = vocabulary.text.segment(judged.texts)
    logits = np.stack([part.outputs(rows, vocabulary).logits for part in (order, bag)], axis=-1)

    def loss(mix: NDArray[np.float64]) -> float:
        prior = (((mix - _USUAL_MIX) / _MIX_SPREAD) ** 2).sum() / 2
        return float(prior - np.vdot(log_softmax(logits @ mix), wanted))

    return np.asarray(optimize.minimize(loss, _USUAL_MIX, bounds=[(0, 2)] * 2).x)
