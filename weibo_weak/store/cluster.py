"""Tasks on a Dask cluster. Whatever goes wrong with the cluster itself ends in a `SetupError`."""

import asyncio
import hashlib
import pickle
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from weibo_weak.errors import SetupError

# Seconds to wait for a scheduler to take the call, and for a silent or empty cluster to recover.
CONNECT_SECONDS = 5
PATIENCE_SECONDS = 60
_CHECK_SECONDS = 0.5


class Cluster:
    """A connection that takes tasks and keeps watch over the cluster.

    Attributes:
        lost: Fails once the scheduler or the last worker is gone, since Dask would wait for ever.
        threads: Tasks at a time on all workers, when last asked.
    """

    def __init__(self, client: Any, address: str, paths: list[Path]) -> None:
        self._client, self._address, self._paths = client, address, paths
        self.threads = 1
        self.lost = self._start(self._watch())

    def submit(self, function: Callable[[Any], Any], item: Any) -> Future[Any]:
        """Start `function(item)` on a worker."""
        from distributed.protocol.pickle import dumps

        call = _Call(dumps((function, item)), self._paths)
        return self._start(self._run(pickle.dumps(call)))

    def _start(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        """Talk to Dask only on its own thread, so that no silence can block the caller."""
        return asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)

    async def _run(self, call: bytes) -> Any:
        from distributed import KilledWorker

        if self._client.status != "running":
            raise self._scheduler_lost()
        try:
            return await self._client.submit(pickle.loads, call, pure=False)
        except ImportError as error:
            raise SetupError(
                f"A worker cannot import {error.name}. Install the same weibo-weak and extras on "
                "every machine, and restart the workers."
            ) from None
        except CancelledError:
            raise self._scheduler_lost() from None
        except KilledWorker as error:
            raise SetupError(
                f"One task stopped {error.allowed_failures + 1} workers in turn, the last at "
                f"{error.last_worker.address}. Their logs say why; most often they need more "
                "memory. Mend that, and run the same command again."
            ) from None

    async def _watch(self) -> None:
        last_worker_seen = time.monotonic()
        while time.monotonic() - last_worker_seen < PATIENCE_SECONDS:
            if self._client.status != "running":
                raise self._scheduler_lost()
            try:
                workers = await asyncio.wait_for(self._client.scheduler.ncores(), PATIENCE_SECONDS)
            except (OSError, RuntimeError):
                raise self._scheduler_lost() from None
            if workers:
                self.threads, last_worker_seen = sum(workers.values()), time.monotonic()
            await asyncio.sleep(_CHECK_SECONDS)
        raise SetupError(
            f"The scheduler at {self._address} has had no workers for {PATIENCE_SECONDS} seconds. "
            f"Start some with `dask worker {self._address}`, and run the same command again."
        )

    def _scheduler_lost(self) -> SetupError:
        return SetupError(
            f"The scheduler at {self._address} has stopped answering. Start it again, and run the "
            "same command."
        )


@contextmanager
def connect(address: str, paths: list[Path]) -> Iterator[Cluster]:
    """The cluster of the scheduler at `address`, whose workers must all see `paths`."""
    try:
        from distributed import Client
    except ImportError:
        raise SetupError.missing_extra("cluster", "--scheduler") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise SetupError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or leave "
            "--scheduler out to run on this machine."
        ) from None
    cluster = Cluster(client, address, paths)
    try:
        yield cluster
    finally:
        cluster.lost.cancel()
        with suppress(OSError):
            client.close(timeout=CONNECT_SECONDS)


@dataclass
class _Call:
    """Unpickling this runs the task.

    Dask then sees only bytes, so its scheduler needs none of our code, and a worker that lacks it
    fails as a task does.
    """

    call: bytes
    paths: list[Path]

    def __reduce__(self) -> tuple[Any, ...]:
        return _perform, (self.call, _code(), self.paths)


def _perform(call: bytes, code: str, paths: list[Path]) -> Any:
    """Run a task, on a worker fit for it. Each task checks, because workers may join late."""
    from distributed import get_worker

    worker = get_worker().address
    if code != _code():
        raise SetupError(
            f"The worker at {worker} has another version of weibo-weak, so its results could "
            "differ. Install the same one on every machine, and restart the workers."
        )
    for path in paths:
        if not path.exists():
            raise SetupError(
                f"The worker at {worker} cannot see {path}. Inputs and --out must be "
                "on a file system that every worker mounts at the same path."
            )
    function, item = pickle.loads(call)
    return function(item)


@cache
def _code() -> str:
    """A hash of the package's source. Two clones can differ and still have one version number."""
    package = Path(__file__).parents[1]
    # Only a wheel has the sample's script.
    files = set(package.rglob("*.py")) - set(package.glob("data/*.py"))
    texts = sorted(file.read_text(encoding="utf-8") for file in files)
    return hashlib.sha256("".join(texts).encode()).hexdigest()
