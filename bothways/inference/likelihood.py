"""A generalised linear model's log-likelihood, for many coefficient vectors at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from tempfile import TemporaryFile

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.data.design import Design
from bothways.families import Dispersed, Family, family_of

_CACHED_CELLS = 1 << 15  # linear predictors computed at a time
_MOST_CELLS_IN_MEMORY = 1 << 26


@dataclass(frozen=True)
class Likelihood:
    """A coefficient vector theta holds one run of k numbers for each of the m linear predictors."""

    family: Family
    z: Floats
    """(n, k), well conditioned."""
    y: Floats
    offset: Floats
    weights: Floats

    @classmethod
    def of(cls, design: Design, basis: Floats) -> "Likelihood":
        """In coordinates theta for which the working coefficients are basis @ theta."""
        shape = (design.rows, basis.shape[1])
        on_disk = shape[0] * shape[1] > _MOST_CELLS_IN_MEMORY
        z = np.memmap(TemporaryFile(), float, "w+", shape=shape, order="F") if on_disk else np.empty(shape, order="F")  # noqa: SIM115
        start = 0
        for block in design.blocks():
            z[start : start + len(block.x)] = block.x @ basis
            start += len(block.x)
        family = family_of(design.family, design.link)
        y = family.encode(design.store.read("y"), len(design.outcomes))
        return cls(family, np.asarray(z), y, design.vector("offset", 0.0), design.vector("weights", 1.0))

    @property
    def dimension(self) -> int:
        return len(self.y) * self.z.shape[1]

    @cached_property
    def has_offset(self) -> bool:
        return bool(self.offset.any())

    @cached_property
    def has_weights(self) -> bool:
        return bool(np.any(self.weights != 1))

    def restricted(self, rows: Mask | slice, basis: Floats) -> "Likelihood":
        return Likelihood(self.family, self.z[rows] @ basis, self.y[:, rows], self.offset[rows], self.weights[rows])

    def padded(self, columns: int) -> "Likelihood":
        """With further coefficients that have no effect."""
        return replace(self, z=np.pad(self.z, ((0, 0), (0, columns))))

    def intercept_only(self) -> "Likelihood":
        return replace(self, z=np.ones((len(self.z), 1)))

    def start(self) -> Floats:
        """Least squares on the link scale, given that the columns are orthonormal under the mean weights."""
        return ((self.family.start(self.y) - self.offset) * self.weights / self.weights.sum() @ self.z).ravel()

    def eta(self, theta: Floats, rows: slice = slice(None)) -> Floats:
        """(..., m, rows)."""
        flat = theta.reshape(-1, self.z.shape[1]) @ self.z[rows].T
        if self.has_offset:
            flat += self.offset[rows]
        return flat.reshape(*theta.shape[:-1], len(self.y), -1)

    def log_density(self, points: Floats) -> Floats:
        total = np.zeros(len(points))
        for some, rows in self.tiles(len(points)):
            weights = self.weights[rows] if self.has_weights else None
            total[some] += self._family_for(some).total(self.y[:, rows], self.eta(points[some], rows), weights)
        return total

    def gradient(self, points: Floats) -> Floats:
        total = np.zeros(points.shape, self.z.dtype)
        for some, rows in self.tiles(len(points)):
            score = self._family_for(some).score(self.y[:, rows], self.eta(points[some], rows))
            if self.has_weights:
                score *= self.weights[rows]
            total[some] += (score.reshape(-1, score.shape[-1]) @ self.z[rows]).reshape(len(score), -1)
        return total

    def information(self, theta: Floats, expected: bool = False) -> Floats:
        total = np.zeros((self.dimension, self.dimension))
        for rows in self.row_blocks():
            eta = self.eta(theta, rows)
            curvature = self.family.information(eta) if expected else self.family.curvature(self.y[:, rows], eta)
            total += self.gram(rows, curvature * self.weights[rows])
        return total

    def gram(self, rows: slice, middle: Floats) -> Floats:
        """The sum of middle (m, m, rows), which is symmetric, Kronecker z z'."""
        z, m, k = self.z[rows], len(self.y), self.z.shape[1]
        total = np.empty((m, k, m, k))
        for one, other in combinations_with_replacement(range(m), 2):
            total[one, :, other] = (z.T * middle[one, other]) @ z
            total[other, :, one] = total[one, :, other].T
        return total.reshape(m * k, m * k)

    def _family_for(self, some: slice) -> Family:
        """A dispersion parameter may have one value for each point."""
        family = self.family
        return (
            type(family)(family.parameter[some])
            if isinstance(family, Dispersed) and np.ndim(family.parameter)
            else family
        )

    def row_blocks(self, size: int = 4096) -> Iterator[slice]:
        return (slice(start, start + size) for start in range(0, len(self.z), size))

    def tiles(self, count: int) -> list[tuple[slice, slice]]:
        return _tiles(count, len(self.z), _CACHED_CELLS // len(self.y))


@lru_cache(64)
def _tiles(count: int, rows: int, cells: int) -> list[tuple[slice, slice]]:
    """Points by rows, in pieces that stay in the processor's cache."""
    points = min(count, max(cells // rows, 64))
    height = max(cells // points, 64)
    return [
        (slice(i, i + points), slice(j, j + height)) for i in range(0, count, points) for j in range(0, rows, height)
    ]
