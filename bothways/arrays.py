"""Array types and the small pieces of linear algebra that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr, solve_triangular

Floats = NDArray[Any]  # always float64, which NumPy's own annotations do not carry through
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def triangle(*stacked: Floats) -> Floats:
    """The square upper triangle R with R'R = A'A, for A the given matrices stacked."""
    width = stacked[0].shape[1]
    rows = np.empty((sum(map(len, stacked)), width), order="F")
    np.concatenate(stacked, out=rows)
    result = np.zeros((width, width))
    if rows.size:
        factor = qr(rows, mode="raw", overwrite_a=True, check_finite=False)[1]
        result[: len(factor)] = factor
    return result * np.where(np.diag(result) < 0, -1.0, 1.0)[:, None]


def inverse_triangle(upper: Floats) -> Floats:
    return solve_triangular(upper, np.eye(len(upper)), check_finite=False)


def row_norms(matrix: Floats) -> Floats:
    return np.linalg.norm(matrix, axis=-1)
