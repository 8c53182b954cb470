"""The `pretrain` stage: a usable model from distant rows alone."""

from pathlib import Path

from weibo_weak.datasets import MODEL
from weibo_weak.models.folder import contents, load_model, model_folder, stored_recipe
from weibo_weak.models.network import Pretraining
from weibo_weak.models.pretraining import pretrain_model
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.exclusion import Files, excluded_identities
from weibo_weak.training.gold import GoldRows
from weibo_weak.training.shards import Shards


def pretrain(
    shards: PathLike,
    out: PathLike,
    *,
    dev: PathLike | None = None,
    test: PathLike | None = None,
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
            if it lacks a class, some distant rows are held back.
        test: Labelled texts that are taken out of `dev`.
        exclude: Other files of texts that are taken out of it.
        start: A pretrained model with the same vocabulary to continue from.
        recipe: The recipe, or its name or path. If None, that of `start`, or else the default.
        runtime: A `word_order` network trains on all its threads, and the others on one.
    """
    loaded, source = (
        load_recipe(recipe or (stored_recipe(start) if start else None)),
        Shards(shards),
    )
    gold = None
    if dev and loaded.pretrain.validate_on == "dev":
        gold = GoldRows.of(read_gold(dev, loaded.ingest)).of_classes(source.classes)
        gold = gold.without(excluded_identities(exclude, loaded.ingest, gold=test))
        gold = gold if len(set(gold.labels)) == len(source.classes) else None
    inputs = {"shards": source.manifest.fingerprint()}
    if gold:
        inputs["dev"] = gold.fingerprint()
    if start:
        start = model_folder(start)
        inputs["start"] = MODEL.open(start).manifest.fingerprint()

    def make(space: Workspace) -> Manifest:
        first = load_model(start) if start else None
        checkpoint = space.work / f"checkpoint-{digest(space.identity)}"
        job = Pretraining(source, loaded.pretrain, space.runtime, gold, first, checkpoint)
        model = pretrain_model(job, loaded)
        history = model.history.pretrain
        assert history
        unused = source.manifest.rows_out - history.held_back - history.rows
        files, details = contents(model)
        validation = "dev" if gold else "held-back distant rows"
        return space.publish(
            files=files,
            rows_out=history.rows,
            dropped={
                "held back for validation": history.held_back,
                "no label or emoticon to learn": unused,
            },
            notes=[f"Accuracy on {validation}: {history.accuracy:.1%}."],
            details=details,
        )

    reads = [Path(path) for path in (shards, start) if path]
    return MODEL.workspace(out, loaded.pretrain, inputs, runtime, reads).build(make)
