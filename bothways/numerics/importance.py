"""Importance weighting of draws (coefficient, chain, step), with Monte Carlo errors from batches."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, softmax

from bothways.arrays import Floats
from bothways.numerics.pareto import smoothed_weights
from bothways.threads import shared

_BATCHES = 32
_CELLS_AT_ONCE = 1 << 17
_LEAST_EFFICIENCY = 0.3
# Weights that widen a posterior need its tails, which a sample misses while Pareto's k still passes.
_LEAST_WIDENING_EFFICIENCY = 0.9
_EVEN_EFFICIENCY = 0.99
_GREATEST_PARETO_K = 0.5
_FEWEST_BEYOND_ZERO = 12
_MOST_WIDENED = 1.25


def efficiency(log_weights: Floats) -> float:
    """The effective sample size, as a share of the draws."""
    return float(1 / (log_weights.size * np.sum(softmax(log_weights) ** 2)))


def is_reliable(log_weights: Floats, widening: bool) -> bool:
    """Pareto's k is free of scale, so it is not asked of weights that are all but equal."""
    share = efficiency(log_weights)
    if share >= _EVEN_EFFICIENCY:
        return True
    if not share >= (_LEAST_WIDENING_EFFICIENCY if widening else _LEAST_EFFICIENCY):
        return False
    weights = np.exp(log_weights - log_weights.max())
    _, shape = smoothed_weights(weights.reshape(1, -1))
    return bool(shape[0] < _GREATEST_PARETO_K)


class Sample:
    """Draws sorted once, whole and in batches, for summaries under several sets of weights."""

    def __init__(self, draws: Floats, level: float) -> None:
        self.tail, self.origin = (1 - level) / 2, draws[:, 0, 0]
        self.size = draws[0].size
        count = max(_CELLS_AT_ONCE // self.size, 1)

        def in_order(some: slice) -> list[tuple[Floats, np.ndarray]]:
            """Ties are repeats of one draw, and so of one weight: their order does not matter."""
            flat = draws[some].reshape(-1, self.size) - self.origin[some, None]
            return [(part, part.argsort(axis=-1)) for part in (flat[:, None], batched(flat))]

        self.blocks = shared(in_order, [slice(start, start + count) for start in range(0, len(draws), count)])

    def summary(self, log_weights: Floats | None = None) -> Floats:
        """(mean and width, coefficient, the whole and then each batch). Means are measured from `origin`."""
        weights = np.ones(self.size) if log_weights is None else softmax(log_weights.ravel())

        def of(parts: list[tuple[Floats, np.ndarray]]) -> Floats:
            pairs = zip(parts, (weights[None], batched(weights)), strict=True)
            return np.concatenate([self._summary(*part, own) for part, own in pairs], axis=-1)

        return np.concatenate(shared(of, self.blocks), axis=1)

    def _summary(self, values: Floats, order: np.ndarray, weights: Floats) -> Floats:
        weights = weights / weights.sum(axis=-1, keepdims=True)
        ranked = np.take_along_axis(weights[None], order, -1)
        middles = ranked.cumsum(axis=-1) - ranked / 2
        ends = []
        for probability in (self.tail, 1 - self.tail):
            above = np.clip(np.sum(middles < probability, axis=-1), 1, order.shape[-1] - 1)
            pair = np.stack([above - 1, above], axis=-1)
            low, high = np.take_along_axis(middles, pair, -1).T
            first, second = np.take_along_axis(values, np.take_along_axis(order, pair, -1), -1).T
            ends.append(first + np.clip((probability - low) / (high - low), 0, 1) * (second - first))
        return np.array([np.einsum("kbs,bs->kb", values, weights), (ends[1] - ends[0]).T])


def batched(values: Floats) -> Floats:
    size = values.shape[-1] // _BATCHES
    return values[..., : size * _BATCHES].reshape(*values.shape[:-1], _BATCHES, size)


def batch_error(values: Floats) -> Floats:
    """Of the mean along the last axis."""
    return values.std(axis=-1, ddof=1) / np.sqrt(values.shape[-1])


def reweighted_tipping(
    draws: Floats, level: float, precision: float, log_weights: Floats | None = None
) -> tuple[float, float] | None:
    """The sceptical sd that puts the tail's share below zero and its error, if these draws can tell.

    The draws are of a mostly positive coefficient, made under a sceptical prior of this `precision` already.
    """
    tail, squares, beyond = (1 - level) / 2, draws**2, draws < 0
    if beyond.sum() < _FEWEST_BEYOND_ZERO:
        return None

    own = np.zeros(len(draws)) if log_weights is None else log_weights

    def weights(total: float) -> Floats:
        return softmax(own - (total - precision) * squares / 2)

    def excess(total: float) -> float:
        return float(weights(total) @ beyond - tail)

    low, high = precision / _MOST_WIDENED**2, precision + 100 / np.cov(draws, aweights=softmax(own), bias=True)
    if not excess(low) < 0 < excess(high):
        return None
    total = brentq(excess, low, high, xtol=1e-9 * high)
    found = weights(total)
    if 1 / (len(found) * found @ found) < _LEAST_EFFICIENCY * efficiency(own):
        return None
    # The delta method: the error of the tail's share, over that share's slope in log sd.
    influence = found * (beyond - tail)
    error = batch_error(batched(influence * len(found)).mean(axis=-1)) / abs(total * influence @ squares)
    return total**-0.5, float(error) * total**-0.5


def next_precision(draws: Floats, level: float, precision: float, log_weights: Floats | None = None) -> float:
    """The sceptical precision to try next. Added precision P turns a normal's z into z / sqrt(1 + P variance)."""
    weights = softmax(np.zeros(len(draws)) if log_weights is None else log_weights)
    variance = np.cov(draws, aweights=weights, bias=True)
    z, share, tail = weights @ draws / variance**0.5, weights @ (draws < 0), (1 - level) / 2
    if share < tail:  # a skewed posterior may be further from zero than its sd suggests
        z = max(z, -ndtri(max(share, 1 / len(draws))))
    wanted = precision + ((z / ndtri(tail)) ** 2 - 1) / variance
    return float(max(wanted, precision / 1000 if precision else 0.05 / variance))
