"""Profile-likelihood limits, as the extremes of a function where the deviance is within a cut-off of its least."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from bothways.arrays import Floats

_STEP = 1e-4
_SLACK = 1e-3
_BOX = 3.0
_MOST_ROUNDS = 10


def greatest(
    function: Callable[[Floats], tuple[Floats, Floats]],
    dimension: int,
    cutoff: float,
    nudge: float,
    tolerance: float,
    most_steps: int,
) -> tuple[float, bool]:
    """The greatest value, NaN if it is not found, and whether the deviance reaches the cut-off there.

    `function` gives, for points (batch, dimension), the deviance's rise and a smooth value. The rise should be about
    the squared distance from the origin. `nudge` moves the start off any plane of symmetry, which the search could
    not leave.
    """
    axes = np.eye(dimension)
    trials = np.r_[0 * axes[:1], axes, -axes]
    rises, values = function(trials)
    centre, scale = values[0], np.ptp(values)
    if not scale > 0:
        return np.nan, False

    @lru_cache(maxsize=2)
    def at(point: tuple[float, ...]) -> tuple[Floats, Floats]:
        """What to minimise and what to keep positive, and their gradients. asinh tames a long tail."""
        with np.errstate(all="ignore"):
            rise, value = function(np.array(point) + _STEP * trials)
        both = np.nan_to_num([-np.arcsinh((value - centre) / scale), (cutoff - rise) / cutoff], nan=-1e6)
        ahead, behind = np.split(both[:, 1:], 2, axis=1)
        return both[:, 0], (ahead - behind) / (2 * _STEP)

    # A long step could reach where the arithmetic fails, so each round keeps to a box about its start.
    start = trials[np.argmax(np.where(rises < cutoff, values, -np.inf))] + nudge
    for _ in range(_MOST_ROUNDS):
        found = minimize(
            lambda point: at(tuple(point))[0][0],
            start,
            jac=lambda point: at(tuple(point))[1][0].copy(),
            bounds=np.c_[start - _BOX, start + _BOX],
            constraints={"type": "ineq", "fun": lambda z: at(tuple(z))[0][1], "jac": lambda z: at(tuple(z))[1][1]},
            method="SLSQP",
            options={"ftol": tolerance, "maxiter": most_steps},
        )
        if found.success and np.abs(found.x - start).max() < 0.99 * _BOX:
            (rise,), (value,) = function(found.x[None])
            return float(value), bool(rise > cutoff - _SLACK)
        start = found.x
    return np.nan, False
