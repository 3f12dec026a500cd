"""Takes the effects of several sets of levels out of a column by weighted least squares, with no dummy columns.

The set with the most levels is eliminated exactly, by its means. That leaves one equation for each level of the
others, which level_equations.py solves. The solution is refined against the rows until it no longer changes them.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.level_equations import LevelEquations, NotConvergedError
from bothways.reading.passes import row_blocks

_TOLERANCE = 1e-10  # of what is left of the column
_ROUNDING = 1e-15  # of the column as it came
_MOST_SWEEPS = 100
_MOST_WIDENED = 1 << 22  # rows whose codes, if used again and again, take NumPy's own larger type of index


class Projection:
    def __init__(self, codes: Sequence[Integers], weights: Floats | None = None) -> None:
        """Each set's codes count from 0. No weights means that all are 1."""
        self.codes = sorted(codes, key=np.max, reverse=True)
        self.weights = weights
        self.is_hard = False

    @cached_property
    def equations(self) -> LevelEquations:
        return LevelEquations(self.codes, self.weights, self.is_hard)

    def under(self, weights: Floats) -> "Projection":
        """The same levels with other weights."""
        if len(weights) <= _MOST_WIDENED:
            self.codes = [np.asarray(own, np.intp) for own in self.codes]
        other = Projection(self.codes, weights)
        other.is_hard = self.equations.is_hard if "equations" in vars(self) else self.is_hard
        return other

    def residuals(self, columns: Floats) -> Floats:
        """Of (rows,) or (rows, k). Residuals under other weights give the same answer, and are a warm start."""
        result = np.array(columns, float, order="F")
        for column in result.T if result.ndim == 2 else [result]:
            self.take_out(column)
        return result

    def sweep(self, weighted: Floats, fitted: Floats) -> None:
        """Fills in sums of effects that are nearly a column's `fitted` values, given its product with the weights."""
        for rows, values in self._on_rows(self.equations.solve(self._sums(weighted, None)[0])):
            fitted[rows] = values

    def sweep_out(self, column: Floats) -> None:
        """Leaves nearly the residuals in the column's place."""
        for rows, fitted in self._on_rows(self.equations.solve(self._sums(column, self.weights)[0])):
            column[rows] -= fitted

    def take_out(self, column: Floats) -> None:
        """Leaves the residuals in the column's place."""
        floor = None
        for _ in range(_MOST_SWEEPS):
            sums, size = self._sums(column, self.weights)
            floor = _ROUNDING * size if floor is None else floor
            if size <= floor:
                column[:] = 0.0
                return
            effects = self.equations.solve(sums, size)
            # The sum of squares that these effects explain is known without a pass over the rows.
            if abs(sum(map(np.dot, effects, sums))) <= (_TOLERANCE * size) ** 2:
                return
            explained = 0.0
            for rows, fitted in self._on_rows(effects):
                column[rows] -= fitted
                explained += (fitted if self.weights is None else fitted * self.weights[rows]) @ fitted
            if explained <= (_TOLERANCE * size) ** 2:
                return
        raise NotConvergedError

    def _sums(self, column: Floats, weights: Floats | None) -> tuple[list[Floats], float]:
        """By level, and the column's norm. By add.at, as bincount would first search the codes for their range."""
        sums = [np.zeros(size) for size in (len(self.equations.first_totals), *self.equations.sizes)]
        squares = 0.0
        for rows in row_blocks(len(column)):
            weighted = column[rows] if weights is None else column[rows] * weights[rows]
            squares += weighted @ column[rows]
            for own, codes in zip(sums, self.codes, strict=True):
                np.add.at(own, codes[rows].astype(np.intp, copy=False), weighted)
        return sums, np.sqrt(squares)

    def _on_rows(self, effects: list[Floats]) -> Iterator[tuple[slice, Floats]]:
        """Each row's sum of effects, in blocks that stay in the cache."""
        for rows in row_blocks(len(self.codes[0])):
            fitted = effects[0].take(self.codes[0][rows])
            for own, codes in zip(effects[1:], self.codes[1:], strict=True):
                fitted += own.take(codes[rows])
            yield rows, fitted
