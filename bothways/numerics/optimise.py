"""Optimisers: Newton's method for a log density with derivatives, and a trust region for a function without them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from bothways import progress
from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.numerics.target import Target, safe_log_density

Batched = Callable[[Floats], Floats]
"""Points (batch, d) -> values (batch, ...)."""
_STEP = 1e-3
_MOST_ITERATIONS = 200
_SETTLED = 2e-7  # a step too short to change the Hessian
_QUADRATIC = 1e-6  # a decrement below which rounding could hide a step's gain


@dataclass(frozen=True)
class Minimum:
    point: Floats
    value: float
    hessian: Floats
    converged: bool

    @property
    def factor(self) -> Floats:
        """Of the inverse Hessian, leaving out any direction in which the function is flat."""
        curvatures, axes = np.linalg.eigh(self.hessian)
        return axes / np.sqrt(np.where(curvatures > 1e-7, curvatures, np.inf))


def jacobian(function: Batched, point: Floats, step: float = 1e-4) -> Floats:
    """(d, ...), by central differences."""
    shifts = step * np.eye(len(point))
    values = function(np.r_[point + shifts, point - shifts])
    return (values[: len(point)] - values[len(point) :]) / (2 * step)


def minimise(function: Batched, starts: Floats) -> Minimum:
    """With derivatives by differences."""
    return minimise_from(partial(_derivatives, function), starts)


def minimise_from(derivatives: Callable[[Floats], tuple[float, Floats, Floats]], starts: Floats) -> Minimum:
    """A trust-region Newton search from each start, given a negative log density with its gradient and Hessian."""

    @lru_cache(maxsize=4)
    def at(point: tuple[float, ...]) -> tuple[float, Floats, Floats]:
        progress.report("optimiser step", at.cache_info().misses)
        return derivatives(np.array(point))

    def slope_unless_settled(point: Floats) -> Floats:
        """SciPy's only test is of the gradient's size, which says little where the curvature is great."""
        _, slope, hessian = at(tuple(point))
        curvatures, axes = np.linalg.eigh(hessian)
        is_settled = np.all(
            np.abs(slope @ axes) < np.minimum(_SETTLED * curvatures, 1e-6 * np.sqrt(np.abs(curvatures)))
        )
        return 0 * slope if is_settled else slope

    found = []
    for start in starts:
        point = minimize(
            lambda x: at(tuple(x))[0],
            start,
            jac=slope_unless_settled,
            hess=lambda x: at(tuple(x))[2],
            method="trust-exact",
            options={"gtol": 1e-7, "maxiter": 200, "max_trust_radius": 3.0},
        ).x
        value, slope, hessian = at(tuple(point))
        curvatures, axes = np.linalg.eigh(hessian)
        # SciPy's flag trips on rounding noise, so convergence is judged by what a further step could gain.
        gain = np.sum((slope @ axes) ** 2 / np.maximum(curvatures, 1e-3))
        found.append(Minimum(point, value, hessian, bool(gain < 1e-7 and curvatures[0] > -1e-2 and np.isfinite(value))))
    least = min(minimum.value for minimum in found)
    return min(found, key=lambda minimum: (minimum.value > least + 1e-6, not minimum.converged))


def _derivatives(function: Batched, point: Floats) -> tuple[float, Floats, Floats]:
    d = len(point)
    first, second = np.triu_indices(d, 1)
    shifts = _STEP * np.r_[np.eye(d), 2 * np.eye(d), np.eye(d)[first] + np.eye(d)[second]]
    with np.errstate(all="ignore"):
        values = function(np.r_[point[None], point + shifts, point - shifts])
    if not np.isfinite(values).all():
        return np.inf, np.zeros(d), np.eye(d)
    ahead, behind = np.split(values[1:] - values[0], 2)
    slopes, curvatures = (ahead - behind) / (2 * _STEP), (ahead + behind) / _STEP**2
    hessian = np.diag(curvatures[:d])
    hessian[first, second] = hessian[second, first] = (curvatures[2 * d :] - curvatures[first] - curvatures[second]) / 2
    return float(values[0]), (8 * slopes[:d] - slopes[d : 2 * d]) / 6, hessian


@dataclass(frozen=True)
class Maximum:
    point: Floats
    factor: Floats
    """Upper triangular; factor factor' is the inverse curvature."""
    converged: bool
    last_step: Floats


def maximise(
    target: Target,
    curvature_root: Callable[[Floats], Floats],
    start: Floats,
    tolerance: float,
    allowed_step: Callable[[Floats, Floats], Floats | None],
) -> Maximum:
    """It stops when Newton's decrement, twice the log density still to gain, is below the tolerance.

    `allowed_step` may shorten a step from a point, or end the search with None.
    """
    point = start
    value = safe_log_density(target, point[None])[0]
    for iteration in range(_MOST_ITERATIONS):
        progress.report("Newton step", iteration + 1)
        factor = inverse_triangle(curvature_root(point))
        scaled = target.gradient(point[None])[0] @ factor
        decrement = scaled @ scaled
        step = allowed_step(point, factor @ scaled)
        if step is None:
            break
        if decrement < tolerance:
            return Maximum(point + step, factor, True, step)
        least = value - 1e-12 * abs(value) - (_QUADRATIC if decrement < _QUADRATIC else 0.0)
        for _ in range(100):
            reached = safe_log_density(target, (point + step)[None])[0]
            if reached >= least:
                break
            step = step / 2
        else:
            break
        point, value = point + step, reached
    return Maximum(point, factor, False, np.zeros_like(point))


def positive_root(curvature: Floats) -> tuple[Floats, bool]:
    """An upper Cholesky factor, and whether it exists without changing any eigenvalue.

    A negative one has its sign turned, so that the step still climbs, and a tiny one is raised to just above rounding.
    """
    if not np.isfinite(curvature).all():
        raise FloatingPointError("the curvature is not finite")
    upper, failed = lapack.dpotrf(curvature)
    if not failed and np.diag(upper).min() > 1e-40 and lapack.dpocon(upper, np.linalg.norm(curvature, 1))[0] > 1e-10:
        return upper, True
    values, axes = np.linalg.eigh(curvature)
    floor = max(values[-1] * 1e-15, 1e-100)
    return triangle(np.sqrt(np.maximum(np.abs(values), floor))[:, None] * axes.T), bool(values[0] > 100 * floor)
