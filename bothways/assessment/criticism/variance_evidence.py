"""The integral behind the marginal likelihood of a mixed model, or of one with autoregressive errors."""

import numpy as np
from scipy.special import betaln

from bothways.arrays import Floats
from bothways.assessment.criticism.bridge import bridge
from bothways.assessment.criticism.grouped import GroupedParameters
from bothways.assessment.criticism.parameters import Parameters
from bothways.assessment.criticism.unavailable import UnavailableError
from bothways.inference import autoregression, components
from bothways.inference.integrated import Coordinates, MarginalPosterior
from bothways.inference.mixed import Mixture
from bothways.inference.request import Request
from bothways.methods.mixed_bayes import covariance_factor, variance_log_prior
from bothways.priors import NormalPrior, response_sd
from bothways.records import LKJ_SHAPE

_MOST_POINTS, _LEAST_POINTS = 2000, 100
_MOST_CELLS = 50_000_000


def over_variances(request: Request, prior: NormalPrior, draws: Parameters) -> tuple[float, float]:
    """Coefficients and group effects integrate out exactly, and the rest by bridge sampling.

    It lacks the constants that a linear model's lacks: those of the normal density and of sigma's prior.
    """
    draws = draws.thinned(2 * _MOST_POINTS)
    if isinstance(draws, GroupedParameters):
        posterior, points, constant = _mixed(request, prior, draws)
    else:
        posterior, points, constant = _autoregressive(request, prior, draws)
    count = min(_MOST_CELLS // posterior.cells, _MOST_POINTS)
    if count < _LEAST_POINTS:
        raise UnavailableError("it would take too long with so many coefficients or crossed groups")
    points = np.c_[points, np.log(draws.auxiliary[:, 0])]
    value, error = bridge(posterior.log_density, points, draws.chains, count, request.rng)
    # The 2 is the Jacobian from the log precision to log sigma.
    return value + constant + np.linalg.slogdet(prior.root @ posterior.coordinates.basis)[1] + np.log(2), error


def _autoregressive(request: Request, prior: NormalPrior, draws: Parameters) -> tuple[MarginalPosterior, Floats, float]:
    """The posterior, the draws in its coordinates, and the log constant that its `log_prior` lacks."""
    order, coordinates = request.design.ar, Coordinates.of(request, prior)
    model = autoregression.Autoregression(coordinates)

    def log_prior(points: Floats) -> Floats:
        return -autoregression.log_variances(points[:, :-1])[:, 0]

    posterior = MarginalPosterior(coordinates, prior, model.given, log_prior, model.cells)
    return posterior, draws.values[:, -order:], -order * np.log(2)


def _mixed(request: Request, prior: NormalPrior, draws: GroupedParameters) -> tuple[MarginalPosterior, Floats, float]:
    design, model, scale = request.design, draws.model, response_sd(request.design, request.reduction)

    def condition(points: Floats, prior_gram: Floats) -> Mixture:
        unit = scale * np.exp(-points[:, -1, None, None])
        return model.given([unit * f for f in components.factors_from(design, points, covariance_factor)], prior_gram)

    points, constant = [], 0.0
    for index, effects, _ in components.blocks(design):
        root = draws.factors[index][:, effects] * draws.auxiliary[:, :1, None] / scale
        points.append(_unconstrained(root @ root.mT))
        size = effects.stop - effects.start
        shapes = LKJ_SHAPE + (size - 2 - np.tril_indices(size, -1)[1]) / 2
        constant += float(np.sum(np.log(2) - betaln(shapes, shapes)))
    posterior = MarginalPosterior(
        model.coordinates, prior, condition, lambda at: variance_log_prior(design, at), model.cells
    )
    return posterior, np.hstack(points), constant


def _unconstrained(covariance: Floats) -> Floats:
    """Log sds, and then the inverse hyperbolic tangents of the canonical partial correlations."""
    sds = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    lower = np.linalg.cholesky(covariance / sds[:, :, None] / sds[:, None])
    left = np.sqrt(np.cumsum(lower[:, :, ::-1] ** 2, axis=2)[:, :, ::-1])
    below = (slice(None), *np.tril_indices(sds.shape[1], -1))
    return np.c_[np.log(sds), np.arctanh(lower[below] / left[below])]
