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


def small(bench):
    size = f"{count(len(bench.messages))} real messages"
    for store in (True, False):
        _compare(bench, bench.dump, size, bench.repeats, store)


def large(bench):
    rows = bench.size(20_000_000, 100_000)
    for store in (True, False):
        _compare(bench, bench.spliced(rows), f"{count(rows)} spliced messages", 1, store)


def _compare(bench, dump, size, repeats, store):
    """Both rows come from the same runs. What each side made is shown, as a check on the work."""
    settings = {"ingest.store": store} | ({"finetune.epochs": 2} if bench.quick else {})
    recipe, mode = weibo_weak.load_recipe("paper", settings), "stored" if store else "not stored"
    lexicon = tomllib.loads(files("weibo_weak").joinpath("text/lexicons/paper.toml").read_text())
    form, split, ours, theirs = fastest_pytorch(bench), bench.split, [], []
    for _ in range(repeats):
        with bench.scratch() as out:
            costs = product.run(recipe, dump=dump, out=out, **split.files())
            accuracy = weibo_weak.evaluate(out / "model", split.test).accuracy
        ours.append(
            (costs.seconds(product.DATA_STAGES), costs.seconds(), costs["label"].rows, accuracy)
        )
        with bench.scratch() as out:
            theirs.append(
                isolated(
                    script.run,
                    time.monotonic(),
                    dump,
                    split[1:],
                    recipe,
                    lexicon,
                    out / "run",
                    *form,
                )
            )
    to_shards, to_model, rows, accuracy = np.median([ours, theirs], axis=1).T
    compare(
        f"Dump to shards, `paper`, {mode} ({count(rows[0])} distant rows)",
        size,
        to_shards[0],
        f"DuckDB + rjieba + scikit-learn ({count(rows[1])} rows)",
        to_shards[1],
        f"shards, {mode}",
    )
    compare(
        f"Dump to fine-tuned model, `paper`, {mode} ({accuracy[0]:.1%} on test)",
        size,
        to_model[0],
        f"The same + PyTorch, batch {form[0]}, threads {form[1]} ({accuracy[1]:.1%})",
        to_model[1],
        None if store else f"model, {mode}",
    )
