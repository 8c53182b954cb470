"""fastText over rjieba's words, with word pairs and character n-grams."""

import multiprocessing
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

import fasttext
import rjieba

from tests.benchmarks.measure import CORES
from tests.benchmarks.peers.plain import plain

_LABEL = "__label__"
_BATCH = 5000
# Narrow vectors are as accurate here as the default hundred, and several times faster.
_SETTINGS = {"wordNgrams": 2, "minn": 1, "maxn": 2, "dim": 16, "bucket": 1_000_000}
_inherited = {}


def _words(text):
    return " ".join(rjieba.cut(plain(text))).replace("\n", " ")


def lines(texts, labels):
    return [f"{_LABEL}{label} {_words(text)}" for text, label in zip(texts, labels, strict=True)]


def train(rows, epochs=5, rate=0.3):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.txt")
        path.write_text("\n".join(random.Random(0).sample(rows, len(rows))), encoding="utf-8")
        return fasttext.train_supervised(
            str(path), epoch=epochs, lr=rate, thread=1, verbose=0, **_SETTINGS
        )


def predict(model, texts):
    labels, _ = model.predict([_words(text) for text in texts])
    return [label.removeprefix(_LABEL) for (label,) in labels]


def candidates(distant_lines, texts, labels):
    """Predictors trained on gold alone, and on two mixes of repeated gold with distant rows."""
    gold = lines(texts, labels)
    for rows, epochs, rate in (
        (gold, 50, 0.5),
        (gold * 10 + distant_lines[:20_000], 5, 0.3),
        (gold * 30 + distant_lines, 3, 0.3),
    ):
        model = train(rows, epochs, rate)
        yield lambda texts, model=model: predict(model, texts)


@contextmanager
def on_all_cores(model, texts):
    """A function that predicts `texts`. Forked workers inherit them, so none is pickled."""
    _inherited.update(model=model, texts=texts)
    with multiprocessing.get_context("fork").Pool(len(CORES)) as pool:
        yield lambda: pool.map(_predict_batch, range(0, len(texts), _BATCH), chunksize=1)


def _predict_batch(start):
    return predict(_inherited["model"], _inherited["texts"][start : start + _BATCH])
