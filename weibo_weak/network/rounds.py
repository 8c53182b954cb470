"""Handing out the tasks of a training pass inside a kernel, where no thread needs the GIL.

A pass is a series of rounds. A round has a task for each lane, which finds gradients, and then a
task for each share of the weights, which moves them. Tasks of one kind may run side by side, and
start only when all earlier tasks are finished. Any free thread takes the next one.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from weibo_weak.jit import address, inline
from weibo_weak.network.threads import LANES, Crew

# The places of the two counters, which are a cache line apart.
_TAKEN, _FINISHED = 0, 16
# Up to half a millisecond. After that a waiting thread gives up its core for a moment.
_MOST_LOOKS = 200_000
NO_TASK = -1


class Rounds(NamedTuple):
    """Round `i` has the rows from `bounds[i]` up to `bounds[i + 1]`."""

    bounds: NDArray[np.int64]
    shares: int
    counters: NDArray[np.int64]

    @classmethod
    def of(cls, bounds: Any, crew: Crew) -> Self:
        """Rounds that have not begun, with a share of the weights for each thread."""
        return cls(np.asarray(bounds, np.int64), crew.size, np.zeros(_FINISHED + 1, np.int64))

    def work(self, take_tasks: Callable[[], None]) -> None:
        """Call a kernel that runs tasks until it gets `NO_TASK`, again until none is left."""
        total = (len(self.bounds) - 1) * (LANES + self.shares)
        try:
            take_tasks()
            while self.counters[_TAKEN] < total:
                time.sleep(1e-5)
                take_tasks()
        finally:
            # After an error, the other threads must not wait for this one's task.
            self.counters[_TAKEN] = total


def _atomic(operate: Callable[..., Any]) -> Callable[..., int]:
    def typer(typing: Any, array: Any, at: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            place = address(context, builder, array, values[0], values[1], 1)
            return operate(builder, place, values[2])

        return numba.int64(array, numba.int64, numba.int64), generate

    return cast(Callable[..., int], intrinsic(typer))


def _step_from(builder: Any, place: Any, expected: Any) -> Any:
    following = builder.add(expected, expected.type(1))
    return builder.extract_value(builder.cmpxchg(place, expected, following, "seq_cst"), 0)


# Each takes an array, a position and a number, and gives what was at that position before.
_read = _atomic(lambda builder, place, _: builder.load_atomic(place, "acquire", 8))
_increase = _atomic(lambda builder, place, by: builder.atomic_rmw("add", place, by, "seq_cst"))
_count_if_equal = _atomic(_step_from)


@inline
def next_task(rounds: Rounds) -> tuple[int, int]:
    """Take a task: its round, and its lane or `LANES` plus its share. Call `finish` after it."""
    counters, tasks = rounds.counters, LANES + rounds.shares
    for _ in range(_MOST_LOOKS):
        taken = _read(counters, _TAKEN, 0)
        number, task = taken // tasks, taken % tasks
        if number >= len(rounds.bounds) - 1:
            break
        is_ready = _read(counters, _FINISHED, 0) >= number * tasks + LANES * (task >= LANES)
        if is_ready and _count_if_equal(counters, _TAKEN, taken) == taken:
            return number, task
    return 0, NO_TASK


@inline
def finish(rounds: Rounds) -> None:
    """Count a task as finished, and make what it wrote visible to the other threads."""
    _increase(rounds.counters, _FINISHED, 1)


@inline
def lane_of(feature: int) -> int:
    """The lane that updates a feature. Runs of 16 share a cache line of Adagrad's sums."""
    return feature >> 4 & LANES - 1


@inline
def piece(start: int, stop: int, number: int, pieces: int) -> tuple[int, int]:
    """The bounds of one of some even pieces of a range."""
    size = stop - start
    return start + size * number // pieces, start + size * (number + 1) // pieces
