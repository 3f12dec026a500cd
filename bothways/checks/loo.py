"""Leave-one-out predictive accuracy by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017)."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats
from bothways.checks.fitted import Fitted, require_finite
from bothways.design.observations import Observations
from bothways.numerics import diagnostics
from bothways.numerics.pareto import smoothed_weights
from bothways.results.criticism import Loo, Outcome

_READ_ROWS = 1 << 16
_DISTINCTIVE_VALUES = 20
# Among many rows, smoothing is spared those whose weights all stay near their mean.
_FEW_ROWS, _EVEN_WEIGHT = 100, 10.0
_GREATEST_RATIO = 1e250  # of densities

Measured = dict[str, tuple[float, float]]
"""Statistics, each with its Monte Carlo error."""


class Pointwise(NamedTuple):
    elpd: Floats
    optimism: Floats
    """How much better each row is predicted with it in the data."""
    k: Floats
    """NaN for a row that was not smoothed."""
    influence: Floats
    """(3, draw): the first-order effect of each draw on the sums of elpd, elpd^2/2 and optimism."""


def smoothed(log_densities: Floats, even: float = 1.0) -> Pointwise:
    """`log_densities` is (draw, row). Weights below `even` times their mean stay raw, except in the most uneven row."""
    count, rows = log_densities.shape
    least = _least(log_densities)
    weights = np.subtract(least, log_densities)
    np.exp(weights, out=weights)
    even_shares = np.full(count, 1 / count)
    with np.errstate(all="ignore"):
        densities, scale = 1 / weights, least  # which costs less than an exponential, but can overflow
        weight, density = even_shares @ weights, even_shares @ densities
    if not np.all(density < _GREATEST_RATIO):
        require_finite(log_densities)
        scale = log_densities.max(axis=0)
        densities = np.exp(log_densities - scale)
        density = even_shares @ densities
    uneven = np.flatnonzero((1 / weight >= min(even, 1 / weight.min())) & (1 / weight > 1 + 1e-9))
    raw, k = weights.T[uneven], np.full(rows, np.nan)
    smooth, k[uneven] = smoothed_weights(raw)
    weights[:, uneven], weight[uneven] = smooth.T, smooth.mean(axis=1)
    # Weight times density is e^least, except where the weight was smoothed.
    products, product = np.divide(smooth, raw, out=np.ones_like(raw), where=raw > 0), np.ones(rows)
    product[uneven] = products.mean(axis=1)
    elpd = least + np.log(product / weight)
    sums = np.array([np.ones(rows), elpd])
    influence = sums.sum(axis=1, keepdims=True) + sums[:, uneven] @ (products / product[uneven, None] - 1)
    total, square = influence - (sums / weight) @ weights.T
    optimism = scale + np.log(density) - elpd
    return Pointwise(elpd, optimism, k, np.array([total, square, densities @ (1 / density) - total]))


def _least(values: Floats) -> Floats:
    """Of each column. NumPy is slow over short rows, so it is given several end to end."""
    joined = math.gcd(len(values), 40)
    return values.reshape(len(values) // joined, -1).min(axis=0).reshape(joined, -1).min(axis=0)


def leave_one_out(draws: Fitted, rows: Observations) -> tuple[Loo, Measured]:
    draws = draws.affordable(rows)
    count = len(draws.parameters)
    parts = [smoothed(logs, 1.0 if len(rows) <= _FEW_ROWS else _EVEN_WEIGHT) for logs in draws.held_out(rows)]
    elpd, optimism, k = (np.concatenate([part[field] for part in parts]) for field in range(3))
    n = rows.design.short_series or rows.design.n
    total, square, gain = np.sum([part.influence for part in parts], axis=0)
    se = np.sqrt(n * elpd.var(ddof=1))
    influences = np.array([total, gain, (square - elpd.mean() * total) / (se or 1.0)]) * n / len(elpd)
    errors = np.hypot(
        diagnostics.moments(draws.parameters.by_chain(influences))["mcse"], _unseen_tails(optimism, k) * n / len(elpd)
    )
    value, sampling_error = _total(draws, rows, elpd)
    require_finite(value, errors)
    measured = {
        "elpd_loo": (value, np.hypot(errors[0], sampling_error)),
        "p_loo": (n * optimism.mean(), np.hypot(errors[1], _sampling_error(optimism, n))),
        "elpd_loo_se": (se, np.hypot(errors[2], _sampling_error((elpd - elpd.mean()) ** 2, n) / (2 * se or 1.0))),
    }
    if rows.design.groupings:  # it would not count what was integrated out
        del measured["p_loo"]
    if np.isfinite(k).any():
        worst, tail = k[np.isfinite(k)].max(), min(count / 5, 3 * np.sqrt(count))
        measured["pareto_k"] = worst, (1 + max(worst, 0)) / np.sqrt(tail)
    limit = float(min(1 - 1 / np.log10(count), 0.7))
    return Loo(tuple(elpd.tolist()), int(np.sum(k > limit)), limit, rows.design.short_series), measured


def _unseen_tails(optimism: Floats, k: Floats) -> float:
    """Beyond k = 1/2 the draws understate their own error. By k = 1, a row's whole correction is in doubt."""
    return float(np.linalg.norm(optimism * np.clip(2 * np.nan_to_num(k, nan=0.0) - 1, 0, 1)))


