"""Passes over the shards, with checks on the way and checkpoints to resume from."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from weibo_weak.network.bag_lanes import BagLaneTrainer
from weibo_weak.network.bags import Bags
from weibo_weak.network.layers import Layers
from weibo_weak.network.threads import Crew
from weibo_weak.network.trainer import Trainer
from weibo_weak.recipe import PretrainSettings
from weibo_weak.store.runtime import Runtime
from weibo_weak.training.checkpoints import Checkpoint
from weibo_weak.training.schedule import Examples, Schedule
from weibo_weak.training.shards import Batch, Shards

# Fewer rows take a second or two on one thread.
FEWEST_ROWS_FOR_LANES = 100_000


class _Progress(msgspec.Struct):
    schedule: Schedule
    shards_done: int = 0
    batches_unchecked: int = 0
    rows: int = 0


def examples(batch: Batch, classes: int, emoticons: int) -> Examples:
    """The rows that have a target: their label, or any of the `emoticons` commonest emoticons.

    The label and each emoticon get equal shares, and the label's is divided by its probabilities.
    """
    known = batch.emoticons.only(batch.emoticons.ids < emoticons)
    counts = known.sizes + (batch.labels >= 0)
    rows, labels = np.nonzero(batch.probabilities)
    places = known.offsets[rows]
    ids = np.insert(known.ids + classes, places, labels)
    weights = np.insert(np.ones(len(known.ids)), places, batch.probabilities[rows, labels])
    sizes = known.sizes + np.bincount(rows, minlength=len(counts))
    used = np.flatnonzero(counts)
    targets = Bags(ids, np.concatenate([[0], sizes[used]]).cumsum())
    bags = batch.features if len(used) == len(counts) else batch.features.take(used)
    return Examples(bags, targets, weights / np.repeat(counts, sizes))


def _trainer(layers: Layers, settings: PretrainSettings, rows: int, crew: Crew) -> Trainer:
    """The choice depends on the recipe and the rows, and never on the threads."""
    shared: dict[str, Any] = {
        "dropout": settings.dropout,
        "input_dropout": settings.input_dropout,
        "seed": settings.seed,
        "crew": crew,
    }
    adagrad = settings.optimizer == "adagrad"
    suits_lanes = adagrad and settings.batch == 1 and not (settings.decay or layers.layout.relu)
    if suits_lanes and rows >= FEWEST_ROWS_FOR_LANES:
        return BagLaneTrainer(layers, **shared)
    return Trainer(layers, batch=settings.batch, decay=settings.decay, adagrad=adagrad, **shared)


def run_epochs(
    shards: Shards,
    layers: Layers,
    settings: PretrainSettings,
    validation: Examples,
    by_accuracy: bool,
    held_back: int,
    checkpoint: Path | None,
    runtime: Runtime,
) -> tuple[Layers, Schedule, int]:
    """Train from `layers`, which become the best weights. Also returns the rows in an epoch.

    The result is the same whether or not the run was resumed from `checkpoint`.
    """
    classes, total = len(shards.classes), settings.epochs * shards.count
    with Crew.of(runtime) as crew, runtime.bar("pretrain", total, "shard") as advance:
        trainer = _trainer(layers, settings, shards.manifest.rows_out, crew)
        # Rows are padded to suit the CPU, so another machine's checkpoint may not fit.
        kept = Checkpoint(checkpoint and Path(f"{checkpoint}-{layers.layout.stride}"))
        arrays = {**trainer.state(), "best": layers.weights}
        fresh = _Progress(Schedule(settings.rate, settings.slowdown, by_accuracy))
        done = kept.resume(arrays, fresh)

        def check() -> None:
            done.batches_unchecked = 0
            if done.schedule.check(trainer, validation):
                trainer.copy_to(layers)

        advance(done.shards_done)
        for rows in shards.for_training(
            lambda shard, _: examples(shard, classes, layers.sizes[-1] - classes),
            crew,
            seed=settings.seed,
            epochs=settings.epochs,
            held_back=held_back,
            done=done.shards_done,
        ):
            start = 0
            while start < rows.bags.rows:
                due = (settings.check_every - done.batches_unchecked) * settings.batch
                stop = min(rows.bags.rows, start + due)
                done.schedule.fit(trainer, rows.between(start, stop))
                done.batches_unchecked += -(-(stop - start) // settings.batch)
                if done.batches_unchecked == settings.check_every:
                    check()
                start = stop
            done.rows += rows.bags.rows if done.shards_done < shards.count else 0
            done.shards_done += 1
            if done.shards_done % shards.count == 0 and (done.batches_unchecked or not done.rows):
                check()
            if done.shards_done < total:
                kept.save_if_due(arrays, done)
            advance(1)
    return layers, done.schedule, done.rows
