"""A prior that is normal given its scales, as a quadratic form for each chain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.numerics.gaussian_block import GaussianBlock
from bothways.numerics.scales import Scales


@dataclass(frozen=True)
class ScaledPrior:
    """With normal errors. States are those of the `scales`."""

    rows: Floats
    """They standardise (theta, -1)."""
    scales: Scales

    @cached_property
    def _is_diagonal(self) -> bool:
        return np.array_equal(self.rows, np.eye(*self.rows.shape))

    def form(self, state: Floats) -> Floats:
        precisions = row_precisions(self.scales, state, len(self.rows))
        return diagonal_form(precisions) if self._is_diagonal else (self.rows.T * precisions[:, None]) @ self.rows

    def integrated(self, data: Floats, log_sigma: Floats, state: Floats) -> tuple[Floats, GaussianBlock]:
        """The state's log density with theta integrated out, and theta's distribution. `data` is the data's form."""
        variance = np.exp(2 * log_sigma)
        block = GaussianBlock(data + variance[:, None, None] * self.form(state))
        twice = np.log(self.scales.precisions(state)).sum(axis=1) - block.log_pivots.sum(axis=1)
        return (twice - block.misfit / variance) / 2 + self.scales.log_density(state, log_sigma), block

    def updated(self, state: Floats, theta: Floats, log_sigma: Floats, rng: np.random.Generator) -> Floats:
        values = theta @ self.rows[:, :-1].T - self.rows[:, -1]
        return self.scales.updated(state, values[:, self.scales.rows], log_sigma, rng)


def row_precisions(scales: Scales, state: Floats, rows: int) -> Floats:
    """A row without a scale has 1."""
    precisions = np.ones((len(state), rows))
    precisions[:, scales.rows] = scales.precisions(state)
    return precisions


def diagonal_form(precisions: Floats) -> Floats:
    """(chain, k) -> the quadratic form in (values, -1)."""
    chains, k = precisions.shape
    gram = np.zeros((chains, (k + 1) ** 2))
    gram[:, : -1 : k + 2] = precisions
    return gram.reshape(chains, k + 1, k + 1)
