"""Cells that train the paper's network or the default recipe, with the package's own training."""

import math
from pathlib import Path

import safetensors.numpy
from msgspec.structs import replace

from weibo_weak.classes import POLARITIES
from weibo_weak.models.finetuning import finetune_model
from weibo_weak.models.folder import WEIGHTS_FILE, load_model
from weibo_weak.models.model import Model
from weibo_weak.models.network import Network, Pretraining
from weibo_weak.models.pretraining import pretrain_model
from weibo_weak.models.relu import Relu
from weibo_weak.models.untrained import untrained_model
from weibo_weak.recipe import Recipe
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored
from weibo_weak.study.experiment.blend import Blend, repeat_counts
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.splits import Splits
from weibo_weak.study.experiment.trials import Trial
from weibo_weak.study.results import DISTANT, FINETUNED, GOLD, Method
from weibo_weak.training.gold import GoldRows, prepare
from weibo_weak.training.shards import Shards


def pretrained(folder: Path, material: Material, method: Method, seed: int) -> Outcome:
    """The network on distant rows alone. Its weights are kept for the cells that fine-tune it."""
    model = _pretrain(material, Blend(material.shards, method.distant_rows), seed)
    tensors = {name: tensor.copy() for name, tensor in model.network.tensors().items()}
    safetensors.numpy.save_file(tensors, folder / WEIGHTS_FILE)
    return Outcome({WEIGHTS_FILE: 0}, data=_trial(model, {}, material.splits))


def mixed(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """The network on distant rows and repeated gold together."""
    gold = material.splits.train.examples(Shards(material.shards).vocabulary, POLARITIES)
    trials = []
    for repeats in repeat_counts(method.gold_rows, method.distant_rows):
        model = _pretrain(
            material, Blend(material.shards, method.distant_rows, gold, repeats), seed
        )
        trials.append(_trial(model, {"repeats": repeats}, material.splits))
    return Outcome(data=max(trials, key=lambda trial: trial.dev_accuracy))


def finetuned(
    _: Path, material: Material, method: Method, seed: int, start: Stored | None = None
) -> Outcome:
    """The network on gold, from the pretrained weights `start` or else from random ones."""
    recipe, splits = _seeded(material.paper, seed), material.splits
    vocabulary, settings = Shards(material.shards).vocabulary, recipe.finetune
    # An epoch of few rows is few steps, and random weights have further to go.
    epochs = round(settings.epochs * math.sqrt(len(splits.train) / method.gold_rows))
    network: Network
    if start:
        network = Relu(safetensors.numpy.load_file(start.part.checked(start.folder)))
    else:
        network = Relu.untrained(vocabulary, recipe.pretrain).network
        settings, epochs = (
            replace(settings, rates=(*settings.rates, 2 * max(settings.rates))),
            2 * epochs,
        )
    pulls = settings.pulls if method.training == FINETUNED else (0.0,)
    recipe = replace(recipe, finetune=replace(settings, epochs=epochs, pulls=pulls))
    model = Model(vocabulary, network, POLARITIES, recipe)
    return Outcome(data=_finetune(model, splits.some_train(method.gold_rows, seed), recipe, splits))


def default_recipe(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """The default recipe on distant rows, on gold, or on one and then the other."""
    recipe, splits = material.default, material.splits
    if method.training == GOLD:
        model = untrained_model(recipe, splits.train)
    else:
        model = load_model(material.pretrained)
    if method.training == DISTANT:
        return Outcome(data=_trial(model, {}, splits))
    return Outcome(data=_finetune(model, splits.train, recipe, splits))


def _seeded(recipe: Recipe, seed: int) -> Recipe:
    return replace(
        recipe,
        pretrain=replace(recipe.pretrain, seed=recipe.pretrain.seed + seed),
        finetune=replace(recipe.finetune, seed=recipe.finetune.seed + seed),
    )


def _pretrain(material: Material, rows: Shards, seed: int) -> Model:
    recipe = _seeded(material.paper, seed)
    return pretrain_model(
        Pretraining(rows, recipe.pretrain, Runtime(1), material.splits.dev), recipe
    )


def _finetune(model: Model, train: GoldRows, recipe: Recipe, splits: Splits) -> Trial:
    tuned = finetune_model(model, prepare(train, splits.dev, recipe.finetune), recipe, Runtime(1))
    assert tuned.history.finetune
    return _trial(tuned, tuned.history.finetune.chosen, splits)


def _trial(model: Model, chosen: dict[str, float], splits: Splits) -> Trial:
    dev, test = (model.score(rows.texts).probabilities for rows in (splits.dev, splits.test))
    return Trial.of(chosen, dev.argmax(axis=1), test.argmax(axis=1), splits)
