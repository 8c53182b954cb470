"""Running the shares of one step of training side by side."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

# Work is always cut into this many lanes, so the result does not depend on the threads.
LANES = 8


def lanes_of_each_thread(threads: int) -> list[range]:
    """The lanes, shared out among as many of the `threads` as can be used."""
    used = min(threads, LANES)
    return [range(LANES * n // used, LANES * (n + 1) // used) for n in range(used)]


def on_all_threads(
    pool: Executor, threads: int, work: Callable[..., None], *arguments: Any
) -> None:
    """Call `work(thread, *arguments)` for each thread. The calling thread is the first."""
    others = [pool.submit(work, thread, *arguments) for thread in range(1, threads)]
    work(0, *arguments)
    for other in others:
        other.result()
