"""Cox's partial likelihood, and the directions in which it has no maximum."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode, Posterior
from bothways.model.risk_sets import RiskSets
from bothways.numerics.optimise import maximise, positive_root

_CELLS_AT_ONCE = 1 << 17
_FEWEST_AT_ONCE = 8  # points; fewer are faster one by one, which stays in the cache
_SAFE_LOG = 50.0
_FLAT = 1e-11  # of the information that events give on a column of unit variance
_DECREMENT = 1e-9
_LONGEST_STEP = 5.0  # in the sd of the linear predictor
_MANY_EVENTS = 10_000  # beyond which Newton's last step leaves the information as it is, to rounding
_SPENT = 1e-6  # information on a change of 1 between the extreme rows; Newton's method leaves a runaway with less


@dataclass(frozen=True)
class PartialLikelihood(Likelihood):
    """The baseline hazard takes in the intercept, so z leaves out the constant column, and has mean zero."""

    risk_sets: RiskSets = field(kw_only=True)

    @classmethod
    def of(cls, model: Model) -> "PartialLikelihood":
        whole = Likelihood.of(model)
        parts = {item.name: getattr(whole, item.name) for item in fields(whole)}
        return replace(cls(**parts, risk_sets=RiskSets.of(model.design)), z=whole.z[:, 1:], basis=whole.basis[:, 1:])

    def along(self, directions: Floats) -> "PartialLikelihood":
        return replace(self, z=self.z @ directions, basis=self.basis @ directions)

    @staticmethod
    def points(model: Model, working: Floats) -> Floats:
        """The inverse of `working`, for the likelihood from `of`."""
        return working @ model.reduction.r[1:].T / np.sqrt(model.reduction.total_weight)

    def start(self) -> Floats:
        return np.zeros(self.dimension)

    @cached_property
    def events(self) -> Floats:
        """Of each row."""
        return self.weights * self.y[1]

    @cached_property
    def _event_weights(self) -> Floats | None:
        """(event, 1): as in coxph, tied events share their rows' mean weight. None if each counts once."""
        sets = self.risk_sets
        if np.array_equal(self.weights, sets.copies):
            return None
        return (sets.of_failures(self.weights) / sets.counts)[sets.moments, None]

    def weighted(self, values: Floats) -> Floats:
        """(event, k): times each event's weight."""
        return values if self._event_weights is None else values * self._event_weights

    @cached_property
    def _by_row(self) -> Floats:
        """z in the order that sparse products want."""
        return np.ascontiguousarray(self.z)

    def log_risks(self, points: Floats) -> tuple[Floats, Floats]:
        """(row, point), less a shift for each point that keeps exp from overflowing, which is returned beside them."""
        eta = np.asarray(self.z @ points.T, float)
        if self._has_offset:
            eta += self.offset[:, None]
        if eta[0].min() > -_SAFE_LOG and eta.max() < _SAFE_LOG:
            return eta, np.zeros(len(points))
        greatest = eta.max(axis=0)
        eta -= greatest
        return eta, greatest

    def risks(self, log_risks: Floats) -> Floats:
        """With the rows' weights. It overwrites its argument."""
        risks = np.exp(log_risks, out=log_risks)
        if self._has_weights:
            risks *= self.weights[:, None]
        return risks

    def batches(self, count: int) -> Iterator[slice]:
        size = _CELLS_AT_ONCE // len(self.z)
        if size < _FEWEST_AT_ONCE:
            size = 1
        return (slice(start, start + size) for start in range(0, count, size))

    def log_density(self, points: Floats) -> Floats:
        total = np.empty(len(points))
        for some in self.batches(len(points)):
            eta, _ = self.log_risks(points[some])
            total[some] = self.events @ eta
            total[some] -= self.weighted(np.log(self.risk_sets.sums(self.risks(eta)))).sum(axis=0)
        return total

    def expected(self, points: Floats) -> Floats:
        """(row, point): each row's expected number of events."""
        risks = self.risks(self.log_risks(points)[0])
        risks *= self.risk_sets.spread(self.weighted(1 / self.risk_sets.sums(risks)))
        return risks

    def gradient(self, points: Floats) -> Floats:
        expected = [self.expected(points[some]).T @ self.z for some in self.batches(len(points))]
        return self.events @ self.z - np.concatenate(expected)

    def risk_means(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's risk (row, 1), each event's total risk (event, 1), and the mean of z under that risk."""
        risks = self.risks(self.log_risks(point[None])[0])
        totals = self.risk_sets.sums(risks)
        return risks, totals, self.risk_sets.sums(risks * self._by_row) / totals

    def information(self, point: Floats, expected: bool = False) -> Floats:
        """The sum over events of the covariance of z in the risk set."""
        return self.weighted_information(point, self.weighted(np.ones((len(self.risk_sets.moments), 1))))[0]

    def weighted_information(self, point: Floats, weights: Floats) -> list[Floats]:
        """For each column of weights (event, k): the weighted sum of the covariances of z in the risk sets."""
        risks, totals, means = self.risk_means(point)
        by_row = risks * self.risk_sets.spread(weights / totals)
        pairs = zip(by_row.T, weights.T, strict=True)
        return [(self.z.T * row) @ self.z - (means.T * event) @ means for row, event in pairs]

    def third_derivative(self, point: Floats) -> Floats:
        """That of `information`: the sum over events of z's third central moments in the risk set."""
        risks, totals, means = self.risk_means(point)
        # E zzz - 3 E zz E z + 2 (E z)^3, with the middle term in each of its three orders.
        by_row = risks * (self.z * self.risk_sets.spread(self.weighted(1 / totals)))
        by_row -= 3 * risks * self.risk_sets.spread(self.weighted(means / totals))
        pairs = zip(by_row.T, self.weighted(means).T, strict=True)
        found = np.array([(self.z.T * row) @ self.z + 2 * (means.T * event) @ means for row, event in pairs])
        return (found + found.transpose(1, 2, 0) + found.transpose(2, 0, 1)) / 3

    def row_scores(self, point: Floats, rows: slice) -> Floats:
        """The score residuals, as in Therneau and Grambsch (2000)."""
        return self.timed_scores(point, np.ones(len(self.risk_sets.times)))[rows]

    def timed_scores(self, point: Floats, clock: Floats) -> Floats:
        """Those of z times a function of time, which has a value for each moment."""
        sets = self.risk_sets
        risks, totals, means = self.risk_means(point)
        at_own_event = (sets.by_moment(means) / sets.counts[:, None])[sets.after - 1]
        weights = self.weighted(clock[sets.moments, None])
        expected = risks * (self.z * sets.spread(weights / totals) - sets.spread(weights * means / totals))
        return (self.events * clock[sets.after - 1])[:, None] * (self.z - at_own_event) - expected


@dataclass(frozen=True)
class PartialMaximum:
    """Directions are orthonormal columns, in the coordinates of the likelihood that was given."""

    likelihood: PartialLikelihood
    """Along the `seen` directions alone, as are the `mode` and the `runaway` directions."""
    mode: Mode
    seen: Floats
    flat: Floats
    """Where no risk set has rows that differ, as for a column that is constant within strata."""
    runaway: Floats
    """Where the likelihood rises for ever."""
    finite: Floats
    """The rest."""

    @classmethod
    def of(cls, whole: PartialLikelihood) -> "PartialMaximum":
        at_zero = whole.information(whole.start())
        sizes, axes = np.linalg.eigh(at_zero)
        is_flat = sizes <= _FLAT * whole.events.sum()
        seen = axes[:, ~is_flat] if is_flat.any() else np.eye(len(sizes))
        likelihood = whole.along(seen) if is_flat.any() else whole
        mode = _climb(likelihood, seen.T @ at_zero @ seen)
        directions, is_spent = np.eye(likelihood.dimension), np.zeros(likelihood.dimension, bool)
        if not mode.settled:
            sizes, directions = np.linalg.eigh(likelihood.information(mode.point))
            is_spent = sizes < _SPENT * np.ptp(likelihood.z @ directions, axis=0) ** 2
        return cls(likelihood, mode, seen, axes[:, is_flat], directions[:, is_spent], directions[:, ~is_spent])

    @property
    def unknown(self) -> Floats:
        """The flat directions and the runaway ones."""
        return np.c_[self.flat, self.seen @ self.runaway]

    @property
    def factor(self) -> Floats:
        """Of the covariance of all that has an estimate."""
        if self.mode.settled and self.likelihood.events.sum() > _MANY_EVENTS:
            return self.mode.factor
        information = self.finite.T @ self.likelihood.information(self.mode.point) @ self.finite
        return self.finite @ np.linalg.inv(np.linalg.cholesky(information)).T


def _climb(likelihood: PartialLikelihood, at_zero: Floats) -> Mode:
    """`at_zero` is the information at the start."""
    if not likelihood.dimension:
        return Mode(np.zeros(0), np.zeros((0, 0)), True, True, {})

    def curvature_root(point: Floats) -> Floats:
        return positive_root(likelihood.information(point) if point.any() else at_zero)[0]

    def allowed_step(point: Floats, step: Floats) -> Floats:
        return step * (_LONGEST_STEP / max(float(np.linalg.norm(step)), _LONGEST_STEP))

    with np.errstate(all="ignore"):
        found = maximise(Posterior.flat(likelihood), curvature_root, likelihood.start(), _DECREMENT, allowed_step)
    settled = found.converged and bool(np.abs(likelihood.z @ found.last_step).max() < 1e-2)
    return Mode(found.point, found.factor, found.converged, settled, {})
