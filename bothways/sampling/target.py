"""What the general kernels need to know of a posterior."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bothways.arrays import Floats


class Target(Protocol):
    """Points are rows of an array, so that all chains cost one matrix product."""

    def log_density(self, points: Floats) -> Floats: ...
    def gradient(self, points: Floats) -> Floats: ...


@dataclass(frozen=True)
class Ellipsoid:
    """A rough location and shape: the covariance is factor factor', with factor upper triangular."""

    centre: Floats
    factor: Floats


def safe_log_density(target: Target, points: Floats) -> Floats:
    """Minus infinity wherever the arithmetic overflows."""
    with np.errstate(all="ignore"):
        values = target.log_density(points)
    return np.where(np.isfinite(values), values, -np.inf)
