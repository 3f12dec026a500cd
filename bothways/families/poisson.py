"""Counts whose variance equals their mean, e^eta."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln, pdtr, xlogy

from bothways.arrays import Floats
from bothways.families.base import CountFamily, OneParameterFamily
from bothways.families.links import LOG, bounded_exp
from bothways.families.pieces import OfParameters, Piece, PiecedFamily
from bothways.families.support import Counts


class Poisson(OneParameterFamily, CountFamily, PiecedFamily):
    title = "Poisson"
    link = LOG
    support = Counts(may_be_fractional=True)
    ratio = "rate"
    remedy = "`family: negbinomial`"
    overdispersion_remedy = "family: negbinomial"

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return 'y_i tilde "Poisson"(mu_i)', f"log mu_i = {linear}"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return (y * eta - np.exp(eta))[..., 0, :]

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -gammaln(y[0] + 1)

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        eta = eta[..., 0, :]
        each = np.ones(y.shape[-1]) if weights is None else weights
        return eta @ (y[0] * each) - np.exp(eta, out=eta) @ each

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece], OfParameters]:
        return [Piece(self, y[0], weights)], lambda: np.zeros(1)

    def score(self, y: Floats, eta: Floats) -> Floats:
        return y - np.exp(eta)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def information(self, eta: Floats) -> Floats:
        return np.exp(eta)[None]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)[None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def start(self, y: Floats) -> Floats:
        return np.log(y + 0.5)

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return -np.ones_like(y)[None], np.where(y == 0, bounded_exp(eta), np.inf)

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        return draw_counts(bounded_exp(eta), rng)

    def log_zero(self, eta: Floats) -> Floats:
        return -np.exp(eta)

    def simulate_positive(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """The first event of a Poisson process, given that it comes in time, and then those in the time left."""
        mean = bounded_exp(eta)
        first = -np.log1p(rng.random(eta.shape) * np.expm1(-mean))
        return 1 + draw_counts(np.maximum(mean - first, 0.0), rng)

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        return np.where(response < 0, 0.0, pdtr(np.maximum(response, 0), np.exp(eta[..., 0, :])))

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def variance_slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def saturated(self, y: Floats) -> Floats:
        return (xlogy(y, y) - y)[0]

    def in_statsmodels(self, families: Any) -> Any:
        return families.Poisson()


def draw_counts(mean: Floats, rng: np.random.Generator) -> Floats:
    # NumPy refuses huge means, beside which the noise is nothing.
    return np.where(mean < 1e15, rng.poisson(np.fmin(mean, 1e15)), mean)[..., 0, :]


BY_LINK = {"log": Poisson()}
