"""Response distributions, as functions of the linear predictor.

Shapes: y is (m, n) and eta is (..., m, n), for n rows and m linear predictors. m is 1 unless multinomial.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp, pdtr, softmax, xlogy

from bothways.arrays import Floats


class Family(ABC):
    def encode(self, y: Floats, predictors: int) -> Floats:
        return y[None]

    @abstractmethod
    def start(self, y: Floats) -> Floats:
        """A finite linear predictor near the data."""

    @abstractmethod
    def log_density(self, y: Floats, eta: Floats) -> Floats:
        """(..., n), up to `constant`."""

    @abstractmethod
    def score(self, y: Floats, eta: Floats) -> Floats:
        """(..., m, n): the derivative of `log_density`."""

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """(m, m, n): the expected negative second derivative."""

    @abstractmethod
    def saturated(self, y: Floats) -> Floats:
        """(n,): the greatest value of `log_density`."""

    def constant(self, y: Floats, trials: Floats) -> Floats:
        """(n,): the term that completes `log_density`, for each unit of weight."""
        return np.zeros(y.shape[-1])

    @abstractmethod
    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Contrasts (c, m, n) of eta along which a row's likelihood rises for ever, and the room (c, n) left.

        Infinite room marks a contrast that lowers the likelihood both ways.
        """

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """(..., outcomes, n). A multinomial has m + 1 outcomes."""

    def variance(self, eta: Floats) -> Floats:
        """(m, n), of one trial."""
        return self.mean(eta) * (1 - self.mean(eta))

    def simulate(self, mean: Floats, rng: np.random.Generator) -> Floats:
        """A new observation for each mean. For a class, 1 if it occurs."""
        return (rng.random(mean.shape) < mean).astype(float)

    def cdf(self, count: Floats, mean: Floats) -> Floats:
        """The distribution function of what `simulate` draws."""
        return np.where(count >= 1, 1.0, 1 - mean)


class Binomial(Family):
    def start(self, y: Floats) -> Floats:
        return logit((y + 0.5) / 2)

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        # y eta - log(1 + e^eta), in a form that cannot overflow and is faster than logaddexp
        size = np.abs(eta)
        return ((y - 0.5) * eta - 0.5 * size - np.log(1 + np.exp(-size)))[..., 0, :]

    def score(self, y: Floats, eta: Floats) -> Floats:
        return y - 1 / (1 + np.exp(np.minimum(-eta, 700)))

    def information(self, eta: Floats) -> Floats:
        return (expit(eta) * expit(-eta))[None]

    def saturated(self, y: Floats) -> Floats:
        return (xlogy(y, y) + xlogy(1 - y, 1 - y))[0]

    def constant(self, y: Floats, trials: Floats) -> Floats:
        successes = np.round(y[0] * trials)
        return (gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)) / trials

    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return np.where(y == 0, -1.0, 1.0)[None], np.where(y % 1 == 0, np.abs(y - self.mean(eta)), np.inf)

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)


class Poisson(Family):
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
        return np.where(mean < 1e15, rng.poisson(np.minimum(mean, 1e15)), mean)

    def cdf(self, count: Floats, mean: Floats) -> Floats:
        return pdtr(count, mean)


class Multinomial(Family):
    """Softmax, with the baseline class's linear predictor fixed at zero."""

    def encode(self, y: Floats, predictors: int) -> Floats:
        return (y == np.arange(1, predictors + 1)[:, None]).astype(float)

    def start(self, y: Floats) -> Floats:
        return y - (1 - y.sum(axis=0))

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        top = eta.max(axis=-2, initial=0.0)
        total = np.exp(-top) + np.exp(eta - top[..., None, :]).sum(axis=-2)
        return (y * eta).sum(axis=-2) - top - np.log(total)

    def score(self, y: Floats, eta: Floats) -> Floats:
        top = eta.max(axis=-2, initial=0.0, keepdims=True)
        odds = np.exp(eta - top)
        return y - odds / (np.exp(-top) + odds.sum(axis=-2, keepdims=True))

    def information(self, eta: Floats) -> Floats:
        p = self.mean(eta)[1:]
        return p[:, None] * (np.eye(len(p))[:, :, None] - p[None])

    def saturated(self, y: Floats) -> Floats:
        return np.zeros(y.shape[-1])

    def escapes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # The observed class against each class; against itself the contrast is zero.
        return y[None] - np.eye(len(y) + 1)[:, 1:, None], self.mean(eta)

    def mean(self, eta: Floats) -> Floats:
        return softmax(_with_baseline(eta), axis=-2)

    def log_odds(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each class against the rest, (m + 1, n), and its derivative in eta, (m + 1, m, n)."""
        own = np.eye(len(eta) + 1)[:, :, None]
        others = np.where(own, -np.inf, _with_baseline(eta))
        return _with_baseline(eta) - logsumexp(others, axis=1), (own - softmax(others, axis=1))[:, 1:]


def _with_baseline(eta: Floats) -> Floats:
    return np.concatenate([np.zeros_like(eta[..., :1, :]), eta], axis=-2)


FAMILIES: dict[str, Family] = {"binomial": Binomial(), "poisson": Poisson(), "multinomial": Multinomial()}
