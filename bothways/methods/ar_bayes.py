"""The posterior of a regression with autoregressive errors, whose partial autocorrelations are uniform a priori."""

import numpy as np

from bothways.arrays import Floats
from bothways.inference import existence, gaussian
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model import autoregression
from bothways.model.integrated import Coordinates, MarginalPosterior
from bothways.model.parameters import Parameters
from bothways.model.series import SeriesSystem, forecasts
from bothways.results import Fit


def fit(request: Request) -> Fit:
    model, order = request.gaussian_model(), request.design.ar
    if cause := gaussian.impropriety(model):
        return existence.improper(request, model, cause)
    coordinates = Coordinates.of(model)
    system = SeriesSystem(coordinates)

    def log_prior(points: Floats) -> Floats:
        """A density of 1/2 for each, and the Jacobian of tanh."""
        return -order * np.log(2) - autoregression.log_variances(points[:, :-1])[:, 0]

    posterior = MarginalPosterior(coordinates, system.autoregressive, log_prior, system.cells)

    def unpack(states: Floats) -> Parameters:
        theta = posterior.draw(states, request.rng)
        return Parameters(coordinates.working(theta), {"sigma": np.exp(states[:, -1])}, partials=states[:, :order])

    sampling = Sampling(request, model, unpack, posterior)
    return sampling.fit(
        posterior.sample(
            np.r_[np.zeros(order), np.log(coordinates.sigma)], sampling.run, request.rng, request.options.ess
        ),
        gaussian.posterior_notes(model, gaussian.degrees_of_freedom(model)),
        lambda draws, rows, errors: draws.forecast(forecasts(model.design, rows), errors),
        gaussian.moment_limits(model),
    )
