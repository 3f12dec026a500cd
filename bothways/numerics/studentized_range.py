"""The studentized range, by the trapezoid rule. SciPy's takes 0.1 s a quantile, and overflows at small df."""

from functools import cache

import numpy as np
from scipy.special import chdtri, ndtr

from bothways.arrays import Floats

_Z = np.linspace(-9, 9, 121)


def range_tail(q: float, means: int, df: float) -> float:
    """P(range of `means` standard normals > q s), where df s^2 is chi-squared."""
    scales, weights = _scales(df)
    # With the greatest at z, the others all lie below it, but not all within q s.
    below = ndtr(_Z)
    with np.errstate(divide="ignore"):
        some_outside = -np.expm1((means - 1) * np.log1p(-np.minimum(ndtr(_Z - q * scales[:, None]) / below, 1.0)))
    greatest = np.exp(-(_Z**2) / 2) * below ** (means - 1)
    return float(weights @ some_outside @ greatest / greatest.sum())


@cache
def range_quantile(level: float, means: int, df: float) -> float:
    from scipy.optimize import brentq  # slow to import and seldom needed

    return float(np.exp(brentq(lambda log_q: range_tail(np.exp(log_q), means, df) - (1 - level), -30, 200)))


def _scales(df: float) -> tuple[Floats, Floats]:
    """Nodes evenly spaced in log s, and their weights."""
    if df > 1e9:
        return np.ones(1), np.ones(1)
    low, high = np.log(np.maximum(chdtri(df, [1 - 1e-15, 1e-15]), 1e-200) / df) / 2
    logs = np.linspace(low, high, max(60, int((high - low) * 10)))
    weights = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), weights / weights.sum()
