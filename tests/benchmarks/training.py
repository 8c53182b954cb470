"""The trainer against PyTorch, on real shards, with both L2 terms on."""

from functools import partial
from itertools import product

import numpy as np
import scipy.sparse

import weibo_weak
from tests.benchmarks.measure import CORES, isolated, race
from tests.benchmarks.ratios import compare
from tests.benchmarks.tables import count

DECAY, PULL = 1e-5, 1e-4


def train(bench, environment=None, remark=""):
    shards, (batch, threads) = bench.finished("paper") / "shards", fastest_pytorch(bench)
    small, large = bench.size(10_000, 500), bench.size(130_000, 4000)
    for most_rows, (peer_batch, cores) in product((small, large), ((10, 1), (batch, threads))):
        with_autograd = (most_rows, peer_batch) == (small, 10)
        arguments = shards, most_rows, [(peer_batch, cores)], bench.repeats, with_autograd
        rows, times = isolated(_race, *arguments, cores=cores, environment=environment)
        work = f"Training the paper's network, batch 10, one thread{remark}"
        peer = f"PyTorch, batch {peer_batch}, threads {cores}"
        compare(work, f"{count(rows)} rows", times["ours"], peer, times[peer_batch, cores])
        if with_autograd:
            peer = "PyTorch, batch 10, as usually written (autograd)"
            compare(work, f"{count(rows)} rows", times["ours"], peer, times["autograd"])


def fastest_pytorch(bench):
    """The batch size and thread count that give PyTorch the most rows a second."""
    from tests.benchmarks.peers.pytorch import BATCHES

    def search():
        forms = list(product(BATCHES, sorted({1, min(2, len(CORES)), len(CORES)})))
        shards, rows = bench.finished("paper") / "shards", bench.size(20_480, 2048)
        _, times = isolated(_race, shards, rows, forms, bench.repeats)
        return min(forms, key=times.get)

    return bench.once("fastest PyTorch", search)


def _race(folder, most_rows, forms, repeats, with_autograd=False):
    import torch

    from tests.benchmarks.peers import pytorch, pytorch_autograd
    from weibo_weak.models.layered import new_layers
    from weibo_weak.network.bags import Bags
    from weibo_weak.network.trainer import Trainer
    from weibo_weak.training.shards import Batch

    shards, settings = weibo_weak.Shards(folder), weibo_weak.load_recipe("paper").pretrain
    everything = Batch.join([shards.read(number) for number in range(shards.count)])
    bags, labels, *_ = everything.between(0, min(most_rows, len(everything.labels)))
    layers, targets = new_layers(settings, len(shards.vocabulary), 2, True), Bags.of_one(labels)
    ones = np.ones(len(bags.ids), np.int8)
    matrix = scipy.sparse.csr_array((ones, *bags), shape=(bags.rows, layers.sizes[0]))
    start = pytorch.random_weights(layers.sizes)

    def ours():
        trainer = Trainer(layers, batch=10, decay=DECAY, pull=PULL, dropout=settings.dropout)
        trainer.fit(bags, targets, settings.rate)

    def theirs(batch, threads):
        torch.set_num_threads(threads)
        pytorch.Network(layers.sizes, start, DECAY, PULL).fit(matrix, labels, batch, settings.rate)

    works = {"ours": ours, **{form: partial(theirs, *form) for form in forms}}
    if with_autograd:
        arguments = layers.sizes, matrix, labels, settings.rate, DECAY, PULL
        works["autograd"] = partial(pytorch_autograd.fit, *arguments)
    return bags.rows, race(works, repeats)
