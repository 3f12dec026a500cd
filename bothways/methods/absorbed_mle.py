"""Maximum likelihood with absorbed fixed effects, as fixest's feglm. Errors are from the expected information."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_products, triangle
from bothways.checks.dispersion import dispersion
from bothways.design.absorbed_newton import stored_point
from bothways.families import ExponentialFamily
from bothways.inference import existence
from bothways.inference.anova import wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.solution import Wald
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.results import Fit, finite


def fit(request: Request) -> Fit:
    model, design, reduction = request.model, request.design, request.reduction
    maximum = stored_point(design)
    if maximum is None:
        return existence.without_numbers(request, existence.NO_MAXIMUM, "not_converged")
    working, eta = maximum
    y, weights = design.store.read("y"), design.vector("weights", 1.0)
    information = model.family.information(eta[None])[0, 0] * weights
    score = model.family.score(y[None], eta[None])[0] * weights

    # With the effects projected out under these weights, the slopes' information and scores are the profile's.
    columns = design.within_columns(reduction.basis)
    projection = design.projection(information)
    for column in columns.T[1:]:
        projection.take_out(column)
    root = np.zeros((0, reduction.rank))
    for rows in design.row_slices():
        root = triangle(root, columns[rows] * np.sqrt(information[rows])[:, None])
    factor = inverse_triangle(root)

    def scores() -> Iterator[Scores]:
        for rows in design.row_slices():
            weighted = columns[rows] * np.sqrt(information[rows])[:, None]
            standardised = (factor.T @ weighted.T).T
            leverage = row_products(standardised, standardised)
            yield Scores(columns[rows] * score[rows, None], leverage, rows, weighted, information[rows])

    classical = request.options.se == "classical"
    errors = Robust(factor, np.inf) if classical else sandwich(request, factor @ factor.T, scores, reduction.basis)
    rounding = None if classical else ROUNDING * reduction.basis @ factor
    wald = Wald(
        model,
        Parameters(working[None], {}),
        reduction.basis @ errors.factor,
        request.level,
        errors.df,
        reduction.estimable,
        least_sd=rounding,
        least_estimate=rounding,
        robust=errors,
    )
    estimates = coefficients(wald)
    notes = existence.aliasing_notes(model)
    spread: dict[str, float | None] = {}
    if classical:  # other errors do not rest on the family's variance
        at_estimate = replace(Likelihood.of(model), offset=eta)
        spread, spread_notes = dispersion(model, at_estimate, np.zeros(reduction.rank))
        notes += spread_notes
    if design.response.fractional:
        notes += (existence.QUASI_LIKELIHOOD,)
    return finish(
        request,
        wald,
        estimates,
        statistics=_statistics(model, y, weights, eta) | spread,
        anova=() if request.frugal else wald_tests(wald, robust=not classical),
        notes=notes + (errors.notes or existence.zero_error_notes(estimates)),
    )


def _statistics(model: Model, y: Floats, weights: Floats, eta: Floats) -> dict[str, float | None]:
    design, family = model.design, model.family
    assert isinstance(family, ExponentialFamily)
    height = family.log_density(y[None], eta[None]) @ weights
    deviance = max(2 * (family.saturated(y[None]) @ weights - height), 0.0)
    values = {"df_residual": model.residual_df, "deviance": deviance}
    if not design.response.fractional:
        constant = family.constant(y[None], design.vector("trials", 1.0)) @ weights
        values["log_likelihood"] = height + constant
        values["aic"] = 2 * (design.n - model.residual_df) - 2 * values["log_likelihood"]
        # McFadden's, against one mean for all rows. The log density is linear in y, so that mean stands for them.
        null = family.saturated(np.array([[np.average(y, weights=weights)]]))[0] * weights.sum()
        values["pseudo_r_squared"] = 1 - values["log_likelihood"] / (null + constant)
    return {name: finite(value) for name, value in values.items()}
