"""The `paper` recipe as one script: DuckDB, rjieba, scikit-learn and PyTorch, on all cores."""

import csv
import multiprocessing
import time
from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import rjieba
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer

from tests.benchmarks.measure import CORES
from tests.benchmarks.peers.duckdb_sample import sample
from tests.benchmarks.peers.plain import plain

_vectorizer = partial(CountVectorizer, analyzer=rjieba.cut, binary=True, dtype=np.int8)
_forked = partial(multiprocessing.get_context("fork").Pool, len(CORES))


def run(start, dump, split, recipe, lexicon, out, batch=None, threads=None):
    """Seconds to shards and their rows; with a `batch`, seconds to a model and its accuracy."""
    out.mkdir()
    distant = sample(dump, split, lexicon, recipe.label.per_class, out, recipe.ingest.store)
    gold = [_read_gold(path) for path in split]
    words, bags, labels = _encode(distant, gold[0][0], recipe.vocab.size)
    features = pa.ListArray.from_arrays(bags.indptr.astype(np.int32), bags.indices)
    shards = pa.table({"features": features, "label": labels})
    pq.write_table(shards, out / "shards.parquet", compression="none")
    if batch is None:
        return time.monotonic() - start, len(labels)

    import torch

    from tests.benchmarks.peers import pytorch

    train, dev, test = ((_vectorizer(vocabulary=words).transform(x), y) for x, y in gold)
    torch.set_num_threads(threads)
    sizes, weights = pytorch.pretrain(bags, labels, dev, recipe.pretrain, batch)
    torch.set_num_threads(1)
    attempt = partial(pytorch.finetune, sizes, weights, train, dev, recipe.finetune)
    with _forked() as pool:
        outcomes = pool.map(attempt, pytorch.candidates(recipe.finetune))
    weights = max(outcomes, key=lambda outcome: outcome[0])[1]
    torch.save(weights, out / "model.pt")
    to_model = time.monotonic() - start
    return to_model, pytorch.Network(sizes, weights, 1).accuracy(*test)


def _read_gold(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    labels = np.array([row["label"] == "positive" for row in rows], np.int8)
    return [plain(row["text"]) for row in rows], labels


def _encode(distant, gold_texts, size):
    """Each process cuts and counts its share once; then columns are mapped to the top words."""
    file = pq.ParquetFile(distant)
    shares = np.array_split(range(file.num_row_groups), min(len(CORES), file.num_row_groups))
    with _forked() as pool:
        counted = pool.map(partial(_count_share, distant), shares)
    frequencies = Counter()
    for words, bags in [*counted, _count(gold_texts)]:
        frequencies.update(dict(zip(words, np.bincount(bags.indices).tolist(), strict=True)))
    frequencies.pop(" ", None)
    top = {word: at for at, (word, _) in enumerate(frequencies.most_common(size))}
    pieces = []
    for words, bags in counted:
        ids = np.array([top.get(word, -1) for word in words], np.int32)[bags.indices]
        ends = np.concatenate([[0], (ids >= 0).cumsum()])[bags.indptr]
        parts = np.ones(ends[-1], np.int8), ids[ids >= 0], ends
        pieces.append(scipy.sparse.csr_array(parts, shape=(bags.shape[0], len(top))))
    return top, scipy.sparse.vstack(pieces), file.read(["label"])["label"].to_numpy()


def _count_share(distant, groups):
    table = pq.ParquetFile(distant).read_row_groups(groups.tolist(), ["text"], use_threads=False)
    return _count(table["text"].to_numpy())


def _count(texts):
    vectorizer = _vectorizer()
    bags = vectorizer.fit_transform(texts)
    return vectorizer.get_feature_names_out().tolist(), bags
