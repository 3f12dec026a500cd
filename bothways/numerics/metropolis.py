"""Metropolis steps for a few of a Gibbs sampler's coordinates, whose density changes from one sweep to the next."""

from collections.abc import Callable

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.numerics.independence import Proposal
from bothways.numerics.optimise import minimise
from bothways.numerics.scales import accepts
from bothways.numerics.target import Ellipsoid

_DEGREES = 6
_NEAR = 3.0  # sds

Density = Callable[[Floats], Floats]
"""Points (candidate, chain, coordinate) -> their log density (candidate, chain)."""
Move = Callable[[Density, Floats], None]
"""Changes points (chain, coordinate) in place."""


class Metropolis:
    def __init__(self, which: Integers, rng: np.random.Generator) -> None:
        self.which, self.rng = which, rng
        self.shape = Ellipsoid(np.zeros(len(which)), np.eye(len(which)))
        """Of the proposals."""

    def climb(self, density: Density, points: Floats) -> None:
        """A single chain goes to the mode, whose curvature gives the shape."""
        mode = minimise(lambda some: -density(self._placed(points, some[:, None]))[:, 0], points[:, self.which])
        self.shape = Ellipsoid.at_mode(mode.point, mode.hessian)
        points[:, self.which] = mode.point

    def is_near(self, point: Floats) -> bool:
        return bool(np.abs(np.linalg.solve(self.shape.factor, point[self.which] - self.shape.centre)).max() < _NEAR)

    def move(self, density: Density, points: Floats) -> None:
        """One step of a random walk, and then an independent one for each coordinate. One call weighs them all."""
        values, proposal = points[:, self.which], Proposal((self.shape,), _DEGREES)
        chains, size = values.shape
        walked = values + self.rng.standard_normal(values.shape) @ self.shape.factor.T * 2 / size**0.5
        candidates = np.concatenate([values, walked, proposal.draw(size * chains, self.rng)[0]])
        log_proposal = proposal.log_parts(candidates).reshape(-1, chains)
        offers = self._placed(points, candidates.reshape(-1, chains, size))
        densities, each = density(offers), np.arange(chains)
        held, weights = accepts(densities[1] - densities[0], self.rng).astype(int), densities - log_proposal
        for offered in range(2, len(offers)):
            held[accepts(weights[offered] - weights[held, each], self.rng)] = offered
        points[:] = offers[held, each]

    def _placed(self, points: Floats, values: Floats) -> Floats:
        found = np.repeat(points[None], len(values), axis=0)
        found[:, :, self.which] = values
        return found
