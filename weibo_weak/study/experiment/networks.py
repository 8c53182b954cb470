"""Cells that train the paper's network or a recipe, with the package's own training."""

import math
from pathlib import Path

import safetensors.numpy
from msgspec.structs import replace

from weibo_weak.classes import POLARITIES
from weibo_weak.history import History
from weibo_weak.models.finetuning import finetune_model
from weibo_weak.models.folder import READY, WEIGHTS_FILE, load_model
from weibo_weak.models.joint.pretraining import with_ready
from weibo_weak.models.model import Model
from weibo_weak.models.network import Network, Pretrained, Pretraining
from weibo_weak.models.pretraining import pretrain_model
from weibo_weak.models.relu import Relu
from weibo_weak.models.untrained import untrained_model
from weibo_weak.recipe import Recipe
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored
from weibo_weak.study.experiment.blend import Blend, repeat_counts
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.splits import Splits
from weibo_weak.study.experiment.trials import Trial, best_on_dev
from weibo_weak.study.results import DEFAULT, DUMP, FINETUNED, GOLD, Method
from weibo_weak.training.gold import GoldRows, prepare
from weibo_weak.training.shards import Shards


def pretrained(folder: Path, material: Material, method: Method, seed: int) -> Outcome:
    """The network on distant rows alone. Its weights are kept for the cells that fine-tune it."""
    model = _pretrain(material, Blend(material.paper_shards(), method.distant_rows), seed)
    tensors = {name: tensor.copy() for name, tensor in model.network.tensors().items()}
    safetensors.numpy.save_file(tensors, folder / WEIGHTS_FILE)
    can_be_tested = material.splits.are_named_by(model.classes)
    trial = _trial(model, {}, material.splits) if can_be_tested else None
    return Outcome({WEIGHTS_FILE: 0}, data=trial)


def mixed(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """The network on distant rows and repeated gold together."""
    shards = Shards(material.paper_shards())
    gold = material.splits.train.examples(shards.vocabulary, shards.classes)
    trials = []
    for repeats in repeat_counts(method.gold_rows, method.distant_rows):
        model = _pretrain(material, Blend(shards.folder, method.distant_rows, gold, repeats), seed)
        trials.append(_trial(model, {"repeats": repeats}, material.splits))
    return Outcome(data=best_on_dev(trials))


def finetuned(
    _: Path, material: Material, method: Method, seed: int, start: Stored | None = None
) -> Outcome:
    """The network on gold, from the pretrained weights `start` or else from random ones."""
    recipe, splits = _seeded(material.paper, seed), material.splits
    vocabulary, settings = material.paper_vocabulary(), recipe.finetune
    # An epoch of few rows is few steps, and random weights have further to go.
    epochs = round(settings.epochs * math.sqrt(len(splits.train) / method.gold_rows))
    network: Network
    classes = Shards(material.paper_shards()).classes if start else POLARITIES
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
    model = Model(vocabulary, network, classes, recipe)
    return Outcome(data=_finetune(model, splits.some_train(method.gold_rows, seed), recipe, splits))


def of_recipe(_: Path, material: Material, method: Method, seed: int) -> Outcome:
    """The default recipe or `fast`, with those of the ready model, dump and gold that it names."""
    splits, recipe = material.splits, material.default if method.model == DEFAULT else material.fast
    if material.dump and DUMP in method.parts:
        model = load_model(material.dump.pretrained)
        if method.model == DEFAULT:
            model = joined_to_ready(model, Shards(material.dump.shards), recipe)
    else:
        model = untrained_model(recipe, splits.train) if method.gold_rows else load_model(READY)
    if GOLD in method.parts:
        return Outcome(data=_finetune(model, splits.train, recipe, splits))
    return Outcome(data=_trial(model, {}, splits))


def joined_to_ready(fast: Model, shards: Shards, recipe: Recipe) -> Model:
    """The model that the default recipe would have pretrained on the shards of `fast`."""
    alone = Pretrained(fast.vocabulary, fast.network, fast.temperature, fast.history.pretrain)
    vocabulary, network, temperature, history = with_ready(alone, shards)
    return Model(vocabulary, network, fast.classes, recipe, temperature, history=History(history))


def _seeded(recipe: Recipe, seed: int) -> Recipe:
    return replace(
        recipe,
        pretrain=replace(recipe.pretrain, seed=recipe.pretrain.seed + seed),
        finetune=replace(recipe.finetune, seed=recipe.finetune.seed + seed),
    )


def _pretrain(material: Material, rows: Shards, seed: int) -> Model:
    recipe, dev = _seeded(material.paper, seed), material.splits.dev.of_classes(rows.classes)
    has_every_class = len(set(dev.labels)) == len(rows.classes)
    job = Pretraining(rows, recipe.pretrain, Runtime(1), dev if has_every_class else None)
    return pretrain_model(job, recipe)


def _finetune(model: Model, train: GoldRows, recipe: Recipe, splits: Splits) -> Trial:
    tuned = finetune_model(model, prepare(train, splits.dev, recipe.finetune), recipe, Runtime(1))
    assert tuned.history.finetune
    return _trial(tuned, tuned.history.finetune.chosen, splits)


def _trial(model: Model, chosen: dict[str, float], splits: Splits) -> Trial:
    columns = [model.classes.index(name) for name in splits.classes]
    dev, test = (
        model.score(rows.texts).probabilities[:, columns].argmax(axis=1)
        for rows in (splits.dev, splits.test)
    )
    return Trial.of(chosen, dev, test, splits)
