"""Two-stage least squares: the response on what the controls and instruments predict of the regressors."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.design.stages import Stages
from bothways.inference import existence, tabulate
from bothways.inference.anova import wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.identification import identification
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING
from bothways.inference.solution import Wald
from bothways.inference.stage_regressions import Regression, projected
from bothways.model.parameters import Parameters
from bothways.results import Fit, finite

_UNRELATED = 1e-10  # the share of a regressor's own length that rounding may put into its projection


def fit(request: Request) -> Fit:
    model, design, reduction = request.model, request.design, request.reduction
    if shortage := existence.too_few_rows(request):
        return shortage
    if not reduction.rss:
        return existence.without_numbers(request, f"There is nothing to instrument: {existence.EXACT_FIT}.")
    stages = Stages(design)
    stacked = np.eye(stages.width)
    regressors = stacked[:, np.r_[: stages.excluded.start, stages.exogenous : stages.width - 1]]
    root = triangle(stages.factor[: stages.exogenous] @ regressors)
    if np.any(np.diag(root) <= _UNRELATED * np.diag(triangle(stages.factor @ regressors))):
        reason = (
            "There is no estimate: given the controls, the instruments do not predict each endogenous column apart."
        )
        return existence.without_numbers(request, reason)
    unit = inverse_triangle(root)
    basis = np.zeros((len(design.names), reduction.rank))
    basis[np.r_[stages.controls, stages.instruments.endogenous]] = unit
    second = Regression(request, stages, projected(stages, regressors) @ unit, stacked[:, -1:], regressors @ unit)
    errors, sigma = second.errors(basis), second.spread[0, 0]
    is_classical = request.options.se == "classical"
    wald = Wald(
        model,
        Parameters((basis @ second.coefficients[:, 0] + reduction.origin)[None], {"sigma": np.array([sigma])}),
        basis @ errors.factor,
        request.level,
        errors.df,
        reduction.estimable,
        least_sd=None if is_classical else ROUNDING * sigma * basis,
        robust=errors,
    )
    estimates = coefficients(wald)
    notes = errors.notes or existence.zero_error_notes(estimates)
    found = identification(second, wald)
    result = finish(
        request,
        wald,
        estimates + tabulate.estimates(model.auxiliary_keys, {"estimate": np.array([sigma, sigma**2])}),
        statistics=_statistics(request, stages.factor @ second.residuals) | found.statistics,
        anova=() if request.frugal else wald_tests(wald, robust=not is_classical),
        notes=existence.aliasing_notes(model) + notes + found.notes,
        identification=found.record,
    )
    return replace(result, estimates=result.estimates + found.estimates)


def _statistics(request: Request, residuals: Floats) -> dict[str, float | None]:
    """R² is as in ivreg, from the structural residuals, and so may be negative."""
    reduction, design = request.reduction, request.design
    total = reduction.rss + np.sum(reduction.z[int(design.coding.intercept) :] ** 2)
    name = "within_r_squared" if design.outline.absorbed else "r_squared"
    return {"df_residual": finite(request.model.residual_df), name: finite(1 - np.sum(residuals**2) / total)}
