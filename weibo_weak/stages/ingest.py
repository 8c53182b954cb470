"""Ingest: raw dumps in, one schema of cleaned messages out. Every post is kept, in order."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.datasets import CANDIDATES, MESSAGES, MessagesDetails, Unstored
from weibo_weak.errors import InputError
from weibo_weak.labelling.extraction import SURPLUS, Extraction, is_surplus
from weibo_weak.labelling.statistics import VoteCounts, add_up
from weibo_weak.readers.batches import NEW_HEADER, Rejected
from weibo_weak.readers.fields import missing_column
from weibo_weak.readers.label_checks import check_zero_means_one_thing, has_stray_minus_one
from weibo_weak.readers.labels import KNOWN_LABELS
from weibo_weak.readers.walk import BY_NAME, Tally, first_few, skip_reasons, tally_notes
from weibo_weak.recipe import IngestSettings, PathLike, RecipeLike, as_paths, load_recipe
from weibo_weak.stages.ingest_again import LABELLING
from weibo_weak.stages.ingest_parts import NUMBER_DATES, ROWS, UNREAD_DATES
from weibo_weak.stages.ingest_plan import Plan
from weibo_weak.stages.ingest_task import (
    REJECTED,
    OnPart,
    Report,
    Seen,
    keep_messages,
    keep_nothing,
    written_files,
)
from weibo_weak.stages.ingest_waves import read_at_once, read_in_waves
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import Manifest, plain
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Receipt, Stored
from weibo_weak.store.workspace import Workspace, total_counts

_NOT_STORED = (
    "The messages are not stored: only the texts that may become distant rows are, and only their "
    "dates were read."
)


class _Summary(NamedTuple):
    """What the reports of all tasks come to."""

    details: MessagesDetails
    dropped: Counter[str]
    notes: list[str]


def ingest(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    label_column: str | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
    on_part: OnPart | None = None,
) -> Manifest:
    """Read files, folders or globs into the `messages` folder `out`.

    Only files that are new or changed are read. Rows that cannot be read are counted in
    `dropped` and listed in `rejected.jsonl`; files without messages are named in the notes.

    `label_column` names a column of another model's labels, which some file must have. The
    recipe's `ingest.label_column` does too, but may be absent, since it also serves gold files.

    If `ingest.store` is false, `out` gets only what `label` needs with the same recipe. Otherwise
    `on_part` is called with each part that is written, while its messages are still in memory.
    """
    loaded = load_recipe(recipe, {"ingest.label_column": label_column} if label_column else {})
    keep = tuple(dict.fromkeys(loaded.ingest.keep))
    settings = msgspec.structs.replace(loaded.ingest, positive=None, keep=keep)
    given, runtime = as_paths(paths), runtime or Runtime()
    plan = Plan(given, settings, runtime.threads)
    if not plan.found.files:
        raise InputError(f"No data files in {', '.join(map(str, given))}. Name the dump's files.")

    def store_messages(space: Workspace) -> Manifest:
        receipts = _read(space, plan, partial(read_at_once, keep_messages(on_part)))
        return _publish(space, receipts, _sum_up(space, receipts, plan, label_column))

    def store_candidates(extraction: Extraction, space: Workspace) -> Manifest:
        if not extraction.is_ready:
            first = _read(space, plan, partial(read_at_once, keep_nothing()))
            extraction = Extraction(loaded, _sum_up(space, first, plan, label_column).details)
        receipts = _read(space, plan, partial(read_in_waves, extraction))
        summary = _sum_up(space, receipts, plan, label_column)
        summary.details.unstored = _unstored(receipts, extraction, plan, given)
        summary.notes.append(_NOT_STORED)
        return _publish(space, receipts, summary)

    if settings.store:
        space = MESSAGES.workspace(out, settings, plan.stamps, runtime, plan.folders)
        return space.build(store_messages)
    extraction = Extraction(loaded)
    used = {**plain(settings), LABELLING: extraction.identity}
    space = MESSAGES.workspace(out, used, plan.stamps, runtime, plan.folders)
    return space.build(partial(store_candidates, extraction))


def _read(
    space: Workspace, plan: Plan, read: Callable[[Workspace, Plan], list[Receipt]]
) -> list[Receipt]:
    receipts = read(space, plan)
    # A span cannot know of a header that changed before it, so such a file is read in one.
    tallies = (item for report in _reports(receipts) for item in report.tallies.items())
    if unsplit := {name for name, tally in tallies if NEW_HEADER in tally.remarks}:
        plan.unsplit = {*plan.unsplit, *unsplit}
        receipts = read(space, plan)
    return receipts


def _reports(receipts: Sequence[Receipt]) -> Iterator[Report]:
    return (msgspec.convert(receipt.data, Report) for receipt in receipts)


def _unstored(
    receipts: Sequence[Receipt], extraction: Extraction, plan: Plan, given: Sequence[PathLike]
) -> Unstored:
    results = [result for report in _reports(receipts) for result in report.results]
    dropped: Counter[str] = Counter()
    for counts, _ in results:
        dropped.update(counts)
    return Unstored(
        extraction.identity,
        dropped,
        add_up(msgspec.convert(votes, VoteCounts) for _, votes in results),
        [path if isinstance(path, str) else str(path.expanduser().absolute()) for path in given],
        sorted(plan.unsplit),
    )


def _publish(space: Workspace, receipts: Sequence[Receipt], summary: _Summary) -> Manifest:
    written = written_files(receipts)
    files: dict[str, Stored | Path] = {REJECTED: space.work / REJECTED} if summary.dropped else {}
    if summary.details.unstored:
        for number, file in enumerate(written):
            files[f"{CANDIDATES}{number:06}{SURPLUS * is_surplus(file)}.bin"] = file
    return space.publish(
        () if summary.details.unstored else written,
        files,
        rows_out=total_counts(receipts)[ROWS],
        dropped=summary.dropped,
        notes=summary.notes,
        details=summary.details,
    )


def _sum_up(
    workspace: Workspace, receipts: Sequence[Receipt], plan: Plan, label_column: str | None
) -> _Summary:
    """Add up the tasks' reports, and list their rejected rows in one file."""
    found, settings = plan.found, plan.settings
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
    details = MessagesDetails(
        files=len(tallies) - len(skipped),
        skipped=skipped,
        emoticon_hints=sorted(seen.hints),
        kept=stored_names(settings.keep, MESSAGES.columns),
        score_labels=_score_classes(seen.score_labels),
        score_error=seen.score_error,
    )
    return _Summary(details, dropped, notes)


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
