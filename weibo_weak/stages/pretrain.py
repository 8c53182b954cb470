"""The `pretrain` stage: a usable model from distant rows alone."""

from contextlib import suppress
from pathlib import Path

from weibo_weak.datasets import MODEL, SHARDS
from weibo_weak.errors import StoreError
from weibo_weak.models.folder import READY, contents, load_model, model_folder, stored_recipe
from weibo_weak.models.network import Pretraining
from weibo_weak.models.pretraining import pretrain_model
from weibo_weak.models.untrained import starts_from_ready, text_settings, untrained_model
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import PathLike, Recipe, RecipeLike, load_recipe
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
        runtime: Its threads and progress bars. One model trains on one machine.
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
    if starts_from_ready(loaded):
        inputs["ready"] = MODEL.open(READY).manifest.fingerprint()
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
        joined = ["That is of the dump alone, before it was added to the ready model."] * (
            "ready" in inputs
        )
        return space.publish(
            files=files,
            rows_out=history.rows,
            dropped={
                "held back for validation": history.held_back,
                "no label or emoticon to learn": unused,
            },
            notes=[f"Accuracy on {validation}: {history.accuracy:.1%}.", *joined],
            details=details,
        )

    reads = [Path(path) for path in (shards, start) if path]
    return MODEL.workspace(out, loaded.pretrain, inputs, runtime, reads).build(make)


def start_without_shards(
    out: Path, recipe: Recipe, gold: GoldRows | None, messages: Manifest | None, runtime: Runtime
) -> Manifest:
    """What a run fine-tunes when it has no dump, or only `messages` that gave no distant rows."""
    if messages is None and _was_made_from_shards(out):
        raise StoreError(
            f"{out} was pretrained on a dump, and a run without --dump would replace it. Give "
            "--dump, or another --out."
        )
    inputs = {"lexicon and words": digest(text_settings(recipe))}
    if messages:
        inputs[messages.kind] = messages.fingerprint()
    why = "The dump has too few emoticons to learn from" if messages else "There is no dump"
    if starts_from_ready(recipe):
        inputs["ready"] = MODEL.open(READY).manifest.fingerprint()
        note = f"{why}, so the start is the ready model alone."
    else:
        inputs["gold"] = gold.fingerprint() if gold else ""
        note = f"{why}, so the model learns from the gold alone."

    def make(space: Workspace) -> Manifest:
        files, details = contents(untrained_model(recipe, gold))
        return space.publish(files=files, notes=[note], details=details)

    return MODEL.workspace(out, recipe.pretrain, inputs, runtime).build(make)


def _was_made_from_shards(folder: Path) -> bool:
    with suppress(StoreError):
        return SHARDS.kind in Manifest.read(folder).inputs
    return False
