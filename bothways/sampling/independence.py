"""Independence Metropolis from a multivariate t: very fast, and right only where its weights are even."""

import numpy as np

from bothways import progress
from bothways.arrays import Floats, triangle
from bothways.sampling.target import Ellipsoid, Target, safe_log_density

PILOT_DRAWS = 2000


class IndependenceKernel:
    name = "Independence Metropolis"
    chains = 8
    warmup = 0  # the chains start from the pilot, resampled by weight
    default_cap = 1_000_000
    divergences = None

    def __init__(self, target: Target, shape: Ellipsoid, degrees: float, rng: np.random.Generator) -> None:
        self.target, self.shape, self.rng = target, shape, rng
        self.dimension, self.degrees = len(shape.centre), degrees
        self.log_weights: list[Floats] = []
        self.accepted = self.proposed = 0
        batches = []
        for done in range(0, PILOT_DRAWS, 250):
            progress.report("pilot draw", done, PILOT_DRAWS)
            batches.append(self._propose(250))
        self.pilot = np.concatenate(batches), np.concatenate(self.log_weights)
        self.points, self.weights = self.resample(self.chains)
        self.unused = self.pilot  # proposals do not depend on the chains, so the pilot's serve first
        self.draws_per_ess = 1.3 / max(self.efficiency, 0.1) ** 2

    @property
    def efficiency(self) -> float:
        """(sum w)^2 / (S sum w^2) over all proposals so far."""
        return float(1 / np.mean(_relative(np.concatenate(self.log_weights)) ** 2))

    @property
    def greatest_weight(self) -> float:
        """Over the mean weight."""
        return float(_relative(np.concatenate(self.log_weights)).max())

    def fitted_shape(self) -> Ellipsoid:
        """The pilot's weighted mean and covariance, with a little of the old shape to keep it regular."""
        points, weights = self.pilot[0], _relative(self.pilot[1]) / len(self.pilot[0])
        centre = weights @ points
        spread = (points - centre) * np.sqrt(weights)[:, None]
        root = triangle(spread[:, ::-1], 0.2 * self.shape.factor.T[:, ::-1])
        return Ellipsoid(centre, root.T[::-1, ::-1])

    @property
    def acceptance(self) -> float:
        return self.accepted / self.proposed

    def resample(self, count: int) -> tuple[Floats, Floats]:
        """Distinct pilot points, chosen by weight, and their log weights."""
        points, log_weights = self.pilot
        chosen = np.argsort(-(log_weights + self.rng.gumbel(size=len(points))), kind="stable")[:count]
        return points[chosen], log_weights[chosen]

    def advance(self, steps: int) -> Floats:
        spare_points, spare_weights = (part[: steps * self.chains] for part in self.unused)
        self.unused = self.unused[0][len(spare_points) :], self.unused[1][len(spare_points) :]
        points = np.concatenate([self.points, spare_points, self._propose(steps * self.chains - len(spare_points))])
        weights = np.concatenate([self.weights, spare_weights, self.log_weights[-1]])
        index = np.arange(len(points)).reshape(steps + 1, self.chains)
        hurdles = (weights[self.chains :] + self.rng.standard_exponential(steps * self.chains)).reshape(steps, -1)
        for step in range(steps):
            index[step + 1] = np.where(hurdles[step] > weights[index[step]], index[step + 1], index[step])
        self.accepted += int(np.sum(index[1:] != index[:-1]))
        self.proposed += steps * self.chains
        self.points, self.weights = points[index[-1]], weights[index[-1]]
        return points[index[1:]]

    def _propose(self, count: int) -> Floats:
        standard = self.rng.standard_normal((count, self.dimension))
        standard *= np.sqrt(self.degrees / self.rng.chisquare(self.degrees, count))[:, None]
        points = self.shape.centre + standard @ self.shape.factor.T
        log_proposal = -(self.degrees + self.dimension) / 2 * np.log1p(np.sum(standard**2, axis=1) / self.degrees)
        self.log_weights.append(safe_log_density(self.target, points) - log_proposal if count else log_proposal)
        return points


def _relative(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.mean()
