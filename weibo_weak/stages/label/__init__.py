"""The `label` stage: from messages to a balanced, shuffled, distinct sample of distant rows."""

from collections import Counter
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from weibo_weak.datasets import DISTANT, MESSAGES, DistantDetails, DistantStatistics, SourceLine
from weibo_weak.errors import InputError
from weibo_weak.labelling.extraction import Extraction, is_surplus
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.quotas import Quota, share_out
from weibo_weak.labelling.statistics import VoteCounts, source_lines
from weibo_weak.readers.gold import read_gold_files
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.stages.label.candidates import candidates_again, candidates_of
from weibo_weak.stages.label.checks import check_classes, check_votes, sample_notes
from weibo_weak.stages.label.tasks import LACKS_TEXTS, PART_ROWS, choose, shuffle, tally
from weibo_weak.store.buckets import BUCKETS, Buckets, bucket_ranges
from weibo_weak.store.folders import write_file
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Receipt, Stored, Task
from weibo_weak.store.workspace import Workspace, total_counts
from weibo_weak.text.exclusion import Files, excluded_loose_keys
from weibo_weak.text.identity import Hashes

# Not in the manifest, since other excluded texts need not make later stages out of date.
EXCLUDED_FILE = "excluded.bin"
_RANGE_ROWS = 200_000


class _Range(NamedTuple):
    """Some buckets, the file of their distinct `texts`, and what the sample takes from them."""

    buckets: Buckets
    texts: Path
    quota: Quota


def label(
    messages: PathLike,
    out: PathLike,
    *,
    gold: PathLike | None = None,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    exclude: Files = None,
    excluded_keys: Hashes | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Label messages by the sources in `label.sources`, and sample equal classes.

    Args:
        messages: The output of `ingest`.
        out: The folder for the distant rows.
        gold: Labelled texts, by which the summary judges each source. They are excluded too.
        dev: Labelled texts that are only excluded, as are those of `test`.
        exclude: Files of which no text, and no part of a text's chain, reaches the sample.
        excluded_keys: More such texts, as the hashes that an earlier call left in `excluded.bin`.
        recipe: The recipe, or its name or path.
        runtime: Where the tasks run.
    """
    loaded, dump = load_recipe(recipe), MESSAGES.open(messages)
    extraction = Extraction(loaded, dump.details)
    settings, labeller = loaded.label, extraction.labeller
    labelled = [path for path in (gold, dev, test) if path]
    excluded = excluded_loose_keys(exclude, loaded.ingest, gold=labelled)
    if excluded_keys is not None:
        excluded = np.union1d(excluded, excluded_keys)
    inputs = {
        **dump.as_input(),
        "lexicon": digest(labeller.lexicon),
        "excluded texts": digest(excluded.tobytes()),
    }
    judge, remarks = None, []
    try:
        judge = read_gold_files(labelled, loaded.ingest)[0] if gold else None
    except InputError as error:
        remarks.append(f"The sources are not compared with the gold. {error}")
    if judge:
        inputs["gold"] = digest([judge.texts.to_pylist(), judge.labels])
    if "scores" in settings.sources:
        inputs["coding of the scores"] = digest([dump.details.score_labels, loaded.ingest.positive])

    def make(space: Workspace) -> Manifest:
        files, dropped, votes = candidates_of(dump, extraction, space)
        check_votes(dump, votes, labeller)

        checksums = [file.part.checksum for file in files]
        pool = digest([checksums, extraction.identity, inputs["excluded texts"]])
        ranges = bucket_ranges(sum(file.part.rows for file in files), _RANGE_ROWS)
        paths, count = [file.path for file in files], len(labeller.classes)
        tasks = [Task(tally, (paths, r, excluded, count), [pool, r]) for r in ranges]
        tallied = space.run(tasks, "label: repeats", keep=False)
        found = [Quota(*receipt.data) for receipt in tallied]
        dropped.update(total_counts(tallied))
        names = _classes_in_use(votes, labeller)
        available = _by_class(found, labeller, names)
        check_classes(dump, available, dropped)

        quotas = share_out(found, settings)
        ranges_used = [
            _Range(buckets, receipt.files[0].path, quota)
            for buckets, receipt, quota in zip(ranges, tallied, quotas, strict=True)
            if quota.total
        ]
        sampled = _sample(space, files, ranges_used, pool, labeller)
        if total_counts(sampled)[LACKS_TEXTS]:
            _, last_bucket = ranges_used[-1].buckets
            files = candidates_again(dump, extraction, space, last_bucket / BUCKETS)
            sampled = _sample(space, files, ranges_used, f"{pool}, read again", labeller)
        chosen = [receipt.files[0] for receipt in sampled]
        rows, paths = sum(file.part.rows for file in chosen), [file.path for file in chosen]
        recent = space.runtime.recent
        tasks = [
            Task(shuffle, (paths, r, labeller, names, recent), [pool, quotas, r, names])
            for r in bucket_ranges(rows, PART_ROWS)
        ]
        shuffled = space.run(tasks, "label: shuffle")

        classes = _by_class(quotas, labeller, names)
        lines = _with_rows(source_lines(votes, labeller, judge), sampled, labeller)
        unlabelled = rows - sum(classes.values())
        notes = sample_notes(available, classes, unlabelled, votes.quoted, settings.per_class)
        return space.publish(
            [file for receipt in shuffled for file in receipt.files],
            dropped={**dropped, "beyond the sample": sum(each.total for each in found) - rows},
            notes=notes + remarks,
            details=DistantDetails(labeller.text, classes, unlabelled),
            statistics=DistantStatistics(lines),
        )

    space = DISTANT.workspace(out, settings, inputs, runtime, [Path(messages)])
    manifest = space.build(make)
    if not space.runtime.dry_run:
        _keep(space.folder / EXCLUDED_FILE, excluded.tobytes())
    return manifest


def _sample(
    space: Workspace,
    candidates: list[Stored],
    ranges: list[_Range],
    pool: str,
    labeller: Labeller,
) -> list[Receipt]:
    """Take its quota from each range."""
    paths = [file.path for file in candidates if not is_surplus(file)]
    aliases = labeller.lexicon.aliases
    tasks = [Task(choose, (paths, *r, aliases), [pool, r.buckets, r.quota]) for r in ranges]
    return space.run(tasks, "label: sample", keep=False)


def _keep(path: Path, content: bytes) -> None:
    """Write a file unless it is whole already, so that a rerun mends it."""
    if not path.is_file() or path.read_bytes() != content:
        write_file(path, content)


def _classes_in_use(counts: VoteCounts, labeller: Labeller) -> list[str]:
    """The classes of the sources that chose anything."""
    sources = compress(labeller.sources, map(any, counts.votes))
    return sorted({name for source in sources for name in source.classes})


def _by_class(quotas: list[Quota], labeller: Labeller, names: list[str]) -> dict[str, int]:
    return {name: sum(q.classes[labeller.classes.index(name)] for q in quotas) for name in names}


def _with_rows(
    lines: list[SourceLine], sampled: list[Receipt], labeller: Labeller
) -> list[SourceLine]:
    rows = Counter[tuple[str, str]]()
    for source, label, count in (entry for receipt in sampled for entry in receipt.data):
        rows[labeller.sources[source].name, labeller.classes[label]] += count
    return [msgspec.structs.replace(line, rows=rows[line.source, line.label]) for line in lines]
