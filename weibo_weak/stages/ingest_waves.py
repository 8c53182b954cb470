"""Running the tasks of ingest: all at once, or in waves, each of which learns from those before."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from weibo_weak.labelling.extraction import Extraction
from weibo_weak.labelling.limits import rank_limits
from weibo_weak.stages.ingest_plan import Plan
from weibo_weak.stages.ingest_task import Keeper, Reading, keep_candidates, written_files
from weibo_weak.store.tasks import Receipt
from weibo_weak.store.workspace import Workspace

_FIRST_WAVE = 64


def read_at_once(keeper: Keeper, space: Workspace, plan: Plan) -> list[Receipt]:
    """Run every task with the same `keeper`."""
    return space.run([plan.task(reading, keeper) for reading in plan.readings()], "ingest")


def read_in_waves(extraction: Extraction, space: Workspace, plan: Plan) -> list[Receipt]:
    """Keep candidates, but only the keys of those that the waves before leave no room for."""
    readings, receipts = list(plan.readings()), list[Receipt]()
    with space.runtime.bar("ingest", len(readings)) as advance:
        for stop in _ends_of_waves(readings, bool(space.runtime.scheduler)):
            earlier = [file.path for file in written_files(receipts)]
            keeper = keep_candidates(extraction, rank_limits(earlier, extraction.labeller))
            wave = readings[len(receipts) : stop]
            for receipt in space.each([plan.task(r, keeper, extraction.identity) for r in wave]):
                receipts.append(receipt)
                advance(1)
    return receipts


def _ends_of_waves(readings: Sequence[Reading], is_cluster: bool) -> Iterator[int]:
    """They do not depend on the threads. On a cluster, a compressed file counts as one task."""
    shared = [r.stretch.series if is_cluster and r.stretch else at for at, r in enumerate(readings)]
    ends = list(accumulate(len(list(together)) for _, together in groupby(shared)))
    done = 0
    while done < len(ends):
        done = min(len(ends), done + max(_FIRST_WAVE, done // 2))
        yield ends[done - 1]
