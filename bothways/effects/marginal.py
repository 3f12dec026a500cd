"""Average marginal effects over all observations, as a Quantity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bothways.arrays import Floats, Integers, row_norms
from bothways.design.design import NewRows
from bothways.design.effect_plan import Change, only
from bothways.design.observations import Observations
from bothways.design.sample import representative_rows
from bothways.inference.quantities import Linear, Quantity, Tangent
from bothways.model.means import Means
from bothways.model.model import Model
from bothways.model.parameters import Parameters

_CELLS_AT_ONCE = 1 << 15
_MOST_CELLS = 60_000_000  # linear predictors for all effects together, past which the draws are thinned
_FEWEST_DRAWS = 1000
_MOST_ROWS = 1000  # evaluated at every draw
_MOST_AVERAGED_ROWS = 250  # each of which takes an integral over the group effects
_USUAL_NODES = 40
_WIDER = 0.2
_STEP = 1e-4  # on the scale of the linear predictor


def marginal_effects(model: Model, changes: Sequence[Change], typical: bool = False) -> Quantity:
    """For each change in turn, one entry for each outcome: over all groups, or in a `typical` one."""
    return link_effects(model, changes) if model.outline.linear else _Effects(Means(model, typical), changes)


def starting_means(model: Model, changes: Sequence[Change]) -> Quantity:
    """The average mean from which each change sets out, where the mean depends on more than eta."""
    return _Starts(Means(model), changes)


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
        first, shares = _distinct(np.c_[self.x, self.offset, self.step], self.shares)
        return _Average(self.model, self.x[first], self.offset[first], self.step[first], shares, self.derivative)

    def at(self, draws: Parameters) -> Floats:
        """(outcome, draw)."""
        points = draws.coefficients
        size = max(_CELLS_AT_ONCE // (len(self.x) * self.model.predictors), 1)
        chunks = (points[start : start + size] for start in range(0, len(points), size))
        return np.concatenate([self._by_row(*self._predictors(some)) @ self.shares for some in chunks]).T

    def tangent(self, estimate: Parameters) -> Floats:
        """(outcome, 1 + coefficients): the value, and then the gradient by the chain rule."""
        (eta,), (change,) = self._predictors(estimate.coefficients)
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
class _Difference:
    """As `_Average`, for a mean that depends on more than eta: a weighted sum of means, some before and some after."""

    means: Means
    rows: NewRows
    weights: Floats
    x: Floats
    step: Floats

    @classmethod
    def of(cls, means: Means, rows: Observations, shares: Floats, change: Change) -> "_Difference":
        design, plain = means.model.design, _Average.of(means.model, rows, shares, change)
        kept = change.counted(rows.read)
        side, side_step = change.side(design, only(kept, rows.read), rows.side[kept])
        start, step = np.c_[plain.x, side], np.c_[plain.step, side_step]
        weights = plain.shares
        if plain.derivative:  # by central differences
            width = _STEP / np.maximum(row_norms(step @ _to_standard(means.model)), 1e-100)
            step, weights = step * width[:, None], weights / width
            start -= step / 2
        x, side = np.split(np.r_[start, start + step], [plain.x.shape[1]], axis=1)
        both = NewRows.of(x, np.tile(plain.offset, 2)).with_side(design, side)
        return cls(means, both, np.r_[-weights, weights], plain.x, plain.step)

    def merged(self) -> "_Difference":
        first, weights = _distinct(np.c_[self.rows.x, self.rows.offset, self.rows.side], self.weights)
        return replace(self, rows=NewRows._make(part[first] for part in self.rows), weights=weights)

    def at(self, draws: Parameters) -> Floats:
        size = max(_CELLS_AT_ONCE // max(len(self.weights), 1), 1)
        chunks = (draws.part(slice(start, start + size)) for start in range(0, len(draws), size))
        return np.concatenate([self.means.at(some, self.rows) @ self.weights for some in chunks]).T

    def tangent(self, estimate: Parameters) -> Floats:
        gradient = (self.means.slopes(estimate, self.rows) * self.weights) @ self.rows.x
        return np.c_[self.at(estimate), gradient.reshape(len(gradient), -1)]


def _to_standard(model: Model) -> Floats:
    """Takes x and the side columns to ones of unit size."""
    own, *others = [model.reduction, *(submodel.reduction for submodel in model.submodels.values())]
    effects = np.eye(sum(len(grouping.effects) for grouping in model.design.groupings))
    return block_diag(own.basis * own.total_weight**0.5, effects, *(r.basis * r.total_weight**0.5 for r in others))


def _group_variance(parameters: Parameters) -> Floats:
    return np.sum([np.sum(factor**2, axis=(1, 2)) for factor in parameters.factors], axis=0)


def _distinct(rows: Floats, shares: Floats) -> tuple[Integers, Floats]:
    """The first of each set of equal rows, and its total share."""
    rows = np.ascontiguousarray(rows)
    _, first, codes = np.unique(
        rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    return first, np.bincount(codes, shares)


@dataclass(frozen=True)
class _Effects:
    means: Means
    changes: Sequence[Change]

    @property
    def model(self) -> Model:
        return self.means.model

    @property
    def uses_rest(self) -> bool:
        return self.means.uses_rest

    @property
    def most_draws(self) -> int:
        cells = sum(len(average.x) + average.x.size // 50 for average in self._sample) * self.model.predictors
        if self.means.is_averaged:
            cells *= _USUAL_NODES
        return max(_MOST_CELLS // cells, _FEWEST_DRAWS)

    def at(self, draws: Parameters) -> Floats:
        """With many rows, all of them give the effect to first order, and a sample only the small remainder."""
        found = np.concatenate([average.at(draws) for average in self._sample])
        if self.model.design.rows > self._most_rows:
            centre = draws.typical()
            correction = self._beyond_sample(centre)
            found += correction[:, :1] + correction[:, 1:] @ (draws.coefficients - centre.coefficients).T
            if self.means.is_averaged:  # likewise in the variance of the group effects
                wider = replace(centre, factors=tuple(np.sqrt(1 + _WIDER) * factor for factor in centre.factors))
                growth = _group_variance(draws) / _group_variance(centre) - 1
                found += (self._beyond_sample(wider) - correction)[:, :1] * growth / _WIDER
        return found

    def _beyond_sample(self, centre: Parameters) -> Floats:
        return self._over_all_rows(centre) - np.concatenate([one.tangent(centre) for one in self._sample])

    def tangent(self, estimate: Parameters) -> Tangent:
        found = self._over_all_rows(estimate)
        rows = [np.tile(np.r_[average.x, average.step], self.model.predictors) for average in self._sample]
        outcomes = len(found) // len(rows)
        return Tangent(found[:, 0], found[:, 1:], rests_on=[own for own in rows for _ in range(outcomes)])

    @property
    def _most_rows(self) -> int:
        return _MOST_AVERAGED_ROWS if self.means.is_averaged else _MOST_ROWS

    def _part(self, rows: Observations, shares: Floats, change: Change) -> _Average | _Difference:
        if self.uses_rest:
            found = _Difference.of(self.means, rows, shares, change)
            has_numbers = any(variable.centres for variable in self.model.design.coding.variables)
            return found if has_numbers else found.merged()  # the search would cost more than it spares
        return _Average.of(self.model, rows, shares, change)

    @cached_property
    def _counts(self) -> Floats:
        return self.model.design.frequency() * self.model.design.vector("trials", 1.0)

    @cached_property
    def _sample(self) -> list[_Average | _Difference]:
        """Each effect over all of its rows or, if they are many, over some that stand for them."""
        design = self.model.design
        samples = {}
        for among, change in {change.among: change for change in self.changes}.items():
            own = change.counted(design.store.read)
            index, counts = representative_rows(self._counts[own], self._most_rows)
            if among:
                index = np.arange(design.rows)[own][index]
            samples[among] = Observations(design, index), counts / counts.sum()
        return [self._part(*samples[change.among], change).merged() for change in self.changes]

    def _over_all_rows(self, centre: Parameters) -> Floats:
        design = self.model.design
        totals = [self._counts[change.counted(design.store.read)].sum() for change in self.changes]
        parts = [
            [
                self._part(rows, self._counts[rows.index] / total, change).tangent(centre)
                for change, total in zip(self.changes, totals, strict=True)
            ]
            for rows in Observations.every_row(design)
        ]
        return np.concatenate(np.sum(parts, axis=0))


class _Starts(_Effects):
    def _part(self, rows: Observations, shares: Floats, change: Change) -> _Difference:
        design, plain = self.model.design, _Average.of(self.model, rows, shares, change)
        kept = change.counted(rows.read)
        side, _ = change.side(design, only(kept, rows.read), rows.side[kept])
        before = NewRows.of(plain.x, plain.offset).with_side(design, side)
        return _Difference(self.means, before, plain.shares, plain.x, plain.step).merged()
