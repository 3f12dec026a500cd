"""Counts and positive amounts, whose mean is e^eta."""

import numpy as np
from scipy.special import betainc, digamma, gammainc, gammaln, pdtr, xlogy

from bothways.arrays import Floats
from bothways.families.base import Dispersed, Expandable, Family


class _Counts(Family):
    """The Poisson's formulas, most of which hold for the negative binomial too."""

    def start(self, y: Floats) -> Floats:
        return np.log(y + 0.5)

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return (y * eta - np.exp(eta))[..., 0, :]

    def score(self, y: Floats, eta: Floats) -> Floats:
        return y - np.exp(eta)

    def information(self, eta: Floats) -> Floats:
        return np.exp(eta)[None]

    def saturated(self, y: Floats) -> Floats:
        return (xlogy(y, y) - y)[0]

    def constant(self, y: Floats, trials: Floats) -> Floats:
        return -gammaln(y[0] + 1)

    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return -np.ones_like(y)[None], np.where(y == 0, np.exp(eta), np.inf)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def simulate(self, mean: Floats, rng: np.random.Generator) -> Floats:
        # NumPy refuses huge means, beside which the noise is nothing.
        return np.where(mean < 1e15, rng.poisson(np.fmin(mean, 1e15)), mean)

    def cdf(self, count: Floats, mean: Floats) -> Floats:
        return pdtr(count, mean)


class Poisson(_Counts, Expandable):
    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        eta, each = eta[..., 0, :], np.ones(y.shape[-1]) if weights is None else weights
        return eta @ (y[0] * each) - np.exp(eta, out=eta) @ each

    def skewness(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)[None]


class NegativeBinomial(Dispersed, _Counts):
    """A Poisson count whose mean is gamma distributed. Its variance is mu + mu^2/theta."""

    term = "theta"

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return (y * eta - (y + self.parameter) * np.log1p(np.exp(eta) / self.parameter))[..., 0, :]

    def score(self, y: Floats, eta: Floats) -> Floats:
        mean = np.exp(eta)
        return (y - mean) / (1 + mean / self.parameter)

    def information(self, eta: Floats) -> Floats:
        return (np.exp(eta) / (1 + np.exp(eta) / self.parameter))[None]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta) * (y + self.parameter) / (np.exp(eta) + self.parameter)

    def saturated(self, y: Floats) -> Floats:
        return (xlogy(y, y) - (y + self.parameter) * np.log1p(y / self.parameter))[0]

    def constant(self, y: Floats, trials: Floats) -> Floats:
        return self.normaliser(y[0])[0] - gammaln(y[0] + 1)

    def normaliser(self, y: Floats) -> tuple[Floats, Floats]:
        theta = self.parameter
        return gammaln(y + theta) - gammaln(theta) - y * np.log(theta), theta * (
            digamma(y + theta) - digamma(theta)
        ) - y

    def parameter_score(self, y: Floats, eta: Floats) -> Floats:
        ratio = np.exp(eta) / self.parameter
        return ((y + self.parameter) * ratio / (1 + ratio) - self.parameter * np.log1p(ratio))[..., 0, :]

    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        values, codes = np.unique(y, return_inverse=True)
        return values, np.bincount(codes, weights).astype(float)

    def variance(self, eta: Floats) -> Floats:
        return np.exp(eta) * (1 + np.exp(eta) / self.parameter)

    def simulate(self, mean: Floats, rng: np.random.Generator) -> Floats:
        return super().simulate(Gamma(self.parameter).simulate(mean, rng), rng)

    def cdf(self, count: Floats, mean: Floats) -> Floats:
        return betainc(self.parameter, count + 1, self.parameter / (self.parameter + mean))


class Gamma(Dispersed):
    """Its variance is mu^2/shape."""

    term = "shape"

    def start(self, y: Floats) -> Floats:
        return np.log(y)

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return (-self.parameter * (y * np.exp(-eta) + eta))[..., 0, :]

    def score(self, y: Floats, eta: Floats) -> Floats:
        return self.parameter * (y * np.exp(-eta) - 1)

    def information(self, eta: Floats) -> Floats:
        return np.full_like(eta, self.parameter)[None]

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return (self.parameter * y * np.exp(-eta))[None]

    def saturated(self, y: Floats) -> Floats:
        return self.log_density(y, np.log(y))

    def constant(self, y: Floats, trials: Floats) -> Floats:
        return self.normaliser(y[0])[0]

    def normaliser(self, y: Floats) -> tuple[Floats, Floats]:
        shape = self.parameter
        value = shape * np.log(shape) - gammaln(shape) + (shape - 1) * np.log(y)
        return value, shape * (np.log(shape) + 1 - digamma(shape) + np.log(y))

    def parameter_score(self, y: Floats, eta: Floats) -> Floats:
        return self.log_density(y, eta)

    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return np.exp([np.average(np.log(y), weights=weights)]), np.array([weights.sum()])

    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return np.ones_like(y)[None], np.full_like(y, np.inf)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def variance(self, eta: Floats) -> Floats:
        return np.exp(2 * eta) / self.parameter

    def simulate(self, mean: Floats, rng: np.random.Generator) -> Floats:
        return mean * rng.standard_gamma(self.parameter, mean.shape) / self.parameter

    def cdf(self, count: Floats, mean: Floats) -> Floats:
        return gammainc(self.parameter, self.parameter * count / mean)
