"""Products and bases of wide matrices. They spare the arithmetic on zeros, and share the rest among threads."""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import numpy as np
from scipy.linalg import lapack, qr
from scipy.sparse import csr_array

from bothways.arrays import WIDE, Floats, inverse_triangle, is_upper, row_norms
from bothways.threads import WORTH_SHARING, shared

_SPARSE_SHARE = 0.03  # dense arithmetic is some thirty times as fast for each entry
_SAMPLED_ROWS = 32
_PANELS = 4
_WELL_APART = 0.02  # of a column's length: Cholesky's basis is then orthonormal to about 1e-12


def product(left: Floats, right: Floats) -> Floats:
    """left @ right, for finite matrices of which one may be mostly zeros, or upper triangular."""
    if right.ndim != 2 or min(*left.shape, right.shape[1]) < WIDE // 2:
        return left @ right
    if (few := sparse(left)) is not None:
        return np.asarray(few @ right)
    if (few := sparse(right)) is not None:
        return np.asarray(left @ few)
    if left.size * right.shape[1] < WORTH_SHARING:
        return left @ right
    if is_upper(left):
        return _by_panels(left, right, "C", lambda rows: slice(rows.start, None))
    if is_upper(right):
        return _by_panels(right.T, left.T, "C", lambda rows: slice(rows.stop)).T
    return _by_panels(left, right, "C") if len(left) > right.shape[1] else _by_panels(right.T, left.T, "F").T


def _by_panels(
    left: Floats, right: Floats, order: Literal["C", "F"], used: Callable[[slice], slice] = lambda _: slice(None)
) -> Floats:
    """`used` gives the columns in which some rows of `left` are not zero."""
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right), order)
    largest_first = sorted(_panels(len(left)), key=lambda rows: -left[rows, used(rows)].size)
    shared(lambda rows: np.matmul(left[rows, used(rows)], right[used(rows)], out=result[rows]), largest_first)
    return result


def _panels(count: int) -> list[slice]:
    return [slice(count * index // _PANELS, count * (index + 1) // _PANELS) for index in range(_PANELS)]


def sparse(matrix: Floats, share: float = _SPARSE_SHARE) -> csr_array | None:
    """None unless it is wide and mostly zeros."""
    if matrix.shape[1] < WIDE:
        return None
    for part in (matrix[:: max(len(matrix) // _SAMPLED_ROWS, 1)][1:], matrix):
        if np.count_nonzero(is_used := part != 0) > share * part.size:
            return None
    order = "F" if is_used.flags.f_contiguous else "C"
    places = np.unravel_index(np.flatnonzero(is_used.ravel(order)), matrix.shape, order)  # type: ignore[call-overload]
    return csr_array((matrix[places], places), shape=matrix.shape)


def gram(columns: Floats, weights: Floats) -> Floats:
    """columns' diag(weights) columns. NumPy halves the work where a matrix meets its own transpose."""
    if columns.shape[1] < WIDE or not weights.min() >= 0:
        return (columns.T * weights) @ columns

    def of(rows: slice) -> Floats:
        scaled = columns[rows] * np.sqrt(weights[rows])[:, None]
        return scaled.T @ scaled

    is_large = columns.size * columns.shape[1] >= 2 * WORTH_SHARING
    return reduce(np.add, shared(of, _panels(len(columns)))) if is_large else of(slice(None))


def orthonormal(columns: Floats, size: float | None = None, rounding: float = 1e-7) -> Floats:
    """A basis of their span, without directions that are rounding error beside `size`, the length of a column.

    Of many columns, those well apart are settled by a Cholesky factor, at a fifth of the cost of pivoted QR.
    """
    size = row_norms(columns.T).max(initial=0) if size is None else size
    first = columns[:, :0]
    if columns.shape[1] >= WIDE:
        squares = gram(columns, np.ones(len(columns)))
        least = _WELL_APART**2 * max(size**2, squares.diagonal().max())
        upper, order, rank, _ = lapack.dpstrf(squares, tol=least)
        if squares.diagonal().max() > least and lapack.dtrcon(upper[:rank, :rank])[0] > _WELL_APART / rank:
            first = product(columns[:, order[:rank] - 1], inverse_triangle(np.triu(upper[:rank, :rank])))
            columns = columns[:, order[rank:] - 1]
            for _ in range(2):  # the second pass takes out the first one's rounding
                columns = columns - first @ (first.T @ columns)
    q, upper, _ = qr(columns, mode="economic", pivoting=True)
    rest = q[:, np.abs(np.diag(upper)) > rounding * size]
    return np.c_[first, rest] if rest.size else first
