"""Group terms beside a Likelihood, in any family with one linear predictor for the mean.

Row i's linear predictor gains columns[:, i] @ effects[codes[i]] from each grouping. A level's standardised effects
are normal with covariance F F', for the grouping's F in `Parameters.factors`: see groups.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers, Mask
from bothways.design.design import Design
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model


@dataclass(frozen=True)
class GroupColumns:
    """One grouping's part of the linear predictor."""

    codes: Integers
    """(n,): each row's level."""
    columns: Floats
    """(p, n): the standardised columns of its effects."""
    levels: int

    @classmethod
    def of(cls, design: Design, index: int) -> "GroupColumns":
        codes = design.store.read(f"grouping{index}.codes").astype(np.intp)
        columns = np.ascontiguousarray(design.store.read(f"grouping{index}.effects").T)
        return cls(codes, columns, len(design.groupings[index].levels))

    @property
    def size(self) -> int:
        """How many effects a level has."""
        return len(self.columns)

    def restricted(self, rows: Mask | Integers | slice) -> "GroupColumns":
        return GroupColumns(self.codes[rows], self.columns[:, rows], self.levels)

    def shift(self, effects: Floats) -> Floats:
        """(..., levels, p) -> (..., n): what the effects add to each row's linear predictor."""
        total = effects[..., 0].take(self.codes, axis=-1) * self.columns[0]
        for index in range(1, self.size):
            total += effects[..., index].take(self.codes, axis=-1) * self.columns[index]
        return total

    def sums(self, values: Floats) -> Floats:
        """(..., n) -> (..., levels): the total over each level's rows."""
        totals = self._membership @ values.reshape(-1, len(self.codes)).T
        return totals.T.reshape(*values.shape[:-1], self.levels)

    @cached_property
    def _membership(self) -> sparse.csc_array:
        rows = len(self.codes)
        return sparse.csc_array((np.ones(rows), self.codes, np.arange(rows + 1)), shape=(self.levels, rows))


@dataclass(frozen=True)
class GroupedLikelihood:
    """The rows are independent given the effects."""

    likelihood: Likelihood
    """With the family's parameters free."""
    groupings: tuple[GroupColumns, ...]
    """In the order of the design's, so the largest comes first."""

    @classmethod
    def of(cls, model: Model) -> "GroupedLikelihood":
        groupings = (GroupColumns.of(model.design, index) for index in range(len(model.design.groupings)))
        return cls(Likelihood.of(model).freed(), tuple(groupings))

    def eta(self, points: Floats, effects: Sequence[Floats]) -> Floats:
        """(..., 1, n), from the likelihood's points and each grouping's effects (..., levels, p)."""
        eta = self.likelihood.eta(points)
        for grouping, own in zip(self.groupings, effects, strict=True):
            eta += grouping.shift(own)[..., None, :]
        return eta
