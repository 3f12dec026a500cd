"""Which coefficients the partial likelihood does not determine, and why."""

import numpy as np

from bothways.arrays import Floats, Mask, row_norms
from bothways.errors import listing
from bothways.inference.separation import Separation
from bothways.model.model import Model
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum

_NEGLIGIBLE = 1e-5  # Newton's method stops a finite way along a runaway direction, which is known only so well


def moves_with(functionals: Floats, directions: Floats) -> Mask:
    return row_norms(functionals @ directions) > _NEGLIGIBLE * row_norms(functionals)


def determined(model: Model, whole: PartialLikelihood, maximum: PartialMaximum, rows: Floats) -> Mask:
    """Which linear functions of the working coefficients have an estimate."""
    return model.reduction.estimable(rows) & ~moves_with(rows @ whole.to_working, maximum.unknown)


def unbounded(maximum: PartialMaximum) -> Separation | None:
    """It names no rows."""
    directions = np.c_[maximum.flat, maximum.seen @ maximum.runaway]
    return Separation(np.zeros(0, bool), directions, _NEGLIGIBLE) if directions.size else None


def clauses(model: Model, whole: PartialLikelihood, maximum: PartialMaximum) -> list[str]:
    names = np.array([term for _, _, term in model.coefficient_keys], dtype=object)
    functionals = model.to_printed @ whole.to_working
    found = []
    if len(flat := names[moves_with(functionals, maximum.flat)]):
        found.append(
            f"no event tells of {listing(flat, most=None)} apart from the baseline hazard, as happens when a "
            "predictor is constant within strata"
        )
    if len(runaway := names[moves_with(functionals, maximum.seen @ maximum.runaway)]):
        found.append(
            f"the partial likelihood is monotone, with no maximum in {listing(runaway, most=None)}, as happens when "
            "a level has no events, or all its events come before the others'"
        )
    return found
