"""Pretraining the word-order network: the classes on one head, and the emoticons on another.

Both rates fall evenly to zero, so the last weights are the ones that are kept.
"""

from functools import partial
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.history import Check, PretrainHistory
from weibo_weak.models.network import Pretrained, Pretraining
from weibo_weak.models.word_order import Encoded, WordOrder
from weibo_weak.models.word_order.leanings import Leanings
from weibo_weak.models.word_order.start import Emoticons, first_emoticons, first_weights, prior_of
from weibo_weak.network.bags import Bags
from weibo_weak.network.convolution import Floats
from weibo_weak.network.lanes import LaneTrainer
from weibo_weak.network.lessons import Lessons
from weibo_weak.network.softmax import fit_temperature, log_softmax
from weibo_weak.network.threads import LANES, Crew, slices
from weibo_weak.training.checkpoints import Checkpoint
from weibo_weak.training.schedule import check_for_divergence
from weibo_weak.training.shards import Batch, Shards

_DENSE_RATE = 0.006
_EMOTICON_WEIGHT = 0.25
_FEATURE_DROPOUT = 26 / 256  # One random byte decides for a feature.
# A small dump gets smaller batches, so that an epoch still has this many steps.
_MOST_BATCH, _FEWEST_STEPS = 128, 200
_PIECE_ROWS = 4096


class _Progress(msgspec.Struct):
    curve: list[Check] = []
    shards_done: int = 0
    rows: int = 0
    loss: float = 0.0


