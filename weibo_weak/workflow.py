"""A whole run: a recipe's stages in order, each skipped if its folder is up to date."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from weibo_weak.datasets import EVALUATION, STAGES
from weibo_weak.errors import InputError, NoWeakLabels, RecipeError
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.metrics import Evaluation
from weibo_weak.models.folder import check_not_finetuned, copy_model, is_finetuned
from weibo_weak.models.kinds import kind_for
from weibo_weak.models.settings import check_settings
from weibo_weak.models.untrained import starts_from_ready
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import PathLike, Recipe, RecipeLike, as_paths, load_recipe
from weibo_weak.scoring.evaluation import store_evaluation
from weibo_weak.stages.encode import encode
from weibo_weak.stages.finetune import finetune
from weibo_weak.stages.ingest import ingest
from weibo_weak.stages.label import label
from weibo_weak.stages.label.candidates import extracting_early
from weibo_weak.stages.pretrain import pretrain, start_without_shards
from weibo_weak.stages.segment import segment
from weibo_weak.stages.vocab import vocab
from weibo_weak.store.folders import check_ours, claim
from weibo_weak.store.manifest import MANIFEST, Manifest
from weibo_weak.store.recent import RecentParts
from weibo_weak.store.runtime import Runtime, available_cores
from weibo_weak.store.workspace import OutOfDate
from weibo_weak.study.report import language_of, report
from weibo_weak.study.report.language import Language
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.exclusion import Files, excluded_identities
from weibo_weak.training.gold import GoldRows
from weibo_weak.training.gold_files import GoldFiles
from weibo_weak.training.shares import expected_shares

UP_TO_DATE, _WOULD_RUN = "up to date", "would run"
# Enough for the tokens of the paper's 1.6M distant rows.
_RECENT_BYTES = 512 << 20
_DATA_STAGES = tuple(STAGES)[: tuple(STAGES).index("pretrain")]


class Stage(NamedTuple):
    """What became of one stage. One that was skipped, or would run, has no manifest."""

    name: str
    folder: Path
    state: str
    manifest: Manifest | None


class Run(NamedTuple):
    """A finished run. `evaluation` needs a test file; `report` is the path of the page."""

    folder: Path
    stages: dict[str, Stage]
    evaluation: Evaluation | None
    report: Path | None

    @property
    def model(self) -> Path:
        """The folder to predict with."""
        return self.folder / STAGES["finetune"].folder


def run(
    recipe: RecipeLike = None,
    *,
    dump: PathLike | Iterable[PathLike] | None = None,
    out: PathLike,
    gold: PathLike | None = None,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    exclude: Files = None,
    until: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    dry_run: bool = False,
    on_stage: Callable[[Stage], None] | None = None,
    language: str | None = None,
) -> Run:
    """From raw dumps, gold or both to a model, with a folder for each stage under `out`.

    Args:
        recipe: A recipe's name or path; the default recipe if None.
        dump: Files, folders or globs of raw messages. If they have no emoticons to learn from,
            the default recipe goes on without them.
        out: A new or empty folder, or that of an earlier run, which is brought up to date.
        gold: Labelled texts to fine-tune on. Without them, the pretrained model is the model.
        dev: Labelled texts on which settings are chosen. Without them, some gold is set aside.
        test: Labelled texts to evaluate on.
        exclude: Files of texts, labelled or not, that nothing may be learnt from.
        until: The last stage to run, such as `label`.
        settings: Changes to the recipe, such as `{"label.per_class": 1000}`.
        threads: Tasks at a time; all cores if None.
        scheduler: The address of a Dask scheduler.
        progress: Draw progress bars on standard error.
        dry_run: Only find out which stages would run, and why.
        on_stage: Called as each stage ends.
        language: That of the report: `en` or `zh`. If None, an earlier report's is kept.
    """
    loaded, folder = load_recipe(recipe, settings), Path(out)
    Language(language or "en")
    if until is not None and until not in STAGES:
        raise RecipeError(f"No stage is called `{until}`. The stages are: {', '.join(STAGES)}.")
    if until == "evaluate" and not test:
        raise InputError("--until evaluate needs a file to evaluate on. Give --test.")
    if dev and not gold:
        raise InputError("--dev chooses the settings for --gold, which is missing. Give both.")
    cores = available_cores() if threads is None else threads
    runtime = Runtime(cores, scheduler, progress, dry_run, recent=RecentParts(_RECENT_BYTES))
    files = {name: path for name, path in {"gold": gold, "dev": dev, "test": test}.items() if path}
    exclude = as_paths(exclude)
    dumps = as_paths(dump)
    if not dumps and (not gold or until in _DATA_STAGES):
        raise InputError("Give --dump, or --gold to train on. The model `ready` needs neither.")
    train = _check_early(loaded, files, exclude)
    at = {name: folder / place.folder for name, place in STAGES.items()}
    if not gold and until not in (*_DATA_STAGES, "pretrain"):
        check_not_finetuned(at["finetune"])
    shared: dict[str, Any] = {"recipe": loaded, "runtime": runtime}
    unseen: dict[str, Any] = {"test": test, "exclude": exclude}
    counted = gold if loaded.vocab.count_gold else None

    def ingest_for_label(to: Path) -> Manifest:
        is_early = loaded.ingest.store and until != "ingest" and not dry_run
        with extracting_early(at["label"], loaded) if is_early else nullcontext() as on_part:
            return ingest(dumps, to, on_part=on_part, **shared)

    steps: dict[str, Callable[[Path], Manifest]] = {
        "ingest": ingest_for_label,
        "label": lambda to: label(at["ingest"], to, gold=gold, dev=dev, **unseen, **shared),
        "segment": lambda to: segment(at["label"], to, **shared),
        "vocab": lambda to: vocab(at["segment"], to, gold=counted, **unseen, **shared),
        "encode": lambda to: encode(at["segment"], at["vocab"], to, runtime=runtime),
        "pretrain": lambda to: pretrain(at["encode"], to, dev=dev, **unseen, **shared),
        "finetune": lambda to: (
            finetune(at["pretrain"], to, gold=gold, dev=dev, **unseen, **shared)
            if gold
            else copy_model(at["pretrain"], to, runtime)
        ),
    }
    if test:
        steps["evaluate"] = lambda to: store_evaluation(at["finetune"], test, to, **shared)
    # Without gold, pretraining is all that it takes to have a model.
    has_model = until == "pretrain" and not gold and not is_finetuned(at["finetune"])
    last = "finetune" if has_model else until

    stages: dict[str, Stage] = {}

    def go_on_without_shards() -> None:
        messages = stages["ingest"].manifest if dumps else None
        steps["pretrain"] = lambda to: start_without_shards(to, loaded, train, messages, runtime)
        for name in _DATA_STAGES:
            del steps[name]

    if not dumps:
        go_on_without_shards()
    # Someone who asks for distant rows, or for other sources, must hear that there are none.
    may_go_on = until not in _DATA_STAGES and starts_from_ready(loaded)
    may_go_on &= set(loaded.label.sources) <= set(Recipe().label.sources)
    check_ours(folder, "run")
    with nullcontext() if dry_run else claim(folder, "run"):
        for name in (name for name in STAGES if name in steps):
            waiting = next(
                (s.name for s in stages.values() if s.state.startswith(_WOULD_RUN)), None
            )
            try:
                stages[name] = _attempt(name, at[name], steps[name], runtime, waiting)
            except NoWeakLabels as reason:
                if not may_go_on:
                    raise
                stages[name] = Stage(name, at[name], f"skipped: {reason}", None)
                go_on_without_shards()
            if name == _DATA_STAGES[-1]:
                runtime.recent.clear()
            if on_stage:
                on_stage(stages[name])
            if name == last:
                break
        page = None if dry_run or until else _report(folder, language)
    scored = stages["evaluate"].manifest if "evaluate" in stages else None
    return Run(folder, stages, EVALUATION.details_of(scored).evaluation if scored else None, page)


def _check_early(recipe: Recipe, files: dict[str, PathLike], exclude: Files) -> GoldRows | None:
    """Find a bad small file now, not after an hour of ingesting. Returns the training rows."""
    Labeller(recipe)
    check_settings(kind_for(recipe.pretrain), recipe, "pretrain", "finetune")
    read_user_words(recipe.segment.dictionaries)
    if "gold" in files:
        given = files["gold"], files.get("dev"), files.get("test")
        gold = GoldFiles.read(*given, exclude, recipe.ingest).prepare(recipe.finetune)
        expected_shares(recipe.finetune.shares, gold.classes, gold.counts)
        return gold.train
    excluded_identities(exclude, recipe.ingest)
    if "test" in files:
        read_gold(files["test"], recipe.ingest)
    return None


def _attempt(
    name: str, folder: Path, step: Callable[[Path], Manifest], runtime: Runtime, waiting: str | None
) -> Stage:
    if waiting:
        made = (folder / MANIFEST).exists()
        state = f"would run if {waiting} changes its input" if made else "would run: not made yet"
        return Stage(name, folder, state, None)
    try:
        manifest = step(folder)
    except OutOfDate as reason:
        return Stage(name, folder, f"would run: {reason}", None)
    reused = runtime.dry_run or folder.resolve() in runtime.reused
    return Stage(name, folder, UP_TO_DATE if reused else "done", manifest)


def _report(folder: Path, language: str | None) -> Path:
    page = folder / "report.html"
    changed = max(path.stat().st_mtime_ns for path in folder.glob(f"*/{MANIFEST}"))
    is_current = page.exists() and page.stat().st_mtime_ns > changed
    if is_current and language in (None, language_of(page)):
        return page
    return report(folder, language=language)
