"""The `finetune` stage: from a saved model and gold labels to a new model."""

import numpy as np

from weibo_weak.datasets import MODEL
from weibo_weak.history import FinetuneHistory
from weibo_weak.models.finetuning import finetune_model
from weibo_weak.models.folder import contents, load_model, model_folder
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.exclusion import Files
from weibo_weak.training.gold import Prepared
from weibo_weak.training.gold_files import GoldFiles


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
    source = MODEL.open(model_folder(model))
    loaded = load_recipe(recipe or source.details.recipe)
    files = GoldFiles.read(gold, dev, test, exclude, loaded.ingest)
    inputs = {**source.as_input(), **files.fingerprints()}
    if loaded.ingest.positive:
        inputs["positive label"] = loaded.ingest.positive

    def make(space: Workspace) -> Manifest:
        start = load_model(model)
        prepared = files.prepare(loaded.finetune, start.seen)
        tuned = finetune_model(start, prepared, loaded, space.runtime)
        stored, details = contents(tuned)
        assert tuned.history.finetune
        return space.publish(
            files=stored,
            rows_out=len(prepared.train) + len(prepared.dev),
            dropped=prepared.dropped,
            notes=[*prepared.notes, *_notes(tuned.history.finetune, prepared)],
            details=details,
        )

    return MODEL.workspace(out, loaded.finetune, inputs, runtime, [source.path]).build(make)


def _notes(history: FinetuneHistory, gold: Prepared) -> list[str]:
    chosen = ", ".join(f"{name} {value:g}" for name, value in history.chosen.items())
    notes = [", ".join(f"{n:,} {name}" for name, n in sorted(history.classes.items())) + "."]
    if history.reversed:
        notes.append("As --positive says, the start's negative and positive were swapped.")
    if not np.allclose(list(history.shares.values()), gold.shares):
        expected = ", ".join(f"{share:.0%} {name}" for name, share in history.shares.items())
        notes.append(f"The model expects {expected}. To change that, set finetune.shares.")
    if chosen:
        notes.append(f"Chose {chosen}.")
    if history.dev:
        dev, (low, high) = history.dev, history.dev.interval
        notes.append(
            f"On {dev.rows:,} dev rows: accuracy {dev.accuracy:.1%} ({low:.1%} "
            f"to {high:.1%}), macro-F1 {dev.macro_f1:.3f}."
        )
    if history.refit and gold.dev:
        notes.append(
            f"Then refitted on train plus dev, {len(gold.train) + len(gold.dev):,} labels in all. "
            "To compare at equal labels, set finetune.refit=false."
        )
    return notes
