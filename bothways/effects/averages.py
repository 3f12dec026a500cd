"""What some rows add to each of several average effects, in parts that the effects share.

All slopes at the same rows need the mean's derivative once, and all levels of a factor its mean at their baseline.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from bothways.arrays import Floats, Integers, row_norms
from bothways.design.design import NewRows
from bothways.design.effect_plan import Change, only
from bothways.design.observations import Observations
from bothways.model.means import Means
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.threads import shared

_CELLS_AT_ONCE = 1 << 16
_STEP = 1e-4  # on the scale of the linear predictor


@dataclass(frozen=True)
class Moved:
    """One change in the rows that it counts."""

    change: Change
    observed: NewRows
    shares: Floats
    columns: list[int]
    before: Floats
    step: Floats
    """The change or derivative of those columns of x."""
    side: Floats
    side_step: Floats

    @classmethod
    def of(cls, means: Means, rows: Observations, shares: Floats, change: Change) -> Self:
        design, kept = means.model.design, change.counted(rows.read)
        read, observed = only(kept, rows.read), NewRows.of(rows.x[kept], rows.offset[kept])
        side = side_step = observed.submodels
        if means.uses_rest:
            side, side_step = change.side(design, read, rows.side[kept])
        before, step = change.rows(design, read, len(side))
        return cls(change, observed, shares[kept], change.columns(design.coding), before, step, side, side_step)

    def rows(self, model: Model, distance: Floats | float = 0.0) -> NewRows:
        """After so many steps, which may differ from row to row."""
        x = self.observed.x.copy(order="F")
        x[:, self.columns] = self.before + distance * self.step
        return self.observed._replace(x=x).with_side(model.design, self.side + distance * self.side_step)

    @property
    def whole_step(self) -> Floats:
        found = np.zeros_like(self.observed.x)
        found[:, self.columns] = self.step
        return found


@dataclass(frozen=True)
class Sum:
    """A weighted sum of means."""

    means: Means
    rows: NewRows
    weights: Floats
    effects: list[int]
    """Those that it is added to."""

    def merged(self) -> Self:
        """With equal rows as one, which in a design of factors leaves a handful."""
        first, codes = distinct(np.c_[self.rows.x, self.rows.offset, self.rows.side])
        weights = np.zeros((len(first), *self.weights.shape[1:]))
        np.add.at(weights, codes, self.weights)
        return replace(self, rows=self.rows.part(first), weights=weights)

    def at(self, draws: Parameters) -> Floats:
        """(effect, outcome, draw). One effect stands for all."""
        return self._summed(self.means.at, draws).T[None]

    def tangent(self, estimate: Parameters) -> Floats:
        """(effect, outcome, 1 + coefficients): the value, and then the gradient."""
        gradient = (self.means.slopes(estimate, self.rows)[0] * self.weights) @ self.rows.x
        return np.concatenate([self.at(estimate), gradient.reshape(1, len(gradient), -1)], axis=2)

    def _summed(self, function: Callable[[Parameters, NewRows], Floats], draws: Parameters) -> Floats:
        outcomes = max(len(self.means.model.design.response.classes), 2)
        size = max(_CELLS_AT_ONCE // max(len(self.weights) * outcomes, 1), 1)
        chunks = [draws.part(slice(start, start + size)) for start in range(0, len(draws), size)]
        return np.concatenate(shared(lambda some: np.tensordot(function(some, self.rows), self.weights, 1), chunks))


@dataclass(frozen=True)
class Slopes(Sum):
    """Derivatives by the chain rule. `weights` is (row, entry): the shares times the derivative of a column of x."""

    columns: list[list[int]]
    """For each effect, those of its entries."""

    @cached_property
    def _entries(self) -> list[slice]:
        ends = np.cumsum([0, *map(len, self.columns)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def at(self, draws: Parameters) -> Floats:
        return self._values(draws, self._summed(self.means.slopes, draws))

    def _values(self, draws: Parameters, sums: Floats) -> Floats:
        """`sums` is (draw, outcome, linear predictor, entry)."""
        coefficients = draws.coefficients.reshape(len(draws), self.means.model.predictors, -1)
        each = zip(self._entries, self.columns, strict=True)
        return np.array([np.einsum("dome,dme->od", sums[..., own], coefficients[..., at]) for own, at in each])

    def tangent(self, estimate: Parameters) -> Floats:
        coefficients = estimate.coefficients.reshape(self.means.model.predictors, -1)
        sums = self._summed(self.means.slopes, estimate)

        def bend(direction: Floats | float) -> Floats:
            up, down = (self.means.slopes(estimate, self.rows, step * direction)[0] for step in (_STEP, -_STEP))
            return (up - down) / (2 * _STEP)

        common = bend(1.0) if len(coefficients) == 1 else None  # one linear predictor has only one direction
        gradients = []
        for own, columns in zip(self._entries, self.columns, strict=True):
            change = coefficients[:, columns] @ self.weights[:, own].T
            size = np.maximum(np.abs(change).max(axis=0), 1e-200)
            gradient = (bend(change / size) * size if common is None else common * change) @ self.rows.x
            gradient[..., columns] += sums[0, ..., own]
            gradients.append(gradient.reshape(len(gradient), -1))
        return np.concatenate([self._values(estimate, sums), gradients], axis=2)


def differences(means: Means, moves: Sequence[Moved]) -> Iterator[Sum]:
    """The parts of each change's average difference or derivative."""
    for start in starts(means, moves):
        if moves[start.effects[0]].change.before is not None:
            yield replace(start, weights=-start.weights)
            for effect in start.effects:
                yield replace(start, rows=moves[effect].rows(means.model, 1.0), effects=[effect])
            continue
        plain = {effect: moves[effect] for effect in start.effects if not moves[effect].side_step.any()}
        yield from (_central_difference(means, moves[at], at) for at in start.effects if at not in plain)
        if plain:
            weights = np.hstack([move.step for move in plain.values()]) * start.weights[:, None]
            yield Slopes(means, start.rows, weights, list(plain), [move.columns for move in plain.values()])


