"""Do the predictors overlap so much that their standard errors suffer?"""

from collections import defaultdict

import numpy as np

from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.checks.fitted import UnavailableError
from bothways.design.coding import Coding
from bothways.design.design import Design
from bothways.errors import listing
from bothways.results.criticism import GREATEST_INFLATION, Check

_FEWEST_FIXED_EFFECTS = 5

Predictors = dict[str, list[int]]
"""The design columns of each."""


def collinearity(design: Design) -> Check:
    coding, reduction = design.coding, design.reduction()
    if not coding.intercept:
        raise UnavailableError("the model has no intercept")
    if len(reduction.aliased):
        raise UnavailableError("some columns are exact combinations of others")
    predictors = _predictors(coding)
    if len(predictors) < 2:
        raise UnavailableError("there are fewer than two predictors")
    name, greatest = _greatest_inflation(reduction.spread, predictors)
    fixed_effects = [variable.label for variable in coding.variables if len(variable.levels) >= _FEWEST_FIXED_EFFECTS]
    others = {other: columns for other, columns in predictors.items() if other not in fixed_effects}
    if greatest <= GREATEST_INFLATION:
        return Check("collinearity", False, greatest, None, name)
    if len(others) < 2 or _greatest_inflation(reduction.spread, others)[1] <= GREATEST_INFLATION:
        return Check("collinearity", False, greatest, None, name, cause=listing(fixed_effects, most=3))
    return Check("collinearity", True, greatest, None, name)


def _predictors(coding: Coding) -> Predictors:
    """x and I(x^2) overlap by construction, so they count as one. For that reason interactions are left out."""
    by_source = defaultdict(list)
    for index, column in enumerate(coding.columns):
        if len(column.parts) == 1:
            variable = coding.variables[column.parts[0][0]]
            by_source[frozenset(variable.sources)].append(index)
    predictors = {}
    for columns in by_source.values():
        terms = dict.fromkeys(coding.term_name(coding.columns[index].term) for index in columns)
        predictors[" + ".join(terms)] = columns
    return predictors


def _greatest_inflation(spread: Floats, predictors: Predictors) -> tuple[str, float]:
    """By GVIF^(1/df), where GVIF = det(C_tt) det((C^-1)_tt) for the covariance C of the columns."""
    used = sorted(index for columns in predictors.values() for index in columns)
    upper = triangle(spread[:, used])
    inverse = inverse_triangle(upper)
    factors = {}
    for name, columns in predictors.items():
        own = np.isin(used, columns)
        pivots = np.diag(triangle(upper[:, own])) * np.diag(triangle(inverse[own].T))
        factors[name] = float(np.exp(2 * np.log(pivots).mean()))
    # Two predictors alone have equal factors, and rounding must not choose between them.
    name = max(factors, key=lambda predictor: float(f"{factors[predictor]:.6g}"))
    return name, factors[name]
