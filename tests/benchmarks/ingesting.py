"""Ingest against bare scans."""

from functools import partial

import weibo_weak
from tests.benchmarks.containers import write
from tests.benchmarks.measure import CORES, isolated, race, size_on_disk
from tests.benchmarks.peers.scans import datatrove_scan, polars_scan
from tests.benchmarks.ratios import compare
from tests.benchmarks.tables import count


def ingest(bench):
    small = bench.messages.head(bench.size(100_000, 3000))
    for suffix in (".jsonl", ".csv"):
        for messages in (small, bench.messages):
            with bench.scratch() as folder:
                path = write(messages, folder / f"messages{suffix}")
                if messages is small:
                    for number, share in enumerate(small.iter_slices(-(-len(small) // len(CORES)))):
                        write(share, folder / "shares" / f"{number}{suffix}")
                times = isolated(_race, path, bench.repeats)
                size = f"{count(len(messages))} messages, {size_on_disk(path) / 1e6:.0f} MB"
            work, ours = f"Ingest of {suffix[1:].upper()}, with cleaning", times.pop("ours")
            for peer, theirs in times.items():
                compare(work, size, ours, peer, theirs, "ingest" if "no cleaning" in peer else None)


def _race(path, repeats):
    out, shares = path.with_name("out"), path.with_name("shares")
    times = {}
    if shares.exists():  # It forks, so it goes before any thread is started.
        work = partial(datatrove_scan, shares, path.suffix, out)
        times = race({"datatrove": work}, repeats, outputs=[out])
    works = {
        "ours": lambda: weibo_weak.ingest(path, out),
        "Polars scan, no cleaning": partial(polars_scan, path, out),
        "The same, with Polars' default zstd": partial(polars_scan, path, out, "zstd"),
    }
    return race(works, repeats, outputs=[out]) | times
