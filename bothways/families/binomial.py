"""Successes out of trials. y is the proportion, and the trials are in the weights."""

from abc import abstractmethod

import numpy as np
from scipy.special import exprel, gammaln, log_ndtr, logit, ndtr, xlogy

from bothways.arrays import Floats
from bothways.families.base import Expandable


class Binomial(Expandable):
    def start(self, y: Floats) -> Floats:
        return logit((y + 0.5) / 2)

    def saturated(self, y: Floats) -> Floats:
        return (xlogy(y, y) + xlogy(1 - y, 1 - y))[0]

    def constant(self, y: Floats, trials: Floats) -> Floats:
        successes = np.round(y[0] * trials)
        return (gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)) / trials

    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return np.where(y == 0, -1.0, 1.0)[None], np.where(y % 1 == 0, np.abs(y - self.mean(eta)), np.inf)


class Logit(Binomial):
    def log_density(self, y: Floats, eta: Floats) -> Floats:
        # y eta - log(1 + e^eta), in a form that cannot overflow and is faster than logaddexp
        size = np.abs(eta)
        return ((y - 0.5) * eta - 0.5 * size - np.log(1 + np.exp(-size)))[..., 0, :]

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """With no temporary array. Factors below 2 are multiplied in runs, which spares most logarithms."""
        eta, each = eta[..., 0, :], np.ones(y.shape[-1]) if weights is None else weights
        linear = eta @ ((y[0] - 0.5) * each) - np.abs(eta, out=eta) @ (0.5 * each)
        factors = np.add(np.exp(np.negative(eta, out=eta), out=eta), 1, out=eta)
        if weights is not None:
            return linear - np.log(factors, out=factors) @ weights
        return linear - np.log(np.multiply.reduceat(factors, np.arange(0, y.shape[-1], 512), axis=-1)).sum(axis=-1)

    def score(self, y: Floats, eta: Floats) -> Floats:
        odds = np.negative(eta)
        np.exp(np.minimum(odds, 700, out=odds), out=odds)
        odds += 1
        return np.subtract(y, np.reciprocal(odds, out=odds), out=odds)

    def information(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return (odds / (1 + odds) ** 2)[None]

    def skewness(self, y: Floats, eta: Floats) -> Floats:
        return (self.information(eta) * -np.tanh(eta / 2))[None]

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-eta, 700)))  # several times as fast as SciPy's expit


class _OtherLink(Binomial):
    @abstractmethod
    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        """log p and log(1 - p)."""

    @abstractmethod
    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        """p'/p and p'/(1 - p)."""

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        success, failure = self.logs(eta)
        return (y * success + (1 - y) * failure)[..., 0, :]

    def score(self, y: Floats, eta: Floats) -> Floats:
        rise, fall = self.hazards(eta)
        return y * rise - (1 - y) * fall

    def information(self, eta: Floats) -> Floats:
        return np.multiply(*self.hazards(eta))[None]


class Probit(_OtherLink):
    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return super().log_density(y, eta) if np.any(y % 1) else log_ndtr((2 * y - 1) * eta)[..., 0, :]

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        return log_ndtr(eta), log_ndtr(-eta)

    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        log_slope, (success, failure) = -(eta**2 + np.log(2 * np.pi)) / 2, self.logs(eta)
        return np.exp(log_slope - success), np.exp(log_slope - failure)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        rise, fall = self.hazards(eta)
        return (y * rise * (rise + eta) + (1 - y) * fall * (fall - eta))[None]

    def skewness(self, y: Floats, eta: Floats) -> Floats:
        rise, fall = self.hazards(eta)
        success, failure = rise * (1 - (rise + eta) * (2 * rise + eta)), fall * ((fall - eta) * (2 * fall - eta) - 1)
        return (y * success + (1 - y) * failure)[None, None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return np.full_like(eta, 0.19)[None]  # the fourth derivative of log p is never greater

    def mean(self, eta: Floats) -> Floats:
        return ndtr(eta)


class Cloglog(_OtherLink):
    """p = 1 - exp(-rate), with rate = e^eta."""

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        rate = _rate(eta)
        return _capped(eta) + np.log(exprel(-rate)), -rate

    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        rate = _rate(eta)
        # Beyond these bounds p'/p is 1 or 0 to rounding. This is several times as fast as SciPy's exprel.
        bounded = np.clip(rate, 1e-30, 700 if eta.dtype == np.float64 else 80)
        return bounded / np.expm1(bounded), rate

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        rise, rate = self.hazards(eta)
        return (y * rise * (rise + rate - 1) + (1 - y) * rate)[None]

    def skewness(self, y: Floats, eta: Floats) -> Floats:
        rise, rate = self.hazards(eta)
        return (y * rise * (rate - (rise + rate - 1) * (2 * rise + rate - 1)) + (1 - y) * rate)[None, None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return (0.7 * y + (1 - y) * _rate(eta))[None]  # the fourth derivative of log p is never above 0.7

    def mean(self, eta: Floats) -> Floats:
        return -np.expm1(-_rate(eta))


def _rate(eta: Floats) -> Floats:
    return np.exp(_capped(eta))


def _capped(eta: Floats) -> Floats:
    """Short of where the rate would overflow, which is far sooner in single precision."""
    return np.minimum(eta, 600 if eta.dtype == np.float64 else 60)
