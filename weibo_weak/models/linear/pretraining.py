"""Pretraining the linear model, and folding its layers into the skip path."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import TrainingError
from weibo_weak.models.layered import TrainedLayers, train_layers
from weibo_weak.models.linear import FIRST_LAYER, Linear, in_pieces, project
from weibo_weak.models.linear.emoticons import leanings, with_emoticons
from weibo_weak.models.network import Pretrained, Pretraining, Tensors
from weibo_weak.network.threads import Crew


def pretrain_from(job: Pretraining, start: Tensors | None) -> Pretrained:
    """Train on the classes and the emoticons, then let emoticons count as evidence."""
    shards = job.shards
    if start is not None and not start:
        raise TrainingError("The model was not pretrained on a dump, so it cannot go on.")
    trained = train_layers(job, start, relu=False)
    with Crew.of(job.runtime) as crew:
        first = crew.later(partial(shards.read, 0))
        network = _folded(trained, crew)
        learnt = leanings(network, first(), shards.emoticons)
    vocabulary, network = with_emoticons(shards.vocabulary, network, shards.classes, learnt)
    return trained.judged(vocabulary, network, network.logits)


def _folded(trained: TrainedLayers, crew: Crew) -> Linear:
    tensors, for_classes = trained.layers.tensors(), trained.with_class_head()
    head, bias = for_classes["head.weight"], for_classes["head.bias"]
    head, bias = head - head.mean(axis=1, keepdims=True), bias - bias.mean()
    whole = tensors[FIRST_LAYER]
    embedding = np.empty(whole.shape, np.float16)
    pieces = list(zip(in_pieces(whole), in_pieces(embedding), strict=True))

    def fold(piece: tuple[NDArray[Any], NDArray[Any]]) -> NDArray[np.float32]:
        exact, rounded = piece
        rounded[:] = exact
        return project(rounded, head)

    folded = {
        "skip.weight": np.concatenate(crew.map(fold, pieces)),
        "skip.bias": tensors["hidden.0.bias"] @ head + bias,
    }
    kept = {name: tensor.copy() for name, tensor in tensors.items() if name != FIRST_LAYER}
    return Linear({**kept, FIRST_LAYER: embedding, **folded})
