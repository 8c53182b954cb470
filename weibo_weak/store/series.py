"""Work that comes in series: the stretches of a compressed file, which is unpacked in order.

The stretches of a series share what is unpacked, so they must start in order, in one process.
"""

from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Protocol, TypeVar

from weibo_weak.store.runtime import Result, Runtime


class InSeries(Protocol):
    """One stretch of a series."""

    @property
    def series(self) -> Hashable:
        """What it shares with the other stretches."""

    def release(self) -> None:
        """Let go of what is kept for it. This is called even if it failed or had nothing to do."""


class _Work(Protocol):
    @property
    def stretch(self) -> InSeries | None: ...


_Item = TypeVar("_Item", bound=_Work)


def map_in_series(
    runtime: Runtime,
    function: Callable[[_Item], Result],
    items: Sequence[_Item],
    title: str,
    paths: Iterable[Path],
) -> Generator[Result, None, None]:
    """Like `runtime.map`, for items whose neighbours may be in the same series."""
    step = partial(_call, function)
    keys = [item.stretch.series if item.stretch else at for at, item in enumerate(items)]
    series = [list(places) for _, places in groupby(range(len(items)), keys.__getitem__)]
    if runtime.scheduler:
        # Every worker that got a stretch would have to unpack all that comes before it.
        groups = [[items[at] for at in places] for places in series]
        yield from chain.from_iterable(runtime.map(partial(_call_each, step), groups, title, paths))
        return
    order = list(_take_turns(series, runtime.threads))
    results = runtime.map(step, [items[at] for at in order], title, paths)
    early, due = {}, 0
    for at, result in zip(order, results, strict=True):
        early[at] = result
        while due in early:
            yield early.pop(due)
            due += 1


def _take_turns(series: list[list[int]], threads: int) -> Iterator[int]:
    """Keep a series going for each thread, so that several files are unpacked side by side."""
    waiting = map(deque, series)
    going = deque(islice(waiting, threads))
    while going:
        places = going.popleft()
        yield places.popleft()
        going.extend([places] if places else islice(waiting, 1))


def _call(function: Callable[[_Item], Result], item: _Item) -> Result:
    try:
        return function(item)
    finally:
        if item.stretch:
            item.stretch.release()


def _call_each(function: Callable[[_Item], Result], items: list[_Item]) -> list[Result]:
    return [function(item) for item in items]
