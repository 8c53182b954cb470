"""Time and memory of work that is pinned to given cores. Needs Linux."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

import psutil

CORES = psutil.Process().cpu_affinity()
_POOLS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


@contextmanager
def _children_pinned(cores, environment):
    chosen, process = CORES[:cores], psutil.Process()
    # One BLAS thread is what the command line sets.
    threads = {**dict.fromkeys(_POOLS, str(len(chosen))), "OPENBLAS_NUM_THREADS": "1"}
    process.cpu_affinity(chosen)
    try:
        with mock.patch.dict(os.environ, {**threads, **(environment or {})}):
            yield
    finally:
        process.cpu_affinity(CORES)


def isolated(function, *arguments, cores=None, environment=None, **keywords):
    """Call `function` in a new interpreter, since libraries size their pools on import."""
    with _children_pinned(cores, environment), _pool(1) as pool:
        return pool.submit(function, *arguments, **keywords).result()


def side_by_side(function, items):
    """`function` of each item, in a process for each core."""
    with _children_pinned(None, dict.fromkeys(_POOLS, "1")), _pool(len(CORES)) as pool:
        return list(pool.map(function, items))


def _pool(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


def python(*arguments, stdin="", environment=None):
    """Run the interpreter on all cores, and return what it wrote to standard error."""
    with _children_pinned(None, environment):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stderr


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(works, repeats, *, outputs=(), warm=True):
    """The median seconds of each work. They take turns, so that a slow spell hits all alike.

    The folders `outputs` are removed after each turn, outside the timing.
    """
    times = {name: [] for name in works}
    for _ in range(repeats + warm):
        for name, work in works.items():
            times[name].append(seconds(work))
            for folder in outputs:
                shutil.rmtree(folder, ignore_errors=True)
    return {name: median(taken[warm:]) for name, taken in times.items()}


def take_peak():
    """This process's most resident bytes since the last call.

    `getrusage` cannot be reset, and in a child it starts from the parent's peak.
    """
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    Path("/proc/self/clear_refs").write_text("5")
    return int(peak[1]) * 1024


def size_on_disk(path):
    """A file with several hard links counts once."""
    found = (file.stat() for file in [path, *path.rglob("*")] if file.is_file())
    return sum({status.st_ino: status.st_size for status in found}.values())
