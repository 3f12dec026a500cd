"""Ordinary least squares, with t intervals and the ANOVA table."""

from dataclasses import replace
from typing import Any

import numpy as np
from statsmodels.regression.linear_model import OLS

from bothways.data.design import Block
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.anova import anova, f_test
from bothways.inference.finish import finish
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.solution import Wald
from bothways.records import Fit, finite


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if shortage := existence.too_few_rows(design, reduction):
        return shortage
    df, classical = design.n - reduction.rank, request.options.se == "classical"
    results = _solved(request, df)
    sigma = np.sqrt(results.scale) if df else np.nan
    errors = Robust(np.diag(results.bse) * (1 if df else np.nan), df)
    if not classical and reduction.rss:
        errors = sandwich(request, np.eye(reduction.rank), (_scores(request, block) for block in design.blocks()))
    wald = Wald(
        reduction.basis @ results.params + reduction.origin,
        reduction.basis @ errors.factor,
        request.level,
        errors.df,
        sigma,
        rounding=None if classical else ROUNDING * sigma * reduction.basis,
        negligible=reduction.noise * reduction.basis,
    )
    coefficients = tabulate.blanked(wald.linear(reduction.to_printed), reduction.is_arbitrary)
    wald = replace(wald, known=reduction.estimable)
    noise = {"estimate": [sigma, sigma**2]}
    noise |= gaussian.sigma_interval(reduction.rss, df, request) if classical and reduction.rss else {}  # type: ignore[arg-type]
    exact = () if reduction.rss else (f"There are no standard errors, intervals or tests: {existence.EXACT_FIT}.",)
    statistics = _statistics(request, df)
    estimates = tabulate.estimates(tabulate.coefficient_keys(design), coefficients)
    found = Fit(
        "confidence",
        estimates + tabulate.estimates(tabulate.SIGMA, noise),
        **tabulate.predictions(design, lambda rows, _: wald.predict(rows.x, rows.offset, rows.precision)),
        # F tests assume what robust errors are there to doubt.
        statistics={name: value for name, value in statistics.items() if classical or name not in ("f", "f_p_value")},
        anova=anova(design, reduction) if classical else (),
        notes=existence.aliasing_notes(design, reduction)
        + (exact or errors.notes or existence.zero_error_notes(estimates)),
    )
    return finish(request, found, wald)


def _scores(request: Request, block: Block) -> Scores:
    z = block.x @ request.reduction.basis
    residual = block.y - request.reduction.origin[0] - block.offset - z @ request.reduction.z
    return Scores(z, (block.weights * residual)[None], block.weights, block.rows)


def _solved(request: Request, df: float) -> Any:
    """statsmodels gets the problem in the QR factor's orthonormal basis, where its solver loses no digits.

    One extra row carries the residual sum of squares.
    """
    reduction = request.reduction
    model = OLS(np.r_[reduction.z, np.sqrt(reduction.rss)], np.eye(reduction.rank + 1, reduction.rank), hasconst=False)
    model.df_resid = max(df, 1)
    return model.fit(method="qr")


def _statistics(request: Request, df: float) -> dict[str, float | None]:
    """As R defines them. Those of statsmodels would describe the reduced problem."""
    design, reduction = request.design, request.reduction
    n, rss, intercept = design.n, reduction.rss, int(design.coding.intercept)
    explained = float(np.sum(reduction.z[intercept:] ** 2))
    f, p_value = f_test(explained, reduction.rank - intercept, reduction, df)
    log_weights = reduction.log_weights if design.weighting == "precision" else 0.0
    with np.errstate(all="ignore"):
        r_squared = np.divide(explained, explained + rss)
        log_likelihood = (log_weights - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
        values = {
            "n": n,
            "df_residual": df,
            "r_squared": r_squared,
            "adjusted_r_squared": 1 - np.divide((1 - r_squared) * (n - intercept), df),
            "f": f,
            "f_p_value": p_value,
            "log_likelihood": log_likelihood,
            "aic": 2 * (reduction.rank + 1) - 2 * log_likelihood,  # R counts sigma as a parameter
            "deviance": rss,
        }
    if intercept and len(design.names) == reduction.rank == 2:
        values["correlation"] = np.copysign(np.sqrt(r_squared), reduction.z[1] * reduction.r[1, 1])
    return {name: finite(value) for name, value in values.items()}
