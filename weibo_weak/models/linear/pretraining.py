"""Pretraining the linear model, and folding its layers into the skip path."""

import numpy as np

from weibo_weak.errors import TrainingError
from weibo_weak.models.layered import TrainedLayers, train_layers
from weibo_weak.models.linear import FIRST_LAYER, Linear, project
from weibo_weak.models.linear.emoticons import leanings, with_emoticons
from weibo_weak.models.network import Pretrained, Pretraining, Tensors


def pretrain_from(job: Pretraining, start: Tensors | None) -> Pretrained:
    """Train on the classes and the emoticons, then let emoticons count as evidence."""
    shards = job.shards
    if start is not None and not start:
        raise TrainingError("The model was not pretrained on a dump, so it cannot go on.")
    trained = train_layers(job, start, relu=False)
    network = _folded(trained)
    learnt = leanings(network, shards.read(0), shards.emoticons)
    vocabulary, network = with_emoticons(shards.vocabulary, network, shards.classes, learnt)
    return trained.judged(vocabulary, network, network.logits)


def _folded(trained: TrainedLayers) -> Linear:
    tensors, for_classes = trained.layers.tensors(), trained.with_class_head()
    head, bias = for_classes["head.weight"], for_classes["head.bias"]
    head, bias = head - head.mean(axis=1, keepdims=True), bias - bias.mean()
    embedding = tensors[FIRST_LAYER].astype(np.float16)
    folded = {
        "skip.weight": project(embedding, head),
        "skip.bias": tensors["hidden.0.bias"] @ head + bias,
    }
    kept = {name: tensor.copy() for name, tensor in tensors.items() if name != FIRST_LAYER}
    return Linear({**kept, FIRST_LAYER: embedding, **folded})
