"""Average marginal effects over all observations, as a Quantity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.design.effect_plan import Change, only
from bothways.design.observations import Observations
from bothways.design.sample import representative_rows
from bothways.inference.quantities import Linear, Quantity, Tangent
from bothways.model.model import Model

_CELLS_AT_ONCE = 1 << 15
_MOST_CELLS = 60_000_000  # linear predictors for all effects together, past which the draws are thinned
_FEWEST_DRAWS = 1000
_MOST_ROWS = 1000  # evaluated at every draw
_STEP = 1e-4  # on the scale of the linear predictor


def marginal_effects(model: Model, changes: Sequence[Change]) -> Quantity:
    """For each change in turn, one entry for each outcome."""
    return link_effects(model, changes) if model.outline.linear else _Effects(model, changes)


def link_effects(model: Model, changes: Sequence[Change]) -> Linear:
    """For each change in turn, one entry for each linear predictor."""
    return Linear(np.concatenate([model.for_each_predictor(np.array([change.step])) for change in changes]))


@dataclass(frozen=True)
class _Average:
    """Some rows' part of one effect."""

    model: Model
    x: Floats
    offset: Floats
    step: Floats
    """The change or derivative of x."""
    shares: Floats
    derivative: bool

    @classmethod
    def of(cls, model: Model, rows: Observations, shares: Floats, change: Change) -> "_Average":
        kept = change.counted(rows.read)
        columns = change.columns(model.design.coding)
        x = rows.x[kept].copy(order="F")
        step = np.zeros_like(x)
        x[:, columns], step[:, columns] = change.rows(model.design, only(kept, rows.read), len(x))
        return cls(model, x, rows.offset[kept], step, shares[kept], change.before is None)

    def merged(self) -> "_Average":
        """With equal rows as one, which in a design of factors leaves a handful."""
        rows = np.ascontiguousarray(np.c_[self.x, self.offset, self.step])
        _, first, codes = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        shares = np.bincount(codes, self.shares)
        return _Average(self.model, self.x[first], self.offset[first], self.step[first], shares, self.derivative)

    def at(self, points: Floats) -> Floats:
        """(outcome, point)."""
        size = max(_CELLS_AT_ONCE // (len(self.x) * self.model.predictors), 1)
        chunks = (points[start : start + size] for start in range(0, len(points), size))
        return np.concatenate([self._by_row(*self._predictors(some)) @ self.shares for some in chunks]).T

    def tangent(self, centre: Floats) -> Floats:
        """(outcome, 1 + coefficients): the value, and then the gradient by the chain rule."""
        (eta,), (change,) = self._predictors(centre[None])
        slopes = self.model.family.mean_slopes
        if self.derivative:
            size = _STEP / np.maximum(np.abs(change).max(axis=0), 1e-200)
            through_x = (slopes(eta + size * change) - slopes(eta - size * change)) / (2 * size)
            through_step = slopes(eta)
        else:
            through_step = slopes(eta + change)
            through_x = through_step - slopes(eta)
        gradient = (through_x * self.shares) @ self.x + (through_step * self.shares) @ self.step
        return np.c_[self._by_row(eta, change) @ self.shares, gradient.reshape(len(gradient), -1)]

    def _predictors(self, points: Floats) -> tuple[Floats, Floats]:
        """The linear predictors and their change, both (point, m, row)."""
        flat, shape = points.reshape(-1, self.x.shape[1]), (len(points), self.model.predictors, len(self.x))
        return (flat @ self.x.T + self.offset).reshape(shape), (flat @ self.step.T).reshape(shape)

    def _by_row(self, eta: Floats, change: Floats) -> Floats:
        """(..., outcome, row)."""
        family = self.model.family
        if self.derivative:
            return family.mean_derivative(eta, change)
        return family.mean(eta + change) - family.mean(eta)


@dataclass(frozen=True)
class _Effects:
    model: Model
    changes: Sequence[Change]

    @property
    def most_draws(self) -> int:
        cells = sum(len(average.x) + average.x.size // 50 for average in self._sample) * self.model.predictors
        return max(_MOST_CELLS // cells, _FEWEST_DRAWS)

    def at(self, points: Floats) -> Floats:
        """With many rows, all of them give the effect to first order, and a sample only the small remainder."""
        found = np.concatenate([average.at(points) for average in self._sample])
        if self.model.design.rows > _MOST_ROWS:
            centre = points.mean(axis=0)
            correction = self._over_all_rows(centre) - np.concatenate([one.tangent(centre) for one in self._sample])
            found += correction[:, :1] + correction[:, 1:] @ (points - centre).T
        return found

    def tangent(self, centre: Floats) -> Tangent:
        found = self._over_all_rows(centre)
        rows = [np.tile(np.r_[average.x, average.step], self.model.predictors) for average in self._sample]
        outcomes = len(found) // len(rows)
        return Tangent(found[:, 0], found[:, 1:], rests_on=[own for own in rows for _ in range(outcomes)])

    @cached_property
    def _counts(self) -> Floats:
        return self.model.design.frequency() * self.model.design.vector("trials", 1.0)

    @cached_property
    def _sample(self) -> list[_Average]:
        """Each effect over all of its rows or, if they are many, over some that stand for them."""
        design = self.model.design
        samples = {}
        for among, change in {change.among: change for change in self.changes}.items():
            own = change.counted(design.store.read)
            index, counts = representative_rows(self._counts[own], _MOST_ROWS)
            if among:
                index = np.arange(design.rows)[own][index]
            samples[among] = Observations(design, index), counts / counts.sum()
        return [_Average.of(self.model, *samples[change.among], change).merged() for change in self.changes]

    def _over_all_rows(self, centre: Floats) -> Floats:
        design = self.model.design
        totals = [self._counts[change.counted(design.store.read)].sum() for change in self.changes]
        parts = [
            [
                _Average.of(self.model, rows, self._counts[rows.index] / total, change).tangent(centre)
                for change, total in zip(self.changes, totals, strict=True)
            ]
            for rows in Observations.every_row(design)
        ]
        return np.concatenate(np.sum(parts, axis=0))
