"""The `weibo-weak` command, which is also `python -m weibo_weak`."""

import atexit
import gc
import os
import sys

from weibo_weak.cli import main


def program() -> None:
    """`main` in a process of its own. A program that goes on afterwards must call `main`."""
    statuses: list[object] = []
    # Registered first, so it runs after the exit steps of the libraries that a command loads.
    atexit.register(_leave, statuses)
    try:
        main()
    except SystemExit as end:
        statuses.append(end.code)
        raise


def _leave(statuses: list[object]) -> None:
    """The last step of exiting. After a success, spare Python the freeing of every module."""
    gc.freeze()
    if statuses == [0]:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(0)


if __name__ == "__main__":
    program()
