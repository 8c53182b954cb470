"""Where `label` gets its candidates: from stored parts, or from an ingest that took them."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from weibo_weak.datasets import CANDIDATES, DISTANT, Folder, MessagesDetails
from weibo_weak.errors import InputError, StoreError
from weibo_weak.labelling.extraction import Extraction
from weibo_weak.labelling.statistics import VoteCounts, add_up
from weibo_weak.recipe import Recipe
from weibo_weak.stages.ingest_again import plan_again
from weibo_weak.stages.ingest_task import keep_candidates, written_files
from weibo_weak.stages.label.tasks import extract_task
from weibo_weak.store.folders import WORK, claim
from weibo_weak.store.manifest import Part, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Stored, perform
from weibo_weak.store.workspace import Workspace, total_counts


def candidates_of(
    dump: Folder[MessagesDetails], extraction: Extraction, space: Workspace
) -> tuple[list[Stored], Counter[str], VoteCounts]:
    """The files of candidates, the other texts by reason, and the votes on them all."""
    unstored = dump.details.unstored
    if unstored is None:
        tasks = [extract_task(stored, stored.part, extraction) for stored in dump.parts]
        extracted = space.run(tasks, "label: votes")
        votes = add_up(msgspec.convert(receipt.data, VoteCounts) for receipt in extracted)
        return [receipt.files[0] for receipt in extracted], total_counts(extracted), votes
    if unstored.extraction != extraction.identity:
        raise StoreError(
            f"{dump.path} was made with ingest.store = false, and with other label settings, "
            "another lexicon or another release. Run ingest again with this recipe."
        )
    folder = dump.path.resolve()
    files = [
        Stored(folder, file) for file in dump.manifest.files if file.name.startswith(CANDIDATES)
    ]
    list(Runtime(space.runtime.threads).map(lambda file: file.part.checked(folder), files))
    return files, Counter(unstored.dropped), msgspec.convert(unstored.votes, VoteCounts)


def candidates_again(
    dump: Folder[MessagesDetails], extraction: Extraction, space: Workspace, share: float
) -> list[Stored]:
    """The candidates in the lowest `share` of ranks, for a sample beyond ingest's limits."""
    try:
        plan = plan_again(dump, space.runtime)
    except InputError as error:
        raise InputError(f"Ingest kept the texts of a smaller sample only. {error}") from None
    limits = [share] * (len(extraction.labeller.classes) + 1)
    keeper, identity = keep_candidates(extraction, limits), digest([extraction.identity, share])
    tasks = [plan.task(reading, keeper, identity) for reading in plan.readings()]
    return written_files(space.run(tasks, "label: read again", keep=False))


@contextmanager
def extracting_early(
    out: Path, recipe: Recipe
) -> Iterator[Callable[[Part, pa.Table], None] | None]:
    """A function that does the first task of `label` for a part, while that is still in memory.

    `label` into `out` then finds the task done. None if the recipe must see the whole dump first.
    """
    extraction = Extraction(recipe)
    with claim(out, DISTANT.kind):
        work = out.resolve() / WORK
        yield partial(_extract_early, work, extraction) if extraction.is_ready else None


def _extract_early(work: Path, extraction: Extraction, part: Part, messages: pa.Table) -> None:
    work.mkdir(exist_ok=True)
    # `label` will meet the same error. Until then ingest goes on, and need not be repeated.
    with suppress(InputError):
        perform(work, extract_task(messages, part, extraction).of_revision(DISTANT.revision))
