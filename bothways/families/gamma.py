"""Positive amounts with mean e^eta and variance mu^2/shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import digamma, gammainc, gammaln

from bothways.arrays import Floats
from bothways.families.base import ExponentialFamily, Parameter
from bothways.families.links import LOG, bounded_exp
from bothways.families.pieces import OfParameters, Piece, PiecedFamily
from bothways.families.poisson import Poisson
from bothways.families.support import Amounts


class Gamma(ExponentialFamily, PiecedFamily):
    title = "gamma"
    link = LOG
    support = Amounts(lower=0, complaint="but a gamma response must be positive.")
    parameters = (Parameter("shape", "nu", (2.0, 3.0)),)
    ratio = "mean"
    limit = None
    remedy = "`log({response})` as the response, with `family: gaussian`"
    dispersion_from_residuals = True

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return 'y_i tilde "Gamma"("shape" nu, "mean" mu_i)', f"log mu_i = {linear}"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        (shape,) = self.values
        return (shape * _closeness(y, eta) + _normaliser(shape))[..., 0, :]

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece], OfParameters]:
        """Less 1, the closeness is the log density of a Poisson count of 1 whose mean is y/mu."""
        closeness = Piece(Poisson(), 1.0, weights, -np.log(y[0]), scale=-1.0, factor=lambda shape: shape)
        total = weights.sum()
        return [closeness], lambda shape: total * (shape + _normaliser(shape))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -np.log(y[0])

    def score(self, y: Floats, eta: Floats) -> Floats:
        return self.values[0] * (y * np.exp(-eta) - 1)

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        (shape,) = self.values
        return [shape * (_closeness(y, eta) + (np.log(shape) - digamma(shape)))]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return (self.values[0] * y * np.exp(-eta))[None]

    def information(self, eta: Floats) -> Floats:
        return (self.values[0] * np.ones_like(eta))[None]

    def start(self, y: Floats) -> Floats:
        return np.log(y)

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        return [(1e-9, 1.0, 1e10)]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        shape = self.values[0] * weights
        return (bounded_exp(eta) * rng.standard_gamma(shape, eta.shape) / shape)[..., 0, :]

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        shape = self.values[0] * weights
        return gammainc(shape, shape * np.maximum(response, 0) * np.exp(-eta))[..., 0, :]

    def variance(self, eta: Floats) -> Floats:
        return np.exp(2 * eta) / self.values[0]

    def saturated(self, y: Floats) -> Floats:
        return self.log_density(y, np.log(y))

    def in_statsmodels(self, families: Any) -> Any:
        return families.Gamma(families.links.Log())


def _normaliser(shape: Floats) -> Floats:
    return shape * (np.log(shape) - 1) - gammaln(shape)


def _closeness(y: Floats, eta: Floats) -> Floats:
    """1 + log(y/mu) - y/mu, which is half the unit deviance with its sign turned."""
    log_ratio = np.log(y) - eta
    log_ratio -= np.exp(log_ratio)
    log_ratio += 1
    return log_ratio


BY_LINK = {"log": Gamma()}
