"""Stationary autoregressive errors.

The parameters are the inverse hyperbolic tangents of the partial autocorrelations, so every value is stationary.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.stretches import Pattern
from bothways.numerics.gaussian_block import whitener


def terms(order: int) -> list[str]:
    return [f"ar{lag + 1}" for lag in range(order)]


def predictors(points: Floats) -> Iterator[Floats]:
    """The Durbin-Levinson recursion: the weights (batch, t) that predict an error from the t before it, t = 0..P."""
    weights = np.zeros((len(points), 0))
    yield weights
    for partial in np.tanh(points.T):
        weights = np.c_[weights - partial[:, None] * weights[:, ::-1], partial]
        yield weights


def coefficients(points: Floats) -> Floats:
    return list(predictors(points))[-1]


def partials(weights: Floats) -> Floats:
    """The inverse of `coefficients`, for one series: the recursion run backwards."""
    found = np.empty(len(weights))
    for order in reversed(range(len(weights))):
        found[order] = last = weights[order]
        weights = (weights[:order] + last * weights[:order][::-1]) / (1 - last**2)
    return np.arctanh(found)


def log_variances(points: Floats) -> Floats:
    """Of each of the first P errors given those before it, over sigma^2."""
    growth = 2 * (np.logaddexp(points, -points) - np.log(2))  # -log(1 - tanh^2)
    return np.cumsum(growth[:, ::-1], axis=1)[:, ::-1]


def autocovariances(points: Floats, lags: Integers) -> Floats:
    """(batch, *lags.shape), over sigma^2, by the Yule-Walker equations."""
    order = points.shape[1]
    early = np.exp(log_variances(points)[:, :1])
    for weights in list(predictors(points))[1:]:
        early = np.c_[early, np.vecdot(weights, early[:, ::-1])]
    # Past lag P, the last P of them advance as the errors themselves would without innovations.
    companion = np.tile(np.eye(order, k=-1), (len(points), 1, 1))
    companion[:, 0] = weights
    distinct, which = np.unique(lags, return_inverse=True)
    found = list(early.T[distinct[distinct <= order]])
    state = early[:, :0:-1]
    for step in np.diff(distinct[distinct > order], prepend=order).tolist():
        state = np.matvec(np.linalg.matrix_power(companion, step), state)
        found.append(state[:, 0])
    return np.array(found).T[:, which.reshape(lags.shape)]


def whiteners(points: Floats, patterns: Sequence[Pattern]) -> list[Floats]:
    """For each pattern, (batch, own row, row). Without gaps the recursion gives it, even next to a unit root."""
    order = points.shape[1]
    unbroken = np.tile(np.eye(order + 1), (len(points), 1, 1))
    for time, weights in enumerate(predictors(points)):
        unbroken[:, time, :time] = -weights[:, ::-1]
    unbroken[:, :order] *= np.exp(-log_variances(points) / 2)[:, :, None]
    found = [unbroken[:, pattern.given : pattern.size, : pattern.size] for pattern in patterns]
    if broken := {index: pattern for index, pattern in enumerate(patterns) if not pattern.unbroken}:
        lags = np.unique(np.concatenate([pattern.lags.ravel() for pattern in broken.values()]))
        by_lag = autocovariances(points, lags)
        for index, pattern in broken.items():
            found[index] = whitener(by_lag[:, np.searchsorted(lags, pattern.lags)])[:, pattern.given :]
    return found


def recurse(inputs: Floats, weights: Floats) -> Floats:
    """out[t] = inputs[t] + sum over j of weights[j] out[t - 1 - j], for each case (the last axis)."""
    result = np.array(np.broadcast_to(inputs, (len(inputs), weights.shape[1])))
    for time in range(1, len(result)):
        reach = min(time, len(weights))
        result[time] += np.einsum("jc,jc->c", weights[:reach], result[time - reach : time][::-1])
    return result


def error_growth(periods: int, weights: Floats) -> Floats:
    """The sd of the forecast error at each horizon, in units of sigma."""
    return np.sqrt(np.cumsum(recurse(np.eye(periods, 1), weights) ** 2, axis=0))
