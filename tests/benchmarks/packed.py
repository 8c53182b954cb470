"""Ingest of one large compressed file: on one core, on two, and after an interruption."""

import shutil
from contextlib import suppress
from statistics import median

import weibo_weak
from tests.benchmarks.containers import write
from tests.benchmarks.measure import isolated, race, seconds, size_on_disk
from tests.benchmarks.tables import Table, count, duration

_STOP_AT = 0.8
_TABLE = Table(
    f"One compressed file, in a warm process. The resumed run was stopped at {_STOP_AT:.0%}:",
    *("Input", "Messages", "MB on disk", "One core", "Two cores", "Ratio", "Resumed, two cores"),
)


def packed(bench):
    messages = bench.splicer.frame(0, bench.size(5_000_000, 20_000))
    for suffix in ("jsonl.zst", "jsonl.gz", "csv.gz"):
        with bench.scratch() as folder:
            path = write(messages, folder / f"posts.{suffix}")
            one, two = (isolated(_whole, path, bench.repeats, cores=cores) for cores in (1, 2))
            resumed = isolated(_resumed, path, len(messages), bench.repeats, cores=2)
            size = count(len(messages)), f"{size_on_disk(path) / 1e6:.0f}"
        times = duration(one), duration(two), f"{one / two:.2f}x", duration(resumed)
        _TABLE.row(suffix, *size, *times)


def _whole(path, repeats):
    out = path.with_name("out")
    return race({"ours": lambda: weibo_weak.ingest(path, out)}, repeats, outputs=[out])["ours"]


def _resumed(path, rows, repeats):
    out, written, times = path.with_name("out"), [], []

    def interrupt(part, _):
        written.append(part.rows)
        if sum(written) > _STOP_AT * rows:
            raise KeyboardInterrupt

    for _ in range(repeats):
        written.clear()
        with suppress(KeyboardInterrupt):
            weibo_weak.ingest(path, out, on_part=interrupt)
        times.append(seconds(lambda: weibo_weak.ingest(path, out)))
        shutil.rmtree(out)
    return median(times)
