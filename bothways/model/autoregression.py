"""Stationary autoregressive errors.

The parameters are the inverse hyperbolic tangents of the partial autocorrelations, so every value is stationary.
"""

from collections.abc import Iterator

import numpy as np

from bothways.arrays import Floats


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


def filters(points: Floats) -> tuple[Floats, Floats]:
    """For an error with t = 0..P before it: their weights (batch, t, lag), and its sd over sigma (batch, t)."""
    order = points.shape[1]
    weights = [np.pad(found, ((0, 0), (0, order - t))) for t, found in enumerate(predictors(points))]
    return np.stack(weights, axis=1), np.exp(np.pad(log_variances(points), ((0, 0), (0, 1))) / 2)


def simulate(points: Floats, length: int, rng: np.random.Generator) -> Floats:
    """(batch, length), with unit innovations, from the stationary distribution."""
    weights, spreads = filters(points)
    errors = rng.standard_normal((len(points), length))
    for time in range(length):
        reach = min(time, points.shape[1])
        past = errors[:, time - reach : time][:, ::-1]
        errors[:, time] = errors[:, time] * spreads[:, reach] + np.vecdot(weights[:, reach, :reach], past)
    return errors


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
