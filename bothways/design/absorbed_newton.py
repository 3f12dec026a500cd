"""Newton's method for a generalised linear model with absorbed effects, which also finds separated rows.

Each step is a weighted least-squares fit, from which the effects are projected out. They are never held, as the
linear predictor carries them. It belongs to the design because separated rows must be left out of every fit.
"""

from typing import NamedTuple

import numpy as np

from bothways import progress
from bothways.arrays import Floats, Integers, Mask
from bothways.design.design import Design
from bothways.design.long_matrix import Long, change_columns, column_sums, cross
from bothways.design.projection import Projection
from bothways.families import Family
from bothways.reading.passes import row_blocks

_MOST_STEPS = 200
_MOST_HALVINGS = 40
_LAST_STEP = 1e-5  # in any row's linear predictor. The error after it is about its square.
_LONGEST_STEP = 10.0  # except towards a row's own end of the range
_STANDING_STILL = 1e-7  # beside the rows that run away
_RUNNING = 1e-4
_FLAT = 1e-13  # a gain, as a share of the total weight, that rounding hides
_FLAT_STEPS = 5
_WEIGHTLESS = 1e-9


class Point(NamedTuple):
    coefficients: Floats
    """Working ones. The intercept's is zero."""
    eta: Floats
    """With the effects and the offset."""


class Ascent(NamedTuple):
    point: Point
    converged: bool
    separated: Mask | None = None


class Rows(NamedTuple):
    """Its passes go block by block, which keeps the family's temporary arrays small."""

    family: Family
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, design: Design, weights: Floats | None = None) -> "Rows":
        if weights is None:
            is_weighted = "weights" in design.store.slots
            weights = design.store.read("weights") if is_weighted else np.broadcast_to(1.0, design.rows)
        return cls(design.distribution, design.store.read("y"), weights)

    def height(self, eta: Floats) -> float:
        blocks = row_blocks(len(eta))
        return sum(
            float(self.family.log_density(self.y[None, own], eta[None, own]) @ self.weights[own]) for own in blocks
        )

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted curvature and score."""
        curvature, score = np.empty_like(eta), np.empty_like(eta)
        for own in row_blocks(len(eta)):
            at = self.y[None, own], eta[None, own]
            curvature[own] = np.maximum(self.family.curvature(*at)[0, 0], 1e-200) * self.weights[own]
            score[own] = self.family.score(*at)[0] * self.weights[own]
        return curvature, score


def maximise(design: Design, weights: Floats | None = None, start: Point | None = None, slopes: bool = True) -> Ascent:
    """`weights` stand in for the rows' own. Without `slopes`, only the effects move from the `start`."""
    rows = Rows.of(design, weights)
    basis = design.reduction().basis[:, 1:] if slopes else np.zeros((len(design.names), 0))
    columns = design.within_columns(basis)
    projection = design.projection()
    with np.errstate(all="ignore"):
        start = start or stored_point(design)
        if start is None:
            step, eta = _first_step(design, rows, columns, projection)
            start = Point(basis @ step, eta)
        return _climb(rows, columns, basis, projection, start)


def stored_point(design: Design) -> Point | None:
    """The maximum, as the search for separated rows left it. None if that did not converge."""
    if "maximum.eta" not in design.store.slots:
        return None
    return Point(*(design.store.read(f"maximum.{name}") for name in Point._fields))


def separated_rows(design: Design) -> Mask | None:
    """If there are none, the maximum is kept for the fits."""
    try:
        found = maximise(design)
    except np.linalg.LinAlgError:  # which leaves no maximum, as the fits then say
        return None
    if found.converged:
        for name, values in found.point._asdict().items():
            design.store.write(f"maximum.{name}", values)
    return found.separated


