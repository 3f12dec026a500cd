"""The Gaussian model under the prior density 1/phi. Its intervals equal those of least squares."""

from bothways.inference.gaussian import exact_posterior
from bothways.inference.request import Request
from bothways.results import Fit


def fit(request: Request) -> Fit:
    return exact_posterior(request, request.gaussian_model())
