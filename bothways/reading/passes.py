"""Passes over a long column that make no array as long. Fresh memory costs more than most arithmetic."""

from collections.abc import Iterator

import numpy as np

from bothways.arrays import Floats

_BLOCK_ROWS = 1 << 15


def row_blocks(count: int) -> Iterator[slice]:
    """Short enough that a few temporary columns stay in the cache."""
    return (slice(start, min(start + _BLOCK_ROWS, count)) for start in range(0, count, _BLOCK_ROWS))


def extremes(values: Floats, least: float = np.nan, greatest: float = np.nan) -> Floats:
    """The least and the greatest that are not NaN, counting any found before."""
    return np.array([np.fmin.reduce(values, None, initial=least), np.fmax.reduce(values, None, initial=greatest)])


def squares_about(centre: float, values: Floats, weights: Floats | None = None) -> float:
    total = 0.0
    for rows in row_blocks(len(values)):
        centred = values[rows] - centre
        total += float(centred @ (centred if weights is None else centred * weights[rows]))
    return total
