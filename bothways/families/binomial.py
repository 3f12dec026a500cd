"""Successes out of trials. y is the proportion, and the trials are in the weights."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import bdtr, exprel, gammaln, logit, xlogy

from bothways.arrays import Floats
from bothways.families.base import FURTHER_TERM, OneParameterFamily
from bothways.families.links import CLOGLOG, LOGIT, PROBIT, bounded_exp, capped
from bothways.families.special import log_ndtr, normal
from bothways.families.support import Events

_FAR_TAIL = 12  # standard deviations, at which single precision still holds a normal tail


class Binomial(OneParameterFamily):
    support = Events()
    remedy = FURTHER_TERM
    overdispersion_remedy = "se: hc3"

    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        distribution = '"Binomial"(n_i, p_i)' if weighted else '"Bernoulli"(p_i)'
        return f"y_i tilde {distribution}", f"{self.link.notation.format('p_i')} = {linear}"

    def constant(self, y: Floats, weights: Floats) -> Floats:
        successes = np.round(y[0] * weights)
        return (gammaln(weights + 1) - gammaln(successes + 1) - gammaln(weights - successes + 1)) / weights

    def start(self, y: Floats) -> Floats:
        return logit((y + 0.5) / 2)

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return np.where(y == 0, -1.0, 1.0)[None], np.where(y % 1 == 0, np.abs(y - self.mean(eta)), np.inf)

    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        probability = self.mean(eta)[..., 0, :]
        if np.all(weights == 1):  # several times as fast
            return (rng.random(probability.shape) < probability).astype(float)
        return rng.binomial(np.round(weights).astype(np.int64), probability) / weights

    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        trials = np.round(weights).astype(np.int64)
        successes = np.floor(response * weights + 1e-6)
        return np.where(successes < 0, 0.0, bdtr(np.clip(successes, 0, trials), trials, self.mean(eta)[..., 0, :]))

    def variance(self, eta: Floats) -> Floats:
        return self.mean(eta) * (1 - self.mean(eta))

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 - 2 * mean

    def saturated(self, y: Floats) -> Floats:
        return (xlogy(y, y) + xlogy(1 - y, 1 - y))[0]


class Logit(Binomial):
    title = "logistic"
    link = LOGIT
    ratio = "odds"
    latent_variance = np.pi**2 / 3

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        # y eta - log(1 + e^eta), in a form that cannot overflow and is faster than logaddexp
        size = np.abs(eta)
        return ((y - 0.5) * eta - 0.5 * size - np.log(1 + np.exp(-size)))[..., 0, :]

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """With no temporary array. Factors below 2 are multiplied in runs, which spares most logarithms."""
        eta = eta[..., 0, :]
        each = np.ones(y.shape[-1]) if weights is None else weights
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

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def information(self, eta: Floats) -> Floats:
        return self.link.slope(eta)[None]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        return (self.information(eta) * -np.tanh(eta / 2))[None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return self.information(eta)

    def in_statsmodels(self, families: Any) -> Any:
        return families.Binomial()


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
    title = "probit"
    link = PROBIT
    ratio = ""
    latent_variance = 1.0

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return super().log_density(y, eta) if np.any(y * (1 - y)) else log_ndtr((2 * y - 1) * eta)[..., 0, :]

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        return log_ndtr(eta), log_ndtr(-eta)

    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        if np.abs(eta).max(initial=0) < _FAR_TAIL:  # one tail then gives both, in a quarter of the time
            tail, density = normal(-np.abs(eta))
            is_likely = eta > 0
            return density / np.where(is_likely, 1 - tail, tail), density / np.where(is_likely, tail, 1 - tail)
        log_slope = -(eta**2 + math.log(2 * math.pi)) / 2
        success, failure = self.logs(eta)
        return np.exp(log_slope - success), np.exp(log_slope - failure)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        rise, fall = self.hazards(eta)
        return (y * rise * (rise + eta) + (1 - y) * fall * (fall - eta))[None]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        rise, fall = self.hazards(eta)
        success = rise * (1 - (rise + eta) * (2 * rise + eta))
        failure = fall * ((fall - eta) * (2 * fall - eta) - 1)
        return (y * success + (1 - y) * failure)[None, None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return np.full_like(eta, 0.19)[None]  # the fourth derivative of log p is never greater

    def in_statsmodels(self, families: Any) -> Any:
        return families.Binomial(families.links.Probit())


class Cloglog(_OtherLink):
    """p = 1 - exp(-rate), with rate = e^eta."""

    title = "complementary log-log"
    link = CLOGLOG
    ratio = "hazard"
    latent_variance = np.pi**2 / 6

    def logs(self, eta: Floats) -> tuple[Floats, Floats]:
        rate = bounded_exp(eta)
        return capped(eta) + np.log(exprel(-rate)), -rate

    def hazards(self, eta: Floats) -> tuple[Floats, Floats]:
        rate = bounded_exp(eta)
        # Beyond these bounds p'/p is 1 or 0 to rounding. This is several times as fast as SciPy's exprel.
        bounded = np.clip(rate, 1e-30, 700 if eta.dtype == np.float64 else 80)
        return bounded / np.expm1(bounded), rate

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        rise, rate = self.hazards(eta)
        return (y * rise * (rise + rate - 1) + (1 - y) * rate)[None]

    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        rise, rate = self.hazards(eta)
        return (y * rise * (rate - (rise + rate - 1) * (2 * rise + rate - 1)) + (1 - y) * rate)[None, None]

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        return (0.7 * y + (1 - y) * bounded_exp(eta))[None]  # the fourth derivative of log p is never above 0.7

    def in_statsmodels(self, families: Any) -> Any:
        return families.Binomial(families.links.CLogLog())


BY_LINK = {"logit": Logit(), "probit": Probit(), "cloglog": Cloglog()}
