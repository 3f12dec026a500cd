"""Variance inflation, generalised to terms of several columns (Fox and Monette, 1992)."""

import numpy as np

from bothways.arrays import inverse_triangle, triangle
from bothways.assessment.criticism.unavailable import UnavailableError
from bothways.data.design import Design
from bothways.records.criticism import GREATEST_INFLATION, Check


def inflation_factors(design: Design) -> dict[str, float]:
    """GVIF^(1/df) of each main effect. An interaction is left out, as it overlaps its own parts by construction."""
    coding, reduction = design.coding, design.reduction()
    if not coding.intercept:
        raise UnavailableError("the model has no intercept")
    if len(reduction.aliased):
        raise UnavailableError("some columns are exact combinations of others")
    main = [index for index, column in enumerate(coding.columns) if len(column.parts) == 1]
    terms = np.array([coding.columns[index].term for index in main])
    if len(set(terms)) < 2:
        return {}
    upper = triangle(reduction.spread[:, main])
    inverse, found = inverse_triangle(upper), {}
    for term in np.unique(terms).tolist():
        # det(C_tt) det((C^-1)_tt), for the covariance C of the columns
        pivots = np.diag(triangle(upper[:, terms == term])) * np.diag(triangle(inverse[terms == term].T))
        found[coding.term_name(term)] = float(np.exp(2 * np.log(pivots).mean()))
    return found


def collinearity(design: Design) -> Check:
    factors = inflation_factors(design)
    if not factors:
        raise UnavailableError("there are fewer than two main effects")
    # Two terms alone have equal factors, and rounding must not choose between them.
    name = max(factors, key=lambda term: float(f"{factors[term]:.6g}"))
    return Check("collinearity", factors[name] > GREATEST_INFLATION, factors[name], None, name)
