"""Absorbed effects under other weights. Those that lie within a unit take no notice of its weight."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.absorbed import is_nested
from bothways.design.absorbed_newton import Rows, maximise
from bothways.design.design import Design
from bothways.design.long_matrix import Long, by_blocks, change_columns, column_sums, cross, empty, times
from bothways.design.projection import Projection
from bothways.inference.bootstrap.absorbed_ascent import Ascent
from bothways.inference.bootstrap.least_squares import Equations
from bothways.inference.bootstrap.problem import Problem, Solver
from bothways.inference.bootstrap.weights import Units
from bothways.inference.solution import Wald
from bothways.results import Solving

_MOST_DUMMIES, _MOST_DUMMY_CELLS = 150, 40_000_000
_NOTHING = 1e-9


def linear_problem(wald: Wald, within: Equations, to_working: Floats, raw: Long) -> Problem:
    """`within` is free of the effects. `raw` has its instruments or, without any, its x before that was done."""
    design = wald.model.design
    effects = _Effects(design, within)
    problem = within.problem(wald, to_working)
    (run,) = problem.runs
    solvers = [effects.solver("exact")]
    if effects.crossing:
        solvers.insert(0, within.solver("effects held"))
    crossing_share = design.parameters_not_nested([way.of_rows for way in within.units.ways]) / design.n
    if within.instruments is not None:
        raw = times(raw, within.first_stage)
    unswept = _unswept(design, within.units, raw, within.weights)
    return replace(
        problem,
        runs=[run._replace(columns=_with_ones(run.columns))],
        solvers=solvers,
        unswept=[run._replace(columns=unswept)],
        crossing_share=crossing_share,
    )


def raw_columns(design: Design, basis: Floats) -> Long:
    columns = empty(design.rows, basis.shape[1])
    for block in design.raw_blocks():
        columns[block.rows] = block.x @ basis
    return columns


def generalised_problem(wald: Wald, units: Units) -> Problem:
    """One Newton step is a weighted least-squares fit, which gives everything but the exact solutions."""
    model, design = wald.model, wald.model.design
    best, basis = maximise(design).point, model.reduction.basis[:, 1:]
    curvature, score = Rows.of(design).derivatives(best.eta)
    columns = design.within_columns(basis)
    change_columns(columns, design.projection(curvature).take_out)
    whitening = np.linalg.inv(np.linalg.cholesky(cross(columns, curvature))).T
    basis, columns = basis @ whitening, times(columns, whitening)
    step = Equations(units, columns, None, curvature, score)
    problem = linear_problem(wald, step, basis, raw_columns(design, basis))
    cost = design.rows * (200 * len(design.absorbed_codes()) + 10 * basis.shape[1])
    exact = Solver("exact", cost, design.rows, Ascent(model, units, best, columns, basis).solve)
    return replace(problem, solvers=[*problem.solvers[:-1], problem.solvers[-1]._replace(name="one step"), exact])


def _unswept(design: Design, units: Units, raw: Long, weights: Floats) -> Long:
    """Less only the effects within clusters, so that a column that changes in one cluster is zero in the others.

    A column of ones leads.
    """
    nested = [own for own in design.absorbed_codes() if any(is_nested(own, way.of_rows) for way in units.ways)]
    columns = _with_ones(raw)
    if nested:
        change_columns(columns, Projection(nested, weights).take_out, first=1)
    return columns


def _with_ones(columns: Long) -> Long:
    return _side_by_side(np.broadcast_to(1.0, (len(columns), 1)), columns)


def _side_by_side(*parts: Long) -> Long:
    """A new matrix, even of one part."""
    return by_blocks(len(parts[0]), lambda rows: np.vstack([part[rows].T for part in parts]).T)


@dataclass(frozen=True)
class _Effects:
    """Effects that cross units become columns if they are few, and are otherwise projected out for every draw."""

    design: Design
    within: Equations

    @cached_property
    def _sets(self) -> dict[bool, list[Integers]]:
        """By whether they are nested in the units."""
        found: dict[bool, list[Integers]] = {True: [], False: []}
        for codes in self.design.absorbed_codes():
            found[is_nested(codes, self.within.units.of_rows)].append(codes)
        return found

    @property
    def crossing(self) -> list[Integers]:
        return self._sets[False]

    def solver(self, name: Solving) -> Solver:
        within, rows = self.within, self.design.rows
        if not self.crossing:
            return within.solver(name)
        levels = sum(int(codes.max()) + 1 for codes in self.crossing)
        columns = within.x.shape[1] + 1 + (0 if within.instruments is None else within.z.shape[1])
        projecting = Solver(name, 5e5 + 30 * rows * columns * len(self.design.absorbed_codes()), rows, self._projected)
        if levels > _MOST_DUMMIES or levels * rows > _MOST_DUMMY_CELLS:
            return projecting
        size = within.z.shape[1] + levels
        cost = within.units.count * (10 + size * (columns + 2 * levels) / 10) + size**3 / 10
        with_dummies = Solver(name, cost, max(within.units.count // 8, size**2), self._with_dummies)
        return with_dummies if cost < projecting.cost else projecting

    @cached_property
    def _widened(self) -> Equations:
        within = self.within
        sets = [(codes, np.arange(codes.max() + 1)) for codes in self.crossing]
        dummies = by_blocks(len(within.x), lambda rows: np.hstack([own[rows, None] == each for own, each in sets]))
        if self._sets[True]:
            change_columns(dummies, Projection(self._sets[True], within.weights).take_out)
        sizes, directions = np.linalg.eigh(cross(dummies, within.weights))
        is_seen = sizes > _NOTHING * within.weights.sum()
        dummies = times(dummies, directions[:, is_seen] / np.sqrt(sizes[is_seen]))
        instruments = None if within.instruments is None else _side_by_side(within.instruments, dummies)
        return replace(within, x=_side_by_side(within.x, dummies), instruments=instruments)

    def _with_dummies(self, multipliers: Floats) -> Floats:
        if len(multipliers) == 1 and "_widened" not in vars(self):  # a trial, which is not worth building them for
            return self._projected(multipliers)
        return self._widened.solve(multipliers)[:, : self.within.x.shape[1]]

    @cached_property
    def _projection(self) -> Projection:
        return self.design.projection(self.within.weights)

    def _projected(self, multipliers: Floats) -> Floats:
        """The residuals need no projection, as they meet only columns that have had one."""
        within, found = self.within, []
        for own in multipliers:
            by_row = own[within.units.of_rows]
            weights = by_row * within.weights
            projection = self._projection.under(weights)
            x, z = _side_by_side(within.x), None if within.instruments is None else _side_by_side(within.instruments)
            for columns in (x,) if z is None else (x, z):
                change_columns(columns, projection.take_out)
            fitted = Equations(within.units, x, z, weights, within.score).fitted
            by_row *= within.score
            found.append(np.linalg.solve(cross(fitted, weights), column_sums(by_row, fitted)))
        return np.array(found)
