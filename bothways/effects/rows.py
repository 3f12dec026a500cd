"""From the definitions of rows to a fit's numbers, or to quantities of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.effects.terms import Function, Name, Terms
from bothways.inference import tabulate
from bothways.inference.quantities import Linear, Quantity, Tangent
from bothways.inference.solution import Solution
from bothways.model.model import Key, Model
from bothways.model.parameters import Parameters
from bothways.results import Estimate, finite

_IN_UNITS = ("estimate", "sd", "lower", "upper", "mcse", "mcse_sd", "mcse_lower", "mcse_upper")


def estimates(
    terms: Terms, names: Iterable[Name], solution: Solution, known: Mapping[Name, Estimate]
) -> list[Estimate]:
    """Each quantity is summarised once, and only if a row rests on an entry of it that is not `known`."""
    summaries: dict[int, tabulate.Columns] = {}
    found = []
    for name in names:
        (quantity, place), function = terms.as_function(name)
        source = known.get(function.source)
        if source is None:
            if id(quantity) not in summaries:
                summaries[id(quantity)] = solution.summarise(quantity)
            columns = {column: values[place : place + 1] for column, values in summaries[id(quantity)].items()}
            (source,) = tabulate.estimates([("derived", *name)], columns)
        row = _scaled(replace(source, role="derived", term=name[1]), function.factor)
        found.append(_exponential(row) if function.is_exponential else row)
    return found


def _scaled(e: Estimate, factor: float) -> Estimate:
    numbers: dict[str, Any] = {name: getattr(e, name) for name in _IN_UNITS}
    numbers = {name: finite(value * factor) for name, value in numbers.items() if value is not None}
    return replace(e, **numbers)


def _exponential(e: Estimate) -> Estimate:
    """exp of the estimate. The posterior mean of exp itself is led by the upper tail, and may not exist."""
    numbers: dict[str, Any] = {}
    for name, error in (("estimate", "mcse"), ("lower", "mcse_lower"), ("upper", "mcse_upper")):
        value = np.exp(np.nan if getattr(e, name) is None else getattr(e, name)) or np.nan
        numbers |= {name: finite(value), error: finite(value * (getattr(e, error) or np.nan))}
    return replace(e, sd=None, mcse_sd=None, **numbers)


def quantities(model: Model) -> dict[Key, tuple[Quantity, int]]:
    """Each derived row as an entry of a quantity. Corrected rows are those same quantities, and are left out."""
    terms = Terms(model)
    found: dict[Key, tuple[Quantity, int]] = {}
    for name in terms.derived:
        (quantity, place), function = terms.as_function(name)
        if function.source == name:
            found["derived", *name] = quantity, place
        elif isinstance(quantity, Linear) and not function.is_exponential:  # which some fits summarise exactly
            found["derived", *name] = Linear(quantity.rows[[place]] * function.factor), 0
        else:
            found["derived", *name] = _Transformed(quantity, function), place
    return found


@dataclass(frozen=True)
class _Transformed:
    inner: Quantity
    function: Function

    @property
    def most_draws(self) -> int | None:
        return self.inner.most_draws

    @property
    def uses_rest(self) -> bool:
        return self.inner.uses_rest

    def at(self, draws: Parameters) -> Floats:
        values = self.inner.at(draws) * self.function.factor
        with np.errstate(over="ignore"):
            return np.exp(values) if self.function.is_exponential else values

    def tangent(self, estimate: Parameters) -> Tangent:
        value, gradient, _, rests_on = self.inner.tangent(estimate)
        factor = self.function.factor
        return Tangent(value * factor, gradient * factor, np.exp if self.function.is_exponential else None, rests_on)
