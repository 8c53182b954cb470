"""Reading a dump again, for a step that needs more of it than `ingest.store = false` has kept."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar

import msgspec
import pyarrow as pa

from weibo_weak.datasets import Folder, MessagesDetails
from weibo_weak.errors import InputError
from weibo_weak.recipe import IngestSettings
from weibo_weak.stages.ingest_plan import Plan
from weibo_weak.stages.ingest_task import map_parts
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.series import map_in_series

# Among the settings of a folder without messages: what decides its candidates.
LABELLING = "of the labels"
_Item = TypeVar("_Item")


def plan_again(dump: Folder[MessagesDetails], runtime: Runtime) -> Plan:
    """The plan by which `dump` was made, if its files have not changed."""
    unstored = dump.details.unstored
    assert unstored
    settings = {name: value for name, value in dump.manifest.settings.items() if name != LABELLING}
    problem = f"{dump.path} was made with ingest.store = false, so the dump must be read again."
    try:
        plan = Plan(unstored.paths, msgspec.convert(settings, IngestSettings), runtime.threads)
    except InputError as error:
        raise InputError(f"{problem} {error}") from None
    if plan.stamps != dump.manifest.inputs:
        raise InputError(f"{problem} But its files have changed. Repeat the run first.")
    plan.unsplit = unstored.unsplit
    return plan


def read_again(
    dump: Folder[MessagesDetails], function: Callable[[pa.Table], _Item], runtime: Runtime
) -> Iterator[_Item]:
    """`function` of each part that `dump` would have if its messages were stored."""
    plan = plan_again(dump, runtime)
    step, readings = partial(map_parts, function), list(plan.readings())
    return chain.from_iterable(map_in_series(runtime, step, readings, "read again", plan.folders))
