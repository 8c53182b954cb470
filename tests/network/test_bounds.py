"""Numba cannot see into our LLVM code, which must check its own bounds in `make test-bounds`."""

import numba
import numpy as np
import pytest

from weibo_weak.jit import kernel
from weibo_weak.network.vectors import FLOATS, load, rectify, store, zeros
from weibo_weak.scanning import copy, matches

pytestmark = pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")


@pytest.mark.parametrize(
    ("dtype", "width", "touch"),
    [
        ("f4", 2 * FLOATS, lambda array, at, other: store(other, 0, load((0, 0), array, at))),
        ("f4", 2 * FLOATS, lambda array, at, other: store(array, at, zeros((0, 0)))),
        ("f4", 64, lambda array, at, other: rectify(array, at, 0, 1, 1)),
        ("u1", 66, lambda array, at, other: matches(array, at, ((0, 1, 0, 1),))),
        ("u1", 5, lambda array, at, other: copy(other, 0, array, at, 5)),
        ("u1", 5, lambda array, at, other: copy(array, at, other, 0, 5)),
    ],
    ids=["load", "store", "rectify", "matches", "copy from", "copy to"],
)
def test_intrinsic_may_reach_the_end_of_an_array_but_not_pass_it(dtype, width, touch):
    array, other = np.zeros(300, dtype)[100:200], np.zeros(100, dtype)
    compiled = kernel(touch)
    compiled(array, len(array) - width, other)
    for at in (-1, len(array) - width + 1):
        with pytest.raises(IndexError):
            compiled(array, at, other)
