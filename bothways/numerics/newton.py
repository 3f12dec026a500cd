"""The maximum of a smooth log density, by Newton's method with step halving."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bothways import progress
from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.sampling.target import Target, safe_log_density

_MOST_ITERATIONS = 200
_QUADRATIC = 1e-6  # a decrement below which rounding could hide a step's gain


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
