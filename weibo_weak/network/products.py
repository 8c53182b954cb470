"""Products of small matrices inside kernels. Every sum is taken in one fixed order."""

from typing import Any

from weibo_weak.jit import inline, unsigned
from weibo_weak.network.vectors import FLOATS, load, multiply_add, store

# Four rows of three registers, and what is multiplied into them, fill the sixteen of AVX2.
_TILE = (0, 0, 0)


@inline
def add_product(
    out: Any,
    left: Any,
    right: Any,
    steps: tuple[int, int, int, int],
    sizes: tuple[int, int, int],
) -> None:
    """`out += left @ right`, for matrices that start where the flat arrays do.

    Args:
        out: Gets each term of a sum in turn.
        left: May be read transposed, by its two steps.
        right: Its rows may overlap.
        steps: From row to row of `out`, of `left`, from column to column of `left`, and from row
            to row of `right`.
        sizes: The rows of `out`, the terms of a sum, and the columns, a multiple of 48.
    """
    (out_step, row_step, term_step, right_step), (rows, terms, columns) = steps, sizes
    for column in range(0, columns, len(_TILE) * FLOATS):
        for a in range(0, rows, 4):
            # Past the end, the last row is worked out again.
            b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
            of_a = load(_TILE, out, a * out_step + column)
            of_b = load(_TILE, out, b * out_step + column)
            of_c = load(_TILE, out, c * out_step + column)
            of_d = load(_TILE, out, d * out_step + column)
            for term in range(terms):
                block, at = load(_TILE, right, term * right_step + column), term * term_step
                of_a = multiply_add(left[unsigned(a * row_step + at)], block, of_a)
                of_b = multiply_add(left[unsigned(b * row_step + at)], block, of_b)
                of_c = multiply_add(left[unsigned(c * row_step + at)], block, of_c)
                of_d = multiply_add(left[unsigned(d * row_step + at)], block, of_d)
            store(out, a * out_step + column, of_a)
            store(out, b * out_step + column, of_b)
            store(out, c * out_step + column, of_c)
            store(out, d * out_step + column, of_d)
