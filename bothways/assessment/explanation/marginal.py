"""Average marginal effects: by the delta method, or at every draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import Design
from bothways.data.effect_plan import EffectPlan, read_change
from bothways.families import family_of
from bothways.inference import tabulate
from bothways.inference.solution import Draws, Wald, summary, t_summary
from bothways.records import Estimate
from bothways.sampling import diagnostics

_CELLS_AT_ONCE = 1 << 15
_MOST_CELLS = 60_000_000  # linear predictors for all effects together, past which the draws are thinned
_FEWEST_DRAWS = 1000
_STEP = 1e-4  # on the scale of the linear predictor


def marginal_effects(design: Design, plan: EffectPlan, solution: Any) -> tuple[tuple[Estimate, ...], tuple[str, ...]]:
    """The estimates, and the terms of those that merely repeat a coefficient."""
    if not plan.changes:
        return (), ()
    averages = [_Average.of(design, index, change.derivative) for index, change in enumerate(plan.changes)]
    keys = [
        ("derived", outcome, change.term) for change in plan.changes for outcome in design.response.classes or ("",)
    ]
    if design.family == "gaussian":
        rows = np.array([average.shares @ average.step for average in averages])
        printed = design.coding.to_printed()
        same = (np.isclose(printed, row, rtol=1e-9, atol=1e-12).all(axis=1).any() for row in rows)
        repeated = tuple(change.term for change, hit in zip(plan.changes, same, strict=True) if hit)
        return tabulate.estimates(keys, solution.linear(rows)), repeated
    columns = _at_draws(averages, solution) if isinstance(solution, Draws) else _by_delta_method(averages, solution)
    return tabulate.estimates(keys, columns), ()


def response_mean(design: Design, eta: Floats) -> Floats:
    return eta if design.family == "gaussian" else family_of(design.family, design.link).mean(eta)


@dataclass(frozen=True)
class _Average:
    design: Design
    x: Floats
    offset: Floats
    step: Floats
    shares: Floats
    derivative: bool

    @classmethod
    def of(cls, design: Design, index: int, derivative: bool) -> "_Average":
        """Equal rows are merged, which in a design of factors leaves a handful."""
        start, step, shares = read_change(design, index)
        rows = np.c_[start.x, start.offset, step]
        _, first, merged = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        return cls(design, start.x[first], start.offset[first], step[first], np.bincount(merged, shares), derivative)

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


def _at_draws(averages: list[_Average], draws: Draws) -> tabulate.Columns:
    cells = sum(len(average.x) + average.x.size // 50 for average in averages) * len(averages[0].design.outcomes)
    values = draws.values[..., :: max(draws.values[0].size // max(_MOST_CELLS // cells, _FEWEST_DRAWS), 1)]
    points = np.ascontiguousarray(values.reshape(len(values), -1).T)
    found = np.concatenate([average.at(points) for average in averages]).reshape(-1, *values.shape[1:])
    return summary(found, draws.level) | diagnostics.convergence(found)


def _by_delta_method(averages: list[_Average], wald: Wald) -> tabulate.Columns:
    estimate = np.concatenate([average.at(wald.centre[None])[:, 0] for average in averages])
    sd = np.linalg.norm(np.concatenate([average.gradient(wald.centre) for average in averages]) @ wald.factor, axis=1)
    classes = len(averages[0].design.outcomes)
    known = [wald.known(np.tile(np.r_[average.x, average.step], classes)).all() for average in averages]
    unknown = ~np.repeat(known, len(estimate) // len(averages))
    return tabulate.blanked(t_summary(estimate, sd, wald.df, wald.level), unknown)
