"""Regression with autoregressive errors by their exact likelihood: in full as R's arima, or restricted as gls."""

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.design.design import NewRows
from bothways.inference import existence, tabulate
from bothways.inference.anova import wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.solution import Wald, t_summary
from bothways.model import autoregression
from bothways.model.integrated import Coordinates, in_chunks, profiled_deviance, reml_criterion
from bothways.model.parameters import Parameters
from bothways.model.series import SeriesSystem, forecasts
from bothways.numerics.optimise import jacobian, minimise
from bothways.results import Fit

_UNIT_ROOT = 7.0  # tanh of this is within 2e-6 of 1


def maximise(request: Request, restricted: bool) -> Fit:
    model, design, reduction = request.model, request.design, request.reduction
    if not reduction.rss:
        return existence.without_numbers(request, f"Not estimable: {existence.EXACT_FIT}.")
    coordinates = Coordinates.of(model)
    system = SeriesSystem(coordinates)

    def objective(points: Floats) -> Floats:
        chunks = map(system.autoregressive, in_chunks(points, system.cells))
        return np.concatenate([profiled_deviance(some, coordinates.size, design.n, restricted) / 2 for some in chunks])

    best = minimise(objective, np.array([np.zeros(design.ar), np.eye(design.ar)[0] * 2]))
    if not best.converged or np.abs(best.point).max() > _UNIT_ROOT:
        failure = "Maximum likelihood did not converge to a stationary model. Add a trend, or model the differences."
        return existence.without_numbers(request, failure, "not_converged")
    block = system.autoregressive(best.point[None]).block
    sigma = np.sqrt(block.misfit / (model.residual_df if restricted else design.n))
    # The inverse of the joint Hessian, by blocks: the coefficients also move with the autocorrelations.
    drift = jacobian(lambda points: system.autoregressive(points).block.mean(), best.point).T
    df, statistics = np.inf, {"log_likelihood": -best.value, "aic": 2 * (best.value + reduction.rank + design.ar + 1)}
    if restricted:  # whose likelihood has no coefficients in it, so their errors are those of known autocorrelations
        drift = np.zeros_like(drift)
        df, statistics = model.residual_df, {"reml_criterion": reml_criterion(model, 2 * best.value)}
    own = coordinates.basis @ np.c_[sigma * block.factor()[0], drift @ best.factor]
    factor = np.r_[own, np.c_[np.zeros((design.ar, coordinates.size)), best.factor]]
    estimate = Parameters(coordinates.working(block.mean()), {"sigma": sigma}, partials=best.point[None])
    weight_rows = jacobian(autoregression.coefficients, best.point).T @ factor[-design.ar :]
    weights = dict(zip(autoregression.terms(design.ar), weight_rows, strict=True))
    wald = Wald(model, estimate, factor, request.level, df, known=reduction.estimable, auxiliary=weights)

    weight_sds = row_norms(weight_rows)
    values = np.concatenate(list(model.auxiliary(estimate).values()))
    auxiliary = t_summary(values, np.r_[np.full(len(values) - design.ar, np.nan), weight_sds], np.inf, request.level)

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        mean, new = wald.forecast(forecasts(design, rows), errors)
        return tabulate.blanked(mean, ~wald.known(rows.x)), tabulate.blanked(new, ~wald.known(rows.x))

    return finish(
        request,
        wald,
        coefficients(wald) + tabulate.estimates(model.auxiliary_keys, auxiliary),
        predict,
        statistics=statistics,
        anova=() if request.frugal else wald_tests(wald),
        notes=existence.aliasing_notes(model),
    )
