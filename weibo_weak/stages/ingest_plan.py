"""How a dump is cut into the tasks of ingest."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

from weibo_weak.errors import InputError
from weibo_weak.readers.discovery import File, discover
from weibo_weak.readers.formats import open_reader
from weibo_weak.readers.input_files import END, InputFile, Span, open_inputs
from weibo_weak.readers.packed import Cut, PackedFile, Stream, Stretch, Unpacked
from weibo_weak.readers.path_columns import folder_label
from weibo_weak.recipe import IngestSettings, PathLike
from weibo_weak.stages.ingest_task import Keeper, Reading, write_messages
from weibo_weak.store.manifest import digest, file_stamp
from weibo_weak.store.remote import RemoteFile
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Task

SPAN_BYTES = 48 << 20
# Files below this size share tasks, but only in a folder that has many of them.
_TINY_BYTES = 256 << 10
_MANY_FILES = 100
_GROUP_FILES = 256
# Opening a member of a zip takes about as long as reading this much of it.
_MEMBER_BYTES = 32 << 10


class Plan:
    """The files of a dump, as they are now.

    Attributes:
        stamps: For each file's name, something that changes when the file does.
        folders: The local folders that tasks read.
        unsplit: The names of large files and zip members that must be read in one piece.
    """

    def __init__(self, paths: Sequence[PathLike], settings: IngestSettings, threads: int) -> None:
        self.found, self.settings, self._threads = discover(paths), settings, threads
        files = self.found.files
        self.stamps = {file.name: _stamp(file.path) for file in files}
        self.folders = sorted({file.path.parent for file in files if isinstance(file.path, Path)})
        self.unsplit: Collection[str] = ()

    def readings(self) -> Iterator[Reading]:
        """What each task reads, in the order of the rows."""
        groups = list(_groups(self.found.files))
        large = {group[0]: size for group, size in groups if size > SPAN_BYTES // 2}
        shares = dict(zip(large, Runtime(self._threads).map(self._cut, large.items()), strict=True))
        work = [(g, *share) for g, _ in groups for share in shares.get(g[0]) or [(None, None)]]
        for group, span, stretch in work:
            # Where every core has a task, more threads only cost memory.
            read_ahead = len(work) < 4 * self._threads and self._threads > 1 and stretch is None
            yield Reading(group, span, self.settings, read_ahead, stretch)

    def task(self, reading: Reading, keeper: Keeper, extraction: str = "") -> Task:
        """The task of a reading. `extraction` changes whenever what `keeper` wrote would not do."""
        files = [(f.name, f.is_named, _is_in_class(f), self.stamps[f.name]) for f in reading.files]
        place = reading.stretch.cut if reading.stretch else reading.span
        identity = [files, place, self.settings, extraction]
        return Task(write_messages, (reading, keeper), identity, reading.stretch)

    def _cut(self, sized: tuple[File, int]) -> list[tuple[Span | None, Stretch | None]]:
        """The shares of a large file's tasks. There are none if it is read in one piece."""
        file, size = sized
        # The task that reads a bad file says what is wrong with it.
        with suppress(InputError), open_inputs(file) as inputs:
            first = next(members := iter(inputs), None)
            if first and first.is_plain:
                return [(span, None) for span in self._spans(file.name, size, size)]
            if first and len(cuts := list(self._cut_packed(chain([first], members)))) > 1:
                packed = PackedFile(file, cuts)
                return [(cut.span, Stretch(packed, cut)) for cut in cuts]
        return []

    def _cut_packed(self, members: Iterable[InputFile]) -> Iterator[Cut]:
        """Spans of each large member, and runs of the others."""
        first = stop = filled = 0
        for stop, member in enumerate(members, 1):
            size, spans = member.unzipped or member.size, []
            if size > SPAN_BYTES // 2:
                with suppress(InputError):
                    unpacked = Unpacked(member, Stream(), (0, END))
                    if open_reader(unpacked, self.settings).is_splittable:
                        # The size may be a guess, so the last span takes whatever is left.
                        spans = self._spans(member.name, member.unpacked_size(), END)
            if filled and (spans or filled + size > SPAN_BYTES):
                yield Cut(first, stop - 1)
                first, filled = stop - 1, 0
            yield from (Cut(first, stop, span) for span in spans)
            first, filled = (stop, 0) if spans else (first, filled + max(size, _MEMBER_BYTES))
        if filled:
            yield Cut(first, stop)

    def _spans(self, name: str, size: int, end: int) -> list[Span]:
        starts = range(0, size - SPAN_BYTES // 2, SPAN_BYTES)
        return [*pairwise([*starts, end])] if len(starts) > 1 and name not in self.unsplit else []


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
