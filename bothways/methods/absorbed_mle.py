"""Maximum likelihood with absorbed fixed effects, as fixest's feglm. Errors are from the expected information."""

from collections.abc import Iterator

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_products, triangle
from bothways.checks.dispersion import dispersion
from bothways.design.absorbed_newton import stored_point
from bothways.design.long_matrix import change_columns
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
from bothways.reading.passes import row_blocks
from bothways.results import Fit, finite


def fit(request: Request) -> Fit:
    model, design, reduction = request.model, request.design, request.reduction
    maximum = stored_point(design)
    if maximum is None:
        return existence.without_numbers(request, existence.NO_MAXIMUM, "not_converged")
    working, eta = maximum
    y, weights = design.store.read("y"), design.vector("weights", 1.0)
    information, score = np.empty_like(y), np.empty_like(y)
    for rows in row_blocks(design.rows):
        information[rows] = model.family.information(eta[None, rows])[0, 0] * weights[rows]
        score[rows] = model.family.score(y[None, rows], eta[None, rows])[0] * weights[rows]

    # With the effects projected out under these weights, the slopes' information and scores are the profile's.
    columns = design.within_columns(reduction.basis)
    change_columns(columns, design.projection(information).take_out, first=1)
    root = np.zeros((0, reduction.rank))
    for rows in design.row_slices():
        root = triangle(root, columns[rows] * np.sqrt(information[rows])[:, None])
    factor = inverse_triangle(root)

    def scores() -> Iterator[Scores]:
        for rows in design.row_slices():
            own = columns[rows]
            weighted = own * np.sqrt(information[rows])[:, None]
            standardised = (factor.T @ weighted.T).T
            leverage = row_products(standardised, standardised)
            yield Scores(own * score[rows, None], leverage, rows, weighted, information[rows])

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
        no_slopes = np.broadcast_to(0.0, (design.rows, 1))
        at_estimate = Likelihood(
            model.family, no_slopes, y[None], eta, weights, 1, working, reduction.basis[:, :1], 1.0
        )
        spread, spread_notes = dispersion(model, at_estimate, np.zeros(1))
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
    trials, (height, saturated, constant) = design.vector("trials", 1.0), np.zeros(3)
    for rows in row_blocks(design.rows):
        height += family.log_density(y[None, rows], eta[None, rows]) @ weights[rows]
        saturated += family.saturated(y[None, rows]) @ weights[rows]
        if not design.response.fractional:
            constant += family.constant(y[None, rows], trials[rows]) @ weights[rows]
    deviance = max(2 * (saturated - height), 0.0)
    values = {"df_residual": model.residual_df, "deviance": deviance}
    if not design.response.fractional:
        values["log_likelihood"] = height + constant
        values["aic"] = 2 * (design.n - model.residual_df) - 2 * values["log_likelihood"]
        # McFadden's, against one mean for all rows. The log density is linear in y, so that mean stands for them.
        null = family.saturated(np.array([[y @ weights / weights.sum()]]))[0] * weights.sum()
        values["pseudo_r_squared"] = 1 - values["log_likelihood"] / (null + constant)
    return {name: finite(value) for name, value in values.items()}
