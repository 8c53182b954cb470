"""The `pretrain` stage: a usable polarity model from distant rows alone."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import InputError, TrainingError
from weibo_weak.model.folder import contents, load_model
from weibo_weak.model.model import Model
from weibo_weak.network.layers import Layers
from weibo_weak.network.networks import FIRST_LAYER, Deep, Shallow, project
from weibo_weak.network.softmax import fit_temperature
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import PathLike, PretrainSettings, Recipe, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest, digest, plain
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.exclusion import Files, excluded_identities
from weibo_weak.training.emoticons import leanings, with_emoticons
from weibo_weak.training.epochs import examples, run_epochs
from weibo_weak.training.gold import GoldRows
from weibo_weak.training.shards import Shards

_HELD_BACK_SHARE = 0.05
_MOST_HELD_BACK = 10_000


def pretrain(
    shards: PathLike,
    out: PathLike,
    *,
    dev: PathLike | None = None,
    exclude: Files = None,
    start: PathLike | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Train on shards that need not fit in memory. An interrupted run resumes from a checkpoint.

    Args:
        shards: The output of `encode`.
        out: The folder for the model.
        dev: Gold to validate on, if the recipe's `pretrain.validate_on` is `dev`. Otherwise, or
            if it lacks a polarity, some distant rows are held back.
        exclude: Files of texts that are taken out of `dev`, such as the test file.
        start: A pretrained model with the same vocabulary to continue from.
        recipe: The recipe, or its name or path.
        runtime: Only its progress bars matter, since one model trains on one thread.
    """
    loaded, source = load_recipe(recipe), Shards(shards)
    gold = None
    if dev and loaded.pretrain.validate_on == "dev":
        gold = GoldRows.of(read_gold(dev, loaded.ingest)).of_classes(POLARITIES)
        gold = gold.take(~np.isin(gold.identities, excluded_identities(exclude, loaded.ingest)))
        gold = gold if len(set(gold.labels)) == len(POLARITIES) else None
    inputs = {"shards": source.manifest.fingerprint()}
    if gold:
        inputs["dev"] = gold.fingerprint()
    if start:
        inputs["start"] = Manifest.read(Path(start), "model").fingerprint()

    def make(space: Workspace) -> Manifest:
        first = _continued(load_model(start), start, source) if start else None
        checkpoint = space.work / f"checkpoint-{digest(space.identity)}"
        model = pretrain_model(source, loaded, space.runtime, gold, first, checkpoint)
        history = model.history["pretrain"]
        dropped = {"held back for validation": history["held_back"]}
        dropped["no label or emoticon to learn"] = (
            source.manifest.rows_out - history["held_back"] - history["rows"]
        )
        files, details = contents(model)
        validation = "dev" if gold else "held-back distant rows"
        return space.publish(
            files=files,
            rows_out=history["rows"],
            dropped=dropped,
            notes=[f"Polarity accuracy on {validation}: {history['accuracy']:.1%}."],
            details=details,
        )

    reads = [Path(path) for path in (shards, start) if path]
    return Workspace(out, "model", loaded.pretrain, inputs, runtime, reads).build(make)


def pretrain_model(
    shards: Shards,
    recipe: Recipe,
    runtime: Runtime,
    dev: GoldRows | None = None,
    start: Layers | None = None,
    checkpoint: Path | None = None,
) -> Model:
    """The model with the best check. Its first two outputs in training are the polarities."""
    settings, vocabulary = recipe.pretrain, shards.vocabulary
    layers = start or new_layers(
        settings, len(vocabulary), min(settings.emoticons, len(shards.emoticons))
    )
    emoticons = layers.sizes[-1] - len(POLARITIES)
    if dev:
        held_back = 0
        validation = polar = dev.examples(vocabulary, POLARITIES)
    else:
        first = shards.read(0)
        share = round(_HELD_BACK_SHARE * shards.manifest.rows_out)
        held_back = min(_MOST_HELD_BACK, max(share, 1), len(first.labels) // 2)
        held = first.between(0, held_back)
        validation, polar = examples(held, emoticons), examples(held, 0)
        if not validation.bags.rows:
            raise InputError(
                f"{shards.folder}: {shards.manifest.rows_out} distant rows are too few to hold "
                "some back for validation. Add messages."
            )
    best, schedule, rows = run_epochs(
        shards, layers, settings, validation, bool(dev), held_back, checkpoint, runtime
    )
    network = _polarity_network(best)
    if isinstance(network, Shallow):
        learnt = leanings(network, shards.read(0), shards.emoticons)
        vocabulary, network = with_emoticons(vocabulary, network, learnt)
    logits, labels = network.logits(polar.bags), polar.targets.ids
    history: dict[str, Any] = {
        "curve": schedule.curve,
        "rows": rows,
        "held_back": held_back,
        "accuracy": float((logits.argmax(axis=1) == labels).sum() / max(1, len(labels))),
    }
    temperature = fit_temperature(logits, labels)
    # This run's fine-tuning settings are no input of this stage, so they could go stale here.
    usual = load_recipe("paper" if isinstance(network, Deep) else None).finetune
    recipe = msgspec.structs.replace(recipe, finetune=usual)
    return Model(
        vocabulary, network, POLARITIES, recipe, temperature, history={"pretrain": plain(history)}
    )


def new_layers(settings: PretrainSettings, inputs: int, emoticons: int = 0) -> Layers:
    """Random layers of the recipe's sizes."""
    sizes = [inputs, *settings.hidden, len(POLARITIES) + emoticons]
    return Layers(sizes, settings.activation == "relu").randomise(settings.seed)


def _polarity_network(layers: Layers) -> Deep | Shallow:
    tensors = layers.tensors()
    head, bias = tensors["head.weight"][:, :2], tensors["head.bias"][:2]
    if layers.layout.relu:
        return Deep({**tensors, "head.weight": head, "head.bias": bias})
    head, bias = head - head.mean(axis=1, keepdims=True), bias - bias.mean()
    embedding = tensors[FIRST_LAYER].astype(np.float16)
    folded = {
        "skip.weight": project(embedding, head),
        "skip.bias": tensors["hidden.0.bias"] @ head + bias,
    }
    kept = {name: tensor.copy() for name, tensor in tensors.items() if name != FIRST_LAYER}
    return Shallow({**kept, FIRST_LAYER: embedding, **folded})


def _continued(model: Model, folder: PathLike, shards: Shards) -> Layers:
    network = model.network
    if model.classes != POLARITIES or (isinstance(network, Shallow) and not network.pretrained):
        raise TrainingError(f"{folder} is not a pretrained polarity model, so it cannot go on.")
    layers = (
        network.layers if isinstance(network, Deep) else Layers.of(network.pretrained, relu=False)
    )
    if layers.sizes[0] != len(shards.vocabulary) or not model.vocabulary.starts_with(
        shards.vocabulary
    ):
        raise TrainingError(
            f"{shards.folder} and {folder} have different vocabularies. Encode the shards with "
            "the vocabulary that the model was pretrained on."
        )
    return layers
