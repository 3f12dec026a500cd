"""What a family must provide.

Shapes: y is (m, n) and eta is (..., m, n), for n rows and m linear predictors. m is 1 unless multinomial.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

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

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """The weighted sum of `log_density` over rows. It may overwrite eta. No weights means all are 1."""
        values = self.log_density(y, eta)
        return values.sum(axis=-1) if weights is None else values @ weights

    @abstractmethod
    def score(self, y: Floats, eta: Floats) -> Floats:
        """(..., m, n): the derivative of `log_density`."""

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """(m, m, n): the expected negative second derivative."""

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """The observed negative second derivative, which under a canonical link is the expected one."""
        return self.information(eta)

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


class Expandable(Family):
    """A family with no further parameter, whose cubic approximation has a known error. See inference/expansion.py."""

    @abstractmethod
    def skewness(self, y: Floats, eta: Floats) -> Floats:
        """(m, m, m, n): the derivative of `curvature`."""

    def envelope(self, y: Floats, eta: Floats) -> Floats:
        """(m, m, n): E such that |f''''| <= r^2 e^r step' E step along any step, whose range is r.

        Under a canonical link the information will do (Bach, 2010).
        """
        return self.information(eta)


class Dispersed(Family):
    """A family with one further parameter. `log_density` holds the terms with eta, and `normaliser` the rest."""

    term: str

    def __init__(self, parameter: Any = 1.0) -> None:
        self.parameter = parameter

    def at(self, log_parameter: Any) -> Self:
        """An array of values broadcasts against eta."""
        return type(self)(np.exp(log_parameter))

    @abstractmethod
    def normaliser(self, y: Floats) -> tuple[Floats, Floats]:
        """Its value, and its derivative in the log parameter."""

    @abstractmethod
    def parameter_score(self, y: Floats, eta: Floats) -> Floats:
        """(..., n): the derivative of `log_density` in the log parameter."""

    @abstractmethod
    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A few values and weights that give the same weighted sum of `normaliser`."""
