"""Array types and the small pieces of linear algebra that every layer uses."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import bandwidth, lapack, solve_triangular
from threadpoolctl import ThreadpoolController

Floats = NDArray[Any]  # always float64, which NumPy's own annotations do not carry through
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
NUMERICAL_ERRORS = (ArithmeticError, np.linalg.LinAlgError)
"""What extreme data can raise. Anything else is a programming error, and must show as one."""
WIDE = 64
"""The columns from which it pays to look for a matrix's zeros."""
_PANEL = 128  # columns


def one_thread() -> AbstractContextManager[Any]:
    """The number of BLAS threads changes the last bits of a sum."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    """NumPy's and SciPy's, both loaded above. Looking for them takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


def reuse_freed_memory() -> None:
    """glibc hands large temporary arrays back to the system and faults them in again, which can triple a fit's time.

    Once it has freed a larger block, of up to 32 MB, it keeps twice that size for reuse: see mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


def triangle(*stacked: Floats) -> Floats:
    """The square upper triangle R with R'R = A'A, for A the given matrices stacked."""
    width = stacked[0].shape[1]
    result = np.zeros((width, width))
    if width >= WIDE and is_upper(stacked[0], square=False):
        result[: len(stacked[0])] = stacked[0]
        for part in filter(len, stacked[1:]):
            result = lapack.dtpqrt(len(part) * is_upper(part, square=False), WIDE // 2, result, part)[0]
    elif height := sum(map(len, stacked)) * bool(width):
        rows = np.concatenate(stacked, out=np.empty((height, width), order="F"))
        wide = min(rows.shape) > _PANEL  # the recursive routine is then half as fast again
        packed = lapack.dgeqrt(_PANEL, rows, overwrite_a=True) if wide else lapack.dgeqrf(rows, overwrite_a=True)
        result[: len(rows)] = np.triu(packed[0][:width])
    return result * np.where(np.diag(result) < 0, -1.0, 1.0)[:, None]


def is_upper(matrix: Floats, square: bool = True) -> bool:
    """Whether all is zero below the diagonal. Unless `square`, it may have fewer rows than columns."""
    height, width = matrix.shape
    return (height == width if square else height <= width) and not (matrix[1:, 0].any() or bandwidth(matrix)[0])


def inverse_triangle(upper: Floats) -> Floats:
    if len(upper) >= WIDE and upper.diagonal().all():  # a third of the work
        return np.triu(lapack.dtrtri(upper)[0])
    return solve_triangular(upper, np.eye(len(upper)), check_finite=False)


def observed_quantiles(values: Floats, shares: list[float], weights: Floats) -> Floats:
    """The least values with these shares of the weight at or below them."""
    if np.ptp(weights):
        return np.quantile(values, shares, weights=weights, method="inverted_cdf")
    ranks = np.ceil(len(values) * np.array(shares)).astype(int)
    return np.sort(values)[ranks - 1]  # a plain sort is vectorised, and np.quantile's partition is not


def ranked(values: Integers, dtype: type = np.intp) -> tuple[Integers, Integers]:
    """The distinct values in order, and each entry's place among them. Unless they lie far apart, without a sort."""
    least = int(values.min())
    span = int(values.max()) - least + 1
    if span > 4 * len(values):
        distinct, places = np.unique(values, return_inverse=True)
        return distinct, places.astype(dtype, copy=False)
    shifted = values - least if least else values
    is_used = np.zeros(span, bool)
    is_used[shifted] = True
    places = shifted.astype(dtype, copy=False) if is_used.all() else (np.cumsum(is_used, dtype=dtype) - 1)[shifted]
    return np.flatnonzero(is_used) + least, places


def row_products(left: Floats, right: Floats) -> Floats:
    """Of each row with its fellow. np.vecdot makes a call for each, which is slow for a few columns."""
    products: Floats = np.einsum("ij,ij->i", left, right)
    return products


def row_norms(matrix: Floats) -> Floats:
    return np.linalg.norm(matrix, axis=-1)
