"""Fitted values and residuals, as R defines them. Each is (outcome, row of the design)."""

from dataclasses import replace

import numpy as np

from bothways.api.martingale import event_residuals, expected_events
from bothways.arrays import Floats, one_thread
from bothways.checks.fitted import CELLS_AT_ONCE, Fitted, FittedGroups, fitted, with_group_effects
from bothways.design.observations import Observations
from bothways.errors import InputError, quoted, suggestion
from bothways.families.base import ExponentialFamily
from bothways.families.two_parts import TwoParts
from bothways.inference.gaussian import MultivariateT
from bothways.inference.solution import Solution, Wald

KINDS = ("response", "pearson", "deviance")
_MOST_CELLS, _FEWEST_DRAWS = 100_000_000, 400  # past so many draws times rows, a posterior mean takes fewer draws


def fitted_values(solution: Solution) -> Floats:
    """The mean response, given the row's group and the rows before it. With draws, its posterior mean."""
    design = solution.model.design
    if design.outline.has("censored"):
        return expected_events(solution)
    with one_thread():
        model = _to_average_over(solution)
        draws = len(model.parameters)
        total = np.zeros((len(design.response.classes) or 1, design.rows))
        at_once = max(CELLS_AT_ONCE // (min(design.rows, design.block_rows) + _cells_of_groups(model)), 1)
        parts = [slice(start, start + at_once) for start in range(0, draws, at_once)]
        for some in (model.at(model.parameters.part(part)) for part in parts):
            for rows in Observations.every_row(design):
                family, eta = some.conditional(rows)
                total[:, rows.index] += family.mean(eta).sum(axis=0)
        if isinstance(solution, Wald) and solution.model.predictors == 1 and not design.absorbed:
            # Separated rows have no estimate.
            for block in design.blocks():
                total[:, block.rows] = np.where(solution.known(block.x), total[:, block.rows], np.nan)
    return total / draws


def _to_average_over(solution: Solution) -> Fitted:
    """The draws; or their mean, where the fitted value is linear in all that varies or effects are absorbed."""
    model, parameters = solution.model, with_group_effects(solution)
    design = model.design
    if isinstance(solution, MultivariateT):
        return fitted(model, replace(parameters.typical(), coefficients=solution.centre[None]))
    if model.outline.absorbed or (model.outline.linear and not design.groupings and not design.outline.correlated):
        return fitted(model, parameters.typical())
    found = fitted(model, parameters)
    most = _MOST_CELLS // (design.rows * model.predictors + _cells_of_groups(found))
    return found.at(parameters.thinned(max(most, _FEWEST_DRAWS)))


def _cells_of_groups(model: Fitted) -> int:
    return model.system.cells + model.system.largest * model.system.width if isinstance(model, FittedGroups) else 0


def residuals(solution: Solution, kind: str) -> Floats:
    if kind not in KINDS:
        raise InputError(f"{quoted(kind)} is not a kind of residual. {suggestion(kind, KINDS)}")
    model = solution.model
    design = model.design
    if design.outline.has("censored"):
        return event_residuals(solution, kind)
    has_variance = model.normal_errors or isinstance(model.family, ExponentialFamily)
    has_variance |= kind == "pearson" and isinstance(model.family, TwoParts)
    if kind != "response" and (design.response.classes or not has_variance):
        raise InputError(f"{kind} residuals are not defined for this model. Use kind='response'.")
    differences = model.family.outcomes(design.store.read("y"), len(design.response.classes)) - fitted_values(solution)
    if kind == "response":
        return differences
    scaled = differences if model.normal_errors else _per_unit_of_weight(solution, kind)
    return np.where(np.isnan(differences), np.nan, scaled * np.sqrt(design.vector("weights", 1.0)))


def _per_unit_of_weight(solution: Solution, kind: str) -> Floats:
    """At the estimate. As in R, they are not divided by a dispersion that is estimated from them."""
    model, parts = solution.model, []
    estimate = fitted(model, with_group_effects(solution).typical())
    for rows in Observations.every_row(model.design):
        family, (eta,) = estimate.conditional(rows)
        assert isinstance(family, ExponentialFamily | TwoParts)
        if isinstance(family, ExponentialFamily) and family.dispersion_from_residuals:
            family = family.given([1.0])
        y = rows.y[None]
        if kind == "pearson":
            parts.append((y - family.mean(eta)) / np.sqrt(family.variance(eta)))
        else:
            assert isinstance(family, ExponentialFamily)
            deviances = 2 * (family.saturated(y) - family.log_density(y, eta))
            parts.append(np.sign(y - family.mean(eta)) * np.sqrt(np.maximum(deviances, 0)))
    return np.hstack(parts)
