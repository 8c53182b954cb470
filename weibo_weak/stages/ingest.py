"""Ingest: raw dumps in, one schema of cleaned messages out. Every post is kept, in order."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from weibo_weak.datasets import MESSAGES, MessagesDetails
from weibo_weak.errors import InputError
from weibo_weak.readers.batches import Rejected
from weibo_weak.readers.discovery import File, Found, discover
from weibo_weak.readers.fields import missing_column
from weibo_weak.readers.walk import BY_NAME, Tally, first_few, skip_reasons, tally_notes
from weibo_weak.recipe import IngestSettings, PathLike, RecipeLike, as_paths, load_recipe
from weibo_weak.stages.ingest_task import (
    REJECTED,
    UNREAD_DATES,
    Report,
    Seen,
    write_messages,
)
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import Manifest, digest, file_stamp
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Receipt, Task
from weibo_weak.store.workspace import Workspace, total_counts

SPAN_BYTES = 48 << 20
# Files below this size share tasks, but only in a folder that has many of them.
_TINY_BYTES = 256 << 10
_MANY_FILES = 100
_GROUP_FILES = 256


def ingest(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    label_column: str | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Read files, folders or globs into the `messages` folder `out`.

    Only files that are new or changed are read. Rows that cannot be read are counted in
    `dropped` and listed in `rejected.jsonl`; files without messages are named in the notes.

    `label_column` names a column of another model's labels, which some file must have. The
    recipe's `ingest.label_column` does too, but may be absent, since it also serves gold files.
    """
    settings = load_recipe(
        recipe, {"ingest.label_column": label_column} if label_column else {}
    ).ingest
    keep = tuple(dict.fromkeys(settings.keep))
    settings = msgspec.structs.replace(settings, positive=None, keep=keep)
    given = as_paths(paths)
    found = discover(given)
    if not found.files:
        raise InputError(f"No data files in {', '.join(map(str, given))}. Name the dump's files.")
    stamps = {file.name: _stamp(file.path) for file in found.files}

    def make(workspace: Workspace) -> Manifest:
        tasks = list(_plan(found.files, stamps, settings, workspace.runtime.threads > 1))
        return _finish(workspace, workspace.run(tasks, "ingest"), found, settings, label_column)

    reads = sorted({file.path.parent for file in found.files})
    return MESSAGES.workspace(out, settings, stamps, runtime, reads).build(make)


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
            yield Task(write_messages, (group, span, settings, read_ahead), identity)


def _groups(files: Sequence[File]) -> Iterator[tuple[list[File], int]]:
    """Runs of files that share a task, each with the size of its last file.

    A hash of the name decides where a run ends, so a new file changes only its own run.
    """
    sizes = [file.path.stat().st_size for file in files]
    tiny = Counter(
        f.path.parent for f, size in zip(files, sizes, strict=True) if size < _TINY_BYTES
    )
    group: list[File] = []
    for file, size in zip(files, sizes, strict=True):
        is_shared = size < _TINY_BYTES and tiny[file.path.parent] > _MANY_FILES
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
    workspace: Workspace,
    receipts: Sequence[Receipt],
    found: Found,
    settings: IngestSettings,
    label_column: str | None,
) -> Manifest:
    tallies = {name: Tally(skipped=BY_NAME) for name in found.skipped}
    seen, rejected = Seen(), workspace.work / REJECTED
    with rejected.open("w", encoding="utf-8", newline="\n") as out:
        for receipt in receipts:
            for row in _rejected_rows(receipt):
                # A task counts lines from the start of its own span.
                before = tallies[row.source].lines if row.source in tallies else 0
                placed = row._replace(number=row.number + before)
                out.write(json.dumps(placed.to_json(), ensure_ascii=False) + "\n")
            report = msgspec.convert(receipt.data, Report)
            seen.add(report.seen)
            for name, tally in report.tallies.items():
                tallies.setdefault(name, Tally()).add(tally)
    dropped: Counter[str] = Counter()
    for name, tally in tallies.items():
        tally.check_readable(name)
        dropped.update(tally.rejected)
    _check_found(tallies, seen, settings, label_column)
    skipped = {name: tally.skipped for name, tally in tallies.items() if tally.skipped}
    notes, unread_dates = tally_notes(tallies), total_counts(receipts)[UNREAD_DATES]
    if unread_dates:
        notes.append(
            f"Dates left null, because they lack a year, are relative, or leave the order of day "
            f"and month open: {unread_dates:,}."
        )
    if seen.score_error:
        notes.append(seen.score_error)
    if dropped:
        notes.append(f"The rejected rows are listed in {REJECTED}.")
    return workspace.publish(
        [file for receipt in receipts for file in receipt.files if file.part.name != REJECTED],
        {REJECTED: rejected} if dropped else {},
        dropped=dropped,
        notes=notes,
        details=MessagesDetails(
            files=len(tallies) - len(skipped),
            skipped=skipped,
            emoticon_hints=sorted(seen.hints),
            kept=stored_names(settings.keep, MESSAGES.columns),
            score_labels=seen.score_labels,
            score_error=seen.score_error,
        ),
    )


def _rejected_rows(receipt: Receipt) -> Iterator[Rejected]:
    for file in receipt.files:
        if file.part.name == REJECTED:
            with file.path.open("rb") as lines:
                yield from (msgspec.json.decode(line, type=Rejected) for line in lines)


def _check_found(
    tallies: dict[str, Tally], seen: Seen, settings: IngestSettings, label_column: str | None
) -> None:
    """Refuse a dump without messages, and a column that the user named and no file has."""
    name = seen.first_file
    if not name:
        reasons = "\n".join(first_few(skip_reasons(tallies)))
        raise InputError(reasons or f"{', '.join(first_few(list(tallies)))}: no rows.")
    for role, named in (("id", settings.id_column), ("label", label_column)):
        if named and role not in seen.roles:
            raise InputError(missing_column(name, role, seen.columns, named))
    for column in settings.keep:
        if column not in seen.kept:
            raise InputError(
                f"--keep {column}: no file has that column. {name} has {', '.join(seen.columns)}."
            )
