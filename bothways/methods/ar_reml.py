"""Regression with autoregressive errors by restricted maximum likelihood, as nlme's gls."""

from bothways.inference.request import Request
from bothways.inference.series_likelihood import maximise
from bothways.results import Fit


def fit(request: Request) -> Fit:
    return maximise(request, restricted=True)
