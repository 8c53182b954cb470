"""Cutting raw messages into the batches that threads score."""

import math
from itertools import pairwise
from operator import length_hint
from typing import Any

import numpy as np

from weibo_weak.text.buffers import Strings

# Each batch compiles the cleaner's patterns anew, and a larger one needs more scratch space.
_LEAST_BYTES, _MOST_BYTES = 1 << 18, 1 << 21
_LONG_LIST = 1000
_HAN_BYTES = 3


def batches_of(texts: Any, threads: int = 1) -> list[Any]:
    """A list or column in pieces of about equal size, and equally many for each thread.

    The pieces of a long list are lists, so that each is encoded by the thread that scores it.
    """
    if not (isinstance(texts, list) and len(texts) > _LONG_LIST):
        column = Strings.of(texts)
        return column.batches(_batch_bytes(len(column.data), threads))
    # Unlike `len`, `length_hint` takes a null.
    ends = _HAN_BYTES * np.fromiter(map(length_hint, texts), np.int64, len(texts)).cumsum()
    cuts = np.searchsorted(ends, np.arange(0, ends[-1], _batch_bytes(ends[-1], threads)))
    return [texts[start:stop] for start, stop in pairwise(sorted({0, *cuts, len(texts)}))]


def _batch_bytes(total: int, threads: int) -> int:
    count = threads * max(1, math.ceil(total / threads / _MOST_BYTES))
    return max(_LEAST_BYTES, math.ceil(total / count))
