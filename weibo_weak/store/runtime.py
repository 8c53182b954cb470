"""Where work runs: on threads here, or on the workers of a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from weibo_weak.errors import RecipeError, SetupError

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
    """

    threads: int = field(default_factory=available_cores)
    scheduler: str | None = None
    progress: bool = False
    dry_run: bool = False
    reused: set[Path] = field(default_factory=set, compare=False, repr=False)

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
        with self._executor(paths) as (executor, width), self.bar(title, total) as advance:
            try:
                # A list is in memory already, so a slow task need not hold back those after it.
                ahead = total or 2 * width
                for item in items:
                    pending.append(executor.submit(function, item))
                    if len(pending) > ahead:
                        yield pending.popleft().result()
                        advance(1)
                while pending:
                    yield pending.popleft().result()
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
    def _executor(self, paths: Iterable[Path]) -> Iterator[tuple[Executor, int]]:
        if self.scheduler is None:
            with ThreadPoolExecutor(self.threads) as executor:
                yield executor, self.threads
            return
        with _connect(self.scheduler) as client:
            for worker, unseen in client.run(_unseen, [str(path) for path in paths]).items():
                if unseen:
                    raise SetupError(
                        f"The worker at {worker} cannot see {unseen[0]}. Inputs and --out must be "
                        "on a file system that every worker mounts at the same path."
                    )
            yield client.get_executor(pure=False), sum(client.nthreads().values())


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise SetupError.missing_extra("cluster", "--scheduler") from None
    try:
        client = Client(address, timeout=5, set_as_default=False)
    except (OSError, ValueError):
        raise SetupError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or leave "
            "--scheduler out to run on this machine."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise SetupError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from None
        yield client


def _unseen(paths: list[str]) -> list[str]:
    return [path for path in paths if not Path(path).exists()]
