"""A linear mixed model, by maximising its full likelihood."""

from bothways.inference.mixed_likelihood import maximise
from bothways.inference.request import Request
from bothways.results import Fit


def fit(request: Request) -> Fit:
    return maximise(request, restricted=False)
