"""What the general kernels need to know of a posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bothways.arrays import Floats, triangle


class Target(Protocol):
    """Points are rows of an array, so that all chains cost one matrix product."""

    def log_density(self, points: Floats) -> Floats: ...
    def gradient(self, points: Floats) -> Floats: ...


Approximation = Callable[[Floats], tuple[Floats, Floats]]
"""Points -> a quick approximation to the log density, and a proven bound on its error."""
Gradient = Callable[[Floats], Floats]
"""Points -> an approximation to the gradient."""


@dataclass(frozen=True)
class Ellipsoid:
    """A rough location and shape: the covariance is factor factor', with factor upper triangular."""

    centre: Floats
    factor: Floats

    @classmethod
    def at_mode(cls, mode: Floats, curvature: Floats) -> "Ellipsoid":
        """For parameters on a log scale, whose sd is taken to be at most about 3."""
        curvatures, axes = np.linalg.eigh(curvature)
        root = triangle(np.sqrt(np.maximum(curvatures, 0.1))[:, None] * axes.T)
        return cls(mode, np.triu(np.linalg.inv(root)))

    def points(self, standard: Floats) -> Floats:
        return self.centre + standard @ self.factor.T


GradientIn = Callable[[Ellipsoid], Gradient]
"""The gradient in the coordinates in which a shape is a unit sphere."""


def safe_log_density(target: Target, points: Floats) -> Floats:
    """Minus infinity wherever the arithmetic overflows."""
    with np.errstate(all="ignore"):
        values = target.log_density(points)
    return np.where(np.isfinite(values), values, -np.inf)


def standard_gradient(target: Target, shape: Ellipsoid) -> Gradient:
    return lambda standard: target.gradient(shape.points(standard)) @ shape.factor
