"""The Gaussian model under the prior density 1/phi. Its intervals equal those of least squares."""

from bothways.inference.gaussian import exact_posterior
from bothways.inference.request import Request
from bothways.priors import gaussian_prior
from bothways.records import Fit


def fit(request: Request) -> Fit:
    return exact_posterior(request, gaussian_prior(request.design, request.reduction, "flat"))
