"""The normal equations of several sets of levels.

With t the total weights of the first set, C its table of weights against the levels of the others, and B the table of
those against themselves, eliminating the first set leaves S = B - C' diag(1/t) C. S is singular, since a constant can
move from one set to another, and in more ways if the levels fall into separate parts. A tiny ridge picks one solution,
and the caller's refinement takes the ridge's bias out again.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve

from bothways.arrays import Floats, Integers
from bothways.design.long_matrix import cross
from bothways.reading.passes import row_blocks

Solver = Callable[[Floats], Floats]

_RIDGE = 1e-11  # times each level's total weight
_FEW_LEVELS = 500  # whose equations are factorised at once
_DENSE_LEVELS = 3000  # whose equations can be held densely
_DENSE_CELLS_A_ROW = 3
_FIRST_STEPS = 150  # of conjugate gradients, which are enough where the levels are well connected
_MOST_STEPS = 50_000
_REDUCTION = 1e-8
_ROUNDING = 1e-14
_MOST_ENTRIES = 5e7
_MOST_OPERATIONS = 2e10


class NotConvergedError(np.linalg.LinAlgError):
    def __str__(self) -> str:
        return (
            "the fixed effects could not be solved for to full accuracy, as their levels are too weakly connected. "
            "Absorb fewer sets, or coarser ones"
        )


class LevelEquations:
    def __init__(self, codes: Sequence[Integers], weights: Floats | None, is_hard: bool = False) -> None:
        first, *others = codes
        first_size, *self.sizes = (int(own.max()) + 1 for own in codes)
        self.is_hard = is_hard
        """Whether conjugate gradients have proved slow."""
        if not others:
            self.first_totals = _positive(np.bincount(first, weights))
            return
        shapes = [(first_size, size) for size in self.sizes]
        self.is_few = sum(self.sizes) <= _FEW_LEVELS
        if self.is_few and first_size * sum(self.sizes) <= _DENSE_CELLS_A_ROW * len(first):
            tables = [_dense_table(first, own, weights, shape) for own, shape in zip(others, shapes, strict=True)]
            self.cross = tables[0] if len(tables) == 1 else np.hstack(tables)
        else:
            tables = [_table(first, own, weights, shape) for own, shape in zip(others, shapes, strict=True)]
            self.cross = sparse.hstack(tables, format="csr")
        self.first_totals = _positive(tables[0] @ np.ones(self.sizes[0]))
        self.diagonal = _positive(self.cross.T @ np.ones(first_size))
        self.among = sparse.diags_array(self.diagonal * (1 + _RIDGE), format="csr")
        starts = np.cumsum([0, *self.sizes])
        for a, b in combinations(range(len(others)), 2):
            table = _table(others[a] + starts[a], others[b] + starts[b], weights, self.among.shape)
            self.among = self.among + table + table.T

    def solve(self, sums: list[Floats], size: float = 0.0) -> list[Floats]:
        """Each set's effects, from a column's weighted sums by level. `size` is its weighted norm, if known."""
        means = sums[0] / self.first_totals
        if not self.sizes:
            return [means]
        others = self._solve_others(np.concatenate(sums[1:]) - self.cross.T @ means, _ROUNDING * size)
        return [means - self.cross @ others / self.first_totals, *np.split(others, np.cumsum(self.sizes)[:-1])]

    def _solve_others(self, sums: Floats, floor: float) -> Floats:
        if not (self.is_few or self.is_hard):
            if (found := self._conjugate_gradients(sums, floor, _FIRST_STEPS)) is not None:
                return found
            self.is_hard = True
        if self._factorised is not None:
            return self._factorised(sums)
        if (found := self._conjugate_gradients(sums, floor, _MOST_STEPS)) is None:
            raise NotConvergedError
        return found

    def _conjugate_gradients(self, sums: Floats, floor: float, steps: int) -> Floats | None:
        """Preconditioned by the diagonal of S, which is small for a level that few rows connect to the rest."""
        transposed = self.cross.T
        scale = self._scale
        effects, residual = np.zeros_like(sums), sums.copy()
        direction = residual / scale
        left = float(residual @ direction)
        enough = max(_REDUCTION**2 * left, floor**2)
        for _ in range(steps):
            if left <= enough:
                return effects
            image = self.among @ direction - transposed @ (self.cross @ direction / self.first_totals)
            length = left / (direction @ image)
            effects += length * direction
            residual -= length * image
            scaled = residual / scale
            before, left = left, float(residual @ scaled)
            direction = scaled + left / before * direction
        return None

    @cached_property
    def _scale(self) -> Floats:
        """Kept clear of the rounding that is all there is for a level with no connection."""
        own = self.diagonal - (self.cross**2).T @ (1 / self.first_totals)
        return np.maximum(own, 1e-4 * self.diagonal)

    @cached_property
    def _factorised(self) -> Solver | None:
        """None if that would take too much time or memory."""
        if isinstance(self.cross, sparse.csr_array):
            pairs = np.sum(np.diff(self.cross.indptr) ** 2.0)  # of levels that meet in one of the first set
            if pairs > _MOST_OPERATIONS or (len(self.diagonal) > _DENSE_LEVELS and pairs > _MOST_ENTRIES):
                return None
            scaled = self.cross / np.sqrt(self.first_totals)[:, None]
            reduced = self.among - scaled.T @ scaled
        else:
            reduced = self.among - cross(self.cross, 1 / self.first_totals)
        # With a unit diagonal, levels of very different weights keep their digits.
        root = np.sqrt(self.diagonal)
        reduced = sparse.csr_array(reduced / root[:, None] / root)
        solver = None if self.is_few else _envelope_solver(reduced)
        if solver is None and len(root) <= _DENSE_LEVELS:
            solver = partial(lu_solve, lu_factor(reduced.toarray()))
        return solver and (lambda sums: solver(sums / root) / root)


def _positive(totals: Floats) -> Floats:
    """A level without weight has no equation, and any positive total leaves its effect at zero."""
    return np.where(totals > 0, totals, 1.0)


def _envelope_solver(matrix: sparse.csr_array) -> Solver | None:
    """For long thin graphs, which stay near the diagonal once levels that meet most others, such as years, go last."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    count = matrix.shape[0]
    is_hub = np.diff(matrix.indptr) > min(10 * np.sqrt(count), count / 4)
    plain = np.flatnonzero(~is_hub)
    if not len(plain):
        return None
    order = np.r_[plain[reverse_cuthill_mckee(matrix[plain][:, plain], symmetric_mode=True)], np.flatnonzero(is_hub)]
    ordered = matrix[order][:, order]
    # The factor has no entry to the left of a row's first, so this many rows reach each column.
    firsts = np.minimum.reduceat(ordered.indices, ordered.indptr[:-1])
    heights = np.cumsum(np.bincount(firsts, minlength=count) - 1.0)
    if 2 * heights.sum() > _MOST_ENTRIES or heights @ heights > _MOST_OPERATIONS:
        return None
    factor = splu(ordered.tocsc(), "NATURAL", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    back = np.argsort(order)
    return lambda sums: factor.solve(sums[order])[back]


def _table(rows: Integers, columns: Integers, weights: Floats | None, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)) if weights is None else weights, (rows, columns)), shape)


def _dense_table(rows: Integers, columns: Integers, weights: Floats | None, shape: tuple[int, int]) -> Floats:
    table = np.zeros(shape[0] * shape[1])
    for own in row_blocks(len(rows)):
        cells = rows[own].astype(np.intp) * shape[1] + columns[own]
        np.add.at(table, cells, 1.0 if weights is None else weights[own])
    return table.reshape(shape)
