"""Ingest: raw dumps in, one schema of cleaned messages out. Every post is kept, in order."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.datasets import MESSAGES, MessagesDetails
from weibo_weak.errors import InputError
from weibo_weak.readers.batches import NEW_HEADER, Rejected
from weibo_weak.readers.discovery import File, Found, discover
from weibo_weak.readers.fields import missing_column
from weibo_weak.readers.label_checks import check_zero_means_one_thing, has_stray_minus_one
from weibo_weak.readers.labels import KNOWN_LABELS
from weibo_weak.readers.walk import BY_NAME, Tally, first_few, skip_reasons, tally_notes
from weibo_weak.recipe import IngestSettings, PathLike, RecipeLike, as_paths, load_recipe
from weibo_weak.stages.ingest_task import (
    NUMBER_DATES,
    REJECTED,
    UNREAD_DATES,
    Report,
    Seen,
    write_messages,
)
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import Manifest, digest, file_stamp
from weibo_weak.store.remote import RemoteFile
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
        plan = partial(_plan, found.files, stamps, settings, workspace.runtime.threads > 1)
        receipts = workspace.run(list(plan(())), "ingest")
        # A span cannot know of a header that changed before it, so such a file is read in one.
        reports = (msgspec.convert(receipt.data, Report) for receipt in receipts)
        if whole := {n for r in reports for n, t in r.tallies.items() if NEW_HEADER in t.remarks}:
            receipts = workspace.run(list(plan(whole)), "ingest")
        return _finish(workspace, receipts, found, settings, label_column)

    reads = sorted({file.path.parent for file in found.files if isinstance(file.path, Path)})
    return MESSAGES.workspace(out, settings, stamps, runtime, reads).build(make)


def _stamp(path: Path | RemoteFile) -> str:
    """A database in use keeps its newest rows in a log beside it."""
    if isinstance(path, RemoteFile):
        return f"{path.size}:{path.version}"
    log = path.with_name(path.name + "-wal")
    status = log.stat() if log.exists() else None
    return file_stamp(path) + (f":{status.st_size}:{status.st_mtime_ns}" if status else "")


def _plan(
    files: Sequence[File],
    stamps: dict[str, str],
    settings: IngestSettings,
    read_ahead: bool,
    whole: Collection[str],
) -> Iterator[Task]:
    for group, size in _groups(files):
        starts = range(0, size - SPAN_BYTES // 2, SPAN_BYTES) if len(group) == 1 else ()
        spans = (
            list(pairwise([*starts, size]))
            if len(starts) > 1 and group[0].name not in whole
            else [None]
        )
        for span in spans:
            identity = [
                [(f.name, f.is_named, f.has_siblings, stamps[f.name]) for f in group],
                span,
                settings,
            ]
            yield Task(write_messages, (group, span, settings, read_ahead), identity)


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
    named = {file.name for file in found.files if file.is_named}
    for name, tally in tallies.items():
        try:
            tally.check_readable(name)
        except InputError as error:
            if name in named:
                raise
            tally.skipped = str(error)
        dropped.update(tally.rejected)
    _check_found(tallies, seen, settings, label_column)
    skipped = {name: tally.skipped for name, tally in tallies.items() if tally.skipped}
    notes, unread_dates = tally_notes(tallies), total_counts(receipts)[UNREAD_DATES]
    if unread_dates:
        notes.append(
            f"Dates left null, because they lack a year, are relative, or leave the order of day "
            f"and month open: {unread_dates:,}."
        )
        notes += ["Give a missing year with --set ingest.year=2024."] * (not settings.year)
    if total_counts(receipts)[NUMBER_DATES] and settings.number_zone == "utc":
        notes.append(
            "Dates that are numbers were counted from 1970 in UTC. If pandas' to_json wrote them "
            "from Beijing time, give --set ingest.number_zone=beijing."
        )
    seen.score_error = seen.score_error or _coding_error(seen)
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
            score_labels=_score_classes(seen.score_labels),
            score_error=seen.score_error,
        ),
    )


def _score_classes(counts: dict[str, int]) -> list[str]:
    """The labels, without rare unknown ones: a language model sometimes answers with a sentence."""
    total = sum(counts.values())
    rare = {label for label, n in counts.items() if 500 * n < total and label not in KNOWN_LABELS}
    # Many rare labels together are no accident.
    common = counts.keys() - (rare if 20 * sum(map(counts.__getitem__, rare)) < total else set())
    return sorted(common)[: MOST_CLASSES + 1]


def _coding_error(seen: Seen) -> str:
    """Why 0 among the scores may be negative or neutral, if so."""
    try:
        check_zero_means_one_thing({name: Counter(rows) for name, rows in seen.codes.items()})
    except InputError as error:
        return str(error)
    if has_stray_minus_one(Counter(seen.score_labels)):
        return (
            "A few rows have the label -1, which would make every 0 neutral. Correct them or, if 0 "
            "is neutral, write the labels as positive, neutral and negative."
        )
    return ""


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
    if not name or all(tally.skipped for tally in tallies.values()):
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
