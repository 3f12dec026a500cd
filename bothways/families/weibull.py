"""Censored times with log T = eta + scale W, where e^W is a standard exponential."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from bothways.arrays import Floats
from bothways.families.base import JointFamily, Parameter
from bothways.families.links import Link, bounded_exp
from bothways.families.pieces import OfParameters, Piece, PiecedFamily
from bothways.families.poisson import Poisson
from bothways.families.support import Times


class Weibull(JointFamily, PiecedFamily):
    """y holds the log time and the status."""

    title = "Weibull"
    link = Link("log time", "log {0}", np.exp, np.exp)
    support = Times(may_be_zero=False)
    parameters = (Parameter("scale", "sigma", (0.0, 1.0)),)
    ratio = "time"
    limit = None
    remedy = "`family: cox`, which leaves the hazard's shape free"
    mean_uses_parameters = True

    @property
    def multiplied(self) -> str:
        return "the time to the event"

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        return "P(T_i > t) = exp(-(t slash lambda_i)^(1 slash sigma))", f"log lambda_i = {linear}"

    def encode(self, response: Floats, predictors: int) -> Floats:
        times, is_event = Times.unpack(response)
        return np.array([np.log(times), is_event])

    def log_hazard(self, log_time: Floats, eta: Floats) -> Floats:
        """The logarithm of the cumulative hazard."""
        return (log_time - eta) * (1 / self.values[0])

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        residual = self.log_hazard(y[0], eta)
        return (y[1] * (residual - np.log(self.values[0])) - bounded_exp(residual))[..., 0, :]

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        scale = np.asarray(self.values[0])
        if weights is not None or scale.shape[-1:] > (1,):
            return super().total(y, eta, weights)
        eta -= y[0]
        eta *= -1 / scale
        events = eta @ y[1] - y[1].sum() * np.log(np.atleast_1d(scale)[..., 0])
        with np.errstate(over="ignore"):
            return (events - np.exp(eta, out=eta).sum(axis=-1))[..., 0]

    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece], OfParameters]:
        """The status is as a Poisson count whose mean is the cumulative hazard."""
        events = weights @ y[1]
        counts = Piece(Poisson(), y[1], weights, -y[0], scale=lambda scale: -1 / scale)
        return [counts], lambda scale: -events * np.log(scale)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -y[0] * y[1]

    def score(self, y: Floats, eta: Floats) -> Floats:
        return (bounded_exp(self.log_hazard(y[0], eta)) - y[1]) / self.values[0]

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        residual = self.log_hazard(y[0], eta)
        return [residual * (bounded_exp(residual) - y[1]) - y[1]]

    def summed_scores(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        shape = 1 / self.values[0]
        residual = np.subtract(y[0], eta, out=eta)
        residual *= shape
        excess = bounded_exp(residual)
        excess -= y[1]
        residual *= excess
        excess *= shape
        return excess, residual @ weights - y[1] @ weights

    def joint_information(self, y: Floats, eta: Floats, z: Floats, weights: Floats) -> Floats:
        scale = np.asarray(self.values[0]).item()
        residual = self.log_hazard(y[0], eta)[0]
        hazard = bounded_exp(residual) * weights
        in_scale = hazard * (1 + residual) - y[1] * weights
        total = np.empty((z.shape[1] + 1,) * 2)
        total[:-1, :-1] = (z.T * hazard) @ z / scale**2
        total[-1, :-1] = total[:-1, -1] = in_scale @ z / scale
        total[-1, -1] = in_scale @ residual
        return total

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return (bounded_exp(self.log_hazard(y[0], eta)) / self.values[0] ** 2)[None]

    def information(self, eta: Floats) -> Floats:
        """Without censoring."""
        return (np.ones_like(eta) / self.values[0] ** 2)[None]

    def start(self, y: Floats) -> Floats:
        return y[:1]

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        # A start at which no row's cumulative hazard is past e^8, as Newton's method climbs down an exponential slowly.
        residuals = y[0] - eta
        return [(1e-7, float(max(residuals.std(), residuals.max() / 8, 1e-3)), 1e4)]

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        room = np.where(y[1] > 0, np.inf, bounded_exp(self.log_hazard(y[0], eta)))
        return np.ones_like(eta)[None], room

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta + gammaln(1 + self.values[0]))

    def mean_slopes(self, eta: Floats) -> Floats:
        return self.mean(eta)[..., None, :]

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        """None is censored."""
        return bounded_exp(eta + self.values[0] * np.log(rng.standard_exponential(eta.shape)))[..., 0, :]

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.expm1(-bounded_exp(self.log_hazard(np.log(np.maximum(response, 0)), eta)))[..., 0, :]


BY_LINK = {"log": Weibull()}
