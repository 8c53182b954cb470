"""The threads of one training, which share whatever work is ready."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Self, TypeVar

from weibo_weak.store.runtime import Runtime, available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is always cut into this many lanes, so the result does not depend on the threads.
LANES = 8


class Crew:
    """The calling thread and its helpers. A helper that is busy joins in when it is free.

    So reading ahead needs no thread of its own, which would take the core of one that trains.

    Attributes:
        size: The threads that can work together, the calling one included.
    """

    def __init__(self, threads: int = 1) -> None:
        self.size = min(threads, LANES)
        self._helpers = ThreadPoolExecutor(max(1, self.size - 1))

    @classmethod
    def of(cls, runtime: Runtime) -> Self:
        """At most a thread for each core: one that waits for a task keeps its core busy."""
        return cls(min(runtime.threads, available_cores()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._helpers.shutdown(cancel_futures=True)

    def together(self, work: Callable[[], None]) -> None:
        """Call `work` here, and on each helper that is free before that call ends."""
        others = [self._helpers.submit(work) for _ in range(1, self.size)]
        try:
            work()
        finally:
            started = [other for other in others if not other.cancel()]
        for other in started:
            other.result()

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item, in order."""
        waiting, results = SimpleQueue[int](), {}
        for number in range(len(items)):
            waiting.put(number)

        def work() -> None:
            while True:
                try:
                    number = waiting.get_nowait()
                except Empty:
                    return
                results[number] = function(items[number])

        self.together(work)
        return [results[number] for number in range(len(items))]

    def later(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Start `work` on a helper. Returns the function that waits for its result."""
        return self._helpers.submit(work).result

    def ahead(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `function` of each item. A helper makes the next result while one is in use."""
        coming = None
        for item in items:
            current, coming = coming, self._helpers.submit(function, item)
            if current:
                yield current.result()
        if coming:
            yield coming.result()


def slices(length: int, most: int) -> list[slice]:
    """Pieces of up to `most` items that cover `length`."""
    return [slice(start, min(start + most, length)) for start in range(0, length, most)]
