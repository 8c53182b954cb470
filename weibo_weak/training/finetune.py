"""The `finetune` stage: from a saved model and gold labels to a new model."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from weibo_weak.model.folder import contents, load_model, stored_recipe
from weibo_weak.model.metrics import score
from weibo_weak.model.model import Model
from weibo_weak.network.networks import Deep
from weibo_weak.network.softmax import fit_temperature, softmax
from weibo_weak.readers.gold import read_gold_files, read_texts
from weibo_weak.recipe import PathLike, Recipe, RecipeLike, as_paths, load_recipe
from weibo_weak.store.manifest import Manifest, digest, plain
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.identity import gold_identities
from weibo_weak.training.gold import GoldRows, Prepared, prepare


def finetune(
    model: PathLike,
    out: PathLike,
    *,
    gold: PathLike,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    exclude: PathLike | Iterable[PathLike] = (),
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
    unwanted = [gold_identities(read_texts(path, loaded.ingest)) for path in as_paths(exclude)]
    excluded = np.concatenate([np.empty(0, np.uint64), *unwanted])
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
        Recipe(vocab=model.recipe.vocab, pretrain=model.recipe.pretrain, finetune=recipe.finetune),
        temperature,
        np.union1d(model.seen, learnt.identities),
        {"pretrain": model.history.get("pretrain"), "finetune": plain(history)},
    )


def _notes(model: Model, gold: Prepared) -> list[str]:
    history = model.history["finetune"]
    chosen = ", ".join(f"{name} {value:g}" for name, value in history["chosen"].items())
    notes = [", ".join(f"{n:,} {name}" for name, n in sorted(history["classes"].items())) + "."]
    if chosen:
        notes.append(f"Chose {chosen}.")
    if history["dev"]:
        notes.append(f"Accuracy on {len(gold.dev):,} dev rows: {history['dev']['accuracy']:.1%}.")
    if history["refit"] and gold.dev:
        notes.append(
            f"Then refitted on train plus dev, {len(gold.train) + len(gold.dev):,} labels in all. "
            "To compare at equal labels, set finetune.refit=false."
        )
    return notes
