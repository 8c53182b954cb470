"""The whole `pretrain` stage: two cores against one, and word order against PyTorch."""

import shutil
from functools import partial
from itertools import product
from statistics import median

import weibo_weak
from tests.benchmarks.measure import CORES, isolated, race, seconds
from tests.benchmarks.product import run
from tests.benchmarks.ratios import compare
from tests.benchmarks.tables import Table, check, count, duration

# About the standard error of an accuracy on the held-back rows.
_AS_ACCURATE = 0.005
_MOST_EPOCHS = 4


def two_cores(bench):
    """Each run is a new process. It is timed from after its imports, as a stage of `run` is."""
    if len(CORES) < 2:
        raise RuntimeError("This needs two cores.")
    table = Table("`pretrain`, default recipe:", "Distant rows", "One core", "Two cores", "Ratio")
    ratios = {}
    larger = bench.spliced(bench.size(6_000_000, 500_000))
    for dump, repeats in ((bench.dump, bench.repeats), (larger, 1)):
        with bench.scratch() as folder:
            made = run("default", dump=dump, out=folder, until="encode", **bench.split.files())
            # This compiles the kernels, if that has not been done.
            isolated(_default_stage, folder, {"pretrain.epochs": 1})
            times, models = {1: [], 2: []}, []
            for cores in [1, 2] * repeats:
                time, files = isolated(_default_stage, folder, {}, cores=cores)
                times[cores].append(time)
                models.append(files)
        if any(files != models[0] for files in models):
            raise RuntimeError("The number of cores changed the model.")
        (one, two), rows = map(median, times.values()), count(made["encode"].rows)
        table.row(rows, duration(one), duration(two), f"{one / two:.2f}x")
        ratios[rows] = one / two
    for rows, ratio in ratios.items():
        check(f"Two cores over one, default pretraining, {rows} rows", ratio, "x", least=1.6)


def _default_stage(folder, settings):
    pretrain, recipe = weibo_weak.pretrain, weibo_weak.load_recipe("default", settings)
    done = []
    time = seconds(
        lambda: done.append(pretrain(folder / "shards", folder / "model", recipe=recipe))
    )
    shutil.rmtree(folder / "model")
    return time, done[0].files


def word_order(bench):
    """Our whole stage for one epoch, against PyTorch's quickest way to the same accuracy.

    Accuracy is on held-back distant rows. On the real dump, more epochs than one lower it.
    """
    recipe = weibo_weak.load_recipe(
        "default", {"pretrain.network": "word_order", "pretrain.epochs": 1}
    )
    ratios = {}
    with bench.scratch() as folder:
        bench.messages.head(len(bench.messages) // 5).write_ndjson(folder / "fifth.jsonl")
        for dump in (folder / "fifth.jsonl", bench.dump):
            with bench.scratch() as out:
                run(recipe, dump=dump, out=out, until="encode", **bench.split.files())
                history, form, accuracy, times = isolated(_race, out, recipe, bench.repeats)
            rows = count(history["rows"])
            work = f"Pretraining the word-order network, one epoch ({history['accuracy']:.1%})"
            peer = "PyTorch, epochs {}, batch {}, threads {}".format(*form) + f" ({accuracy:.1%})"
            compare(work, f"{rows} rows", times["ours"], peer, times["theirs"])
            ratios[rows] = times["theirs"] / times["ours"]
    for rows, ratio in ratios.items():
        check(f"Word-order pretraining over PyTorch, {rows} rows", ratio, "x", least=2)


def _race(folder, recipe, repeats):
    from tests.benchmarks.peers import pytorch_word_order as peer

    shards, model, accuracies = folder / "shards", folder / "model", {}

    def ours():
        return weibo_weak.pretrain(shards, model, recipe=recipe)

    def theirs(form):
        files = shards, folder / "peer"
        accuracies[form] = peer.pretrain(*files, recipe.pretrain, history["held_back"], *form)

    history = ours().details["history"]["pretrain"]
    shutil.rmtree(model)
    theirs((0, peer.BATCHES[0], 1))  # PyTorch imports much of itself at the first use.
    times, good = {}, []
    for epochs in range(1, _MOST_EPOCHS + 1):
        forms = product([epochs], peer.BATCHES, sorted({1, min(2, len(CORES)), len(CORES)}))
        times |= {form: seconds(partial(theirs, form)) for form in forms}
        was_good = bool(good)
        good = [form for form in times if accuracies[form] >= history["accuracy"] - _AS_ACCURATE]
        if was_good:  # One epoch more, with larger batches, might have been quicker.
            break
    # If PyTorch never gets there, it is let off with the nearest that it came.
    best = min(good, key=times.get) if good else max(accuracies, key=accuracies.get)
    works = {"ours": ours, "theirs": partial(theirs, best)}
    return (
        history,
        best,
        accuracies[best],
        race(works, repeats, outputs=[model, folder / "peer"], warm=False),
    )
