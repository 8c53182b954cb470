"""`SentimentClassifier`: texts in, labels out, in the manner of scikit-learn."""

import copy
import dataclasses
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import InputError, RecipeError, TrainingError
from weibo_weak.models.folder import load_model, save_model
from weibo_weak.models.model import Model, Scored
from weibo_weak.recipe import PathLike, Recipe, RecipeLike, load_recipe
from weibo_weak.store.runtime import Runtime, available_cores
from weibo_weak.text.buffers import Strings

if TYPE_CHECKING:
    from sklearn.utils import Tags

    from weibo_weak.training.gold import GoldRows

_FILE_NAME = re.compile(
    r"(s3|oss|gs|hdfs|hf)://.*|(?!https?:).*\.(jsonl?|[ct]sv|txt|parquet|xlsx|xml|db|gz|zst|zip)"
)
_PARAMETERS = ("recipe", "pretrained", "settings", "threads", "progress")


class SentimentClassifier:
    """Pretrain on raw messages, fine-tune on gold labels, and predict.

    Texts are lists or NumPy, pandas, Polars or Arrow columns; a null is an empty text.
    Predicting is safe from any number of threads.

    Args:
        recipe: A recipe, or its name or path. If None, `pretrain` uses the default recipe, and
            fine-tuning that of the model that it starts from.
        pretrained: The folder of a model for `fit` to start from, or `ready`.
        settings: Changes to the recipe, such as `{"finetune.refit": False}`. `set_params` also
            takes them one by one, as in `finetune__refit=False`.
        threads: All cores if None.
        progress: Draw progress bars on standard error.
    """

    def __init__(
        self,
        recipe: RecipeLike = None,
        *,
        pretrained: PathLike | None = None,
        settings: Mapping[str, Any] | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self.recipe = recipe
        self.pretrained = pretrained
        self.settings = settings
        self.threads = threads
        self.progress = progress
        self._start: Model | None = None
        self._model: Model | None = None
        self._is_clone = False

    @classmethod
    def load(
        cls, folder: PathLike, *, classes: Iterable[str] | None = None, threads: int | None = None
    ) -> Self:
        """A classifier that predicts with the model in `folder`, and that `fit` starts from it.

        `ready` names the package's own model. With `classes`, it chooses among only those.
        """
        classifier, model = cls(threads=threads), load_model(folder)
        classifier._start = model if classes is None else model.of_classes(classes)
        return classifier

    def save(self, folder: PathLike) -> None:
        """Write a self-contained model folder, which the command line can use too."""
        save_model(self._current(), folder)

    def pretrain(self, messages: Any, *, exclude: Any = None, out: PathLike | None = None) -> Self:
        """Learn from weak labels alone.

        Args:
            messages: Raw texts with their emoticons, or the paths of dumps.
            exclude: Texts, or paths of files, that nothing may be learnt from. Give the gold.
            out: A folder in which to keep the stages; a temporary one if None.
        """
        from weibo_weak.workflow import run

        with tempfile.TemporaryDirectory() as scratch:
            done = run(
                self.recipe,
                dump=_as_files(messages, Path(scratch, "messages.parquet")),
                exclude=_as_files(exclude, Path(scratch, "excluded.parquet")),
                out=out or Path(scratch, "run"),
                until="pretrain",
                settings=self.settings,
                threads=self.threads,
                progress=self.progress,
            )
            self._start, self._model = load_model(done.stages["pretrain"].folder), None
        return self

    def fit(self, X: Any, y: Any, *, dev: tuple[Any, Any] | None = None) -> Self:
        """Fine-tune from the pretrained start, or from the ready model if there is none.

        Earlier calls of `fit` and `finetune` are forgotten. Rows with a null label are left out.
        `dev` is a pair of texts and labels to choose settings on; without it, some are set aside.
        """
        return self._tune(self._pretrained(), X, y, dev)

    def finetune(self, X: Any, y: Any, *, dev: tuple[Any, Any] | None = None) -> Self:
        """As `fit`, but continuing from the current model, which may be fine-tuned already."""
        return self._tune(self._current(), X, y, dev)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each text, written as the training labels were."""
        labels: NDArray[Any] = _labels(self._current())[self._score(X).probabilities.argmax(axis=1)]
        return labels

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Calibrated probabilities, with a column for each of `classes_`."""
        return self._score(X).probabilities[:, _labels(self._current()).argsort()]

    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row of features for each text, for models of your own."""
        return self._current().features(X, self._runtime())

    def no_known_feature(self, X: Any) -> NDArray[np.bool_]:
        """Whether the model knows nothing in each text, so that its prediction is a guess."""
        return self._score(X).unknown

    def explain(self, X: Any) -> list[list[tuple[str, float]]]:
        """The words that weighed most in each text. A positive weight favours the prediction."""
        from weibo_weak.models.explanation import explain

        batches = Strings.of(X).batches(1 << 20)
        rows = [row for texts in batches for row in explain(self._current(), texts).to_pylist()]
        return [[(pair["word"], pair["weight"]) for pair in row] for row in rows]

    def score(self, X: Any, y: Any) -> float:
        """The accuracy on the rows that have a label.

        As in `evaluate`, if they are only negative and positive, the model chooses between those.
        """
        from weibo_weak.training.labelled import class_of_labels, values_of

        model, values = self._current(), values_of(y, Strings.of(X).rows)
        names = dict(zip(_labels(model).tolist(), model.classes, strict=True))
        if not {value for value in values if value is not None} <= set(names):
            names = class_of_labels(values, None, model.classes)
        model = model.for_gold(names[value] for value in values if value in names)
        predicted = model.score(X, self._runtime()).probabilities.argmax(axis=1)
        pairs = zip(values, predicted, strict=True)
        right = [names[value] == model.classes[at] for value, at in pairs if value in names]
        if not right:
            raise InputError("No row has a label.")
        return sum(right) / len(right)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels that `predict` gives, in ascending order."""
        if not self.__sklearn_is_fitted__():
            raise AttributeError("classes_ is not known before pretrain, fit or load")
        return np.sort(_labels(self._current()))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments of the constructor."""
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor, or settings written as `stage__setting`."""
        for name, value in params.items():
            if "__" in name:
                self.settings = {**(self.settings or {}), name.replace("__", "."): value}
            elif name in _PARAMETERS:
                setattr(self, name, value)
            else:
                raise RecipeError(f"No parameter `{name}`. There are: {', '.join(_PARAMETERS)}.")
        if "pretrained" in params:
            self._start = None
        return self

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value)
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_clone__(self) -> Self:
        twin = copy.copy(self)
        twin._model, twin._is_clone = None, True
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._model or self._start or self.pretrained)

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def _runtime(self) -> Runtime:
        return Runtime(self.threads or available_cores(), progress=self.progress)

    def _pretrained(self) -> Model | None:
        if self._start is None and self.pretrained:
            self._start = load_model(self.pretrained)
        return self._start

    def _current(self) -> Model:
        model = self._model or self._pretrained()
        if model is None:
            raise _not_fitted()("This classifier has no model yet. Call pretrain, fit or load.")
        return model

    def _score(self, texts: Any) -> Scored:
        return self._current().score(texts, self._runtime())

    def _tune(self, start: Model | None, texts: Any, labels: Any, dev: Any) -> Self:
        from weibo_weak.models.finetuning import finetune_model
        from weibo_weak.models.orientation import in_the_models_direction
        from weibo_weak.models.untrained import starts_from_ready, untrained_model
        from weibo_weak.training.gold import prepare
        from weibo_weak.training.labelled import labelled_rows

        recipe = load_recipe(self.recipe or (start.recipe if start else None), self.settings)
        rows, spelled = labelled_rows(
            [(texts, labels), *([dev] if dev else [])], recipe.ingest.positive
        )
        if start:
            self._check_start(start, recipe, rows[0])
        elif starts_from_ready(recipe):
            start = untrained_model(recipe)
        if start and not recipe.ingest.positive:
            rows, spelled = in_the_models_direction(start, rows, spelled)
        learnt = start.seen if start else None
        gold = prepare(rows[0], rows[1] if dev else None, recipe.finetune, "labels", learnt=learnt)
        model = finetune_model(
            start or untrained_model(recipe, gold.train), gold, recipe, self._runtime()
        )
        history = msgspec.structs.replace(
            model.history, labels=[spelled[name] for name in model.classes]
        )
        self._model = dataclasses.replace(model, history=history)
        return self

    def _check_start(self, start: Model, recipe: Recipe, gold: "GoldRows") -> None:
        from weibo_weak.models.settings import check_not_fixed

        # Other tables are not stored with a model, so they cannot be compared.
        stored = [key for key in self.settings or {} if key.startswith(("vocab.", "pretrain."))]
        check_not_fixed(start.recipe, recipe, stored)
        if recipe.segment.dictionaries and not start.vocabulary.text.user_words:
            check_not_fixed(start.recipe, recipe, ["segment.dictionaries"])
        if self._is_clone and (seen := len(gold) - len(gold.without(start.seen))):
            raise TrainingError(
                f"The start was fine-tuned on {seen:,} of these texts, so cross-validation would "
                "leak. Start from the pretrained model."
            )


