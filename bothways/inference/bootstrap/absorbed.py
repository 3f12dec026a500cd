"""Absorbed effects under other weights. Those that lie within a unit take no notice of its weight."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.absorbed import is_nested
from bothways.design.absorbed_newton import Point, maximise
from bothways.design.design import Design
from bothways.design.projection import Projection
from bothways.inference.bootstrap.least_squares import Equations
from bothways.inference.bootstrap.problem import Problem, Solver
from bothways.inference.bootstrap.weights import Units, summing
from bothways.inference.solution import Wald
from bothways.model.model import Model
from bothways.results import Solving

_MOST_DUMMIES, _MOST_DUMMY_CELLS = 150, 40_000_000
_NOTHING = 1e-9
_MOST_SWEEPS = 40
_LAST_GAIN = 1e-7  # a squared step, in standard errors


def linear_problem(wald: Wald, within: Equations, to_working: Floats, raw: Floats) -> Problem:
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
        to_fitted = np.linalg.lstsq(within.instruments, within.fitted)[0]
        raw = raw @ to_fitted
    unswept = _unswept(design, within.units, raw, within.weights)
    return replace(
        problem,
        runs=[run._replace(columns=_with_ones(run.columns))],
        solvers=solvers,
        unswept=[run._replace(columns=unswept)],
        crossing_share=crossing_share,
    )


def raw_columns(design: Design, basis: Floats) -> Floats:
    return np.concatenate([block.x @ basis for block in design.raw_blocks()])


def generalised_problem(wald: Wald, units: Units) -> Problem:
    """One Newton step is a weighted least-squares fit, which gives everything but the exact solutions."""
    model, design = wald.model, wald.model.design
    best, basis = maximise(design).point, model.reduction.basis[:, 1:]
    y, weights = design.store.read("y")[None], design.vector("weights", 1.0)
    curvature = np.maximum(model.family.curvature(y, best.eta[None])[0, 0], 1e-200) * weights
    columns = design.projection(curvature).residuals(design.within_columns(basis))
    whitening = np.linalg.inv(np.linalg.cholesky((columns.T * curvature) @ columns)).T
    basis, columns = basis @ whitening, columns @ whitening
    step = Equations(units, columns, None, curvature, model.family.score(y, best.eta[None])[0] * weights)
    problem = linear_problem(wald, step, basis, raw_columns(design, basis))
    cost = design.rows * (200 * len(design.absorbed_codes()) + 10 * basis.shape[1])
    exact = Solver("exact", cost, design.rows, _Ascent(model, units, best, columns, basis).solve)
    return replace(problem, solvers=[*problem.solvers[:-1], problem.solvers[-1]._replace(name="one step"), exact])


def _unswept(design: Design, units: Units, raw: Floats, weights: Floats) -> Floats:
    """Less only the effects within clusters, so that a column that changes in one cluster is zero in the others.

    A column of ones leads.
    """
    nested = [own for own in design.absorbed_codes() if any(is_nested(own, way.of_rows) for way in units.ways)]
    columns = _with_ones(raw)
    if nested:
        projection = Projection(nested, weights)
        for column in columns.T[1:]:
            projection.take_out(column)
    return columns


def _with_ones(columns: Floats) -> Floats:
    widened = np.ones((len(columns), columns.shape[1] + 1), order="F")
    widened[:, 1:] = columns
    return widened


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
        dummies = np.hstack([summing(codes).T.toarray() for codes in self.crossing])
        if self._sets[True]:
            dummies = Projection(self._sets[True], within.weights).residuals(dummies)
        sizes, directions = np.linalg.eigh((dummies.T * within.weights) @ dummies)
        is_seen = sizes > _NOTHING * within.weights.sum()
        dummies = dummies @ (directions[:, is_seen] / np.sqrt(sizes[is_seen]))
        instruments = None if within.instruments is None else np.c_[within.instruments, dummies]
        return replace(within, x=np.c_[within.x, dummies], instruments=instruments)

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
            x = projection.residuals(within.x)
            z = None if within.instruments is None else projection.residuals(within.instruments)
            fitted = Equations(within.units, x, z, weights, within.score).fitted
            found.append(np.linalg.solve((fitted.T * weights) @ fitted, (by_row * within.score) @ fitted))
        return np.array(found)


@dataclass(frozen=True)
class _Ascent:
    """Newton steps in each set of effects and then the slopes, for many draws at once.

    That is slow to settle where the sets are weakly linked, and such a draw is left to the fit's own search.
    """

    model: Model
    units: Units
    best: Point
    columns: Floats
    basis: Floats

    @cached_property
    def _sets(self) -> list[tuple[Integers, Any]]:
        return [(codes, summing(codes)) for codes in self.model.design.absorbed_codes()]

    def solve(self, multipliers: Floats) -> Floats:
        design, columns = self.model.design, self.columns
        weights = multipliers[:, self.units.of_rows] * design.vector("weights", 1.0)
        derivatives = partial(self._derivatives, design.store.read("y")[None])
        moves, active = np.zeros((len(weights), columns.shape[1])), np.arange(len(weights))
        eta, own = np.tile(self.best.eta, (len(weights), 1)), weights
        for _ in range(_MOST_SWEEPS):
            gain = np.zeros(len(active))
            for codes, by_level in self._sets:
                score, curvature = (by_level @ part.T for part in derivatives(eta, own))
                step = np.clip(score / np.maximum(curvature, 1e-200), -1, 1)
                gain += np.sum(step * score, axis=0)
                eta += step.T[:, codes]
            score, curvature = derivatives(eta, own)
            information = (columns.T * curvature[:, None]) @ columns
            step = np.linalg.solve(information, (score @ columns)[:, :, None])[:, :, 0]
            change = step @ columns.T
            length = 2 / np.maximum(np.abs(change).max(axis=1, keepdims=True), 2)
            eta += length * change
            moves[active] += length * step
            is_open = ~(gain + np.vecdot(step, step) < _LAST_GAIN)
            active, eta, own = active[is_open], eta[is_open], own[is_open]
            if not len(active):
                break
        for draw in active:
            found = maximise(design, weights[draw], self.best)
            change = found.point.coefficients - self.best.coefficients
            moves[draw] = np.linalg.lstsq(self.basis[1:], change[1:])[0] if found.converged else np.nan
        return moves

    def _derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted score and curvature, as (draw, row)."""
        family, flat = self.model.family, eta.reshape(1, -1)
        curvature = family.information(flat)[0, 0].reshape(eta.shape)
        return family.score(y, eta[:, None])[:, 0] * weights, curvature * weights
