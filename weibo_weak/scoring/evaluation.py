"""A model against a gold file, with the checks that say whether its score can be believed."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.classes import NEGATIVE, POLARITIES, POSITIVE
from weibo_weak.counts import counted
from weibo_weak.datasets import EVALUATION, MODEL, EvaluationDetails
from weibo_weak.errors import InputError
from weibo_weak.labelling.meanings import polarities
from weibo_weak.metrics import Evaluation, score
from weibo_weak.models.folder import load_model, model_folder
from weibo_weak.models.model import Model
from weibo_weak.models.orientation import check_direction
from weibo_weak.readers.gold import Gold, read_gold
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.parts import write_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.features import Segmented
from weibo_weak.text.vocabulary import without_emoticons
from weibo_weak.training.gold import GoldRows

# People's labels agree with emoticons about four times in five, and most texts have none.
_LEAST_COVERAGE, _LEAST_AGREEMENT = 0.5, 0.95
# No test is so hard that a model finds fewer of both polarities: the labels are then reversed.
_REVERSED_RECALL = 0.3


def evaluate(model: PathLike, file: PathLike, *, recipe: RecipeLike = None) -> Evaluation:
    """Score a saved model on a labelled file. Only the recipe's `ingest` table matters."""
    loaded = load_model(model)
    settings = load_recipe(recipe).ingest
    gold = read_gold(file, settings, loaded.classes)
    return _evaluate(loaded, gold, file, bool(settings.positive))[0]


def store_evaluation(
    model: Path, file: PathLike, out: Path, *, recipe: RecipeLike, runtime: Runtime
) -> Manifest:
    """Keep the evaluation in a folder, with each row's prediction as its part."""
    source = MODEL.open(model := model_folder(model))
    settings = load_recipe(recipe).ingest
    gold = read_gold(file, settings, source.details.classes)
    inputs = {**source.as_input(), "test": GoldRows.of(gold).fingerprint()}

    def make(space: Workspace) -> Manifest:
        (receipt,) = space.run(
            [Task(_write, (model.resolve(), gold, file, bool(settings.positive)), inputs)]
        )
        found = msgspec.convert(receipt.data, Evaluation)
        return space.publish(receipt.files, dropped=found.dropped, details=EvaluationDetails(found))

    return EVALUATION.workspace(out, {}, inputs, runtime, [model]).build(make)


def _write(folder: Path, model: Path, gold: Gold, file: PathLike, is_named: bool) -> Outcome:
    evaluation, rows = _evaluate(load_model(model), gold, file, is_named)
    return Outcome({"rows": write_part(rows.to_arrow(), folder / "rows")}, data=evaluation)


def _evaluate(
    model: Model, gold: Gold, file: PathLike, is_named: bool
) -> tuple[Evaluation, pl.DataFrame]:
    """`is_named` says that the user has named the positive label."""
    notes = list(gold.notes)
    if (narrowed := model.for_gold(gold.labels)) is not model:
        model = narrowed
        notes.append("The file has no neutral row, so the model chose between the other two.")
    rows = GoldRows.of(gold).of_classes(model.classes)
    strangers, counts = np.unique(
        [x for x in gold.labels if x not in model.classes], return_counts=True
    )
    if not rows:
        raise InputError(
            f"{file} has the labels {', '.join(strangers[:10])}, and the model has the classes "
            f"{', '.join(model.classes)}. Fine-tune it on these labels first."
        )
    dropped = {
        f"label {x}, which the model lacks": int(n) for x, n in zip(strangers, counts, strict=True)
    }
    labels, cut = rows.positions(model.classes), model.vocabulary.text.segment(rows.texts)
    probabilities, unknown = model.score_segmented(cut)
    evaluation = Evaluation(
        **msgspec.structs.asdict(score(probabilities, labels, model.classes)),
        no_known_feature=int(unknown.sum()),
        dropped={**gold.dropped, **dropped},
        notes=notes,
    )
    if not is_named and all(
        (evaluation.recall.get(name) or 0) < _REVERSED_RECALL for name in POLARITIES
    ):
        check_direction(model, rows, None, f"{file}: its")
    if unknown.any():
        texts = counted(unknown.sum(), "text has", "texts have")
        evaluation.notes.append(f"{texts} no feature that the model knows.")
    if note := _echo_of_emoticons(model, cut, rows.labels):
        bare = model.score_segmented(without_emoticons(cut.tokens)).probabilities
        evaluation.without_emoticons = score(bare, labels, model.classes)
        evaluation.notes.append(note)
    if (seen := np.isin(rows.identities, model.learnt)).any():
        evaluation.notes.append(
            f"{seen.sum():,} of these texts overlap the gold that the model was trained on."
        )
        if not seen.all():
            evaluation.unseen = score(probabilities[~seen], labels[~seen], model.classes)
    columns = {
        "text": rows.texts,
        "label": rows.labels,
        "prediction": np.array(model.classes)[probabilities.argmax(axis=1)],
        "confidence": probabilities.max(axis=1),
    }
    return evaluation, pl.DataFrame(columns)


def _echo_of_emoticons(model: Model, cut: Segmented, labels: NDArray[Any]) -> str | None:
    """A warning if most rows have an emoticon of the lexicon, and the labels hardly ever differ."""
    negative, positive = polarities(
        cut.emoticons.searchable(), model.vocabulary.text.lexicon.signs()
    ).T
    one_sided = positive != negative
    if one_sided.mean() < _LEAST_COVERAGE:
        return None
    agreement = (labels == np.where(positive, POSITIVE, NEGATIVE))[one_sided].mean()
    if agreement < _LEAST_AGREEMENT:
        return None
    return (
        f"The labels merely repeat the emoticons: {one_sided.mean():.0%} of rows have some of one "
        f"polarity, and {agreement:.1%} of those have that label. Trust the score without them."
    )