def starts(means: Means, moves: Sequence[Moved]) -> Iterator[Sum]:
    """The parts of each change's average mean before it."""
    by_start = dict[object, list[int]]()
    for effect, move in enumerate(moves):
        change = move.change
        holds_any = change.fixed or f"{change.at}.side" in means.model.design.store.slots
        by_start.setdefault((change.among, change.at if holds_any else "", change.before), []).append(effect)
    for effects in by_start.values():
        yield Sum(means, moves[effects[0]].rows(means.model), moves[effects[0]].shares, effects)


def _central_difference(means: Means, move: Moved, effect: int) -> Sum:
    """Where a random slope or a submodel moves too."""
    model = means.model
    width = _STEP / np.maximum(row_norms(np.c_[move.whole_step, move.side_step] @ _to_standard(model)), 1e-100)
    ends = (move.rows(model, half * width[:, None]) for half in (-0.5, 0.5))
    both = NewRows._make(map(np.concatenate, zip(*ends, strict=True)))
    return Sum(means, both, np.r_[-move.shares / width, move.shares / width], [effect])


def _to_standard(model: Model) -> Floats:
    """Takes x and the side columns to ones of unit size."""
    own, *others = [model.reduction, *(submodel.reduction for submodel in model.submodels.values())]
    effects = np.eye(sum(len(grouping.effects) for grouping in model.design.groupings))
    return block_diag(own.basis * own.total_weight**0.5, effects, *(r.basis * r.total_weight**0.5 for r in others))


def distinct(rows: Floats) -> tuple[Integers, Integers]:
    """The first of each set of equal rows, and the set that each row is in."""
    rows = np.ascontiguousarray(rows)
    packed = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    return np.unique(packed, return_index=True, return_inverse=True)[1:]
