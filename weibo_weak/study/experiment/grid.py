"""Which cells there are. Each is a task, so they run side by side and are kept once finished."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from weibo_weak.datasets import MODEL
from weibo_weak.store.folders import claim
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Receipt, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.study import results as r
from weibo_weak.study.experiment import linear, networks
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.trials import Trial, Trials
from weibo_weak.study.results import Method

# The paper has 50, 200 and 800 gold rows, and 0.1, 0.4 and 1.6 million distant ones.
_DIVISORS = (16, 4, 1)
_FEWEST_ROWS = 4

Cell = tuple[Callable[..., Outcome], Method, int]


def nested_sizes(rows: int) -> list[int]:
    """The sizes in the ratios 1:4:16, without any that is too small to learn from.

    >>> nested_sizes(800), nested_sizes(20)
    ([50, 200, 800], [5, 20])
    """
    return [rows // by for by in _DIVISORS if rows // by >= _FEWEST_ROWS or by == 1]


def run_grid(material: Material, seeds: int, folder: Path, runtime: Runtime) -> Trials:
    """A trial of each method for each seed, or a single one where no seed is involved."""
    splits, paper = material.splits, material.paper
    shards, pretrained = Manifest.read(material.shards), Manifest.read(material.pretrained)
    gold = [rows.fingerprint() for rows in (splits.train, splits.dev, splits.test)]
    decisive = {
        r.DEFAULT: [pretrained.fingerprint(), material.default.finetune],
        r.DNN: [shards.fingerprint(), paper.pretrain, paper.finetune],
    }
    first, second = _cells(material, shards.rows_out, pretrained.rows_in, seeds)
    space = Workspace(
        folder, "cells", {}, {}, runtime, [material.shards, material.pretrained], MODEL.revision
    )

    def task(cell: Cell, *start: Any) -> Task:
        function, method, seed = cell
        identity = [gold, decisive.get(method.model, shards.fingerprint()), method, seed]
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
        trials.setdefault(method, []).append(msgspec.convert(receipt.data, Trial))
    return trials


def _cells(
    material: Material, distant: int, default_distant: int, seeds: int
) -> tuple[list[Cell], list[Cell]]:
    """The cells that stand alone, slowest first, and those that start from pretrained weights."""
    gold = len(material.splits.train)
    golds, distants = nested_sizes(gold), nested_sizes(distant)
    ways = [(r.MIXED, gold, distant), (r.DISTANT, 0, distant), (r.GOLD, gold, 0)]
    default_ways = [
        (r.DISTANT, 0, default_distant),
        (r.GOLD, gold, 0),
        (r.FINETUNED, gold, default_distant),
    ]

    def each(function: Callable[..., Outcome], methods: list[Method], times: int) -> list[Cell]:
        return [(function, method, seed) for method in methods for seed in range(times)]

    with_dev = Method(r.NBSVM, r.WITH_DEV, gold + len(material.splits.dev), 0)
    first = [
        *each(networks.mixed, [Method(r.DNN, *ways[0])], seeds),
        *each(linear.linear, [Method(model, *way) for way in ways for model in (r.LR, r.SVM)], 1),
        *each(networks.pretrained, [Method(r.DNN, r.DISTANT, 0, n) for n in distants], seeds),
        *each(networks.finetuned, [Method(r.DNN, r.GOLD, n, 0) for n in golds], seeds),
        *each(linear.nbsvm, [Method(r.NBSVM, r.GOLD, gold, 0), with_dev], 1),
        *each(networks.default_recipe, [Method(r.DEFAULT, *way) for way in default_ways], 1),
    ]
    finetuned = [
        *(Method(r.DNN, r.FINETUNED, n, distant) for n in golds),
        *(Method(r.DNN, r.FINETUNED, gold, n) for n in distants[:-1]),
        Method(r.DNN, r.NO_PULL, gold, distant),
    ]
    return first, each(networks.finetuned, finetuned, seeds)
