"""From a model of any kind and gold rows to a new model."""

import dataclasses
from collections import Counter

import msgspec
import numpy as np

from weibo_weak.history import FinetuneHistory, History
from weibo_weak.metrics import score
from weibo_weak.models.model import Model
from weibo_weak.models.orientation import check_direction, opposite
from weibo_weak.models.settings import check_settings
from weibo_weak.network.softmax import FEWEST_ROWS_TO_CALIBRATE, fit_temperature, softmax
from weibo_weak.recipe import Recipe
from weibo_weak.store.runtime import Runtime
from weibo_weak.training.gold import Prepared
from weibo_weak.training.shares import expected_shares


def finetune_model(model: Model, gold: Prepared, recipe: Recipe, runtime: Runtime) -> Model:
    """A new model, with settings and temperature chosen on `gold.dev`."""
    settings = recipe.finetune
    model.check_trainable()
    check_settings(type(model.network), recipe, "finetune")
    expected = expected_shares(settings.shares, gold.classes, gold.counts)
    if is_reversed := check_direction(model, gold.train, recipe.ingest.positive, "The gold's"):
        model = dataclasses.replace(model, classes=tuple(map(opposite, model.classes)))
    model = dataclasses.replace(model, vocabulary=model.vocabulary.shareable())
    tuned = model.network.finetune(model, gold, settings, runtime)

    labels = gold.dev.positions(gold.classes)
    temperature = fit_temperature(tuned.dev_logits, labels)
    if len(labels) < FEWEST_ROWS_TO_CALIBRATE and model.history.finetune:
        temperature = model.temperature
    shift = np.log(expected / gold.shares)
    history = FinetuneHistory(
        chosen=tuned.chosen,
        curve=tuned.curve,
        reversed=is_reversed,
        refit=settings.refit,
        classes=dict(Counter(gold.train.labels.tolist())),
        shares=dict(zip(gold.classes, expected.tolist(), strict=True)),
        dev=score(softmax(tuned.dev_logits / temperature + shift), labels, gold.classes)
        if gold.dev
        else None,
        coverage=model.vocabulary.coverage(gold.train.texts),
    )
    learnt = gold.train + gold.dev if settings.refit else gold.train
    return Model(
        tuned.vocabulary,
        tuned.network if np.allclose(shift, 0) else tuned.network.shifted(temperature * shift),
        gold.classes,
        msgspec.structs.replace(model.recipe, finetune=settings),
        temperature,
        np.union1d(model.seen, learnt.identities),
        History(model.history.pretrain, history),
    )