def _not_fitted() -> type[TrainingError]:
    """Our error, which is scikit-learn's `NotFittedError` too where that is installed."""
    try:
        from sklearn.exceptions import NotFittedError
    except ImportError:
        return TrainingError
    return type("NotFittedError", (TrainingError, NotFittedError), {})


def _labels(model: Model) -> NDArray[Any]:
    """The user's own label for each of the model's classes."""
    return np.array(model.history.labels or model.classes)


def _as_files(source: Any, spare: Path) -> list[Path | str]:
    """`source` if it names files, or else a file that holds its texts."""
    if source is None:
        return []
    if isinstance(source, str | Path):
        return [source]
    if isinstance(source, list | tuple) and 2 * sum(map(_is_path, source)) >= len(source):
        return list(source)
    import pyarrow as pa

    from weibo_weak.store.parts import write_part

    texts = Strings.of(source)
    if not texts.rows:
        raise InputError("Expected texts or paths, found an empty column.")
    write_part(pa.table({"text": texts.to_arrow()}), spare)
    return [spare]


def _is_path(item: Any) -> bool:
    """True of a misspelt name or a glob too, so that neither is quietly taken for a message."""
    if not isinstance(item, str):
        return isinstance(item, Path)
    # Path.exists would raise on a text that is too long to be a name.
    return bool(_FILE_NAME.fullmatch(item)) or os.path.exists(item.partition("*")[0])  # noqa: PTH110
