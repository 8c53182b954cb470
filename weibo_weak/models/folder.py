"""A model's folder: a manifest, safetensors weights and the vocabulary. Nothing is pickled."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from weibo_weak.datasets import MODEL, ModelDetails
from weibo_weak.errors import StoreError
from weibo_weak.models.kinds import KINDS
from weibo_weak.models.model import Model
from weibo_weak.recipe import PathLike, Recipe
from weibo_weak.store.manifest import Manifest, content_checksum, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.text.vocabulary import VOCABULARY_FILE, Vocabulary

WEIGHTS_FILE = "weights.safetensors"
READY = Path(__file__).with_name("ready")
_SEEN = "seen"


def model_folder(name: PathLike) -> Path:
    """The folder of a model. `ready` is the package's own, unless a folder here has that name."""
    return READY if Path(name) == Path(READY.name) and not Path(name).is_dir() else Path(name)


def load_model(folder: PathLike) -> Model:
    """Read a model, or say which of its files is damaged."""
    opened = MODEL.open(model_folder(folder))
    path, manifest, details = opened.path, opened.manifest, opened.details
    tensors = safetensors.numpy.load_file(manifest.file(WEIGHTS_FILE).checked(path))
    words = manifest.file(VOCABULARY_FILE).read(path)
    try:
        seen = tensors.pop(_SEEN)
        return Model(
            vocabulary=Vocabulary.decode(words, details.text),
            network=KINDS[details.network](tensors),
            classes=details.classes,
            recipe=details.recipe,
            temperature=details.temperature,
            seen=seen,
            history=details.history,
            scoring_only=details.scoring_only,
        )
    except (ValueError, KeyError) as error:
        raise StoreError(f"{folder} is not a whole model: {error}. Train it again.") from None


def stored_recipe(folder: PathLike) -> Recipe:
    """The recipe of a model, without reading its weights."""
    return MODEL.open(model_folder(folder)).details.recipe


def contents(model: Model) -> tuple[dict[str, bytes], ModelDetails]:
    """The files and the manifest's details that store `model`."""
    network, vocabulary = model.network, model.vocabulary
    tensors = {
        **(network.scoring_tensors() if model.scoring_only else network.tensors()),
        _SEEN: model.seen,
    }
    if model.scoring_only:
        vocabulary = Vocabulary(vocabulary.table.select(["key"]), vocabulary.text)
    weights = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in tensors.items()})
    details = ModelDetails(
        classes=model.classes,
        network=model.network.name,
        features=len(model.vocabulary),
        temperature=model.temperature,
        text=model.vocabulary.text,
        # The tables about input files are left out: the next user's files may be different.
        recipe=Recipe(
            vocab=model.recipe.vocab, pretrain=model.recipe.pretrain, finetune=model.recipe.finetune
        ),
        history=model.history,
        scoring_only=model.scoring_only,
    )
    return {WEIGHTS_FILE: weights, VOCABULARY_FILE: vocabulary.encode()}, details


def save_model(model: Model, out: PathLike) -> Manifest:
    """Write `model` to a new or empty folder, or over an earlier model."""
    files, details = contents(model)
    inputs = {"model": digest([[content_checksum(file) for file in files.values()], details])}
    return MODEL.workspace(out, {}, inputs).build(
        lambda space: space.publish(files=files, details=details)
    )


def export(model: PathLike, out: PathLike) -> Manifest:
    """Write a much smaller copy of `model`, which scores and explains but cannot be trained."""
    if _is_whole_model(Path(out)):
        raise StoreError(f"{out} holds a model that can be trained. Give --out another folder.")
    return save_model(replace(load_model(model), scoring_only=True), out)


def _is_whole_model(folder: Path) -> bool:
    try:
        return not MODEL.open(folder).details.scoring_only
    except StoreError:
        return False


def is_finetuned(folder: Path) -> bool:
    """Whether `folder` holds a model that has learnt from gold."""
    try:
        return MODEL.open(folder).details.history.finetune is not None
    except StoreError:
        return False


def check_not_finetuned(folder: Path) -> None:
    """Refuse to put a model without gold in the place of one that has learnt some."""
    if is_finetuned(folder):
        raise StoreError(
            f"{folder} is fine-tuned, and a run without --gold would replace it. Give --gold, or "
            "stop earlier with --until, or delete that folder."
        )


def copy_model(model: Path, out: PathLike, runtime: Runtime) -> Manifest:
    """Make `out` a folder of its own with the same model."""
    source = MODEL.open(model)
    check_not_finetuned(Path(out))
    return MODEL.workspace(out, {}, source.as_input(), runtime, [model]).build(
        lambda space: space.publish(
            files={file.name: file.checked(source.path) for file in source.manifest.files},
            notes=["There is no gold, so the model is the pretrained one."],
            details=source.details,
        )
    )
