"""Pretraining the word-order network: the classes on one head, and the emoticons on another.

Both rates fall evenly to zero, so the last weights are the ones that are kept.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.history import Check, PretrainHistory
from weibo_weak.models.network import Pretrained, Pretraining
from weibo_weak.models.word_order import Encoded, WordOrder
from weibo_weak.models.word_order.start import Start, first_weights, prior_of
from weibo_weak.network.bags import Bags
from weibo_weak.network.lanes import LaneTrainer, Lessons
from weibo_weak.network.softmax import fit_temperature, log_softmax, softmax
from weibo_weak.network.threads import LANES
from weibo_weak.training.checkpoints import Checkpoint
from weibo_weak.training.schedule import check_for_divergence
from weibo_weak.training.shards import Batch, Shards

_DENSE_RATE = 0.006
_EMOTICON_WEIGHT = 0.25
_FEATURE_DROPOUT = 0.1
# A small dump gets smaller batches, so that an epoch still has this many steps.
_MOST_BATCH, _FEWEST_STEPS = 128, 200
# An emoticon seen this many times is given half of the leaning that its rows suggest.
_DOUBT = 30
_LEANING_WEIGHT, _LEANING_SHARDS = 1.0, 8


class _Progress(msgspec.Struct):
    curve: list[Check] = []
    shards_done: int = 0
    rows: int = 0
    loss: float = 0.0


def pretrain(job: Pretraining) -> Pretrained:
    """The result is the same for any number of threads, and whether or not it was resumed."""
    shards, settings, threads = job.shards, job.settings, job.runtime.threads
    if shards.vocabulary.text.grammar is None:
        raise InputError(
            f"{shards.folder} does not keep word order. Run segment, vocab and encode again, with "
            "a recipe whose pretrain.network is word_order."
        )
    start, prior = first_weights(job), prior_of(shards.classes)
    batch = min(_MOST_BATCH, max(LANES, shards.manifest.rows_out // _FEWEST_STEPS))
    trainer = LaneTrainer(start.embedding, start.dense, prior, batch, _EMOTICON_WEIGHT)
    checkpoint = Checkpoint(job.checkpoint)
    done = checkpoint.resume(trainer.state(), _Progress())

    def network() -> WordOrder:
        # Without dropout a token has more features, so each must count for less.
        embedding = trainer.embedding * np.float32(1 - _FEATURE_DROPOUT)
        return WordOrder.packed(embedding, trainer.dense, prior)

    held_back, validation, wanted = _validation(job, start, network())
    total = settings.epochs * shards.count
    with job.runtime.bar("pretrain", total, "shard") as advance, ThreadPoolExecutor() as pool:
        advance(done.shards_done)
        for epoch in range(done.shards_done // shards.count, settings.epochs):
            skipped = done.shards_done % shards.count
            for shard in shards.shuffled(settings.seed, epoch, held_back=held_back, done=skipped):
                rows = _lessons(shard, start, [settings.seed, done.shards_done])
                fading = 1 - done.shards_done / total, 1 - (done.shards_done + 1) / total
                done.loss += trainer.fit(rows, (settings.rate, _DENSE_RATE), fading, pool, threads)
                done.rows += rows.texts.rows if epoch == 0 else 0
                done.shards_done += 1
                if done.shards_done == shards.count and not job.start:
                    _set_leanings(trainer.dense.emoticons, network(), shards, start)
                if done.shards_done % shards.count == 0:
                    rate, loss = settings.rate * fading[0], done.loss / max(1, done.rows)
                    check_for_divergence(loss, trainer.embedding, settings.rate)
                    scores = _loss_and_accuracy(network().logits(validation), wanted)
                    done.curve.append(Check((epoch + 1) * done.rows, rate, loss, *scores))
                    done.loss = 0.0
                checkpoint.save_if_due(trainer.state(), done)
                advance(1)
    trained = network()
    temperature = fit_temperature(trained.logits(validation), wanted)
    history = PretrainHistory(done.curve, done.rows, held_back, done.curve[-1].accuracy)
    return Pretrained(start.vocabulary, trained, temperature, history)


def _validation(
    job: Pretraining, start: Start, network: WordOrder
) -> tuple[int, Encoded, NDArray[Any]]:
    """How many distant rows are held back, and the rows to validate on with their probabilities."""
    if job.dev:
        rows = network.encode(start.vocabulary.text.segment(job.dev.texts), start.vocabulary)
        classes = job.shards.classes
        return 0, rows, np.eye(len(classes))[job.dev.positions(classes)]
    held = job.shards.held_back()
    labelled = held.labelled()
    return len(held.labels), _encoded(labelled, start), labelled.probabilities


def _loss_and_accuracy(logits: NDArray[Any], wanted: NDArray[Any]) -> tuple[float, float]:
    loss, right = -(wanted * log_softmax(logits)), logits.argmax(axis=1) == wanted.argmax(axis=1)
    return float(loss.sum() / max(1, len(right))), float(right.sum() / max(1, len(right)))


def _encoded(batch: Batch, start: Start) -> Encoded:
    """Emoticons are evidence only beside a plain label from the `scores` source.

    Any other label may have been taken from them, and a model that gives probabilities has
    seldom read them.
    """
    assert batch.sequences is not None
    rows = start.emoticon_rows[batch.emoticons.ids]
    is_plain = batch.is_scored & (batch.probabilities.max(axis=1) == 1)
    counts = (rows >= 0) & is_plain[batch.emoticons.owners()]
    return Encoded(batch.sequences, Bags(rows, batch.emoticons.offsets).only(counts))


def _lessons(batch: Batch, start: Start, seed: list[int]) -> Lessons:
    """The rows that have a class or an emoticon to learn, with some features dropped."""
    known = len(start.dense.head) - batch.probabilities.shape[1]

    def targets(rows: Batch) -> Bags:
        return rows.emoticons.only(rows.emoticons.ids < known)

    useful = (batch.labels >= 0) | (targets(batch).sizes > 0)
    batch = batch if useful.all() else batch.take(np.flatnonzero(useful))
    texts, evidence = _encoded(batch, start)
    chances = np.random.default_rng(seed).random(len(texts.features.ids), np.float32)
    texts = texts._replace(features=texts.features.only(chances >= _FEATURE_DROPOUT))
    return Lessons(
        texts,
        evidence,
        batch.probabilities,
        targets(batch),
    )


def _set_leanings(weights: NDArray[Any], network: WordOrder, shards: Shards, start: Start) -> None:
    """Weigh each emoticon outside the lexicon by how the texts that it comes with are scored."""
    sums, everything = np.zeros((len(shards.emoticons), weights.shape[1])), 0.0
    for number in range(min(shards.count, _LEANING_SHARDS)):
        batch = shards.read(number)
        bare = _encoded(batch, start)._replace(
            emoticons=batch.emoticons.only(batch.emoticons.ids < 0)
        )
        chances = softmax(network.logits(bare))
        np.add.at(sums, batch.emoticons.ids, chances[batch.emoticons.owners()])
        everything += chances.sum(axis=0)
    usual = everything / np.sum(everything)
    shares = (sums + _DOUBT * usual) / (sums.sum(axis=1, keepdims=True) + _DOUBT)
    lexicon = start.vocabulary.text.lexicon
    free = (start.emoticon_rows >= 0) & ~np.isin(
        shards.emoticons, [*lexicon.meanings(), *lexicon.unreliable]
    )
    weights[start.emoticon_rows[free]] = _LEANING_WEIGHT * np.log(shares / usual)[free]
