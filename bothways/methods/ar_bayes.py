"""The posterior of a regression with autoregressive errors, whose partial autocorrelations are uniform a priori."""

import numpy as np

from bothways.arrays import Floats
from bothways.inference import autoregression, existence, gaussian, tabulate
from bothways.inference.integrated import Coordinates, MarginalPosterior, in_chunks
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.priors import gaussian_prior
from bothways.records import Fit


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    prior = gaussian_prior(design, reduction, request.options.prior)
    if cause := gaussian.impropriety(request, prior):
        return existence.improper(design, cause, prior.used)
    coordinates = Coordinates.of(request, prior)
    model = autoregression.Autoregression(coordinates)

    def log_prior(points: Floats) -> Floats:
        """The Jacobian of tanh."""
        return -autoregression.log_variances(points[:, :-1])[:, 0]

    posterior = MarginalPosterior(coordinates, prior, model.given, log_prior, model.cells)

    def unpack(states: Floats) -> tuple[Floats, Floats]:
        points, shape = states.reshape(len(states), -1).T, (-1, *states.shape[1:])
        chunks = in_chunks(points, model.cells)
        theta = np.concatenate([posterior.given(some).block.draw(np.exp(some[:, -1]), request.rng) for some in chunks])
        auxiliary = np.c_[np.exp(points[:, -1:] * [1, 2]), autoregression.coefficients(points[:, :-1])]
        return np.c_[coordinates.working(theta), points[:, :-1]].T.reshape(shape), auxiliary.T.reshape(shape)

    sampling, df = (
        Sampling(request, unpack, tabulate.auxiliary_keys(design)),
        gaussian.degrees_of_freedom(request, prior),
    )
    start = np.r_[np.zeros(design.ar), np.log((reduction.rss + (prior.used.b or 0.0)) / design.n) / 2]
    return sampling.fit(
        posterior.sample(start[None], sampling.run),
        prior.used,
        lambda rows, draws, _, errors: draws.forecast(model.paths(rows), errors),
        existence.prior_dependence_notes(design, reduction) + gaussian.missing_moments_notes(df),
        (df if prior.flat else np.inf, df),
    )
