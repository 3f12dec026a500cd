"""Cheap stand-ins for a posterior's density and gradient. The samplers stay exact when they use them."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_norms
from bothways.families.base import OneParameterFamily
from bothways.model.likelihood import Likelihood
from bothways.model.poisson_form import PoissonForm
from bothways.model.posterior import LogPrior, Posterior
from bothways.numerics.target import Approximation, Ellipsoid, Gradient, standard_gradient

_MOST_COEFFICIENTS = 100
_CELLS_AT_ONCE = 1 << 17
_TOLERANCE = 0.01  # of a gradient, in standard errors
_MOST_CELLS_COPIED = 1 << 26


def cubic_bound(posterior: Posterior, laplace: Ellipsoid) -> Approximation | None:
    """A cubic that follows a tall model's log-likelihood, with a proven bound on its error. It costs nothing per row.

    Along a step that moves a row's linear predictors over a range r, the family's envelope E bounds the fourth
    derivative. The remainder is then at most r^2 (4 + e^r) step' E step / 120. For a step of u standard errors,
    r <= reach |u|. There is none where the bound, about d^3 / 5n, would be too wide to settle most decisions.
    """
    likelihood, centre = posterior.likelihood, laplace.centre
    family, m, d = likelihood.family, likelihood.predictors, len(centre)
    if form := _poisson_form(likelihood, centre):
        return _bound_through_counts(form, posterior.prior, laplace)
    if not isinstance(family, OneParameterFamily) or d > _MOST_COEFFICIENTS or len(likelihood.z) < max(d**3, 200):
        return None
    by_class = np.pad(laplace.factor.reshape(m, -1, d), ((1, 0), (0, 0), (0, 0)))
    third = np.zeros((m, d // m, d, d))
    fourth = np.zeros((d, d))
    farthest = 0.0
    for rows in likelihood.row_blocks():
        z, eta, weights = likelihood.z[rows], likelihood.eta(centre, rows), likelihood.weights[rows]
        reach = np.max([row_norms(z @ (one - other)) for one, other in combinations(by_class, 2)], axis=0)
        with np.errstate(all="ignore"):
            derivative = family.third_derivative(likelihood.y[:, rows], eta) * weights
        fourth += likelihood.gram(rows, family.envelope(likelihood.y[:, rows], eta) * weights * reach**2)
        for outcome, column in np.ndindex(third.shape[:2]):
            third[outcome, column] += likelihood.gram(rows, derivative[outcome] * z[:, column])
        farthest = max(farthest, reach.max())
    if not np.isfinite(third).all():
        return None
    top = likelihood.log_density(centre[None])[0]
    slope = likelihood.gradient(centre[None])[0]
    second = likelihood.information(centre)
    to_standard = inverse_triangle(laplace.factor).T
    size = max(_CELLS_AT_ONCE // d**2, 1)

    def cubic(steps: Floats) -> Floats:
        return np.vecdot(((steps @ third.reshape(d, -1)).reshape(-1, d, d) @ steps[:, :, None])[..., 0], steps)

    def approximate(points: Floats) -> tuple[Floats, Floats]:
        steps = points - centre
        length = row_norms(steps @ to_standard)
        cubes = np.concatenate([cubic(some) for some in np.split(steps, range(size, len(steps), size))])
        with np.errstate(over="ignore"):
            error = length**2 * np.vecdot(steps @ fourth, steps) * (4 + np.exp(farthest * length)) / 120
        values = top + np.vecdot(slope - steps @ second / 2, steps) - cubes / 6
        return values + posterior.prior.log_density(points), error

    return approximate


def _poisson_form(likelihood: Likelihood, origin: Floats) -> PoissonForm | None:
    has_form = likelihood.family.is_poisson_in_status and likelihood.has_constant_parameters
    if not has_form or likelihood.z.size > _MOST_CELLS_COPIED:
        return None
    return PoissonForm.of(likelihood, origin)


def _bound_through_counts(form: PoissonForm, prior: LogPrior, laplace: Ellipsoid) -> Approximation | None:
    of_counts = cubic_bound(Posterior.flat(form.counts), form.shape(laplace.factor))
    if of_counts is None:
        return None

    def approximate(points: Floats) -> tuple[Floats, Floats]:
        values, error = of_counts(form.coefficients(points))
        return values + form.scale_term(points) + prior.log_density(points), error

    return approximate


def _gradient_through_counts(form: PoissonForm, prior: LogPrior, shape: Ellipsoid) -> Gradient:
    standardised = prior.standardised(shape)
    return lambda standard: form.gradient(shape.points(standard)) @ shape.factor + standardised.gradient(standard)


def quick_gradient(posterior: Posterior, shape: Ellipsoid) -> Gradient:
    """In the shape's standard coordinates, and in single precision where that is close enough. It is twice as fast."""
    if form := _poisson_form(posterior.likelihood, shape.centre):
        return _gradient_through_counts(form, posterior.prior, shape)
    exact = standard_gradient(posterior, shape)
    if posterior.likelihood.free or posterior.likelihood.z.size > _MOST_CELLS_COPIED:
        return exact
    probes = np.outer([-2, 0, 2], np.ones(len(shape.centre)))
    with np.errstate(all="ignore"):
        single = _in_single_precision(posterior, shape)
        return single if np.allclose(single(probes), exact(probes), rtol=_TOLERANCE, atol=_TOLERANCE) else exact


def _in_single_precision(posterior: Posterior, shape: Ellipsoid) -> Gradient:
    likelihood = posterior.likelihood
    prior = posterior.prior.standardised(shape)
    z, offset = likelihood.z, likelihood.offset
    if likelihood.predictors == 1:  # the shape then folds into the columns
        z, offset = z @ shape.factor, likelihood.eta(shape.centre)[0]
    rough = replace(likelihood, z=z.astype("f4", order="F"), y=likelihood.y.astype("f4"), offset=offset.astype("f4"))
    gradient: Gradient = rough.gradient
    if likelihood.predictors > 1:
        gradient = standard_gradient(rough, Ellipsoid(shape.centre.astype("f4"), shape.factor.astype("f4")))
    return lambda standard: np.add(gradient(standard.astype("f4")), prior.gradient(standard), dtype="f4")
