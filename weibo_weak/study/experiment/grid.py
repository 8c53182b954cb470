"""Which cells there are. Each is a task, so they run side by side and are kept once finished."""

from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec

from weibo_weak.classes import SENTIMENTS
from weibo_weak.datasets import MODEL
from weibo_weak.models.folder import READY
from weibo_weak.models.untrained import text_settings
from weibo_weak.store.folders import claim
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Receipt, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.study import results as r
from weibo_weak.study.experiment import linear, networks
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.trials import Trial, Trials
from weibo_weak.study.results import Method
from weibo_weak.training.shards import Shards

# The paper has 50, 200 and 800 gold rows, and 0.1, 0.4 and 1.6 million distant ones.
_DIVISORS = (16, 4, 1)
_FEWEST_OF_A_CLASS = 2
# Raised when a finished cell would now hold something else.
_REVISION = 2

Cell = tuple[Callable[..., Outcome], Method, int]


def nested_sizes(rows: int, classes: int = 2) -> list[int]:
    """The sizes in the ratios 1:4:16, without any that is too small to learn from.

    >>> nested_sizes(800), nested_sizes(20)
    ([50, 200, 800], [5, 20])
    """
    fewest = _FEWEST_OF_A_CLASS * classes
    return [rows // by for by in _DIVISORS if rows // by >= fewest or by == 1]


def run_grid(material: Material, seeds: int, folder: Path, runtime: Runtime) -> Trials:
    """A trial of each method for each seed, or a single one where no seed is involved."""
    splits, paper = material.splits, material.paper
    gold = [rows.fingerprint() for rows in (splits.train, splits.dev, splits.test)]
    inputs = Manifest.read(material.shards).fingerprint() if material.shards else paper.vocab
    words = digest(material.paper_text())
    of_recipes = [
        material.dump and Manifest.read(material.dump.pretrained).fingerprint(),
        material.default.finetune,
        digest(text_settings(material.default)),
    ]
    decisive = {
        r.DEFAULT: [*of_recipes, Manifest.read(READY).fingerprint()],
        r.FAST: of_recipes,
        r.DNN: [inputs, words, paper.pretrain, paper.finetune],
    }
    first, second = _paper_cells(material, seeds)
    first += [(networks.of_recipe, method, 0) for method in _recipe_methods(material)]
    reads = [path for path in (material.shards, *(material.dump or ())) if path]
    space = Workspace(folder, "cells", {}, {}, runtime, reads, MODEL.revision)

    def task(cell: Cell, *start: Any) -> Task:
        function, method, seed = cell
        identity = [_REVISION, gold, decisive.get(method.model, [inputs, words]), method, seed]
        return Task(function, (material, method, seed, *start), identity)

    def weights(cell: Cell, done: dict[Cell, Receipt]) -> Any:
        _, method, seed = cell
        source = Method(r.DNN, r.DISTANT, 0, method.distant_rows)
        return done[networks.pretrained, source, seed].files[0]

    with claim(folder, "cells"):
        space.work.mkdir(exist_ok=True)
        done = dict(zip(first, space.run(list(map(task, first)), "experiment"), strict=True))
        tasks = [task(cell, weights(cell, done)) for cell in second]
        done |= zip(second, space.run(tasks, "experiment: fine-tune"), strict=True)
        space.publish()
    trials: Trials = {}
    for (_, method, _), receipt in done.items():
        if receipt.data:
            trials.setdefault(method, []).append(msgspec.convert(receipt.data, Trial))
    return trials


def _recipe_methods(material: Material) -> list[Method]:
    """Each choice among the ready model, the dump and the gold that can name the gold's classes."""
    splits, dump = material.splits, material.dump and Manifest.read(material.dump.pretrained)
    of_dump = MODEL.details_of(dump).classes if dump else ()
    there = [part for part in r.PARTS if dump or part != r.DUMP]
    return [
        Method(
            r.DEFAULT if r.READY in parts else r.FAST,
            r.training_on(parts),
            len(splits.train) if r.GOLD in parts else 0,
            dump.rows_in if dump and r.DUMP in parts else 0,
        )
        for size in range(1, len(there) + 1)
        for parts in combinations(there, size)
        if r.GOLD in parts or splits.are_named_by(of_dump if r.DUMP in parts else SENTIMENTS)
    ]


def _paper_cells(material: Material, seeds: int) -> tuple[list[Cell], list[Cell]]:
    """The cells that stand alone, slowest first, and those that start from pretrained weights."""
    splits, shards = material.splits, Shards(material.shards) if material.shards else None
    gold, distant = len(splits.train), shards.manifest.rows_out if shards else 0
    golds = nested_sizes(gold, len(splits.classes))
    distants = nested_sizes(distant, len(shards.classes)) if shards else []
    ways = [(r.GOLD, gold, 0)]
    if shards and splits.are_named_by(shards.classes):
        ways = [(r.MIXED, gold, distant), (r.DISTANT, 0, distant), *ways]

    def each(function: Callable[..., Outcome], methods: list[Method], times: int) -> list[Cell]:
        return [(function, method, seed) for method in methods for seed in range(times)]

    with_dev = Method(r.NBSVM, r.WITH_DEV, gold + len(splits.dev), 0)
    first = [
        *each(networks.mixed, [Method(r.DNN, *way) for way in ways if way[0] == r.MIXED], seeds),
        *each(linear.linear, [Method(model, *way) for way in ways for model in (r.LR, r.SVM)], 1),
        *each(networks.pretrained, [Method(r.DNN, r.DISTANT, 0, n) for n in distants], seeds),
        *each(networks.finetuned, [Method(r.DNN, r.GOLD, n, 0) for n in golds], seeds),
        *each(linear.nbsvm, [Method(r.NBSVM, r.GOLD, gold, 0), with_dev], 1),
    ]
    finetuned = [
        *(Method(r.DNN, r.FINETUNED, n, distant) for n in golds),
        *(Method(r.DNN, r.FINETUNED, gold, n) for n in distants[:-1]),
        Method(r.DNN, r.NO_PULL, gold, distant),
    ]
    return first, each(networks.finetuned, finetuned if shards else [], seeds)
