"""A model at an estimate or at draws, as every check sees it; and the reason where a check cannot be made."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS, Floats
from bothways.design.observations import Observations
from bothways.families import Family
from bothways.inference.solution import Draws, Solution
from bothways.model.absorbed import linear_predictor
from bothways.model.grouped import GroupColumns
from bothways.model.integrated import Coordinates
from bothways.model.means import known_shift
from bothways.model.mixed import MixedSystem, Mixture, known_effects
from bothways.model.model import Model
from bothways.model.parameters import Parameters

CELLS_AT_ONCE = 1 << 18
_MOST_DRAWS = 4000
_FEWEST_SERIES_DRAWS = 100  # at once, as each pattern of visits takes a turn of a loop
_MOST_GROUPED_DRAWS, _LEAST_GROUPED_DRAWS = 1000, 200
_MOST_GROUPED_CELLS = 30_000_000
_MOST_NODE_CELLS = 50_000_000
_NODES, _REACH, _STEP = 31, 5.5, 1e-3
T = TypeVar("T")

NUMERICAL_FAILURE = "the arithmetic broke down"


@dataclass(frozen=True)
class Fitted:
    model: Model
    parameters: Parameters

    def at(self, parameters: Parameters) -> Self:
        return replace(self, parameters=parameters)

    def conditional(self, rows: Observations) -> tuple[Family, Floats]:
        """Each row's distribution and linear predictors, given all else that the model ties it to."""
        return self.model.given_past(self.parameters, rows)

    def log_densities(self, rows: Observations) -> Floats:
        """(draw, row), with every constant."""
        family, eta = self.conditional(rows)
        return family.log_probability(family.encode(rows.y, self.model.predictors), eta, rows.weights)

    def affordable(self, rows: Observations) -> Self:
        """With as many draws as leave-one-out can take."""
        return self.at(self.parameters.thinned(_MOST_DRAWS))

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        """Log densities whose reciprocals reweight the draws to leave a row out, for a few rows at a time."""
        size = CELLS_AT_ONCE // (len(self.parameters) * self.model.predictors)
        if rows.sparse_x is None:
            return map(self.log_densities, rows.pieces(max(size, len(rows.design.names) // 3, 1)))
        # A sparse product would otherwise copy the draws into this order for every piece.
        draws = self.at(replace(self.parameters, coefficients=np.asfortranarray(self.parameters.coefficients)))
        return map(draws.log_densities, rows.pieces(max(size, 1)))


@dataclass(frozen=True)
class FittedGroups(Fitted):
    """Given the variances, the coefficients and group effects are integrated out."""

    system: MixedSystem

    @cached_property
    def mixture(self) -> Mixture:
        sigma = self.parameters.further["sigma"][:, None, None]
        relative = [factor / sigma for factor in self.parameters.factors]
        return self.system.given(relative, sigma**2 * self.system.coordinates.prior_gram)

    @cached_property
    def _means(self) -> tuple[Floats, list[Floats]]:
        working = self.system.coordinates.working(self.mixture.block.mean()[:, self.system.others :])
        return working, self.mixture.mean_effects()

    def conditional(self, rows: Observations) -> tuple[Family, Floats]:
        """At the conditional means of coefficients and group effects."""
        working, effects = self._means
        eta = working @ rows.x.T + rows.offset + known_effects(self.system, effects, rows.grouped)
        return self.model.family_at(self.parameters, rows), eta[:, None]

    def leverage(self, rows: Observations) -> Floats:
        return self.mixture.variances(rows.grouped)[0] * rows.weights

    def affordable(self, rows: Observations) -> "FittedGroups":
        count = min(_MOST_GROUPED_CELLS // self._cells(rows), _MOST_GROUPED_DRAWS)
        if count < _LEAST_GROUPED_DRAWS and self.parameters.effects:
            return FittedCrossed(self.model, self.parameters, self.system).affordable(rows)
        if count < _LEAST_GROUPED_DRAWS:
            raise UnavailableError("it would take too long with so many coefficients or crossed groups")
        return self.at(self.parameters.thinned(count))

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        """Given the variances a row is left out exactly: its error grows by 1/(1 - h), and so does its variance."""
        size = max(CELLS_AT_ONCE // self._cells(rows), 1)
        found = np.empty((len(self.parameters), len(rows)))
        for start in range(0, len(found), size):
            some = self.at(self.parameters.part(slice(start, start + size)))
            family, eta = some.conditional(rows)
            rest = 1 - some.leverage(rows)[:, None]
            errors = (rows.y - eta) / rest
            found[start : start + size] = family.log_probability(np.zeros((1, len(rows))), errors, rows.weights * rest)
        return iter(np.array_split(found, found.size // CELLS_AT_ONCE + 1, axis=1))

    def _cells(self, rows: Observations) -> int:
        return self.system.cells + (self.system.largest + len(rows)) * self.system.width


@dataclass(frozen=True)
class FittedCrossed(FittedGroups):
    """Each draw has values for the effects. Given all else, those of the largest grouping are integrated out."""

    @cached_property
    def _factor(self) -> Floats:
        return self.parameters.factors[0] / self.parameters.further["sigma"][:, None, None]

    @cached_property
    def _means(self) -> tuple[Floats, list[Floats]]:
        working, others = self.parameters.coefficients, self.parameters.effects[1:]
        dense = np.hstack([*(own.reshape(len(own), -1) for own in others), self.system.coordinates.theta(working)])
        unscaled = [np.eye(own.shape[2])[None] for own in others]
        return working, self.system.effects([self._factor, *unscaled], dense)

    def leverage(self, rows: Observations) -> Floats:
        return self.system.level_variances(self._factor, rows.grouped) * rows.weights

    def affordable(self, rows: Observations) -> Self:
        return self.at(self.parameters.thinned(_MOST_GROUPED_DRAWS))

    def _cells(self, rows: Observations) -> int:
        return (self.system.largest + len(rows)) * self.system.shapes[0][1]


@dataclass(frozen=True)
class FittedEffects(Fitted):
    """Where the group effects cannot be integrated out, each draw has values for them."""

    def conditional(self, rows: Observations) -> tuple[Family, Floats]:
        family, eta = super().conditional(rows)
        return family, eta + known_shift(self.model.design, self.parameters, rows.grouped)[:, None]

    def affordable(self, rows: Observations) -> Self:
        if not self._integrates(rows):
            return super().affordable(rows)
        return self.at(self.parameters.thinned(min(_MOST_NODE_CELLS // (len(rows) * _NODES), _MOST_GROUPED_DRAWS)))

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        """A small group's effect leans on each of its rows, which reweighting cannot undo. So it is integrated out."""
        if not self._integrates(rows):
            return super().held_out(rows)
        size = max(CELLS_AT_ONCE // (len(rows) * _NODES), 1)
        parts = (self.parameters.part(slice(start, start + size)) for start in range(0, len(self.parameters), size))
        found = np.concatenate([self.at(some)._given_rest_of_group(rows) for some in parts])
        return iter(np.array_split(found, found.size // CELLS_AT_ONCE + 1, axis=1))

    def _integrates(self, rows: Observations) -> bool:
        return rows.complete and len(rows.design.groupings[0].effects) == 1

    def _given_rest_of_group(self, rows: Observations) -> Floats:
        """(draw, row): log p(y | the other rows of its level of the largest grouping), as a ratio of two integrals.

        The nodes are close around the drawn effect, and spread as sinh until they cover its prior.
        """
        (columns, codes), effects = rows.groups[0], self.parameters.effects[0][:, :, 0]
        own = GroupColumns(codes, columns.T, effects.shape[1])
        family, eta = self.conditional(rows)
        y, sd = family.encode(rows.y, 1), self.parameters.factors[0][:, 0]
        drawn, slope = effects / sd, sd * columns[:, 0]
        scores = family.score(y, eta + _STEP) - family.score(y, eta - _STEP)
        curvature = np.maximum(-scores[:, 0] / (2 * _STEP), 0)
        width = 1 / np.sqrt(1 + own.sums(rows.weights * slope**2 * curvature))
        angles = np.linspace(-1, 1, _NODES)[:, None, None] * np.arcsinh((_REACH + np.abs(drawn)) / width)
        moves = width * np.sinh(angles)
        logs = np.array(
            [family.log_probability(y, eta + (slope * by[:, codes])[:, None], rows.weights) for by in moves]
        )
        joint = own.sums(logs) - (drawn + moves) ** 2 / 2 + np.log(np.cosh(angles))
        return _log_sum(joint)[:, codes] - _log_sum(joint[:, :, codes] - logs)


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))  # several times as fast as SciPy's logsumexp


def with_group_effects(solution: Solution) -> Parameters:
    """The estimate, or those of the draws that have all that a row's distribution depends on."""
    if isinstance(solution, Draws) and solution.with_effects is not None:
        return solution.with_effects
    return solution.parameters


@dataclass(frozen=True)
class FittedSeries(Fitted):
    """Many short series with correlated errors, each of which is left out as a whole."""

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        """All rows are taken together, so that each pattern of visits is factorised once for a draw."""
        count, size = len(self.parameters), max(CELLS_AT_ONCE // len(rows), _FEWEST_SERIES_DRAWS)
        parts = (self.parameters.part(slice(start, start + size)) for start in range(0, count, size))
        found = np.concatenate([rows.by_unit(self.at(some).log_densities(rows)) for some in parts])
        return iter(np.array_split(found, min(len(rows) * count // CELLS_AT_ONCE + 1, found.shape[1]), axis=1))


@dataclass(frozen=True)
class FittedAbsorbed(Fitted):
    """The absorbed effects are at their best for the coefficients."""

    @cached_property
    def _eta(self) -> Floats:
        return np.array([linear_predictor(self.model, working) for working in self.parameters.coefficients])

    def conditional(self, rows: Observations) -> tuple[Family, Floats]:
        return self.model.family_at(self.parameters, rows), self._eta[:, None, rows.index]


def fitted(model: Model, parameters: Parameters) -> Fitted:
    if model.outline.absorbed:
        return FittedAbsorbed(model, parameters)
    if parameters.effects and not model.normal_errors:
        return FittedEffects(model, parameters)
    if model.design.groupings:
        # Coefficients whose prior is not normal cannot be integrated out.
        kind = FittedCrossed if model.prior and model.prior.is_mixture else FittedGroups
        return kind(model, parameters, MixedSystem(Coordinates.of(model)))
    if model.design.short_series:
        return FittedSeries(model, parameters)
    return Fitted(model, parameters)


class UnavailableError(Exception):
    """Its message completes "there is none, as ..."."""


def attempt(compute: Callable[[], T]) -> tuple[T | None, str]:
    """The result, or the reason that there is none."""
    try:
        with np.errstate(all="ignore"):
            return compute(), ""
    except UnavailableError as reason:
        return None, str(reason)
    except NUMERICAL_ERRORS:
        return None, NUMERICAL_FAILURE


def require_finite(*values: float | np.ndarray) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise UnavailableError(NUMERICAL_FAILURE)
