"""A better normal approximation than Laplace's, for a posterior of many coefficients.

With k coefficients and n rows, the bulk of the posterior lies so far from its mode that Laplace's log weights have a
variance of order k^2 / n. The normal whose slope and curvature are the posterior's on average over it leaves only
k^3 / n^2 (Opper and Archambeau, 2009). Those averages are integrals over each row's linear predictor alone.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bothways.arrays import WIDE, Floats, inverse_triangle, row_norms, row_products
from bothways.families.base import OneParameterFamily
from bothways.model.posterior import Posterior
from bothways.numerics.independence import GREATEST_SKEWNESS
from bothways.numerics.optimise import positive_root
from bothways.numerics.target import Ellipsoid

_NODES, _WEIGHTS = hermegauss(7)
_STEPS = 3
_NEAR_ENOUGH = 0.01  # the squared distance from Laplace's centre, in standard errors, and so the variance that it adds
_WIDEST_ROW = 1.0  # the sd of a linear predictor


def refined(posterior: Posterior, laplace: Ellipsoid, printed: Floats) -> Ellipsoid:
    """`printed` takes a point to the printed coefficients.

    Laplace's stays if one of them is skewed. A better match in the bulk would only hide the tail that it misses.
    """
    likelihood, family, centre = posterior.likelihood, posterior.likelihood.family, laplace.centre
    if len(centre) < WIDE or likelihood.predictors > 1 or not isinstance(family, OneParameterFamily):
        return laplace
    moves = likelihood.columns.along(laplace.factor, likelihood.row_blocks())
    sds = np.sqrt(np.concatenate([row_products(part, part) for part in moves]))
    if sds.max() > _WIDEST_ROW:
        return laplace

    def averaged(derivative: Callable[[Floats, Floats], Floats], at: Floats) -> Floats:
        eta = likelihood.eta(at)
        values = [derivative(likelihood.y, eta + node * sds).ravel() for node in _NODES]
        return np.asarray(_WEIGHTS / _WEIGHTS.sum() @ values * likelihood.weights)

    for step in range(_STEPS):
        slope = averaged(family.score, centre) @ likelihood.z + posterior.prior.gradient(centre[None])[0]
        shift = slope @ laplace.factor
        if not step and (shift @ shift < _NEAR_ENOUGH or _skewness(posterior, laplace, printed) > GREATEST_SKEWNESS):
            return laplace
        centre = centre + laplace.factor @ shift
    prior_rows, weights = posterior.prior.curvature_rows(centre), averaged(family.curvature, centre)
    blocks = likelihood.row_blocks(likelihood.columns.block_rows)
    curvature = sum(likelihood.columns.gram(weights[rows], rows) for rows in blocks)
    return Ellipsoid(centre, inverse_triangle(positive_root(curvature + prior_rows.T @ prior_rows)[0]))


def _skewness(posterior: Posterior, laplace: Ellipsoid, printed: Floats) -> float:
    """The greatest of any coefficient, to first order: the third derivative along its regression line."""
    likelihood = posterior.likelihood
    assert isinstance(likelihood.family, OneParameterFamily)
    spread = printed @ laplace.factor
    lines = laplace.factor @ (spread / row_norms(spread)[:, None]).T
    third = (
        likelihood.family.third_derivative(likelihood.y, likelihood.eta(laplace.centre)).ravel() * likelihood.weights
    )
    moves = zip(likelihood.row_blocks(), likelihood.columns.along(lines, likelihood.row_blocks()), strict=True)
    return float(np.abs(sum(third[rows] @ (part * part * part) for rows, part in moves)).max())
