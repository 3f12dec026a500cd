"""Pareto-smoothed importance weights (Vehtari and others, 2024), for many sets of weights at once."""

import numpy as np
from scipy.special import exprel, softmax

from bothways.arrays import Floats

_FEWEST_IN_TAIL = 5
_PRIOR_SHAPE, _PRIOR_DRAWS = 0.5, 10


def smoothed_weights(weights: Floats) -> tuple[Floats, Floats]:
    """Each row of (set, draw) with its greatest weights moved to a generalised Pareto's quantiles, and its shape k.

    No weight ends above the greatest. Where ties leave no tail to fit, k is NaN and the weights stay.
    """
    draws = weights.shape[1]
    size = int(min(draws / 5, 3 * np.sqrt(draws)))
    smoothed = weights.copy()
    if size < _FEWEST_IN_TAIL:
        return smoothed, np.full(len(weights), np.nan)
    places = np.argpartition(weights, -size - 1, axis=1)[:, -size - 1 :]
    places = np.take_along_axis(places, np.take_along_axis(weights, places, 1).argsort(axis=1), 1)
    cutoff, tail = np.split(np.take_along_axis(weights, places, 1), [1], axis=1)
    with np.errstate(all="ignore"):
        shape, scale = _generalised_pareto(tail - cutoff)
        exponential = -np.log1p(-(np.arange(size) + 0.5) / size)
        quantiles = cutoff + scale[:, None] * exponential * exprel(shape[:, None] * exponential)
    is_fitted = np.isfinite(shape)[:, None]
    np.put_along_axis(smoothed, places[:, 1:], np.where(is_fitted, np.minimum(quantiles, tail[:, -1:]), tail), 1)
    return smoothed, shape


def _generalised_pareto(excesses: Floats) -> tuple[Floats, Floats]:
    """Shape and scale of each sorted row, by Zhang and Stephens (2009), who average -shape / scale on a grid."""
    size = excesses.shape[1]
    points = 30 + int(np.sqrt(size))
    quartile = excesses[:, int(size / 4 + 0.5) - 1, None]
    grid = 1 / excesses[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)

    def shape_at(theta: Floats) -> Floats:
        return np.log1p(-theta[..., None] * excesses).mean(axis=-1)

    shapes = shape_at(grid.T).T
    theta = np.vecdot(grid, softmax(size * (np.log(-grid / shapes) - shapes - 1), axis=1))
    shape = shape_at(theta)
    return (size * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (size + _PRIOR_DRAWS), -shape / theta
