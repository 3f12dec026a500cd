"""Special functions in whole-array arithmetic, which is several times as fast as SciPy's loops over many values."""

import math
from functools import cache

import numpy as np
from scipy import special

from bothways.arrays import Floats

LARGE = 1000.0
"""An argument beyond which a difference of gamma functions is better taken from their series."""
_FEWEST = 2000  # values; for fewer, the calls to NumPy would cost more than they save
_LOG_ROOT = math.log(2 * math.pi) / 2
_FARTHEST, _PER_UNIT = 36, 2048  # of the normal distribution's table
_ROUNDER = 1.5 * 2**52 / _PER_UNIT  # adding it rounds to a node, and leaves the node's number in the last bits
_FIRST_NODE = np.float64(_ROUNDER - _FARTHEST).view(np.int64)
_SHIFT = 8  # of a gamma function's argument, from which the series below are right to rounding
_BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510])
_ORDERS = np.arange(2, 2 * len(_BERNOULLI) + 1, 2)


def normal(x: Floats) -> tuple[Floats, Floats]:
    """The distribution function and the density, which stop short of underflow.

    The first is the nearest tabulated value, plus the density's integral from there: over a gap h, that is
    phi(x) h (1 + x h / 2 + (x^2 - 1) h^2 / 6).
    """
    if not _are_many(x):
        return special.ndtr(x), np.exp(np.maximum(-(x**2) / 2 - _LOG_ROOT, math.log(np.finfo(x.dtype).tiny) + 2))
    x = np.clip(x, -_FARTHEST, _FARTHEST)
    node = x + _ROUNDER
    total = _normal_table().take(node.view(np.int64) - _FIRST_NODE, mode="clip")
    node -= _ROUNDER
    gap, rise = np.subtract(x, node, out=node), x * x
    density = rise * -0.5
    density -= _LOG_ROOT
    np.exp(density, out=density)
    rise -= 1
    rise *= gap
    rise *= 1 / 3
    rise += x
    rise *= gap
    rise *= 0.5
    rise += 1
    rise *= gap
    rise *= density
    return np.add(total, rise, out=total), density


def log_ndtr(x: Floats) -> Floats:
    """Near zero its error is small beside 1, and not beside itself."""
    return np.log(normal(x)[0]) if _are_many(x) and x.min() > -20 else special.log_ndtr(x)


@cache
def _normal_table() -> Floats:
    return special.ndtr(np.arange(-_FARTHEST * _PER_UNIT, 9 * _PER_UNIT) / _PER_UNIT)  # by then it is 1


def gammaln(x: Floats) -> Floats:
    """Stirling's series at x + 8, less the logarithms of the factors between. Like those below, it is for x > 0."""
    if not _are_many(x) or not 1e-290 < x.min() <= x.max() < 1e30:
        return special.gammaln(x)
    pair = x + 7
    pair *= x
    factors = pair.copy()
    for rise in (6, 4, 2):  # x (x + 7), then (x + 1) (x + 6), and so on
        pair += rise
        factors *= pair
    shifted = x + _SHIFT
    total = _series(shifted, _BERNOULLI / (_ORDERS * (_ORDERS - 1)))
    total -= 1
    total *= shifted
    total -= np.log(factors, out=factors)
    np.log(shifted, out=pair)
    shifted -= 0.5
    pair *= shifted
    total += pair
    total += _LOG_ROOT
    return total


def digamma(x: Floats) -> Floats:
    if np.size(x) < _FEWEST:
        return special.digamma(x)
    shift, coefficients = _digamma_series(x)
    shifted = x + shift
    total = np.log(shifted) - 0.5 / shifted - _series(shifted, coefficients)
    for step in range(shift):
        total -= 1 / (x + step)
    return total


def digamma_rise(count: Floats, x: Floats) -> Floats:
    """digamma(x + count) - digamma(x). Many are differenced term by term, so that single precision keeps its digits."""
    if np.size(x) < _FEWEST:
        x = np.asarray(x, float)
        high = count + x
        series = np.log1p(count / x) + count / (2 * x * high) + (1 / x**2 - 1 / high**2) / 12
        return np.where(x > LARGE, series, digamma(high) - digamma(x))
    shift, coefficients = _digamma_series(x)
    low = x + shift
    high, ratio = low + count, count / low
    total = np.log1p(ratio) + 0.5 * ratio / high + (_series(low, coefficients) - _series(high, coefficients))
    for step in range(shift):
        low = x + step
        total += count / (low + count) / low
    return total


def _digamma_series(x: Floats) -> tuple[int, Floats]:
    """Its shift and coefficients. Single precision is kept, and needs less of both."""
    shift, terms = (4, 2) if x.dtype == np.float32 else (_SHIFT, None)
    return shift, (_BERNOULLI / _ORDERS)[:terms]


def polygamma(order: int, x: Floats) -> Floats:
    """Of order 1 or 2."""
    shifted = x + _SHIFT
    series = _series(shifted, _BERNOULLI * (_ORDERS + 1) ** (order - 1))
    total = (1 + order / 2 / shifted + series) * (1 / shifted) ** order
    with np.errstate(divide="ignore", over="ignore"):
        for step in range(_SHIFT):
            inverse = 1 / (x + step)
            total += order * inverse * inverse**order
    return total if order == 1 else -total


def _series(x: Floats, coefficients: Floats) -> Floats:
    """In 1/x^2, from its first power."""
    power = np.square(1 / x)
    total: Floats = float(coefficients[-1]) * power
    for coefficient in coefficients[-2::-1].tolist():
        total += coefficient
        total *= power
    return total


def _are_many(x: Floats) -> bool:
    return np.size(x) >= _FEWEST and x.dtype == np.float64