def pull_of(family: Family, y: Floats) -> Integers:
    """1 or -1 for a row whose likelihood rises for ever as its linear predictor rises or falls, and otherwise 0."""
    ends = np.array([0.0, 1.0])  # of a count's range, or of a proportion's
    directions, room = family.recession(ends[None], np.zeros((1, 2)))
    at_zero, at_one = np.where(np.isfinite(room[0]), directions[0, 0], 0).astype(np.int8)
    return (y == 0) * at_zero + (y == 1) * at_one


def _climb(rows: Rows, columns: Long, basis: Floats, projection: Projection, start: Point) -> Ascent:
    coefficients, eta = start
    pull = pull_of(rows.family, rows.y)
    is_interior = pull == 0
    height = rows.height(eta)
    flat_steps, total = 0, 0.0
    for count in range(_MOST_STEPS):
        progress.report("step", count + 1)
        curvature, score = rows.derivatives(eta)
        total = total or curvature.sum()
        projection = projection.under(curvature)
        step, change = _step(projection, columns, score)
        longest = max(change.max(), -change.min())
        if not np.isfinite(longest):
            break
        if longest < _LAST_STEP:
            return Ascent(Point(coefficients + basis @ step, eta + change), True)

        # A step that takes some rows towards their end of the range and moves no other can be repeated for ever.
        against = _longest_against(change, pull)
        if against < _STANDING_STILL * longest:
            return Ascent(Point(coefficients, eta), False, change * pull > _RUNNING * longest)

        # Rows whose weight is lost in rounding may drift for ever, and hide such a step.
        gain = score @ change
        flat_steps = flat_steps + 1 if gain < _FLAT * total else 0
        if flat_steps >= _FLAT_STEPS:
            is_weightless = ~is_interior & (curvature < _WEIGHTLESS * rows.weights * total / rows.weights.sum())
            if np.abs(change[~is_weightless]).max(initial=0.0) < _LAST_STEP:
                if all(np.abs(columns[own] @ step).max() < _LAST_STEP for own in row_blocks(len(eta))):
                    return Ascent(Point(coefficients, eta), True)
                outward = change * pull
                if outward.max() > _LAST_STEP:  # the fastest are left out, and the next fit finds any others
                    return Ascent(Point(coefficients, eta), False, outward > outward.max() / 2)

        length = min(1.0, _LONGEST_STEP / against)
        for _ in range(_MOST_HALVINGS):
            moved = length * change
            moved += eta
            reached = rows.height(moved)
            if reached >= height - 1e-11 * (abs(height) + total):
                break
            length /= 2
        else:
            break
        coefficients, eta, height = coefficients + length * basis @ step, moved, reached
        del score, change  # each is as long as the data
    return Ascent(Point(coefficients, eta), False)


def _longest_against(change: Floats, pull: Integers) -> float:
    """The longest move of any row, other than towards its own end of the range."""
    return float(max(np.max(np.abs(change[own]) * (change[own] * pull[own] <= 0)) for own in row_blocks(len(change))))


def _first_step(design: Design, rows: Rows, columns: Long, projection: Projection) -> tuple[Floats, Floats]:
    """From a linear predictor near the data, which is not yet a sum of effects and slopes, to one that is."""
    guess = rows.family.start(rows.y)
    curvature, score = rows.derivatives(guess)
    guess -= design.vector("offset", 0.0)
    score += curvature * guess
    step, change = _step(projection.under(curvature), columns, score)
    return step, change + design.vector("offset", 0.0)


def _step(projection: Projection, columns: Long, score: Floats) -> tuple[Floats, Floats]:
    """That of the slopes, and that of the linear predictor. The columns are brought up to date with the weights."""
    curvature = projection.weights
    assert curvature is not None
    change_columns(columns, projection.sweep_out)
    step = np.linalg.solve(cross(columns, curvature), column_sums(score, columns))
    change = np.empty(len(score))
    projection.sweep(score, change)
    for rows in row_blocks(len(columns)):
        change[rows] += columns[rows] @ step
    return step, change
