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
from bothways.model.integrated import Coordinates
from bothways.model.means import known_shift
from bothways.model.mixed import MixedSystem, Mixture, known_effects
from bothways.model.model import Model
from bothways.model.parameters import Parameters

CELLS_AT_ONCE = 1 << 18
_MOST_DRAWS = 4000
_MOST_GROUPED_DRAWS, _LEAST_GROUPED_DRAWS = 1000, 200
_MOST_GROUPED_CELLS = 30_000_000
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
        return map(self.log_densities, rows.pieces(max(size, len(rows.design.names) // 3, 1)))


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

    def affordable(self, rows: Observations) -> Self:
        count = min(_MOST_GROUPED_CELLS // self._cells(rows), _MOST_GROUPED_DRAWS)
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
        return self.system.cells + self.system.cross.size + len(rows) * len(self.system.dense)


@dataclass(frozen=True)
class FittedEffects(Fitted):
    """Where the group effects cannot be integrated out, each draw has values for them."""

    def conditional(self, rows: Observations) -> tuple[Family, Floats]:
        family, eta = super().conditional(rows)
        return family, eta + known_shift(self.model.design, self.parameters, rows.grouped)[:, None]


def with_group_effects(solution: Solution) -> Parameters:
    """The estimate, or those of the draws that have all that a row's distribution depends on."""
    if isinstance(solution, Draws) and solution.with_effects is not None:
        return solution.with_effects
    return solution.parameters


@dataclass(frozen=True)
class FittedSeries(Fitted):
    """Many short series with correlated errors, each of which is left out as a whole."""

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        pieces = min(len(rows) * len(self.parameters) // CELLS_AT_ONCE + 1, len(rows.series_starts))
        starts = [some[0] for some in np.array_split(rows.series_starts, pieces)]
        for index in np.split(rows.index, starts[1:]):
            some = Observations(rows.design, index)
            yield some.by_unit(self.log_densities(some))


def fitted(model: Model, parameters: Parameters) -> Fitted:
    if parameters.effects:
        return FittedEffects(model, parameters)
    if model.design.groupings:
        return FittedGroups(model, parameters, MixedSystem(Coordinates.of(model)))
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
