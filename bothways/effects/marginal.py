"""Average marginal effects over all observations, as a Quantity."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.design.effect_plan import Change
from bothways.design.observations import Observations
from bothways.design.sample import representative_rows
from bothways.effects.averages import Moved, Sum, differences, distinct, starts
from bothways.inference.quantities import Linear, Quantity, Tangent
from bothways.model.means import Means
from bothways.model.model import Model
from bothways.model.parameters import Parameters

_MOST_CELLS = 60_000_000  # linear predictors for all effects together, past which the draws are thinned
_FEWEST_DRAWS = 1000
_MOST_ROWS = 1000  # evaluated at every draw
_MOST_AVERAGED_ROWS = 250  # each of which takes an integral over the group effects
_WIDER = 0.2


def marginal_effects(model: Model, changes: Sequence[Change], typical: bool = False) -> Quantity:
    """For each change in turn, one entry for each outcome: over all groups, or in a `typical` one."""
    return link_effects(model, changes) if model.outline.linear else AverageEffects(Means(model, typical), changes)


def link_effects(model: Model, changes: Sequence[Change]) -> Linear:
    """For each change in turn, one entry for each linear predictor."""
    return Linear(np.concatenate([model.for_each_predictor(np.array([change.step])) for change in changes]))


def _group_variance(parameters: Parameters) -> Floats:
    return np.sum([np.sum(factor**2, axis=(1, 2)) for factor in parameters.factors], axis=0)


@dataclass(frozen=True)
class AverageEffects:
    means: Means
    changes: Sequence[Change]
    parts: Callable[[Means, Sequence[Moved]], Iterator[Sum]] = differences
    _known: dict[bytes, Floats] = field(default_factory=dict, init=False)
    """Values already found, which ratios and probabilities of direction ask for again."""

    def starting_means(self) -> Quantity:
        """The average mean from which each change sets out."""
        return replace(self, parts=starts)

    @property
    def model(self) -> Model:
        return self.means.model

    @property
    def uses_rest(self) -> bool:
        return self.means.uses_rest

    @cached_property
    def most_draws(self) -> int:
        each = [len(rows) // 2 + rows.size // 100 for rows in self._compared]
        # A model of two parts has no other ratio of its means than theirs, so each effect may take all.
        cells = (max(each) if self.model.outline.has("two parts") else sum(each)) * self.model.predictors
        if self.means.is_averaged:
            cells *= self.means.usual_nodes
        return max(_MOST_CELLS // cells, _FEWEST_DRAWS)

    def at(self, draws: Parameters) -> Floats:
        key = hashlib.sha256(draws.coefficients.tobytes())
        for values in (*draws.further.values(), *draws.factors):
            key.update(values.tobytes())
        if key.digest() not in self._known:
            self._known[key.digest()] = self._at(draws)
        return self._known[key.digest()].copy()

    def _at(self, draws: Parameters) -> Floats:
        """With many rows, all of them give the effect to first order, and a sample only the small remainder."""
        if len(draws) == 1:
            return self._total(self._all_rows(), lambda part: part.at(draws))
        # Draws that are taken together share the nodes that the widest group effects need.
        order = np.argsort(_group_variance(draws), kind="stable") if self.means.is_averaged else np.arange(len(draws))
        ranked = replace(draws, effects=()).part(order)
        found = self._total(self._sample, lambda part: part.at(ranked))[:, order.argsort()]
        if self.model.design.rows > self._most_rows:
            centre = draws.typical()
            correction = self._tangent(self._all_rows(), centre) - self._tangent(self._sample, centre)
            found += correction[:, :1] + correction[:, 1:] @ (draws.coefficients - centre.coefficients).T
            if self.means.is_averaged:  # likewise in the variance of the group effects
                wider = replace(centre, factors=tuple(np.sqrt(1 + _WIDER) * factor for factor in centre.factors))
                beyond = self.at(wider) - self._total(self._sample, lambda part: part.at(wider))
                found += (beyond - correction[:, :1]) * (_group_variance(draws) / _group_variance(centre) - 1) / _WIDER
        return found

    def tangent(self, estimate: Parameters) -> Tangent:
        found = self._tangent(self._all_rows(), estimate)
        rows = [np.tile(own, self.model.predictors) for own in self._compared]
        outcomes = len(found) // len(rows)
        return Tangent(found[:, 0], found[:, 1:], rests_on=[own for own in rows for _ in range(outcomes)])

    def _tangent(self, parts: Iterable[Sum], estimate: Parameters) -> Floats:
        return self._total(parts, lambda part: part.tangent(estimate))

    def _total(self, parts: Iterable[Sum], evaluate: Callable[[Sum], Floats]) -> Floats:
        """(effect and outcome, ...)."""
        found = np.zeros(0)
        for part in parts:
            values = evaluate(part)
            if not found.size:
                found = np.zeros((len(self.changes), *values.shape[1:]))
            found[part.effects] += values
        return np.concatenate(found)

    @property
    def _most_rows(self) -> int:
        return _MOST_AVERAGED_ROWS if self.means.is_averaged else _MOST_ROWS

    @cached_property
    def _counts(self) -> Floats:
        return self.model.design.frequency() * self.model.design.vector("trials", 1.0)

    @cached_property
    def _moves(self) -> list[Moved]:
        """Each change in all of its rows or, if they are many, in some that stand for them."""
        design = self.model.design
        samples = {}
        for among, change in {change.among: change for change in self.changes}.items():
            own = change.counted(design.store.read)
            index, counts = representative_rows(self._counts[own], self._most_rows)
            if among:
                index = np.arange(design.rows)[own][index]
            samples[among] = Observations(design, index), counts / counts.sum()
        return [Moved.of(self.means, *samples[change.among], change) for change in self.changes]

    @cached_property
    def _sample(self) -> list[Sum]:
        return [part.merged() for part in self.parts(self.means, self._moves)]

    @cached_property
    def _compared(self) -> list[Floats]:
        """For each change: the sample's rows of x before it, and under them their steps."""
        found = []
        for move in self._moves:
            x = move.rows(self.model).x
            kept = slice(None) if self.uses_rest else distinct(np.c_[x, move.observed.offset, move.step])[0]
            found.append(np.r_[x[kept], move.whole_step[kept]])
        return found

    def _all_rows(self) -> Iterator[Sum]:
        design = self.model.design
        if design.rows <= self._most_rows:
            yield from self._sample
            return
        totals = [self._counts[change.counted(design.store.read)].sum() for change in self.changes]
        # Elsewhere the search for equal rows would cost more than it spares.
        merges = self.uses_rest and not any(variable.centres for variable in design.coding.variables)
        for rows in Observations.every_row(design):
            counts, each = self._counts[rows.index], zip(self.changes, totals, strict=True)
            moves = [Moved.of(self.means, rows, counts / total, change) for change, total in each]
            yield from (part.merged() if merges else part for part in self.parts(self.means, moves))
