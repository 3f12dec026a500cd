"""A cubic that follows a tall model's log-likelihood, with a proven bound on its error. It costs nothing per row."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_products
from bothways.families.base import SmoothFamily
from bothways.model.likelihood import Likelihood
from bothways.model.partial_likelihood import PartialLikelihood
from bothways.numerics.target import Approximation, Ellipsoid, safe_log_density

_CELLS_AT_ONCE = 1 << 16
# A row is outlying if its reach is beyond all of: this, so many times the median, and that of all but this share.
_FAR_REACH, _FAR_MULTIPLE, _FAR_SHARE = 0.05, 4.0, 0.01


@dataclass(frozen=True)
class Cubic:
    """Along a step that moves a row's linear predictors over a range r, an envelope E bounds the fourth derivative.

    The remainder is then at most r^2 (4 + e^r) step' E step / 120. For a step of u standard errors, r <= reach |u|.
    """

    shape: Ellipsoid
    top: float
    slope: Floats
    second: Floats
    third: Floats
    """Like `second`, with its sign turned."""
    fourth: Floats
    """The sum of reach^2 E."""
    farthest: float
    """The greatest reach."""

    @classmethod
    def of(
        cls, likelihood: Likelihood, shape: Ellipsoid, third: Floats, fourth: Floats, farthest: float
    ) -> "Cubic | None":
        if not np.isfinite(third).all():
            return None
        top, slope = likelihood.log_density(shape.centre[None])[0], likelihood.gradient(shape.centre[None])[0]
        return cls(shape, top, slope, likelihood.information(shape.centre), third, fourth, farthest)

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        d, to_standard = len(self.slope), inverse_triangle(self.shape.factor)
        values, error = np.empty((2, len(points)))
        size = max(_CELLS_AT_ONCE // d**2, 16)
        for some in (slice(start, start + size) for start in range(0, len(points), size)):
            steps = np.subtract(points[some].T, self.shape.centre[:, None], order="C")
            cubes = np.einsum("ijs,js->is", (self.third.reshape(-1, d) @ steps).reshape(d, d, -1), steps)
            values[some] = row_products((self.slope[:, None] - self.second @ steps / 2 - cubes / 6).T, steps.T)
            squares = np.sum((to_standard @ steps) ** 2, axis=0)
            with np.errstate(over="ignore"):
                growth = 4 + np.exp(self.farthest * np.sqrt(squares))
                error[some] = squares * row_products((self.fourth @ steps).T, steps.T) * growth / 120
        return self.top + values, error


def cubic_of_rows(likelihood: Likelihood, shape: Ellipsoid) -> Approximation | None:
    """With the family's parameters held. A few outlying rows would widen the bound for all, so they are computed."""
    family, m, d = likelihood.family, likelihood.predictors, len(shape.centre)
    assert isinstance(family, SmoothFamily)
    by_class = np.pad(shape.factor.reshape(m, -1, d), ((1, 0), (0, 0), (0, 0)))
    reach = np.max([_reach(likelihood, one - other) for one, other in combinations(by_class, 2)], axis=0)
    is_far = reach > max(_FAR_REACH, _FAR_MULTIPLE * np.median(reach))
    outlying = None
    if is_far.any() and (is_far := is_far & (reach > np.quantile(reach, 1 - _FAR_SHARE))).any():
        outlying = likelihood.restricted(is_far, np.eye(d // m))
        likelihood, reach = replace(likelihood, weights=likelihood.weights * ~is_far), reach * ~is_far
    third, fourth = np.zeros((m, d // m, d, d)), np.zeros((d, d))
    for rows in likelihood.row_blocks():
        y, eta, weights = likelihood.y[:, rows], likelihood.eta(shape.centre, rows), likelihood.weights[rows]
        with np.errstate(all="ignore"):
            derivative = family.third_derivative(y, eta) * weights
        fourth += likelihood.gram(rows, family.envelope(y, eta) * weights * reach[rows] ** 2)
        for outcome, column in np.ndindex(third.shape[:2]):
            third[outcome, column] += likelihood.gram(rows, derivative[outcome] * likelihood.z[rows, column])
    cubic = Cubic.of(likelihood, shape, third, fourth, reach.max())
    if cubic is None or outlying is None:
        return cubic

    def approximate(points: Floats) -> tuple[Floats, Floats]:
        values, error = cubic(points)
        return values + (safe_log_density(outlying, points) if len(points) else 0.0), error

    return approximate


def cubic_of_risk_sets(likelihood: PartialLikelihood, shape: Ellipsoid) -> Approximation | None:
    """Each event is a multinomial choice from its risk set, so the information is an envelope."""
    reach = 2 * _reach(likelihood, shape.factor).max()  # between any two rows
    fourth = reach**2 * likelihood.information(shape.centre)
    return Cubic.of(likelihood, shape, likelihood.third_derivative(shape.centre), fourth, reach)


def _reach(likelihood: Likelihood, factor: Floats) -> Floats:
    """The most that a step of one standard error can move each row's linear predictor."""
    moves = (factor.T @ likelihood.z[rows].T for rows in likelihood.row_blocks())
    return np.sqrt(np.concatenate([row_products(some.T, some.T) for some in moves]))
