"""What the ready model, a run's dump and the user's gold each add, and the paper's experiments."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from weibo_weak.errors import RecipeError, SetupError
from weibo_weak.models.kinds import kind_for
from weibo_weak.models.relu import Relu
from weibo_weak.recipe import PathLike, RecipeLike, as_paths, load_recipe
from weibo_weak.store.folders import claim
from weibo_weak.store.runtime import Runtime
from weibo_weak.study.experiment.material import Builder
from weibo_weak.study.experiment.splits import read_splits
from weibo_weak.study.experiment.summary import summarise
from weibo_weak.study.report import REPORT_FILE, report
from weibo_weak.study.results import EXPERIMENT, RESULTS_FILE, Results
from weibo_weak.study.runs import write_json


class Experiment(NamedTuple):
    """The results, the file that holds them, and the page that shows them."""

    results: Results
    file: Path
    report: Path


def experiment(
    folder: PathLike,
    *,
    gold: PathLike,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    seeds: int = 3,
    out: PathLike | None = None,
    exclude: PathLike | Iterable[PathLike] = (),
    recipe: RecipeLike = "paper",
    runtime: Runtime | None = None,
) -> Experiment:
    """Train every method on the same split, tune it on dev, and compare them on test.

    Args:
        folder: The folder of a run of any recipe. Without `messages`, only the methods that
            need no dump are compared.
        gold: Labelled texts, of any classes. Dev and test rows are taken from them unless given.
        dev: Labelled texts on which settings are chosen.
        test: Labelled texts on which methods are compared.
        seeds: How many times each network is trained.
        out: The experiment's folder, if not `experiment` in `folder`. It then gets the report
            too, and `folder` is only read.
        exclude: Files of further texts that nothing may be learnt from.
        recipe: The settings of the paper's network, and of how the gold is read.
        runtime: Where the cells of the grid run.
    """
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise SetupError.missing_extra("experiment", "The experiment") from None
    from weibo_weak.study.experiment.grid import run_grid

    paper, runtime = load_recipe(recipe), runtime or Runtime()
    if seeds < 1:
        raise RecipeError(f"seeds must be at least 1, not {seeds}.")
    if kind_for(paper.pretrain) is not Relu:
        raise RecipeError("The experiment's network needs ReLU layers. Start from `paper`.")
    run = Path(folder).resolve()
    home = Path(out).resolve() if out else run / EXPERIMENT
    unwanted = {"gold": gold, "dev": dev, "test": test, "exclude": as_paths(exclude)}
    builder = Builder(run, home, unwanted, runtime)
    splits = read_splits(gold, dev, test, as_paths(exclude), paper)
    with claim(home, EXPERIMENT):
        material = builder.build(paper, splits)
        trials = run_grid(material, seeds, home / "cells", runtime)
        results = summarise(trials, material, seeds, builder.messages)
        write_json(home / RESULTS_FILE, results)
        page = report(
            run, out=None if home == run / EXPERIMENT else home / REPORT_FILE, experiment=home
        )
    return Experiment(results, home / RESULTS_FILE, page)
