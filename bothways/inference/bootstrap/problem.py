"""An estimator, ready to be solved again under other weights; and the choice of how to solve it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.design.long_matrix import Long
from bothways.inference.bootstrap.weights import Units
from bothways.model.parameters import Parameters
from bothways.results import Solving

_CELLS_AT_ONCE = 1 << 17
_CHEAP, _TOO_SLOW = 2e9, 6e11  # in the units of `Solver.cost`
_TRIALS = 8
_GREATEST_GAP = 0.04  # in sds, between single draws: the Monte Carlo error of an interval's end at 4,000 draws
_GREATEST_SHIFT = 0.008  # likewise, of that end itself
_USUAL_DRAWS = 4000


class Solver(NamedTuple):
    name: Solving
    cost: float
    """Of one draw, in operations of about a nanosecond. It follows from sizes, as a clock would vary the results."""
    width: int
    """How many numbers one draw holds in memory."""
    solve: Callable[[Floats], Floats]
    """Multipliers (draw, unit) -> moves (draw, coordinate) from the estimate; NaN where none was found."""


class Run(NamedTuple):
    """The coordinates of one linear predictor."""

    span: slice
    columns: Long
    """(row, column). Any leading ones beyond the span are fitted too, but have no coordinate."""
    information: Floats
    """That each row has on the linear predictor."""


@dataclass(frozen=True)
class Problem:
    unpack: Callable[[Floats], Parameters]
    """From moves (draw, coordinate)."""
    to_working: Floats
    """The derivative of the working coefficients in a move."""
    influence: Floats
    """(unit, coordinate): the derivative of the move in each unit's multiplier."""
    runs: Sequence[Run]
    solvers: Sequence[Solver]
    """The cheapest first. The last is exact."""
    unswept: Sequence[Run] = ()
    """With absorbed effects: the columns before the effects that cross clusters spread them over all clusters."""
    crossing_share: float = 0.0
    """The number of such effects, over that of the observations."""


def moves(problem: Problem, units: Units, rng: np.random.Generator, count: int) -> tuple[Floats, Solving] | None:
    """(draw, coordinate), and how they were found. None if they would take too long."""
    precision = min(np.sqrt(_USUAL_DRAWS / count), 1.0)
    solver = _chosen(problem, units, count, _GREATEST_GAP * precision)
    if solver.name == "linear" and _normal_shift(problem, units) < _GREATEST_SHIFT * precision:
        root = units.ways[0].covariance_root(problem.influence)
        return rng.standard_normal((count, len(root))) @ root, "normal"
    if solver.cost * count > _TOO_SLOW:
        return None
    at_once = max(_CELLS_AT_ONCE // solver.width, 1)
    found = []
    for start in range(0, count, at_once):
        progress.report("draw", start, count)
        found.append(solver.solve(units.draw(rng, min(at_once, count - start))))
    return np.concatenate(found), solver.name


def linear(problem: Problem) -> Solver:
    units, size = problem.influence.shape
    return Solver("linear", units * (10 + size / 10), units, lambda multipliers: (multipliers - 1) @ problem.influence)


def _chosen(problem: Problem, units: Units, count: int, tolerance: float) -> Solver:
    """A shortcut must reproduce exact solutions under trial weights, which are the same for every seed."""
    *shortcuts, exact = problem.solvers
    if exact.cost * count <= _CHEAP:
        return exact
    rng = np.random.default_rng(0)
    trials = [units.draw(rng, 1) for _ in range(_TRIALS)]
    wanted = np.concatenate([exact.solve(trial) for trial in trials])
    copies = units.ways[0].copies[:, None] if len(units.ways) == 1 else 1.0
    sds = np.sqrt(units.ways[0].share * np.sum(problem.influence**2 / copies, axis=0))
    for solver in (linear(problem), *shortcuts):
        gaps = np.concatenate([solver.solve(trial) for trial in trials]) - wanted
        if np.all(np.sqrt(np.mean(gaps**2, axis=0)) <= tolerance * sds):
            return solver
    return exact


def _normal_shift(problem: Problem, units: Units) -> float:
    """How far, in sds, the skew and kurtosis of a linear move shift the end of a 95% interval (Cornish and Fisher)."""
    if len(units.ways) > 1:
        return np.inf
    (way,) = units.ways
    copies = way.copies
    each = way.centred(problem.influence)
    each /= np.sqrt(copies @ each**2)
    squares = each * each
    skew = 2 * copies @ (squares * each)
    kurtosis = 6 * copies @ (squares * squares)
    return float(np.max(0.474 * np.abs(skew) + 0.069 * kurtosis))
