"""The Gaussian model with beta ~ N(m, V) independent of phi ~ Gamma(a/2, b/2), by Gibbs sampling."""

from bothways.arrays import Floats
from bothways.inference import existence, gaussian
from bothways.inference.request import Request
from bothways.inference.sampled import Sampling
from bothways.model.parameters import Parameters
from bothways.numerics.gibbs import GibbsKernel
from bothways.results import Fit


def fit(request: Request) -> Fit:
    model = request.gaussian_model()
    if cause := gaussian.impropriety(model):
        return existence.improper(request, model, cause)
    diagonal, axes = gaussian.diagonalised(model)

    def unpack(states: Floats) -> Parameters:
        working = axes @ states[:, :-1].T + model.reduction.origin[:, None]
        return Parameters(working.T, {"sigma": states[:, -1] ** -0.5})

    kernel = GibbsKernel(diagonal, request.options.ess or 0, request.rng, request.frugal)
    notes = gaussian.posterior_notes(model, gaussian.degrees_of_freedom(model))
    if kernel.grid.multimodal:
        notes += ("The prior conflicts with the data: the posterior has one mode near each.",)
    sampling = Sampling(request, model, unpack)
    return sampling.fit(sampling.run(kernel), notes, moment_limits=gaussian.moment_limits(model))
