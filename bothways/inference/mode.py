"""The mode of a likelihood times a normal prior, by Newton's method with step halving."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bothways import progress
from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.inference.likelihood import Likelihood
from bothways.sampling.target import safe_log_density

_MOST_ITERATIONS = 200
_DECREMENT = 1e-12  # twice the log density still to gain


@dataclass(frozen=True)
class Posterior:
    """The prior's log density is -|root theta - pull|^2 / 2; without rows in `root` it is flat."""

    likelihood: Likelihood
    root: Floats
    pull: Floats

    @classmethod
    def flat(cls, likelihood: Likelihood) -> "Posterior":
        return cls(likelihood, np.zeros((0, likelihood.dimension)), np.zeros(0))

    def log_density(self, points: Floats) -> Floats:
        return self.likelihood.log_density(points) - 0.5 * np.sum((points @ self.root.T - self.pull) ** 2, axis=1)

    def gradient(self, points: Floats) -> Floats:
        return self.likelihood.gradient(points) - (points @ self.root.T - self.pull) @ self.root


@dataclass(frozen=True)
class Mode:
    theta: Floats
    factor: Floats
    """Upper triangular; factor factor' is the inverse curvature."""
    converged: bool
    settled: bool
    """Whether the fitted values have stopped moving too. Under separation they never do."""


def find_mode(posterior: Posterior, guess: Floats | None = None) -> Mode:
    likelihood = posterior.likelihood
    tolerance = _DECREMENT * min(likelihood.weights.min(), 1.0)
    starts = np.array([likelihood.start(), *([] if guess is None else [guess])])
    values = safe_log_density(posterior, starts)
    theta, value = starts[values.argmax()], values.max()
    for iteration in range(_MOST_ITERATIONS):
        progress.report("Newton step", iteration + 1)
        root, regular = _root(likelihood.information(theta))
        factor = inverse_triangle(triangle(root, posterior.root) if len(posterior.root) else root)
        scaled = posterior.gradient(theta[None])[0] @ factor
        step = factor @ scaled
        if scaled @ scaled < tolerance:
            movement = np.abs(likelihood.eta(step) - likelihood.offset).max()
            return Mode(theta + step, factor, True, bool(movement < 1e-3 and regular))
        for _ in range(100):
            reached = safe_log_density(posterior, (theta + step)[None])[0]
            if reached >= value - 1e-12 * abs(value):  # near the top, rounding hides the gain
                break
            step /= 2
        else:
            break
        theta, value = theta + step, reached
    return Mode(theta, factor, False, False)


def _root(information: Floats) -> tuple[Floats, bool]:
    """An upper Cholesky factor, and whether it exists without raising any curvature to just above rounding."""
    upper, failed = lapack.dpotrf(information)
    if not failed and np.diag(upper).min() > 1e-40 and lapack.dpocon(upper, np.linalg.norm(information, 1))[0] > 1e-10:
        return upper, True
    curvatures, axes = np.linalg.eigh(information)
    floor = max(curvatures[-1] * 1e-15, 1e-100)
    return triangle(np.sqrt(np.maximum(curvatures, floor))[:, None] * axes.T), bool(curvatures[0] > 100 * floor)
