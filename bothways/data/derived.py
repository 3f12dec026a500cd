"""Linear functions of the coefficients that every fit estimates: contrasts, adjusted means and their differences."""

from collections.abc import Mapping
from itertools import combinations
from math import prod

import numpy as np

from bothways.arrays import Floats
from bothways.data.coding import Coding, Part
from bothways.data.design import Derived, Design
from bothways.errors import InputError, located, quoted, suggestion

MOST_MEANS = 30
MOST_COMPARED = 12


def derived_rows(design: Design, contrasts: Mapping[str, Mapping[str, float]]) -> tuple[tuple[Derived, ...], Floats]:
    """What each is, and its weights on the working coefficients."""
    coding, found = design.coding, list[tuple[Derived, Floats]]()
    for name, weights in contrasts.items():
        with located(f"contrasts.{name}"):
            row = np.nan_to_num(by_term(coding.names, weights))
            if not row.any():
                raise InputError("every weight is zero.")
        found.append((Derived(name, "contrast"), row @ coding.to_printed()))
    factors = [term[0] for term in coding.terms if len(term) == 1 and coding.variables[term[0]].levels]
    if factors and not design.response.classes:
        averages = _averages(design)
        found += [entry for factor in factors for entry in _means(coding, factor, averages)]
    for derived, _ in found[len(contrasts) :]:
        if derived.term in contrasts:
            raise InputError(f"contrasts: {quoted(derived.term)} is the name of an estimate already. Rename it.")
    return tuple(derived for derived, _ in found), np.reshape([row for _, row in found], (-1, len(coding.columns)))


def by_term(names: list[str], given: Mapping[str, float]) -> Floats:
    """In the coefficients' order, with NaN where the mapping is silent. Spaces in a term do not count."""
    position = {name.replace(" ", ""): index for index, name in enumerate(names)}
    position |= {name: index for index, name in enumerate(names)}
    result = np.full(len(names), np.nan)
    for term, value in given.items():
        index = position.get(term, position.get(term.replace(" ", "")))
        if index is None:
            raise InputError(f"it names {quoted(term)}, which is not a coefficient. {suggestion(term, names)}")
        result[index] = value
    return result


def _averages(design: Design) -> dict[Part, float]:
    """Each level's equal share, and each numeric column's mean less its centre."""
    frequency = design.frequency()
    averages: dict[Part, float] = {}
    for index, variable in enumerate(design.coding.variables):
        values = np.full(len(variable.levels), 1 / max(len(variable.levels), 1))
        if not variable.levels:
            values = np.average(design.store.read(f"variable{index}") - variable.centres, axis=0, weights=frequency)
        averages |= {(index, part): float(value) for part, value in enumerate(values)}
    return averages


def _means(coding: Coding, factor: int, averages: dict[Part, float]) -> list[tuple[Derived, Floats]]:
    """The fitted value at each level, averaged equally over other factors, with numeric columns at their means."""
    label, levels = coding.variables[factor].label, coding.variables[factor].levels
    if len(levels) > MOST_MEANS:
        return []

    def value(part: Part, centred: bool, level: int) -> float:
        centres = coding.variables[part[0]].centres
        if part[0] == factor:
            return float(part[1] == level)
        return averages[part] + (centres[part[1]] if centres and not centred else 0.0)

    rows = np.array(
        [
            [prod(value(part, part in column.centred, level) for part in column.parts) for column in coding.columns]
            for level in range(len(levels))
        ]
    )
    names = [f"{label}[{level}]" for level in levels]
    pairs = combinations(range(len(levels)), 2) if len(levels) <= MOST_COMPARED else ()
    return [(Derived(f"mean({name})", "mean", label), row) for name, row in zip(names, rows, strict=True)] + [
        (Derived(f"{names[b]} - {names[a]}", "difference", label, len(levels)), rows[b] - rows[a]) for a, b in pairs
    ]