def pretrain(job: Pretraining) -> Pretrained:
    """The result is the same for any number of threads, and whether or not it was resumed."""
    shards, settings = job.shards, job.settings
    if shards.vocabulary.text.grammar is None:
        raise InputError(
            f"{shards.folder} does not keep word order. Run segment, vocab and encode again, with "
            "a recipe whose pretrain.network is word_order."
        )
    shards, total = shards.without("features"), settings.epochs * shards.count
    with Crew.of(job.runtime) as crew, job.runtime.bar("pretrain", total, "shard") as advance:
        # The helper does all this while the first weights are drawn.
        emoticons = crew.later(lambda: first_emoticons(job))
        checks = crew.later(lambda: _validation(job, shards, emoticons()))
        embedding, dense = first_weights(job, emoticons)
        start, (held_back, validation, wanted) = emoticons(), checks()
        prior, known = prior_of(shards.classes), len(dense.head) - len(shards.classes)
        batch = min(_MOST_BATCH, max(LANES, shards.manifest.rows_out // _FEWEST_STEPS))
        trainer = LaneTrainer(embedding, dense, prior, batch, _EMOTICON_WEIGHT)
        checkpoint = Checkpoint(job.checkpoint)
        done = checkpoint.resume(trainer.state(), _Progress())
        advance(done.shards_done)
        each_shard = partial(shards.for_training, seed=settings.seed, held_back=held_back)
        leanings = None
        if not job.start and done.shards_done < shards.count:
            leanings = Leanings(shards, start)
            noted = each_shard(leanings.note, crew, epochs=1, done=0)
            for _ in islice(noted, min(done.shards_done, leanings.shards)):
                pass  # These shards came before the checkpoint.

        def prepare(shard: Batch, place: int) -> Lessons:
            if leanings:
                leanings.note(shard, place)
            return _lessons(shard, start, known, [settings.seed, place])

        for rows in each_shard(prepare, crew, epochs=settings.epochs, done=done.shards_done):
            epoch = done.shards_done // shards.count
            fading = 1 - done.shards_done / total, 1 - (done.shards_done + 1) / total
            done.loss += trainer.fit(rows, (settings.rate, _DENSE_RATE), fading, crew)
            done.rows += rows.texts.rows if epoch == 0 else 0
            done.shards_done += 1
            if done.shards_done % shards.count == 0:
                rate, loss = settings.rate * fading[0], done.loss / max(1, done.rows)
                trained = _packed(trainer, prior, crew)
                check_for_divergence(loss, trained.scales, settings.rate)
                if epoch == 0 and leanings:
                    leanings.write(trainer.dense.emoticons, trained, crew)
                    trained = trained.replacing(emoticons=trainer.dense.emoticons)
                scores = _loss_and_accuracy(trained.logits(validation), wanted)
                done.curve.append(Check((epoch + 1) * done.rows, rate, loss, *scores))
                done.loss = 0.0
            if done.shards_done < total:
                checkpoint.save_if_due(trainer.state(), done)
            advance(1)
    temperature = fit_temperature(trained.logits(validation), wanted)
    history = PretrainHistory(done.curve, done.rows, held_back, done.curve[-1].accuracy)
    return Pretrained(start.vocabulary, trained, temperature, history)


def _packed(trainer: LaneTrainer, prior: Floats, crew: Crew) -> WordOrder:
    """The network of the current weights: its embeddings rounded, its head cut to the classes."""
    exact, dense = trainer.embedding, trainer.dense
    # Without dropout a token has more features, so each must count for less.
    kept, pieces = np.float32(1 - _FEATURE_DROPOUT), slices(len(exact), _PIECE_ROWS)
    largest = crew.map(lambda some: abs(exact[some].T.copy()).max(axis=1), pieces)
    highest = np.max([np.zeros(exact.shape[1], np.float32), *largest], axis=0)
    scales = np.maximum(highest * kept, 1e-12) / np.iinfo(np.int8).max
    rounded = np.empty(exact.shape, np.int8)

    def round_rows(some: slice) -> None:
        with np.errstate(invalid="ignore"):  # Divergence is reported from the scales.
            rounded[some] = np.rint(exact[some] * kept / scales)

    crew.map(round_rows, pieces)
    own = {"embedding": rounded, "scales": scales, "head": dense.head[: len(prior)], "prior": prior}
    return WordOrder(dense._asdict() | own)


def _validation(
    job: Pretraining, shards: Shards, start: Emoticons
) -> tuple[int, Encoded, NDArray[Any]]:
    """How many distant rows are held back, and the rows to validate on with their probabilities."""
    if job.dev:
        texts, classes = start.vocabulary.text.segment(job.dev.texts), shards.classes
        sizes = len(shards.vocabulary), len(start.weights)
        rows = Encoded(*start.vocabulary.sequences(texts, *sizes))
        return 0, rows, np.eye(len(classes))[job.dev.positions(classes)]
    held = shards.held_back()
    labelled = held.labelled()
    return len(held.labels), _encoded(labelled, start), labelled.probabilities


def _loss_and_accuracy(logits: NDArray[Any], wanted: NDArray[Any]) -> tuple[float, float]:
    loss, right = -(wanted * log_softmax(logits)), logits.argmax(axis=1) == wanted.argmax(axis=1)
    return float(loss.sum() / max(1, len(right))), float(right.sum() / max(1, len(right)))


def _encoded(batch: Batch, start: Emoticons) -> Encoded:
    """Emoticons are evidence only beside a plain label from the `scores` source.

    Any other label may have been taken from them, and a model that gives probabilities has
    seldom read them.
    """
    assert batch.sequences is not None
    rows = start.rows[batch.emoticons.ids]
    is_plain = batch.is_scored & (batch.probabilities.max(axis=1) == 1)
    counts = (rows >= 0) & is_plain[batch.emoticons.owners()]
    return Encoded(batch.sequences, Bags(rows, batch.emoticons.offsets).only(counts))


def _lessons(batch: Batch, start: Emoticons, known: int, seed: list[int]) -> Lessons:
    """The rows that have a class or one of the `known` commonest emoticons, after dropout."""

    def targets(rows: Batch) -> Bags:
        return rows.emoticons.only(rows.emoticons.ids < known)

    useful = (batch.labels >= 0) | (targets(batch).sizes > 0)
    batch = batch if useful.all() else batch.take(np.flatnonzero(useful))
    texts, evidence = _encoded(batch, start)
    draws = np.frombuffer(np.random.default_rng(seed).bytes(len(texts.features.ids)), np.uint8)
    texts = texts._replace(features=texts.features.only(draws >= round(256 * _FEATURE_DROPOUT)))
    return Lessons(texts, evidence, batch.probabilities, targets(batch))
