"""A normalising constant by bridge sampling (Meng and Wong, 1996) between the draws and a normal fitted to them."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit

from bothways.arrays import Floats, triangle
from bothways.assessment.criticism.unavailable import UnavailableError, require_finite
from bothways.sampling import diagnostics

_GREATEST_ERROR = 0.25  # beyond it the two hardly overlap, and the error's own estimate fails


def bridge(
    log_density: Callable[[Floats], Floats], points: Floats, count: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The log integral and its Monte Carlo error. `points` is (step, chain, dimension).

    The normal is fitted to the first half of each chain, and about `count` of the other draws are used.
    """
    size = points.shape[2]
    early, late = np.array_split(points, 2)
    early, late = early.reshape(-1, size), late[:, : max(count // 25, 1)]
    late = late[:: -(-len(late) * late.shape[1] // count)]
    centre = early.mean(axis=0)
    upper = triangle(early - centre) / np.sqrt(len(early) - 1)

    def log_ratios(standard: Floats) -> Floats:
        normal = -(np.sum(standard**2, axis=1) + size * np.log(2 * np.pi)) / 2 - np.log(np.diag(upper)).sum()
        return log_density(centre + standard @ upper) - normal

    own = log_ratios(solve_triangular(upper, (late.reshape(-1, size) - centre).T, trans="T").T)
    other = np.nan_to_num(log_ratios(rng.standard_normal((len(own), size))), nan=-np.inf)
    require_finite(own)
    shift = np.median(own)
    own, other = own - shift, other - shift

    def imbalance(at: float) -> float:
        return float(expit(other - at).mean() - expit(at - own).mean())

    if not imbalance(-1e4) > 0 > imbalance(1e4):
        raise UnavailableError("bridge sampling was too imprecise")
    value = brentq(imbalance, -1e4, 1e4, xtol=1e-12)
    first, second = expit(value - own), expit(other - value)
    chained = diagnostics.moments(first.reshape(late.shape[:2]).T[None])["mcse"][0]
    error = float(np.hypot(chained / first.mean(), second.std() / np.sqrt(len(second)) / second.mean()))
    if not error < _GREATEST_ERROR:
        raise UnavailableError("bridge sampling was too imprecise")
    return float(value + shift), error
