"""From a dump to shards and on to a fine-tuned model, against a script of other libraries."""

import time
import tomllib
from importlib.resources import files

import numpy as np

import weibo_weak
from tests.benchmarks import product
from tests.benchmarks.measure import isolated
from tests.benchmarks.peers import script
from tests.benchmarks.ratios import compare
from tests.benchmarks.tables import count
from tests.benchmarks.training import fastest_pytorch


def to_shards(bench):
    for dump, size in _dumps(bench):
        for store, mode in ((True, "stored"), (False, "not stored")):
            (ours, rows), (theirs, their_rows) = _race(bench, dump, store, bench.repeats)
            work = f"Dump to shards, `paper`, {mode} ({count(rows)} distant rows)"
            peer = f"DuckDB + rjieba + scikit-learn ({count(their_rows)} rows)"
            compare(work, size, ours, peer, theirs, f"shards, {mode}")


def to_model(bench):
    batch, threads = form = fastest_pytorch(bench)
    for (dump, size), repeats in zip(_dumps(bench), (bench.repeats, 1), strict=True):
        (ours, right), (theirs, their_right) = _race(bench, dump, False, repeats, form)
        work = f"Dump to fine-tuned model, `paper`, not stored ({right:.1%} on test)"
        peer = f"The script + PyTorch, batch {batch}, threads {threads} ({their_right:.1%})"
        compare(work, size, ours, peer, theirs, "model, not stored")


def _dumps(bench):
    bench.finished("paper")  # This compiles the kernels.
    yield bench.dump, f"{count(len(bench.messages))} real messages"
    rows = bench.size(20_000_000, 100_000)
    yield bench.spliced(rows), f"{count(rows)} spliced messages"


def _race(bench, dump, store, repeats, form=()):
    """For each side, its seconds, and as a check on its work, its rows or else its accuracy.

    Both stop at the shards, unless PyTorch is given its `form`.
    """
    settings = {"ingest.store": store} | ({"finetune.epochs": 2} if bench.quick else {})
    recipe, split = weibo_weak.load_recipe("paper", settings), bench.split
    lexicon = tomllib.loads(files("weibo_weak").joinpath("text/lexicons/paper.toml").read_text())
    ours, theirs = [], []
    for _ in range(repeats):
        with bench.scratch() as out:
            until = "finetune" if form else "encode"
            costs = product.run(recipe, dump=dump, out=out, until=until, **split.files())
            right = form and weibo_weak.evaluate(out / "model", split.test).accuracy
            ours.append((costs.seconds(), right or costs["label"].rows))
        with bench.scratch() as out:
            arguments = dump, split[1:], recipe, lexicon, out / "run", *form
            theirs.append(isolated(script.run, time.monotonic(), *arguments))
    return np.median([ours, theirs], axis=1)
