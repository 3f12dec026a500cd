"""Regression with autoregressive errors by exact maximum likelihood, as R's arima(method = "ML")."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.data.design import NewRows
from bothways.inference import autoregression, existence, tabulate
from bothways.inference.finish import finish
from bothways.inference.integrated import Coordinates, profiled_deviance
from bothways.inference.optimise import jacobian, minimise
from bothways.inference.request import Request
from bothways.inference.solution import Wald, t_summary
from bothways.records import Fit

_UNIT_ROOT = 7.0  # tanh of this is within 2e-6 of 1


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if not reduction.rss:
        return existence.without_numbers(design, "confidence", f"Not estimable: {existence.EXACT_FIT}.")
    coordinates = Coordinates.of(request)
    model = autoregression.Autoregression(coordinates)

    def objective(points: Floats) -> Floats:
        return profiled_deviance(model.given(points), coordinates.size, design.n, restricted=False) / 2

    best = minimise(objective, np.array([np.zeros(design.ar), np.eye(design.ar)[0] * 2]))
    if not best.converged or np.abs(best.point).max() > _UNIT_ROOT:
        failure = "Maximum likelihood did not converge to a stationary model. Add a trend, or model the differences."
        return existence.without_numbers(design, "confidence", failure, status="not_converged")
    block = model.given(best.point[None]).block
    sigma = float(np.sqrt(block.misfit[0] / design.n))
    # The inverse of the joint Hessian, by blocks: the coefficients also move with the autocorrelations.
    drift = jacobian(lambda points: model.given(points).block.mean(), best.point).T
    own = coordinates.basis @ np.c_[sigma * block.factor()[0], drift @ best.factor]
    factor = np.r_[own, np.c_[np.zeros((design.ar, coordinates.size)), best.factor]]
    wald = Wald(np.r_[coordinates.working(block.mean())[0], best.point], factor, request.level, sigma=sigma)
    coefficients = tabulate.blanked(wald.linear(reduction.to_printed), reduction.is_arbitrary)
    ar_sd = row_norms(jacobian(autoregression.coefficients, best.point).T @ best.factor)
    ar = t_summary(autoregression.coefficients(best.point[None])[0], ar_sd, np.inf, request.level)
    keys = tabulate.auxiliary_keys(design)

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        mean, new = wald.forecast(model.paths(rows), errors)
        return tabulate.blanked(mean, ~reduction.estimable(rows.x)), tabulate.blanked(new, ~reduction.estimable(rows.x))

    found = Fit(
        "confidence",
        tabulate.estimates(tabulate.coefficient_keys(design), coefficients)
        + tabulate.estimates(keys[:2], {"estimate": [sigma, sigma**2]})
        + tabulate.estimates(keys[2:], ar),
        **tabulate.predictions(design, predict),
        statistics={
            "n": design.n,
            "log_likelihood": -best.value,
            "aic": 2 * (best.value + reduction.rank + design.ar + 1),
        },
        notes=existence.aliasing_notes(design, reduction),
    )
    return finish(request, found, replace(wald, known=reduction.estimable))
