"""Fine-tuning ReLU layers as the paper does: every weight moves, under equation 4's penalties."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from weibo_weak.errors import TrainingError
from weibo_weak.history import Check
from weibo_weak.models.model import Model
from weibo_weak.models.network import Tuned
from weibo_weak.models.relu import Relu
from weibo_weak.network.layers import Layers
from weibo_weak.network.trainer import Trainer
from weibo_weak.recipe import FinetuneSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.training.gold import Prepared
from weibo_weak.training.schedule import Examples, Schedule


class Candidate(NamedTuple):
    """A learning rate, and the coefficients of `|w|²` and of `|w - w0|²`."""

    rate: float
    decay: float
    pull: float


def finetune(
    model: Model, network: Relu, gold: Prepared, settings: FinetuneSettings, runtime: Runtime
) -> Tuned:
    """Try each candidate side by side, and keep the epoch of the one that does best on dev."""
    start = _with_head(network.layers, model.classes, gold.classes, settings.seed)
    train, dev = (rows.examples(model.vocabulary, gold.classes) for rows in (gold.train, gold.dev))
    values = product(settings.rates, settings.decays, settings.pulls)
    candidates = [Candidate(*each) for each in values]
    attempt = partial(_attempt, start, train, dev if dev.bags.rows else train, settings)
    outcomes = zip(runtime.map(attempt, candidates, "finetune"), candidates, strict=True)
    finished = ((*outcome, candidate) for outcome, candidate in outcomes if outcome)
    best = max(finished, key=lambda each: each[1].merit(each[1].best), default=None)
    if best is None:
        raise TrainingError("The loss diverged for every candidate. Lower finetune.rates.")
    layers, schedule, candidate = best
    chosen = Relu(layers.tensors())
    dev_logits = chosen.logits(dev.bags)
    curve = schedule.curve[: schedule.curve.index(schedule.best) + 1]
    if settings.refit:
        everything = (gold.train + gold.dev).examples(model.vocabulary, gold.classes)
        chosen = Relu(_replay(start, everything, settings, candidate, curve).tensors())
    settled: dict[str, Any] = {**candidate._asdict(), "epochs": len(curve)}
    return Tuned(model.vocabulary, chosen, dev_logits, settled, schedule.curve)


def _with_head(layers: Layers, old: Sequence[str], new: Sequence[str], seed: int) -> Layers:
    """The same hidden layers. A class keeps its output, and a new class gets a random one."""
    fresh = Layers([1, layers.sizes[-2], len(new)], relu=True).randomise(seed).tensors()
    tensors = layers.tensors()
    for name in ("head.weight", "head.bias"):
        for position, label in enumerate(new):
            if label in old:
                fresh[name][..., position] = tensors[name][..., old.index(label)]
        tensors[name] = fresh[name]
    return Layers.of(tensors, relu=True)


def _trainer(start: Layers, settings: FinetuneSettings, candidate: Candidate) -> Trainer:
    return Trainer(
        start,
        batch=settings.batch,
        decay=candidate.decay,
        pull=candidate.pull,
        dropout=settings.dropout,
        seed=settings.seed,
    )


def _attempt(
    start: Layers, train: Examples, dev: Examples, settings: FinetuneSettings, candidate: Candidate
) -> tuple[Layers, Schedule] | None:
    trainer, best = _trainer(start, settings, candidate), Layers(start.sizes, relu=True)
    schedule = Schedule(candidate.rate, settings.slowdown, by_accuracy=True)
    try:
        for epoch in range(settings.epochs):
            schedule.fit(trainer, train.shuffled(settings.seed, epoch))
            if schedule.check(trainer, dev):
                trainer.copy_to(best)
    except TrainingError:
        return None
    return best, schedule


def _replay(
    start: Layers,
    rows: Examples,
    settings: FinetuneSettings,
    candidate: Candidate,
    curve: Sequence[Check],
) -> Layers:
    """Train on `rows` with the rates that led to the chosen epoch."""
    trainer = _trainer(start, settings, candidate)
    for epoch, check in enumerate(curve):
        bags, targets, _ = rows.shuffled(settings.seed, epoch)
        if not np.isfinite(trainer.fit(bags, targets, check.rate)):
            raise TrainingError("The loss diverged on train plus dev. Lower finetune.rates.")
    return trainer.layers()
