"""Where work runs: on threads here, or on the workers of a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from weibo_weak.errors import RecipeError, SetupError
from weibo_weak.store.recent import RecentParts

if TYPE_CHECKING:
    from weibo_weak.store.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class Runtime:
    """How a job is run. Nothing here changes its result.

    Attributes:
        threads: Tasks at a time on this machine.
        scheduler: Address of a Dask scheduler whose workers share this file system.
        progress: Draw progress bars on standard error.
        dry_run: Write nothing; a stage that is out of date raises `OutOfDate`.
        reused: The folders that were found up to date.
        recent: Where one stage leaves its parts for the next. By default it has no room.
    """

    threads: int = field(default_factory=available_cores)
    scheduler: str | None = None
    progress: bool = False
    dry_run: bool = False
    reused: set[Path] = field(default_factory=set, compare=False, repr=False)
    recent: RecentParts = field(default_factory=RecentParts, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise RecipeError(f"threads must be at least 1, not {self.threads}.")

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        title: str = "",
        paths: Iterable[Path] = (),
    ) -> Iterator[Result]:
        """Yield `function(item)` in order, holding only a few items and results at a time.

        `paths` are what the workers of a cluster must be able to see.
        """
        total = len(items) if isinstance(items, Sequence) else None
        if total == 0:
            return
        pending: deque[Future[Result]] = deque()
        with self._pool(paths) as pool, self.bar(title, total) as advance:
            owner = os.getpid()
            try:
                for item in items:
                    pending.append(pool.submit(function, item))
                    # A list is in memory already, so a slow task need not hold back those after it.
                    if len(pending) > (total or 2 * pool.threads):
                        yield _result(pending.popleft(), pool.lost, owner)
                        advance(1)
                while pending:
                    yield _result(pending.popleft(), pool.lost, owner)
                    advance(1)
            finally:
                for future in pending:
                    future.cancel()

    @contextmanager
    def bar(
        self, title: str, total: int | None, unit: str = "task"
    ) -> Iterator[Callable[[int], object]]:
        """A progress bar, as the function that advances it."""
        if not (self.progress and title):
            yield lambda _: None
            return
        from tqdm import tqdm

        # A log file gets a line now and then, and none for a step that is soon over.
        pause = 0.2 if os.isatty(2) else 5
        looks: dict[str, Any] = {"unit": unit, "unit_scale": unit == "row", "leave": False}
        with tqdm(desc=title, total=total, delay=pause, mininterval=pause, **looks) as bar:
            yield bar.update

    @contextmanager
    def _pool(self, paths: Iterable[Path]) -> Iterator["_Threads | Cluster"]:
        if self.scheduler is None:
            with ThreadPoolExecutor(self.threads) as executor:
                yield _Threads(executor.submit, self.threads, Future())
        else:
            from weibo_weak.store.cluster import connect

            with connect(self.scheduler, list(paths)) as cluster:
                yield cluster


class _Threads(NamedTuple):
    """This machine's threads, in the shape of a `Cluster` that is never lost."""

    submit: Callable[..., Future[Any]]
    threads: int
    lost: Future[None]


def _result(future: Future[Result], lost: Future[None], owner: int) -> Result:
    """Wait for a task that the process `owner` started, unless what should run it is gone."""
    if os.getpid() != owner:
        raise SetupError("Work begun before a fork cannot go on in the child. Begin it there.")
    while not future.done():
        if lost.done():
            lost.result()
        # On Windows before Python 3.14, Ctrl-C is noticed only between waits.
        wait([future], timeout=0.2)
    return future.result()
