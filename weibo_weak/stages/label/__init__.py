"""The `label` stage: from messages to a balanced, shuffled, distinct sample of distant rows."""

from pathlib import Path

import msgspec
import numpy as np

from weibo_weak.datasets import DISTANT, MESSAGES, DistantDetails
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.quotas import Quota, share_out
from weibo_weak.labelling.statistics import VoteCounts, add_up
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.stages.label.checks import check_classes, check_votes, sample_notes
from weibo_weak.stages.label.tasks import PART_ROWS, Range, choose, extract, shuffle, tally
from weibo_weak.store.buckets import bucket_ranges
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Task
from weibo_weak.store.workspace import Workspace, total_counts
from weibo_weak.text.exclusion import Files, excluded_loose_keys
from weibo_weak.text.identity import Hashes

# Not in the manifest, since other excluded texts need not make later stages out of date.
EXCLUDED_FILE = "excluded.bin"
_RANGE_ROWS = 200_000


def label(
    messages: PathLike,
    out: PathLike,
    *,
    exclude: Files = None,
    excluded_keys: Hashes | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Label messages by the sources in `label.sources`, and sample equal classes.

    No text of the files in `exclude`, nor any part of one's chain, reaches the sample. Nor does
    one with any of `excluded_keys`, the hashes that an earlier call left in `excluded.bin`.
    """
    loaded, dump = load_recipe(recipe), MESSAGES.open(messages)
    settings, labeller = loaded.label, Labeller(loaded, dump.details)
    excluded = excluded_loose_keys(exclude, loaded.ingest)
    if excluded_keys is not None:
        excluded = np.union1d(excluded, excluded_keys)
    inputs = {
        **dump.as_input(),
        "lexicon": digest(labeller.lexicon),
        "excluded texts": digest(excluded.tobytes()),
    }
    # The size of the sample has no bearing on which texts are candidates.
    unsized = msgspec.structs.replace(
        settings, lexicon="", per_class=1, balance=True, unlabelled=min(settings.unlabelled, 1)
    )
    labelling = [unsized, inputs["lexicon"], dump.details.kept]

    def make(space: Workspace) -> Manifest:
        tasks = [
            Task(extract, (part, dump.details.kept, labeller), [part.part.checksum, labelling])
            for part in dump.parts
        ]
        extracted = space.run(tasks, "label: votes")
        votes = add_up(msgspec.convert(receipt.data, VoteCounts) for receipt in extracted)
        check_votes(dump, votes, labeller)

        files = [receipt.files[0] for receipt in extracted]
        pool = digest([[file.part.checksum for file in files], inputs, labeller.classes])
        ranges = [
            Range([file.path for file in files], buckets, excluded)
            for buckets in bucket_ranges(sum(file.part.rows for file in files), _RANGE_ROWS)
        ]
        tasks = [Task(tally, (r, len(labeller.classes)), [pool, r.buckets]) for r in ranges]
        tallied = space.run(tasks, "label: repeats")
        found = [Quota(*receipt.data) for receipt in tallied]
        dropped = total_counts([*extracted, *tallied])
        check_classes(dump, _by_class(found, labeller), dropped)

        quotas = share_out(found, settings)
        tasks = [
            Task(choose, (ranks, quota, labeller.lexicon.aliases), [pool, ranks.buckets, quota])
            for ranks, quota in zip(ranges, quotas, strict=True)
            if quota.total
        ]
        chosen = [receipt.files[0] for receipt in space.run(tasks, "label: sample")]
        rows, paths = sum(file.part.rows for file in chosen), [file.path for file in chosen]
        tasks = [
            Task(shuffle, (paths, buckets, labeller.classes), [pool, quotas, buckets])
            for buckets in bucket_ranges(rows, PART_ROWS)
        ]
        shuffled = space.run(tasks, "label: shuffle")

        classes = _by_class(quotas, labeller)
        unlabelled = rows - sum(classes.values())
        (space.folder / EXCLUDED_FILE).write_bytes(excluded.tobytes())
        return space.publish(
            [file for receipt in shuffled for file in receipt.files],
            dropped={**dropped, "beyond the sample": sum(each.total for each in found) - rows},
            notes=sample_notes(
                _by_class(found, labeller), classes, unlabelled, votes.quoted, settings.per_class
            ),
            details=DistantDetails(labeller.text, classes, unlabelled),
        )

    return DISTANT.workspace(out, settings, inputs, runtime, [Path(messages)]).build(make)


def _by_class(quotas: list[Quota], labeller: Labeller) -> dict[str, int]:
    counts = np.sum([quota.classes for quota in quotas], axis=0).tolist()
    return dict(zip(labeller.classes, counts, strict=True))
