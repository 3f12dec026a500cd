"""The Gaussian model with beta ~ N(m, V) independent of phi ~ Gamma(a/2, b/2), or a scale mixture of such priors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats
from bothways.inference import existence, gaussian
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.integrated import Coordinates, MarginalPosterior
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.numerics.collapsed import FromData
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.gibbs import GibbsKernel
from bothways.products import product
from bothways.results import Fit


def fit(request: Request) -> Fit:
    model = request.gaussian_model()
    if cause := gaussian.impropriety(model):
        return existence.improper(request, model, cause)
    if model.normal_prior.is_mixture:
        return _under_a_mixture(request, model)
    diagonal, axes = model.diagonal

    def unpack(states: Floats) -> Parameters:
        working = product(axes, states[:, :-1].T) + model.reduction.origin[:, None]
        return Parameters(working.T, {"sigma": states[:, -1] ** -0.5})

    kernel = GibbsKernel(diagonal, request.options.ess or 0, request.rng, request.frugal)
    notes = gaussian.posterior_notes(model, gaussian.degrees_of_freedom(model))
    if kernel.grid.multimodal:
        notes += ("The prior conflicts with the data: the posterior has one mode near each.",)
    sampling = Sampling(request, model, unpack)
    return sampling.fit(sampling.run(kernel), notes, moment_limits=gaussian.moment_limits(model))


class _Independent(NamedTuple):
    block: GaussianBlock
    log_determinant: Floats


@dataclass(frozen=True)
class _IndependentPosterior(MarginalPosterior):
    gram: Floats

    def _from_data(self, points: Floats) -> FromData:
        return FromData(self._of_sigma(points[:, -1]), np.repeat(self.gram[None], len(points), axis=0))


def _under_a_mixture(request: Request, model: Model) -> Fit:
    """No axes make such a prior and the likelihood diagonal together, as its scales change with every step."""
    coordinates, reduction = Coordinates.of(model), model.reduction
    rows = np.c_[reduction.r @ coordinates.basis, reduction.z - reduction.r @ coordinates.centre]
    gram = rows.T @ rows
    gram[-1, -1] += reduction.rss

    def condition(points: Floats, prior_gram: Floats) -> _Independent:
        return _Independent(GaussianBlock(gram + prior_gram), np.zeros(len(points)))

    posterior = _IndependentPosterior(coordinates, condition, lambda points: np.zeros(len(points)), 3 * gram.size, gram)

    def unpack(states: Floats) -> Parameters:
        return Parameters(coordinates.working(posterior.draw(states, request.rng)), {"sigma": np.exp(states[:, -1])})

    sampling = Sampling(request, model, unpack)
    chains = posterior.sample(np.log([coordinates.sigma]), sampling.run, request.rng, request.options.ess)
    notes = gaussian.posterior_notes(model, gaussian.degrees_of_freedom(model))
    return sampling.fit(chains, notes, moment_limits=gaussian.moment_limits(model))
