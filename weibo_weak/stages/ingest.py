"""Ingest: raw dumps in, one schema of cleaned messages out. Every post is kept, in order."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from weibo_weak.errors import InputError
from weibo_weak.readers.batches import Rejected, check_readable, remark_notes
from weibo_weak.readers.discovery import File, Found, discover
from weibo_weak.readers.fields import missing_column
from weibo_weak.recipe import IngestSettings, PathLike, RecipeLike, load_recipe
from weibo_weak.stages.ingest_task import (
    BY_NAME,
    COLUMNS,
    REJECTED,
    UNREAD_DATES,
    Report,
    read_files,
)
from weibo_weak.store.manifest import Manifest, digest, file_stamp
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Receipt, Task
from weibo_weak.store.workspace import Workspace, total_counts

SPAN_BYTES = 48 << 20
# Files below this size share tasks, but only in a folder that has a crowd of them.
_TINY_BYTES = 256 << 10
_CROWD = 100
_GROUP_FILES = 256
_MOST_NOTES = 10


def ingest(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Read files, folders or globs into the `messages` folder `out`.

    Only files that are new or changed are read. Rows that cannot be read are counted in
    `dropped` and listed in `rejected.jsonl`; files without messages are named in the notes.
    """
    settings = load_recipe(recipe).ingest
    keep = tuple(dict.fromkeys(settings.keep))
    settings = msgspec.structs.replace(settings, label_column=None, positive=None, keep=keep)
    if taken := sorted(set(settings.keep) & set(COLUMNS)):
        raise InputError(f"--keep {taken[0]}: messages have a column of that name. Leave it out.")
    found = discover(paths)
    if not found.files:
        given = [paths] if isinstance(paths, str | Path) else paths
        raise InputError(f"No data files in {', '.join(map(str, given))}. Name the dump's files.")
    stamps = {file.name: _stamp(file.path) for file in found.files}

    def make(workspace: Workspace) -> Manifest:
        tasks = list(_plan(found.files, stamps, settings, workspace.runtime.threads > 1))
        return _finish(workspace, workspace.run(tasks, "ingest"), found, settings)

    reads = sorted({file.path.parent for file in found.files})
    return Workspace(out, "messages", settings, stamps, runtime, reads).build(make)


def _stamp(path: Path) -> str:
    """A database in use keeps its newest rows in a log beside it."""
    log = path.with_name(path.name + "-wal")
    status = log.stat() if log.exists() else None
    return file_stamp(path) + (f":{status.st_size}:{status.st_mtime_ns}" if status else "")


def _plan(
    files: Sequence[File], stamps: dict[str, str], settings: IngestSettings, read_ahead: bool
) -> Iterator[Task]:
    for group, size in _groups(files):
        starts = range(0, size - SPAN_BYTES // 2, SPAN_BYTES) if len(group) == 1 else ()
        spans = list(pairwise([*starts, size])) if len(starts) > 1 else [None]
        for span in spans:
            identity = [[(f.name, f.is_named, stamps[f.name]) for f in group], span, settings]
            yield Task(read_files, (group, span, settings, read_ahead), identity)


def _groups(files: Sequence[File]) -> Iterator[tuple[list[File], int]]:
    """Runs of files that share a task, each with the size of its last file.

    Names decide where a run ends, so a new file changes only the run that it falls in.
    """
    sizes = [file.path.stat().st_size for file in files]
    tiny = Counter(
        f.path.parent for f, size in zip(files, sizes, strict=True) if size < _TINY_BYTES
    )
    group: list[File] = []
    for file, size in zip(files, sizes, strict=True):
        is_shared = size < _TINY_BYTES and tiny[file.path.parent] > _CROWD
        if group and not is_shared:
            yield group, 0
            group = []
        group.append(file)
        if not is_shared or int(digest(file.name), 16) % _GROUP_FILES == 0:
            yield group, size
            group = []
    if group:
        yield group, 0


def _finish(
    workspace: Workspace, receipts: Sequence[Receipt], found: Found, settings: IngestSettings
) -> Manifest:
    reports: dict[str, Report] = {}
    rejected = workspace.work / REJECTED
    with rejected.open("w", encoding="utf-8", newline="\n") as out:
        for receipt in receipts:
            for row in _rejected_rows(receipt):
                # A task counts lines from the start of its own span.
                before = reports[row.source].lines if row.source in reports else 0
                placed = row._replace(number=row.number + before)
                out.write(json.dumps(placed.to_json(), ensure_ascii=False) + "\n")
            for name, report in msgspec.convert(receipt.data, dict[str, Report]).items():
                reports[name] = reports[name].plus(report) if name in reports else report
    dropped: Counter[str] = Counter()
    for name, report in reports.items():
        check_readable(name, report.rows, Counter(report.rejected))
        dropped.update(report.rejected)
    skipped = {name: report.skipped for name, report in reports.items() if report.skipped}
    _check_found(reports, list(skipped.values()), settings)
    unread_dates = total_counts(receipts)[UNREAD_DATES]
    remarks = [
        note for name, r in reports.items() for note in remark_notes(name, Counter(r.remarks))
    ]
    notes = _few([f"Skipped {reason}" for reason in skipped.values() if reason != BY_NAME])
    by_name = [*found.skipped, *(name for name in skipped if skipped[name] == BY_NAME)]
    if by_name:
        notes.append(f"Skipped, as not data by their names: {', '.join(_few(by_name))}.")
    notes += _few(remarks)
    if unread_dates:
        notes.append(
            f"Dates left null, because they lack a year, are relative, or leave the order of day "
            f"and month open: {unread_dates:,}."
        )
    if dropped:
        notes.append(f"The rejected rows are listed in {REJECTED}.")
    return workspace.publish(
        [file for receipt in receipts for file in receipt.files if file.part.name != REJECTED],
        {REJECTED: rejected} if dropped else {},
        dropped=dropped,
        notes=notes,
        details={
            "files": len(reports) - len(skipped),
            "skipped": {**dict.fromkeys(found.skipped, BY_NAME), **skipped},
            "emoticon_hints": sorted({report.hint for report in reports.values() if report.hint}),
        },
    )


def _rejected_rows(receipt: Receipt) -> Iterator[Rejected]:
    for file in receipt.files:
        if file.part.name == REJECTED:
            with file.path.open("rb") as lines:
                yield from (msgspec.json.decode(line, type=Rejected) for line in lines)


def _check_found(reports: dict[str, Report], reasons: list[str], settings: IngestSettings) -> None:
    """Refuse a dump without messages, and a column that the user named and no file has."""
    if not any(report.rows for report in reports.values()):
        named = [reason for reason in reasons if reason != BY_NAME]
        raise InputError("\n".join(_few(named)) or f"{', '.join(_few(list(reports)))}: no rows.")
    name, first = next((name, report) for name, report in reports.items() if report.rows)
    if settings.id_column and not any(report.has_id for report in reports.values()):
        raise InputError(missing_column(name, "id", first.columns, settings.id_column))
    for column in settings.keep:
        if not any(column in report.kept for report in reports.values()):
            raise InputError(
                f"--keep {column}: no file has that column. {name} has {', '.join(first.columns)}."
            )


def _few(sentences: list[str]) -> list[str]:
    more = len(sentences) - _MOST_NOTES
    return [*sentences[:_MOST_NOTES], f"and {more:,} more"] if more > 0 else sentences
