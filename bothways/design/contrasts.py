"""Linear functions of the coefficients that every fit estimates: contrasts, adjusted means and their differences."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from bothways.arrays import Floats
from bothways.design.coding import Variable
from bothways.design.derived import by_term
from bothways.design.design import Derived, Design
from bothways.design.reference_grid import ReferenceGrid
from bothways.design.scenarios import Scenarios
from bothways.errors import InputError, located, quoted

MOST_MEANS = 30
MOST_COMPARED = 12


def derived_rows(
    design: Design, scenarios: Scenarios, contrasts: Mapping[str, Mapping[str, float]]
) -> tuple[tuple[Derived, ...], Floats]:
    """What each is, and its weights on the working coefficients."""
    coding, found = design.coding, list[tuple[Derived, Floats]]()
    for name, weights in contrasts.items():
        with located(f"contrasts.{name}"):
            row = np.nan_to_num(by_term(coding.names, weights))
            if not row.any():
                raise InputError("every weight is zero.")
        found.append((Derived(name, "contrast"), row @ coding.to_printed()))
    factors = [term[0] for term in coding.terms if len(term) == 1 and coding.variables[term[0]].levels]
    factors = [factor for factor in factors if len(coding.variables[factor].levels) <= MOST_MEANS]
    if factors and not design.response.classes:
        grid = ReferenceGrid(design, scenarios)
        for factor in factors:
            if (rows := grid.rows(factor)) is not None:
                found += _means(coding.variables[factor], rows)
    for derived, _ in found[len(contrasts) :]:
        if derived.term in contrasts:
            raise InputError(f"contrasts: {quoted(derived.term)} is the name of an estimate already. Rename it.")
    return tuple(derived for derived, _ in found), np.reshape([row for _, row in found], (-1, len(coding.columns)))


def _means(factor: Variable, rows: Floats) -> list[tuple[Derived, Floats]]:
    """The adjusted means with these rows, and their differences."""
    label, levels = factor.label, factor.levels
    names = [f"{label}[{level}]" for level in levels]
    pairs = combinations(range(len(levels)), 2) if len(levels) <= MOST_COMPARED else ()
    return [(Derived(f"mean({name})", "mean", label), row) for name, row in zip(names, rows, strict=True)] + [
        (Derived(f"{names[b]} - {names[a]}", "difference", label, len(levels)), rows[b] - rows[a]) for a, b in pairs
    ]
