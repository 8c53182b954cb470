"""From a model of any kind and gold rows to a new model."""

import dataclasses
from collections import Counter

import msgspec
import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.history import FinetuneHistory, History
from weibo_weak.metrics import score
from weibo_weak.models.model import Model
from weibo_weak.network.softmax import fit_temperature, softmax
from weibo_weak.recipe import Recipe
from weibo_weak.store.runtime import Runtime
from weibo_weak.training.gold import GoldRows, Prepared

_STANDARD_ERRORS = 3


def finetune_model(model: Model, gold: Prepared, recipe: Recipe, runtime: Runtime) -> Model:
    """A new model, with settings and temperature chosen on `gold.dev`."""
    if is_reversed := _contradicts(model, gold.train):
        model = dataclasses.replace(model, classes=model.classes[::-1])
    tuned = model.network.finetune(model, gold, recipe.finetune, runtime)
    labels = gold.dev.positions(gold.classes)
    temperature = fit_temperature(tuned.dev_logits, labels)
    probabilities = softmax(tuned.dev_logits / temperature)
    history = FinetuneHistory(
        chosen=tuned.chosen,
        curve=tuned.curve,
        reversed=is_reversed,
        refit=recipe.finetune.refit,
        classes=dict(Counter(gold.train.labels.tolist())),
        dev=score(probabilities, labels, gold.classes) if gold.dev else None,
        coverage=model.vocabulary.coverage(gold.train.texts),
    )
    learnt = gold.train + gold.dev if recipe.finetune.refit else gold.train
    return Model(
        tuned.vocabulary,
        tuned.network,
        gold.classes,
        msgspec.structs.replace(model.recipe, finetune=recipe.finetune),
        temperature,
        np.union1d(model.seen, learnt.identities),
        History(model.history.pretrain, history),
    )


def _contradicts(model: Model, gold: GoldRows) -> bool:
    """Whether the gold's polarities are clearly the model's the other way round."""
    rows = gold.of_classes(POLARITIES)
    if model.classes != POLARITIES or model.history == History():
        return False
    chances, labels = model.score(rows.texts).probabilities[:, 1], rows.positions(POLARITIES)
    if len(set(labels.tolist())) < 2 or not chances.std():
        return False
    return bool(np.corrcoef(chances, labels)[0, 1] * np.sqrt(len(rows)) < -_STANDARD_ERRORS)
