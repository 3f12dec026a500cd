"""The errors behind an ordinal response: the probability of an interval, in forms that keep their digits far out."""

from typing import Protocol

import numpy as np
from scipy.special import log_ndtr, logit, ndtri

from bothways.arrays import Floats
from bothways.families.links import bounded_exp, expit
from bothways.families.special import normal

FAR = 1e9
"""Stands for the infinite bound of an end category, as infinity times a density of zero would be NaN."""
_LEAST_NORMAL = 1e-20  # a probability below which logarithms must be used


class Latent(Protocol):
    def log_between(self, lower: Floats, upper: Floats) -> Floats:
        """log P, for P = F(upper) - F(lower)."""

    def ratios(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """f(lower) / P and f(upper) / P."""

    def log_slope(self, at: Floats) -> Floats:
        """f' / f."""

    def quantile(self, probability: Floats) -> Floats: ...


class Logistic:
    """P = F(upper) F(-lower) (1 - e^(lower - upper))."""

    def log_between(self, lower: Floats, upper: Floats) -> Floats:
        ends = (1 + _small_exp(-np.abs(upper))) * (1 + _small_exp(-np.abs(lower)))
        return np.minimum(upper, 0) - np.maximum(lower, 0) + np.log(_share(lower - upper) / ends)

    def ratios(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        share = _share(lower - upper)
        narrowness = (1 - share) / share
        return expit(np.clip(lower, -80, 80)) + narrowness, expit(np.clip(-upper, -80, 80)) + narrowness

    def log_slope(self, at: Floats) -> Floats:
        return -np.tanh(at / 2)

    def quantile(self, probability: Floats) -> Floats:
        return logit(probability)


class Normal:
    """An interval on the right is mirrored, as the left tail has the digits."""

    def log_between(self, lower: Floats, upper: Floats) -> Floats:
        if found := self._unless_tiny(lower, upper):
            return np.log(found[0])
        near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
        return near + np.log(_share(far - near))

    def ratios(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        if found := self._unless_tiny(lower, upper):
            between, below, above = found
            return np.divide(below, between, out=below), np.divide(above, between, out=above)
        scale = self.log_between(lower, upper) + 0.9189385332046727  # log sqrt(2 pi)
        return _small_exp(-(lower**2) / 2 - scale), _small_exp(-(upper**2) / 2 - scale)

    def _unless_tiny(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats] | None:
        """P, f(lower) and f(upper), which are several times as fast without logarithms."""
        side = np.copysign(1, -lower - upper)
        (start, below), (between, above) = normal(side * lower), normal(side * upper)
        between -= start
        between *= side
        return (between, below, above) if between.min(initial=1.0) > _LEAST_NORMAL else None

    def log_slope(self, at: Floats) -> Floats:
        return -at

    def quantile(self, probability: Floats) -> Floats:
        return ndtri(probability)


class ExtremeValue:
    """F(t) = 1 - exp(-e^t), so that P = e^-a (1 - e^(a - b)), with a = e^lower and b = e^upper."""

    def log_between(self, lower: Floats, upper: Floats) -> Floats:
        a, b = bounded_exp(lower), bounded_exp(upper)
        return np.log(_share(a - b)) - a

    def ratios(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        a, b = bounded_exp(lower), bounded_exp(upper)
        share = _share(a - b)
        return a / share, b * np.exp(a - b) / share

    def log_slope(self, at: Floats) -> Floats:
        return 1 - np.exp(np.minimum(at, 30))  # beyond which the density is zero

    def quantile(self, probability: Floats) -> Floats:
        return np.log(-np.log1p(-probability))


def _small_exp(values: Floats) -> Floats:
    """It stops short of underflow, which is slow."""
    return np.exp(np.maximum(values, -80))


def _share(values: Floats) -> Floats:
    """1 - e^values, which is never quite zero."""
    return np.maximum(-np.expm1(np.maximum(values, -80)), np.finfo(values.dtype).tiny)
