"""How a dump is cut into the tasks of ingest."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from weibo_weak.readers.discovery import File, discover
from weibo_weak.readers.path_columns import folder_label
from weibo_weak.recipe import IngestSettings, PathLike
from weibo_weak.stages.ingest_task import Keeper, Reading, write_messages
from weibo_weak.store.manifest import digest, file_stamp
from weibo_weak.store.remote import RemoteFile
from weibo_weak.store.tasks import Task

SPAN_BYTES = 48 << 20
# Files below this size share tasks, but only in a folder that has many of them.
_TINY_BYTES = 256 << 10
_MANY_FILES = 100
_GROUP_FILES = 256


class Plan:
    """The files of a dump, as they are now.

    Attributes:
        stamps: For each file's name, something that changes when the file does.
        folders: The local folders that tasks read.
        unsplit: The names of large files that must be read in one piece.
    """

    def __init__(self, paths: Sequence[PathLike], settings: IngestSettings, threads: int) -> None:
        self.found, self.settings, self._read_ahead = discover(paths), settings, threads > 1
        files = self.found.files
        self.stamps = {file.name: _stamp(file.path) for file in files}
        self.folders = sorted({file.path.parent for file in files if isinstance(file.path, Path)})
        self.unsplit: Collection[str] = ()

    def readings(self) -> Iterator[Reading]:
        """What each task reads, in the order of the rows."""
        for group, size in _groups(self.found.files):
            starts = range(0, size - SPAN_BYTES // 2, SPAN_BYTES) if len(group) == 1 else ()
            is_split = len(starts) > 1 and group[0].name not in self.unsplit
            for span in pairwise([*starts, size]) if is_split else [None]:
                yield Reading(group, span, self.settings, self._read_ahead)

    def tasks(self, keeper: Keeper, keeping: str) -> list[Task]:
        """The tasks. `keeping` changes whenever what `keeper` writes would."""
        tasks = []
        for each in self.readings():
            files = [(f.name, f.is_named, _is_in_class(f), self.stamps[f.name]) for f in each.files]
            identity = [files, each.span, self.settings, keeping]
            tasks.append(Task(write_messages, (each, keeper), identity))
        return tasks


def _is_in_class(file: File) -> bool:
    """Other files change how this one is read only in a folder that is named after a class."""
    return file.has_siblings and bool(folder_label(file.path.parts))


def _stamp(path: Path | RemoteFile) -> str:
    """A database in use keeps its newest rows in a log beside it."""
    if isinstance(path, RemoteFile):
        return f"{path.size}:{path.version}"
    log = path.with_name(path.name + "-wal")
    status = log.stat() if log.exists() else None
    return file_stamp(path) + (f":{status.st_size}:{status.st_mtime_ns}" if status else "")


def _groups(files: Sequence[File]) -> Iterator[tuple[list[File], int]]:
    """Runs of files that share a task, each with the size of its last file.

    A hash of the name decides where a run ends, so a new file changes only its own run.
    """
    sizes = [file.size for file in files]
    tiny = Counter(
        f.path.parts[:-1] for f, size in zip(files, sizes, strict=True) if size < _TINY_BYTES
    )
    group: list[File] = []
    for file, size in zip(files, sizes, strict=True):
        is_shared = size < _TINY_BYTES and tiny[file.path.parts[:-1]] > _MANY_FILES
        if group and not is_shared:
            yield group, 0
            group = []
        group.append(file)
        if not is_shared or int(digest(file.name), 16) % _GROUP_FILES == 0:
            yield group, size
            group = []
    if group:
        yield group, 0
