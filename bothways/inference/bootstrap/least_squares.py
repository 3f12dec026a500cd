"""Least squares and two-stage least squares under many sets of weights, from each unit's sums of products."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bothways.arrays import Floats, inverse_triangle
from bothways.design.long_matrix import Long, by_blocks, cross, empty, times
from bothways.design.stages import Stages
from bothways.inference.bootstrap.problem import Problem, Run, Solver
from bothways.inference.bootstrap.weights import Units
from bothways.inference.solution import Wald
from bothways.model.parameters import Parameters
from bothways.results import Solving

_MOST_SUMS = 1 << 25


@dataclass(frozen=True)
class Equations:
    """The move d solves z'M(score - weights * x d) = 0 for multipliers M, or comes nearest as 2SLS measures it."""

    units: Units
    x: Long
    instruments: Long | None
    """z, if it is not x."""
    weights: Floats
    score: Floats
    """The weights times the residuals."""

    @property
    def z(self) -> Long:
        return self.x if self.instruments is None else self.instruments

    @property
    def _width(self) -> int:
        """Of `_right`."""
        return self.x.shape[1] + 1 + (0 if self.instruments is None else self.z.shape[1])

    @cached_property
    def _right(self) -> Long:
        """x, the residuals and any instruments, all weighted."""

        def block(rows: slice) -> Floats:
            x, weights = self.x[rows], self.weights[rows, None]
            return np.c_[
                x * weights, self.score[rows], x[:, :0] if self.instruments is None else self.z[rows] * weights
            ]

        return by_blocks(len(self.x), block)

    @property
    def _has_room(self) -> bool:
        return self.units.count * self.z.shape[1] * self._width <= _MOST_SUMS

    @cached_property
    def _sums(self) -> Floats:
        """(unit, entry of z' `_right`)."""

        def products(index: int, rows: slice) -> Floats:
            return np.multiply(self._right[rows], self.z[rows, index][:, None], order="C")

        sums = np.empty((self.units.count, self.z.shape[1], self._width))
        for index in range(self.z.shape[1]):
            sums[:, index] = self.units.sums(self._width, partial(products, index))
        return sums.reshape(len(sums), -1)

    def solve(self, multipliers: Floats) -> Floats:
        size = self.x.shape[1]
        if self._has_room:
            sums = (multipliers @ self._sums).reshape(len(multipliers), self.z.shape[1], self._width)
        else:
            sums = np.array([cross(self.z, own[self.units.of_rows], self._right) for own in multipliers])
        if self.instruments is not None:
            whitened = np.linalg.solve(np.linalg.cholesky(sums[:, :, size + 1 :]), sums[:, :, : size + 1])
            sums = whitened[:, :, :size].mT @ whitened
        return np.linalg.solve(sums[:, :, :size], sums[:, :, size:])[:, :, 0]

    def solver(self, name: Solving) -> Solver:
        products = self.z.shape[1] * self._width
        count = self.units.count if self._has_room else len(self.x)
        cost = count * (10 + products / 10) + products * self.z.shape[1] / 10
        return Solver(name, cost, max(self.units.count // 8, products), self.solve)

    @cached_property
    def first_stage(self) -> Floats:
        """The coefficients of x on the instruments."""
        return np.linalg.solve(cross(self.z, self.weights), cross(self.z, self.weights, self.x))

    @cached_property
    def fitted(self) -> Long:
        """What the instruments predict of x."""
        return self.x if self.instruments is None else times(self.instruments, self.first_stage)

    def problem(self, wald: Wald, to_working: Floats) -> Problem:
        """`wald` has the estimate, from which the residuals are."""

        def unpack(moves: Floats) -> Parameters:
            further = {name: np.repeat(value, len(moves)) for name, value in wald.parameters.further.items()}
            return replace(wald.parameters, coefficients=wald.centre + moves @ to_working.T, further=further)

        bread = np.linalg.inv(cross(self.fitted, self.weights))
        influence = self.units.sums(len(bread), lambda rows: self.fitted[rows] * self.score[rows, None]) @ bread
        run = Run(slice(0, self.x.shape[1]), self.fitted, self.weights)
        return Problem(unpack, to_working, influence, [run], [self.solver("exact")])


def least_squares(wald: Wald, units: Units, basis: Floats) -> Equations:
    """In the working columns times `basis`."""
    design, origin = wald.model.design, wald.model.reduction.origin
    x, residuals = empty(design.rows, basis.shape[1]), np.empty(design.rows)
    for block in design.blocks():
        x[block.rows] = block.x @ basis
        residuals[block.rows] = block.y - origin[0] - block.offset - block.x @ (wald.centre - origin)
    weights = design.vector("weights", 1.0)
    return Equations(units, x, None, weights, weights * residuals)


def instrument_basis(stages: Stages) -> Floats:
    """In it the controls and instruments are orthonormal. Absorbed effects take the place of the intercept."""
    basis = inverse_triangle(stages.factor[: stages.exogenous, : stages.exogenous])
    return basis[:, 1:] if stages.design.outline.absorbed else basis


def with_instruments(equations: Equations, stages: Stages) -> Equations:
    basis = instrument_basis(stages)
    weighted = np.concatenate([rows[:, : stages.exogenous] @ basis for rows, _ in stages.blocks()])
    return replace(equations, instruments=weighted / np.sqrt(equations.weights)[:, None])
