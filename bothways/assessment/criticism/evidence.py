"""The log marginal likelihood: the probability of the data under the prior, with every constant."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, logsumexp

from bothways.arrays import Floats
from bothways.assessment.criticism.bridge import bridge
from bothways.assessment.criticism.parameters import Parameters
from bothways.assessment.criticism.unavailable import UnavailableError, require_finite
from bothways.assessment.criticism.variance_evidence import over_variances
from bothways.families import Dispersed
from bothways.inference.dispersed import PRIOR_SD, DispersedPosterior
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Posterior
from bothways.inference.request import Request
from bothways.priors import NormalPrior, prior_as_used
from bothways.records import PriorUsed

_LOG_TWO_PI = np.log(2 * np.pi)
_MOST_POINTS, _LEAST_POINTS = 2000, 100
_MOST_CELLS = 20_000_000  # rows times points


def log_marginal_likelihood(request: Request, used: PriorUsed, draws: Parameters) -> tuple[float, float]:
    """With its Monte Carlo error, which is zero where no draws are needed."""
    design = request.design
    if used.kind in ("flat", "laplace"):
        raise UnavailableError("a flat prior is improper" if used.kind == "flat" else "the intercept's prior is flat")
    if design.family == "gaussian" and not (used.a and used.b):
        raise UnavailableError("the prior on σ is improper unless a and b are given")
    prior = prior_as_used(design, request.reduction, request.options.prior, used)
    if design.family != "gaussian":
        return _generalised(request, prior, draws)
    assert used.a and used.b
    value, error = (
        (_linear(request, prior), 0.0) if design.kind == "gaussian" else over_variances(request, prior, draws)
    )
    log_weights = request.reduction.log_weights if design.weighting == "precision" else 0.0
    value += (log_weights - design.n * _LOG_TWO_PI + used.a * np.log(used.b / 2)) / 2 - gammaln(used.a / 2)
    require_finite(value)
    return float(value), error


def _linear(request: Request, prior: NormalPrior) -> float:
    """The coefficients integrate out along axes that make prior and likelihood diagonal. That leaves the precision."""
    reduction, conjugate = request.reduction, prior.used.scaled_by_sigma
    shape, rate = ((prior.used.a or 0.0) + request.design.n) / 2, ((prior.used.b or 0.0) + reduction.rss) / 2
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


def _generalised(request: Request, prior: NormalPrior, draws: Parameters) -> tuple[float, float]:
    design = request.design
    count = min(_MOST_CELLS // (design.rows * len(design.outcomes)), _MOST_POINTS)
    if count < _LEAST_POINTS:
        raise UnavailableError("it would take too long with so many rows")
    likelihood = Likelihood.of(design, np.eye(len(design.names)))
    family = likelihood.family
    posterior = Posterior(likelihood, prior.root, prior.root @ prior.mean)
    log_density, terms = posterior.log_density, family.constant(likelihood.y, design.vector("trials", 1.0))
    points = np.c_[draws.values, np.log(draws.auxiliary)]
    constant = np.linalg.slogdet(prior.root)[1] - points.shape[1] * _LOG_TWO_PI / 2
    if isinstance(family, Dispersed):
        log_density, terms = (
            DispersedPosterior(posterior, family).log_density,
            terms - family.normaliser(likelihood.y[0])[0],
        )
        constant -= np.log(PRIOR_SD)
    value, error = bridge(log_density, points, draws.chains, count, request.rng)
    return float(value + constant + likelihood.weights @ terms), error
