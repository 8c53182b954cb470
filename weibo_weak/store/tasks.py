"""A task: paths and settings in, files and a receipt out, all or nothing."""

import shutil
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from weibo_weak.store.manifest import FORMAT_VERSION, Part, digest, plain
from weibo_weak.store.series import InSeries

RECEIPT = "receipt.json"


class Outcome(NamedTuple):
    """What a task's function returns.

    Attributes:
        files: The names that it wrote in its folder, in order, each with its number of rows,
            or with its `Part` if that is known already.
            They do not end in `.parquet`, so that a recursive glob finds each part once.
        counts: Numbers to be summed over the tasks, such as drops by reason.
        data: Anything else that JSON can hold.
    """

    files: Mapping[str, int | Part] = {}
    counts: Mapping[str, int] = {}
    data: Any = None


class Stored(NamedTuple):
    """A checked file, and the folder that it is in."""

    folder: Path
    part: Part

    @property
    def path(self) -> Path:
        """Where the file is."""
        return self.folder / self.part.name


class Receipt(NamedTuple):
    """The outcome of a finished task, from this run or an earlier one."""

    files: list[Stored]
    counts: dict[str, int]
    data: Any


class Task(NamedTuple):
    """The call `function(folder, *arguments)`, which writes only into the empty `folder`.

    `identity` is JSON that changes whenever the result would: fingerprints and settings.
    Paths among the arguments are absolute, since a worker has its own current folder.
    """

    function: Callable[..., Outcome]
    arguments: tuple[Any, ...]
    identity: Any
    stretch: InSeries | None = None

    def of_revision(self, revision: str) -> "Task":
        """The task as a workspace runs it: what other code made does not count as its result."""
        return self._replace(identity=[revision, self.identity])

    @property
    def key(self) -> str:
        """The name of the folder that keeps this task's result."""
        return digest([FORMAT_VERSION, self.function.__name__, self.identity])


class _Record(msgspec.Struct):
    files: list[Part]
    counts: dict[str, int]
    data: Any


def perform(work: Path, task: Task) -> Receipt:
    """Run `task` unless its result is already whole under `work`."""
    home = work / task.key
    record = _recall(home)
    if record is None:
        shutil.rmtree(home, ignore_errors=True)
        scratch = work / f"unfinished-{uuid.uuid4().hex}"
        scratch.mkdir()
        try:
            outcome = task.function(scratch, *task.arguments)
            files = [
                file if isinstance(file, Part) else Part.of(scratch / name, file)
                for name, file in outcome.files.items()
            ]
            record = _Record(files, dict(outcome.counts), plain(outcome.data))
            (scratch / RECEIPT).write_bytes(msgspec.json.encode(record))
            # A cluster may run a task twice, and the first to finish keeps its result.
            if not home.exists():
                scratch.rename(home)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return Receipt([Stored(home, file) for file in record.files], record.counts, record.data)


def _recall(home: Path) -> _Record | None:
    try:
        record = msgspec.json.decode((home / RECEIPT).read_bytes(), type=_Record)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return record if all(file.is_at(home / file.name) for file in record.files) else None
