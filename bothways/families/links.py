"""Link functions, from the linear predictor eta to the mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bothways.arrays import Floats

_LOWEST_CAP = 60


@dataclass(frozen=True)
class Link:
    scale: str
    """What the coefficients are changes in; empty for the response's own units."""
    notation: str
    """In Typst, of a mean that is filled in."""
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """The derivative of the inverse."""


def expit(eta: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-eta, 700)))  # several times as fast as SciPy's


def expit_slope(eta: Floats) -> Floats:
    odds = np.exp(-np.abs(eta))
    return odds / (1 + odds) ** 2


def bounded_exp(eta: Floats) -> Floats:
    if eta.max(initial=0) <= _LOWEST_CAP:  # looking is cheaper than capping
        return np.exp(eta)
    return np.exp(capped(eta))


def capped(eta: Floats) -> Floats:
    """Short of where exp would overflow, which is far sooner in single precision."""
    return np.minimum(eta, 600 if eta.dtype == np.float64 else _LOWEST_CAP)


IDENTITY = Link("", "{0}", lambda eta: eta, np.ones_like)
LOG = Link("log", "log {0}", np.exp, np.exp)
LOGIT = Link("log odds", "log {0}/(1 - {0})", expit, expit_slope)
PROBIT = Link("probit", "Phi^(-1)({0})", ndtr, lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi))
CLOGLOG = Link(
    "complementary log-log",
    "log(-log(1 - {0}))",
    lambda eta: -np.expm1(-bounded_exp(eta)),
    lambda eta: np.exp(eta - bounded_exp(eta)),
)
