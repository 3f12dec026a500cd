"""Censored times with hazard h0(t) e^eta, where the baseline h0 is left free.

With time measured in cumulative baseline hazard they are exponential, which is the distribution here.
The fits do without that clock: see model/partial_likelihood.py.
"""

from collections.abc import Sequence

import numpy as np

from bothways.arrays import Floats
from bothways.families.base import Family
from bothways.families.links import Link, bounded_exp
from bothways.families.support import Times


class Cox(Family):
    """y holds the time and the status."""

    title = "Cox proportional-hazards"
    link = Link("log hazard", "log {0}", np.exp, np.exp)
    support = Times(may_be_zero=True)
    parameters = ()
    ratio = "hazard"
    limit = None
    remedy = "strata() for a predictor whose effect changes with time"

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return (f"h_i (t) = h_0 (t) exp({linear})",)

    def encode(self, response: Floats, predictors: int) -> Floats:
        return np.array(Times.unpack(response))

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return (y[1] * eta - y[0] * bounded_exp(eta))[..., 0, :]

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.zeros(y.shape[1])

    def score(self, y: Floats, eta: Floats) -> Floats:
        return y[1] - y[0] * bounded_exp(eta)

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return ()

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return (y[0] * bounded_exp(eta))[None]

    def information(self, eta: Floats) -> Floats:
        """Without censoring."""
        return np.ones_like(eta)[None]

    def start(self, y: Floats) -> Floats:
        return np.zeros_like(y[:1])

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        return ()

    def mean(self, eta: Floats) -> Floats:
        return np.exp(-eta)

    def mean_slopes(self, eta: Floats) -> Floats:
        return -self.mean(eta)[..., None, :]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        return (rng.standard_exponential(eta.shape) * bounded_exp(-eta))[..., 0, :]

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        return -np.expm1(-np.maximum(response, 0) * bounded_exp(eta))[..., 0, :]


BY_LINK = {"log": Cox()}
