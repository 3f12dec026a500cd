"""A likelihood of censored times as one of counts, in the coordinates in which the log cumulative hazard is linear."""

from dataclasses import dataclass, replace

import numpy as np

from bothways.arrays import Floats
from bothways.families.poisson import Poisson
from bothways.model.likelihood import Likelihood
from bothways.numerics.target import Ellipsoid


@dataclass(frozen=True)
class PoissonForm:
    """The log-likelihood at (b, log scale) is that of `counts` at (b - origin, 1) / scale, less events * log scale."""

    counts: Likelihood
    origin: Floats
    """A point near the posterior. Far from it a small scale would make the columns cancel, and lose their digits."""
    events: float

    @classmethod
    def of(cls, likelihood: Likelihood, origin: Floats) -> "PoissonForm":
        """For a family that `is_poisson_in_status`, with a free and constant scale."""
        log_times, status = likelihood.y
        columns = np.vstack([-likelihood.z.T, log_times - likelihood.eta(origin)]).T
        counts = replace(likelihood, family=Poisson(), z=columns, y=status[None], offset=np.zeros(len(status)), free=())
        return cls(counts, origin, float(likelihood.weights @ status))

    def coefficients(self, points: Floats) -> Floats:
        """Of `counts`."""
        shifted = points - self.origin
        shifted[:, -1] = 1.0
        return shifted * np.exp(-points[:, -1:])

    def shape(self, factor: Floats) -> Ellipsoid:
        """What an ellipsoid about the origin becomes, to first order."""
        centre = self.coefficients(self.origin[None])[0]
        return Ellipsoid(centre, centre[-1] * np.r_[factor[:-1], -factor[-1:]])

    def scale_term(self, points: Floats) -> Floats:
        return -self.events * points[:, -1]

    def gradient(self, points: Floats) -> Floats:
        coefficients = self.coefficients(points)
        slopes = self.counts.gradient(coefficients)
        in_scale = -self.events - np.vecdot(slopes, coefficients)
        slopes *= coefficients[:, -1:]
        slopes[:, -1] = in_scale
        return slopes
