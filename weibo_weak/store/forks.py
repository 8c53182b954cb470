"""Polars' threads do not survive a fork, and a child that gave them work would wait for ever.

So in a forked child, the first of our functions to reach for Polars tries it out, and raises if it
does not answer. Nothing changes in other processes, or for other code that uses Polars.
"""

import os
import sys
import threading
from functools import cache
from traceback import walk_stack
from types import FrameType, ModuleType
from typing import Any

from weibo_weak.errors import SetupError

PATIENCE_SECONDS = 5


def watch() -> None:
    """Guard every process that is forked from this one, and this one if it may be such a child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_guard_polars)
        if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
            _guard_polars()


def _guard_polars() -> None:
    if polars := sys.modules.get("polars"):
        _trial.cache_clear()
        polars.__class__ = _Guarded


class _Guarded(ModuleType):
    """The `polars` module, until it has shown that it works in this process."""

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("__") and _is_our_work(sys._getframe(1)):
            if _trial().is_alive():
                raise SetupError(
                    "This process was forked from one that had used Polars, whose threads do not "
                    "survive a fork. Start it with multiprocessing.get_context('spawn'), or fork "
                    "before anything is read or scored."
                )
            self.__class__ = ModuleType  # type: ignore[assignment]
        return ModuleType.__getattribute__(self, name)


def _is_our_work(caller: FrameType) -> bool:
    """Whether `caller` is our code, and not merely an import of it, which needs no threads."""

    def is_ours(frame: FrameType) -> bool:
        module = frame.f_globals.get("__name__", "")
        return bool(module.startswith("weibo_weak.") and module != __name__)

    return is_ours(caller) and not any(
        is_ours(frame) and frame.f_code.co_name == "<module>" for frame, _ in walk_stack(caller)
    )


@cache
def _trial() -> threading.Thread:
    """A thread that has been given time for a tiny query, and is still alive if that is stuck."""

    def query() -> None:
        import polars as pl

        pl.LazyFrame({"number": [2, 1]}).sort("number").collect()

    thread = threading.Thread(target=query, daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)
    return thread