def _total(draws: Fitted, rows: Observations, elpd: Floats) -> tuple[float, float]:
    """A subsample only corrects the log-likelihood of all rows, which leaves little to chance."""
    if rows.complete:
        return float(elpd.sum()), 0.0
    typical, n = draws.at(draws.parameters.typical()), rows.design.short_series or rows.design.n
    corrections = elpd - rows.by_unit(typical.log_densities(rows)[0])
    return float(_log_likelihood(typical) + n * corrections.mean()), _sampling_error(corrections, n)


def _log_likelihood(point: Fitted) -> float:
    """Of all rows. A Gaussian model's follows from the reduction."""
    model, estimate = point.model, point.parameters
    if not model.outline.least_squares:
        return sum(point.log_densities(some)[0] @ some.frequency for some in Observations.every_row(model.design))
    reduction, variance = model.reduction, estimate.further["sigma"][0] ** 2
    squares = reduction.rss + np.sum((reduction.z - reduction.r @ (estimate.coefficients[0] - reduction.origin)) ** 2)
    return (model.log_precisions - model.design.n * np.log(2 * np.pi * variance) - squares / variance) / 2


def _sampling_error(values: Floats, n: float) -> float:
    """Of a total over n observations, estimated from these."""
    return float(np.sqrt(max(n * (n - len(values)), 0) * values.var(ddof=1) / len(values)))


def outcome_of(examined: Observations) -> Outcome:
    """What the likelihood is the probability of. Only models that share it can be compared."""
    design, found = examined.design, hashlib.sha256()
    ranks = np.argsort(np.argsort(design.response.classes))  # the same whichever class is the baseline
    for start in range(0, design.rows, _READ_ROWS):
        y, trials, weights = (
            design.vector(name, 1.0, start, start + _READ_ROWS) for name in ("y", "trials", "weights")
        )
        frequency = weights / trials if design.weighting == "frequency" else np.ones(len(y))
        for column in (ranks[y.astype(int)] if len(ranks) else y, trials, frequency):
            found.update(np.asarray(column, float).tobytes())
    if design.short_series:  # leaving out a series is another question than leaving out a row
        found.update(design.store.read("series").astype(float).tobytes())
    incomplete = tuple(sorted(column.name for column in design.profile.columns if column.missing))
    distinctive = not design.discrete and len(np.unique(examined.y)) >= _DISTINCTIVE_VALUES
    return Outcome(design.response.label, found.hexdigest(), design.discrete, distinctive, incomplete)
