"""The `scale` suite: time and memory as the dump grows. Each run is a process of its own."""

import weibo_weak
from tests.benchmarks import extremes, pretraining, product
from tests.benchmarks.measure import CORES, size_on_disk
from tests.benchmarks.storage import storage
from tests.benchmarks.tables import Table, check, count, duration, gigabytes


def _sizes(bench):
    return bench.size(2_000_000, 30_000), bench.size(20_000_000, 300_000)


def _run(bench, recipe, dump, out, per_class, store=True, **how):
    bench.finished(recipe)
    settings = {"label.per_class": per_class, "ingest.store": store}
    return product.run(recipe, dump=dump, out=out, settings=settings, **bench.split.files(), **how)


def _show(title, costs):
    table = Table(f"{title}:", "Stage", "Rows out", "Time", "CPU time", "Peak memory")
    total = product.Cost(costs.seconds(), costs.cpu_seconds(), costs.peak(), None)
    for name, cost in {**costs, "whole run": total}.items():
        times = duration(cost.seconds), duration(cost.cpu_seconds)
        table.row(name, f"{cost.rows:,}" if cost.rows else "", *times, gigabytes(cost.peak))


def _require_sample(costs, per_class):
    if costs["label"].rows != 2 * per_class:
        raise RuntimeError(f"The dump fills {costs['label'].rows:,} of {2 * per_class:,} rows.")


def growth(bench):
    sizes, per_class, runs = _sizes(bench), bench.size(50_000, 500), []
    for rows in sizes:
        with bench.scratch() as out:
            costs = _run(bench, "paper", bench.spliced(rows), out, per_class)
            rerun = _run(bench, "paper", bench.spliced(rows), out, per_class)
        _require_sample(costs, per_class)
        _show(f"`paper` on {count(rows)} messages", costs)
        runs.append(costs)
    small, large = runs
    between = f"{count(sizes[1])} over {count(sizes[0])}"
    for name, stages in (("whole run", None), ("data stages", product.DATA_STAGES)):
        ratio = large.seconds(stages) / small.seconds(stages) * sizes[0] / sizes[1]
        check(f"Time per message, {name}, {between}", ratio, "x", most=1.2)
    check(f"Peak memory, {between}", large.peak() / small.peak(), "x", most=1.25)
    check(f"Peak memory at {count(sizes[1])}", large.peak() / 1e9, " GB", most=1.5)
    name = f"Rerun with nothing changed ({duration(rerun.seconds())}), over the first run"
    check(name, 100 * rerun.seconds() / large.seconds(), "%", most=5)


def cores(bench):
    if len(CORES) < 2:
        raise RuntimeError("This needs two cores.")
    rows, per_class, runs = _sizes(bench)[1], bench.size(800_000, 5000), {1: [], 2: []}
    for number in [1, 2] * bench.repeats:
        with bench.scratch() as out:
            dump, how = bench.spliced(rows), {"cores": number, "until": "encode"}
            runs[number].append(_run(bench, "paper", dump, out, per_class, **how))
    times = []
    for number, costs in runs.items():
        median = sorted(costs, key=lambda each: each.seconds())[len(costs) // 2]
        _show(f"Data stages on {count(rows)} messages, cores: {number}, median run", median)
        times.append(median.seconds())
    check("Two cores over one, data stages", times[0] / times[1], "x", least=1.75)


def default_recipe(bench):
    """The labelled rows alone are 1.6M; the recipe adds its rows without a polarity."""
    rows, per_class = _sizes(bench)[1], bench.size(800_000, 5000)
    with bench.scratch() as out:
        costs = _run(bench, "default", bench.spliced(rows), out, per_class)
    _show(f"The default recipe on {count(rows)} messages", costs)
    name = f"Peak memory, default recipe, {count(costs['label'].rows)} distant rows"
    check(name, costs.peak() / 1e9, " GB", most=4)


def paper_size(bench):
    """Needs about 50 GB of disk."""
    rows, splicer = bench.size(200_000_000, 400_000), bench.splicer
    per_class = bench.size(weibo_weak.load_recipe("paper").label.per_class, 5000)
    with bench.scratch() as dump:
        splicer.write(dump, rows, compressed=True)
        for recipe, store in (("paper", False), ("default", False), ("paper", True)):
            with bench.scratch() as out:
                costs, size = _run(bench, recipe, dump, out, per_class, store), size_on_disk(out)
            _show(
                f"`{recipe}` on {count(rows)} messages, {'stored' if store else 'not stored'} "
                f"({gigabytes(size_on_disk(dump))} of zstd JSONL; the run takes {gigabytes(size)})",
                costs,
            )
            if (recipe, store) == ("paper", False):
                _require_sample(costs, per_class)
                check("Disk, `paper`, not stored", size / 1e9, " GB", most=4)


BENCHMARKS = {
    "growth": growth,
    "cores": cores,
    "pretrain-cores": pretraining.two_cores,
    "default": default_recipe,
    "lottery": extremes.lottery,
    "sources": extremes.other_sources,
    "classes": extremes.many_classes,
    "storage": storage,
    "paper-size": paper_size,
}
ON_REQUEST = {"paper-size"}
