"""Regression with autoregressive errors by exact maximum likelihood, as R's arima(method = "ML")."""

from bothways.inference.request import Request
from bothways.inference.series_likelihood import maximise
from bothways.results import Fit


def fit(request: Request) -> Fit:
    return maximise(request, restricted=False)
