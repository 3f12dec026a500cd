"""Average marginal effects over all observations: by the delta method, or at every draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.assessment.criticism.observations import Observations
from bothways.data.design import Design
from bothways.data.effect_plan import Change, EffectPlan
from bothways.data.sample import representative_rows
from bothways.families import family_of
from bothways.inference import tabulate
from bothways.inference.solution import Draws, Wald, summary
from bothways.records import Estimate
from bothways.sampling import diagnostics

_CELLS_AT_ONCE = 1 << 15
_MOST_CELLS = 60_000_000  # linear predictors for all effects together, past which the draws are thinned
_FEWEST_DRAWS = 1000
_MOST_ROWS = 1000  # evaluated at every draw
_STEP = 1e-4  # on the scale of the linear predictor


def marginal_effects(design: Design, plan: EffectPlan, solution: Any) -> tuple[tuple[Estimate, ...], tuple[str, ...]]:
    """The estimates, and the terms of those that merely repeat a coefficient."""
    if not plan.changes:
        return (), ()
    keys = [
        ("derived", outcome, change.term) for change in plan.changes for outcome in design.response.classes or ("",)
    ]
    if design.family == "gaussian":
        rows = design.store.read("effects.rows")
        printed = design.coding.to_printed()
        same = (np.isclose(printed, row, rtol=1e-9, atol=1e-12).all(axis=1).any() for row in rows)
        repeated = tuple(change.term for change, hit in zip(plan.changes, same, strict=True) if hit)
        return tabulate.estimates(keys, solution.linear(rows)), repeated
    summarise = _at_draws if isinstance(solution, Draws) else _by_delta_method
    return tabulate.estimates(keys, summarise(design, plan, solution)), ()


def response_mean(design: Design, eta: Floats) -> Floats:
    return eta if design.family == "gaussian" else family_of(design.family, design.link).mean(eta)


@dataclass(frozen=True)
class _Average:
    """Some rows' part of an effect."""

    design: Design
    x: Floats
    offset: Floats
    step: Floats
    shares: Floats
    derivative: bool

    @classmethod
    def of(cls, rows: Observations, shares: Floats, change: Change) -> "_Average":
        design = rows.design
        columns = change.columns(design.coding)
        x = rows.x.copy(order="F")
        step = np.zeros_like(x)
        x[:, columns], step[:, columns] = change.rows(design, rows.read, len(rows))
        return cls(design, x, rows.offset, step, shares, change.before is None)

    def merged(self) -> "_Average":
        """With equal rows as one, which in a design of factors leaves a handful."""
        rows = np.ascontiguousarray(np.c_[self.x, self.offset, self.step])
        _, first, codes = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        shares = np.bincount(codes, self.shares)
        return _Average(self.design, self.x[first], self.offset[first], self.step[first], shares, self.derivative)

    def predictors(self, points: Floats) -> tuple[Floats, Floats]:
        """The linear predictor and its change, both (point, class, row)."""
        flat, shape = points.reshape(-1, self.x.shape[1]), (len(points), -1, len(self.x))
        return (flat @ self.x.T + self.offset).reshape(shape), (flat @ self.step.T).reshape(shape)

    def by_row(self, eta: Floats, change: Floats) -> Floats:
        """(point, outcome, row)."""
        if not self.derivative:
            return response_mean(self.design, eta + change) - response_mean(self.design, eta)
        size = _STEP / np.maximum(np.abs(change).max(axis=-2, keepdims=True), 1e-200)
        nudge = size * change
        return (response_mean(self.design, eta + nudge) - response_mean(self.design, eta - nudge)) / (2 * size)

    def at(self, points: Floats) -> Floats:
        """(outcome, point)."""
        size = max(_CELLS_AT_ONCE // (len(self.x) * len(self.design.outcomes)), 1)
        chunks = (points[start : start + size] for start in range(0, len(points), size))
        return np.concatenate([self.by_row(*self.predictors(some)) @ self.shares for some in chunks]).T

    def gradient(self, centre: Floats) -> Floats:
        """(outcome, coefficient), by the chain rule through the two linear predictors."""
        eta, change = self.predictors(centre[None])
        unit = np.eye(eta.shape[1])[:, :, None]
        own = 1e-3 * (np.abs(change).max() or 1.0) if self.derivative else 1e-3
        level = (self.by_row(eta + 1e-3 * unit, change) - self.by_row(eta - 1e-3 * unit, change)) / 2e-3
        slope = (self.by_row(eta, change + own * unit) - self.by_row(eta, change - own * unit)) / (2 * own)
        found = (level * self.shares) @ self.x + (slope * self.shares) @ self.step
        return found.swapaxes(0, 1).reshape(found.shape[1], -1)


def _counts(design: Design) -> Floats:
    return design.frequency() * design.vector("trials", 1.0)


def _sample(design: Design, plan: EffectPlan) -> list[_Average]:
    """Each effect over all rows or, if they are many, over some that stand for them."""
    index, counts = representative_rows(_counts(design), _MOST_ROWS)
    rows = Observations(design, index)
    return [_Average.of(rows, counts / counts.sum(), change).merged() for change in plan.changes]


def _tangent(averages: list[_Average], centre: Floats) -> Floats:
    """(effect, 1 + coefficients): the value at `centre`, and then the gradient."""
    return np.concatenate([np.c_[average.at(centre[None]), average.gradient(centre)] for average in averages])


def _tangent_of_all_rows(design: Design, plan: EffectPlan, centre: Floats) -> Floats:
    shares = _counts(design)
    shares /= shares.sum()
    parts = (
        _tangent([_Average.of(rows, shares[rows.index], change) for change in plan.changes], centre)
        for rows in Observations.every_row(design)
    )
    return np.sum(list(parts), axis=0)


def _at_draws(design: Design, plan: EffectPlan, draws: Draws) -> tabulate.Columns:
    """With many rows, all of them give the effect to first order, and a sample only the small remainder."""
    averages = _sample(design, plan)
    cells = sum(len(average.x) + average.x.size // 50 for average in averages) * len(design.outcomes)
    values = draws.values[..., :: max(draws.values[0].size // max(_MOST_CELLS // cells, _FEWEST_DRAWS), 1)]
    points = np.ascontiguousarray(values.reshape(len(values), -1).T)
    found = np.concatenate([average.at(points) for average in averages])
    if design.rows > _MOST_ROWS:
        centre = draws.centre
        correction = _tangent_of_all_rows(design, plan, centre) - _tangent(averages, centre)
        found += correction[:, :1] + correction[:, 1:] @ (points - centre).T
    found = found.reshape(-1, *values.shape[1:])
    return summary(found, draws.level) | diagnostics.convergence(found)


def _by_delta_method(design: Design, plan: EffectPlan, wald: Wald) -> tabulate.Columns:
    tangent = _tangent_of_all_rows(design, plan, wald.centre)
    estimate, gradient = tangent[:, 0], tangent[:, 1:]
    classes = len(design.outcomes)
    known = [wald.known(np.tile(np.r_[average.x, average.step], classes)).all() for average in _sample(design, plan)]
    unknown = ~np.repeat(known, len(estimate) // len(known)) | ~wald.known(gradient)
    return tabulate.blanked(wald.summary(estimate, gradient, wald.df), unknown)
