"""The kernel for any likelihood of independent rows, under a Student t or horseshoe prior."""

from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from bothways.arrays import Floats
from bothways.inference.request import Request
from bothways.inference.separation import Separation
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import normal_rows
from bothways.model.priors import mixtures
from bothways.numerics.shrinkage import GuidedKernel, chains_for
from bothways.numerics.target import Ellipsoid, Gradient

_START_SPREAD = 0.3  # of the Laplace approximation, whose full width can reach past a steep wall


def guided_kernel(
    request: Request,
    model: Model,
    likelihood: Likelihood,
    gradient: Gradient,
    laplace: Ellipsoid,
    separation: Separation | None,
) -> GuidedKernel:
    """The likelihood is padded for any aliased columns, and its family's parameters are free."""
    rows, prior, rng = normal_rows(model, likelihood), model.normal_prior, request.rng
    absent = len(rows.root) - likelihood.dimension  # a partial likelihood has no coordinate for the first row
    factor = np.linalg.inv(rows.root[absent:])
    scales = mixtures.scales(model.design, prior)
    scales = replace(scales, rows=scales.rows - absent)
    noise = rng.standard_normal((chains_for(request.options.ess), likelihood.dimension))
    unbounded = None
    if separation and prior.used.dfs:  # the horseshoe's slab keeps its tails short
        unbounded = _padded(model, likelihood, separation.directions)
    standard = Ellipsoid(factor @ rows.target[absent:], factor)
    starts = laplace.points(_START_SPREAD * noise)
    return GuidedKernel(likelihood, gradient, standard, scales, starts, rng, unbounded)


def _padded(model: Model, likelihood: Likelihood, directions: Floats) -> Floats:
    """The mean's part of the directions, in the coordinates of the padded likelihood."""
    width, aliased = likelihood.z.shape[1], len(model.reduction.aliased)
    padded = np.zeros((likelihood.dimension, directions.shape[1]))
    is_seen = np.tile(np.arange(width) < width - aliased, model.predictors)
    padded[np.flatnonzero(is_seen)] = directions[: is_seen.sum()]
    return orth(padded)
