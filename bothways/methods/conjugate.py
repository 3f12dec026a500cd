"""The Gaussian model with beta | phi ~ N(m, V/phi) and phi ~ Gamma(a/2, b/2)."""

from bothways.inference.gaussian import exact_posterior
from bothways.inference.request import Request
from bothways.results import Fit


def fit(request: Request) -> Fit:
    return exact_posterior(request, request.gaussian_model(conjugate=True))
