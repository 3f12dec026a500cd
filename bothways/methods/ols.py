"""Ordinary least squares, with t intervals and the ANOVA table."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from statsmodels.regression.linear_model import OLS

from bothways.arrays import WIDE, Floats, row_products
from bothways.design.design import Block
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.anova import anova, f_test, wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.solution import Wald
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.products import product
from bothways.results import AnovaRow, Fit, finite

_MOST_CELLS = 2_000_000  # rows times coefficients that statsmodels is given: 16 MB
_MOST_DIGITS_LOST = 1e6


def fit(request: Request) -> Fit:
    model, design, reduction = request.model, request.design, request.reduction
    if shortage := existence.too_few_rows(request):
        return shortage
    df, classical = model.residual_df, request.options.se == "classical"
    # In the orthonormal basis, the reduction's own solution is z, with independent errors.
    point, sigma, software = reduction.z, np.sqrt(reduction.rss / df) if df else np.nan, tuple[str, ...]()
    errors = Robust(sigma * np.eye(reduction.rank), df)
    if _suits_statsmodels(model):
        point, errors, sigma = _by_statsmodels(model)
        software = ("statsmodels",)
    if not classical and reduction.rss:
        errors = sandwich(request, np.eye(reduction.rank), partial(_scores, model, point), reduction.basis)
    wald = Wald(
        model,
        Parameters((reduction.basis @ point + reduction.origin)[None], {"sigma": np.array([sigma])}),
        product(reduction.basis, errors.factor),
        request.level,
        errors.df,
        reduction.estimable,
        least_sd=None if classical else ROUNDING * sigma * reduction.basis,
        least_estimate=reduction.noise * reduction.basis,
        robust=errors,
    )
    estimates = coefficients(wald)
    noise = {"estimate": np.array([sigma, sigma**2])}
    if classical and reduction.rss:
        noise |= gaussian.sigma_interval(reduction.rss, df, request)
    notes = errors.notes or existence.zero_error_notes(estimates)
    if not reduction.rss:
        notes = (f"There are no standard errors, intervals or tests: {existence.EXACT_FIT}.",)
    statistics = _statistics(model)
    if not classical:  # F tests assume what robust errors are there to doubt
        del statistics["f"], statistics["f_p_value"]
    tests: tuple[AnovaRow, ...] = ()
    if not request.frugal:
        tests = anova(design, reduction) if classical else wald_tests(wald, robust=True)
    return finish(
        request,
        wald,
        estimates + tabulate.estimates(model.auxiliary_keys, noise),
        statistics=statistics,
        anova=tests,
        notes=existence.aliasing_notes(model) + notes,
        software=software,
    )


def _orthonormal_rows(model: Model, block: Block) -> tuple[Floats, Floats]:
    """The weighted columns in the reduction's basis, and the weighted response less origin and offset."""
    root = np.sqrt(block.weights)
    columns = model.reduction.basis.T @ block.x.T  # column by column in memory, as the passes over them go
    columns *= root
    return columns.T, (block.y - model.reduction.origin[0] - block.offset) * root


def _suits_statsmodels(model: Model) -> bool:
    """The rows must be few and narrow, and turning them into the basis must not cost digits that the QR factor has."""
    reduction = model.reduction
    if model.design.rows * reduction.rank > _MOST_CELLS or reduction.rank >= WIDE or not reduction.rss:
        return False
    signal = max(np.linalg.norm(reduction.z) / np.sqrt(reduction.rss), 1.0)
    return bool(reduction.cancellation * signal < _MOST_DIGITS_LOST)


def _by_statsmodels(model: Model) -> tuple[Floats, Robust, float]:
    """Its default solver gets no digit of NIST's Filip right, so it is given orthonormal columns."""
    columns, response = zip(*(_orthonormal_rows(model, block) for block in model.design.blocks()), strict=True)
    problem = OLS(np.concatenate(response), np.concatenate(columns), hasconst=False)
    problem.df_resid = model.residual_df  # which counts frequencies
    results = problem.fit(method="qr")
    return results.params, Robust(np.linalg.cholesky(results.cov_params()), model.residual_df), np.sqrt(results.scale)


def _scores(model: Model, point: Floats) -> Iterator[Scores]:
    for block in model.design.blocks():
        columns, response = _orthonormal_rows(model, block)
        scores = columns * (response - columns @ point)[:, None]
        yield Scores(scores, row_products(columns, columns), block.rows, columns, block.weights)


def _statistics(model: Model) -> dict[str, float | None]:
    """As R defines them."""
    design, reduction, df = model.design, model.reduction, model.residual_df
    n, rss, intercept = design.n, reduction.rss, int(design.coding.intercept)
    explained = float(np.sum(reduction.z[intercept:] ** 2))
    f, p_value = f_test(explained, reduction.rank - intercept, reduction, df)
    with np.errstate(all="ignore"):
        r_squared = np.divide(explained, explained + rss)
        log_likelihood = (model.log_precisions - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
        values = {
            "df_residual": df,
            "r_squared": r_squared,
            "adjusted_r_squared": 1 - np.divide((1 - r_squared) * (n - intercept), df),
            "f": f,
            "f_p_value": p_value,
            "log_likelihood": log_likelihood,
            "aic": 2 * (reduction.rank + 1) - 2 * log_likelihood,  # R counts sigma as a parameter
            "deviance": rss,
        }
        if design.absorbed:
            values |= _with_effects(model, r_squared, log_likelihood)
    if intercept and len(design.names) == reduction.rank == 2 and not design.absorbed:
        values["correlation"] = np.copysign(np.sqrt(r_squared), reduction.z[1] * reduction.r[1, 1])
    return {name: finite(value) for name, value in values.items()}


def _with_effects(model: Model, within: float, log_likelihood: float) -> dict[str, float]:
    """The statistics that count absorbed effects as part of the fit."""
    design, df = model.design, model.residual_df
    unexplained = np.divide(model.reduction.rss, design.store.read("total_sum_sq")[0])
    return {
        "within_r_squared": within,
        "r_squared": 1 - unexplained,
        "adjusted_r_squared": 1 - np.divide(unexplained * (design.n - 1), df),
        "aic": 2 * (design.n - df + 1) - 2 * log_likelihood,
    }
