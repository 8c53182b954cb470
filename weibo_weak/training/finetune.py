"""The `finetune` stage: from a saved model and gold labels to a new model."""

import dataclasses
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.model.folder import contents, load_model, stored_recipe
from weibo_weak.model.metrics import score
from weibo_weak.model.model import Model
from weibo_weak.network.networks import Deep
from weibo_weak.network.softmax import fit_temperature, softmax
from weibo_weak.readers.gold import read_gold_files
from weibo_weak.recipe import PathLike, Recipe, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest, digest, plain
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.exclusion import Files, excluded_identities
from weibo_weak.training.gold import GoldRows, Prepared, prepare

_STANDARD_ERRORS = 3
_LOPSIDED = 0.8


def finetune(
    model: PathLike,
    out: PathLike,
    *,
    gold: PathLike,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    exclude: Files = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Continue from `model`, which is left untouched, to the classes that `gold` has.

    Args:
        model: A pretrained or fine-tuned model.
        out: The folder for the new model.
        gold: Labelled texts to train on.
        dev: Labelled texts to choose settings on. Without them, some gold is set aside.
        test: Labelled texts that will be evaluated on, and so are not learnt from.
        exclude: Other files of texts that are not learnt from.
        recipe: The model's own recipe if None.
        runtime: Where the candidate settings are tried.
    """
    source = Manifest.read(Path(model), "model")
    loaded = load_recipe(recipe or stored_recipe(model))
    paths = {name: path for name, path in {"gold": gold, "dev": dev, "test": test}.items() if path}
    files = dict(zip(paths, read_gold_files(list(paths.values()), loaded.ingest), strict=True))
    rows = {name: GoldRows.of(file) for name, file in files.items()}
    excluded = excluded_identities(exclude, loaded.ingest)
    inputs = {
        "model": source.fingerprint(),
        **{name: each.fingerprint() for name, each in rows.items()},
        "excluded texts": digest(excluded.tobytes()),
    }

    def make(space: Workspace) -> Manifest:
        prepared = prepare(
            rows["gold"], rows.get("dev"), loaded.finetune, str(gold), rows.get("test"), excluded
        )
        tuned = finetune_model(load_model(model), prepared, loaded, space.runtime)
        read = [file for name, file in files.items() if name != "test"]
        stored, details = contents(tuned)
        return space.publish(
            files=stored,
            rows_out=len(prepared.train) + len(prepared.dev),
            dropped=sum((Counter(file.dropped) for file in read), prepared.dropped),
            notes=[
                *(n for file in read for n in file.notes),
                *prepared.notes,
                *_notes(tuned, prepared),
            ],
            details=details,
        )

    return Workspace(out, "model", loaded.finetune, inputs, runtime, [Path(model)]).build(make)


def finetune_model(model: Model, gold: Prepared, recipe: Recipe, runtime: Runtime) -> Model:
    """A new model, with settings and temperature chosen on `gold.dev`."""
    if is_reversed := _contradicts(model, gold.train):
        model = dataclasses.replace(model, classes=model.classes[::-1])
    # Each form's solver is imported only when it is needed: SciPy takes a while.
    if isinstance(model.network, Deep):
        from weibo_weak.training.deep import tune_deep

        tuned = tune_deep(model, model.network, gold, recipe.finetune, runtime)
    else:
        from weibo_weak.training.shallow import tune_shallow

        tuned = tune_shallow(model, model.network, gold, recipe.finetune)
    labels = gold.dev.positions(gold.classes)
    temperature = fit_temperature(tuned.dev_logits, labels)
    probabilities = softmax(tuned.dev_logits / temperature)
    history = {
        "chosen": tuned.chosen,
        "curve": tuned.curve,
        "reversed": is_reversed,
        "refit": recipe.finetune.refit,
        "classes": Counter(gold.train.labels.tolist()),
        "dev": score(probabilities, labels, gold.classes) if gold.dev else None,
        "coverage": model.vocabulary.coverage(gold.train.texts),
    }
    learnt = gold.train + gold.dev if recipe.finetune.refit else gold.train
    return Model(
        tuned.vocabulary,
        tuned.network,
        gold.classes,
        msgspec.structs.replace(model.recipe, finetune=recipe.finetune),
        temperature,
        np.union1d(model.seen, learnt.identities),
        {"pretrain": model.history.get("pretrain"), "finetune": plain(history)},
    )


def _contradicts(model: Model, gold: GoldRows) -> bool:
    """Whether the gold's polarities are clearly the model's the other way round."""
    rows = gold.of_classes(POLARITIES)
    if model.classes != POLARITIES or not model.history:
        return False
    chances, labels = model.score(rows.texts).probabilities[:, 1], rows.positions(POLARITIES)
    if len(set(labels.tolist())) < 2 or not chances.std():
        return False
    return bool(np.corrcoef(chances, labels)[0, 1] * np.sqrt(len(rows)) < -_STANDARD_ERRORS)


def _notes(model: Model, gold: Prepared) -> list[str]:
    history = model.history["finetune"]
    chosen = ", ".join(f"{name} {value:g}" for name, value in history["chosen"].items())
    notes = [", ".join(f"{n:,} {name}" for name, n in sorted(history["classes"].items())) + "."]
    if history["reversed"]:
        notes.append(
            "The gold's positive texts are those that the start calls negative, so its outputs "
            "were swapped. If the labels are numbers, check which is positive: see --positive."
        )
    commonest, rows = Counter(history["classes"]).most_common(1)[0]
    if rows > _LOPSIDED * len(gold.train):
        notes.append(
            f"{rows / len(gold.train):.0%} of the gold is {commonest}, and the model will expect "
            "as much of new texts. Judge it by macro-F1, and balance the gold if they differ."
        )
    if chosen:
        notes.append(f"Chose {chosen}.")
    if history["dev"]:
        dev, (low, high) = history["dev"], history["dev"]["interval"]
        notes.append(
            f"On {dev['rows']:,} dev rows: accuracy {dev['accuracy']:.1%} ({low:.1%} "
            f"to {high:.1%}), macro-F1 {dev['macro_f1']:.3f}."
        )
    if history["refit"] and gold.dev:
        notes.append(
            f"Then refitted on train plus dev, {len(gold.train) + len(gold.dev):,} labels in all. "
            "To compare at equal labels, set finetune.refit=false."
        )
    return notes
