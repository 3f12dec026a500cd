"""The log marginal likelihood: the probability of the data under the prior, with every constant."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit, gammaln, logsumexp

from bothways.arrays import Floats, triangle
from bothways.checks.fitted import UnavailableError, require_finite
from bothways.inference.solution import Draws, Solution
from bothways.model.integrated import normal_gamma_constant
from bothways.model.model import Model
from bothways.numerics import diagnostics

_MOST_POINTS, _LEAST_POINTS = 2000, 100
_MOST_CELLS = 20_000_000  # over all points
_MOST_INTEGRATED_CELLS = 50_000_000
_GREATEST_ERROR = 0.25  # beyond it the two hardly overlap, and the error's own estimate fails


def log_marginal_likelihood(solution: Solution, rng: np.random.Generator) -> tuple[float, float]:
    """With its Monte Carlo error, which is zero where no draws are needed."""
    model, prior = solution.model, solution.model.prior
    if prior is None or prior.flat:
        raise UnavailableError("a flat prior is improper" if prior else "the intercept's prior is flat")
    if prior.used.horseshoe or (prior.is_mixture and model.normal_errors):
        raise UnavailableError("it is not computed for this prior, whose scales are sampled too")
    if model.normal_errors and not (prior.a and prior.b):
        raise UnavailableError("the prior on σ is improper unless a and b are given")
    if model.design.groupings and not model.normal_errors:
        raise UnavailableError("bridge sampling is unreliable over so many group effects")
    if model.outline.least_squares:
        value, error = _linear(model) + normal_gamma_constant(model), 0.0
    else:
        assert isinstance(solution, Draws) and solution.density is not None and solution.states is not None
        density = solution.density
        count = min((_MOST_INTEGRATED_CELLS if model.normal_errors else _MOST_CELLS) // density.cells, _MOST_POINTS)
        if model.design.groupings:  # the limits on crossed groups bound the cost of these few
            count = max(count, _LEAST_POINTS)
        if count < _LEAST_POINTS:
            raise UnavailableError("it would take too long with so many rows or coefficients")
        value, error = bridge(density.log_density, solution.parameters.by_chain(solution.states.T).T, count, rng)
        value += density.log_constant(model)
    require_finite(value)
    return float(value), error


def _linear(model: Model) -> float:
    """The coefficients integrate out along axes that make prior and likelihood diagonal. That leaves the precision."""
    reduction, prior = model.reduction, model.normal_prior
    conjugate = prior.used.scaled_by_sigma
    shape, rate = (prior.a + model.design.n) / 2, (prior.b + reduction.rss) / 2
    unit = 1.0 if conjugate else np.sqrt(rate / shape)  # puts the two blocks in the same units
    q, upper = np.linalg.qr(np.vstack([reduction.r / unit, prior.root]))
    left, sizes, right = np.linalg.svd(q[: reduction.rank], full_matrices=False)
    data, belief = sizes**2, np.sum((q[reduction.rank :] @ right.T) ** 2, axis=0)
    misfits = ((reduction.z - reduction.r @ (prior.mean - reduction.origin)) @ left / unit) ** 2 * belief
    volume = np.linalg.slogdet(prior.root)[1] - np.log(np.abs(np.diag(upper))).sum()
    if conjugate:
        return float(volume + gammaln(shape) - shape * np.log(rate + misfits.sum() / 2))

    def log_density(log_precision: Floats) -> Floats:
        ratio = np.exp(log_precision)[:, None] * unit**2
        total = ratio * data + belief
        return shape * (log_precision - ratio[:, 0]) - np.sum(np.log(total) + ratio * misfits / total, axis=1) / 2

    return float(volume + _log_integral(log_density, np.log(shape / rate)))


def _log_integral(log_density: Callable[[Floats], Floats], near: float) -> float:
    """The trapezoid rule, on a grid that closes in on all that is within 40 of the peak."""
    low, high = near - 200, near + 20
    for _ in range(3):
        grid, step = np.linspace(low, high, 2001, retstep=True)
        values = log_density(grid)
        require_finite(values.max())
        inside = grid[values > values.max() - 40]
        low, high = inside[0] - step, inside[-1] + step
    return float(logsumexp(values) + np.log(step))


def bridge(
    log_density: Callable[[Floats], Floats], points: Floats, count: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The log integral and its Monte Carlo error. `points` is (step, chain, dimension).

    The normal is fitted to the first half of each chain, and about `count` of the other draws are used.
    """
    size = points.shape[2]
    early, late = np.array_split(points, 2)
    early, late = early.reshape(-1, size), late[:, : max(count // 25, 1)]
    late = late[:: -(-len(late) * late.shape[1] // count)]
    centre = early.mean(axis=0)
    upper = triangle(early - centre) / np.sqrt(len(early) - 1)

    def log_ratios(standard: Floats) -> Floats:
        normal = -(np.sum(standard**2, axis=1) + size * np.log(2 * np.pi)) / 2 - np.log(np.diag(upper)).sum()
        return log_density(centre + standard @ upper) - normal

    own = log_ratios(solve_triangular(upper, (late.reshape(-1, size) - centre).T, trans="T").T)
    other = np.nan_to_num(log_ratios(rng.standard_normal((len(own), size))), nan=-np.inf)
    require_finite(own)
    shift = np.median(own)
    own, other = own - shift, other - shift

    def imbalance(at: float) -> float:
        return float(expit(other - at).mean() - expit(at - own).mean())

    if not imbalance(-1e4) > 0 > imbalance(1e4):
        raise UnavailableError("bridge sampling was too imprecise")
    value = brentq(imbalance, -1e4, 1e4, xtol=1e-12)
    first, second = expit(value - own), expit(other - value)
    chained = diagnostics.moments(first.reshape(late.shape[:2]).T[None])["mcse"][0]
    error = float(np.hypot(chained / first.mean(), second.std() / np.sqrt(len(second)) / second.mean()))
    if not error < _GREATEST_ERROR:
        raise UnavailableError("bridge sampling was too imprecise")
    return float(value + shift), error
