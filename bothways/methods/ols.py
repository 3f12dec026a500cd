"""Ordinary least squares, with t intervals and the ANOVA table."""

from typing import Any

import numpy as np
from scipy.special import stdtr
from statsmodels.regression.linear_model import OLS

from bothways.arrays import Floats
from bothways.data.design import NewRows
from bothways.inference import existence, gaussian, tabulate
from bothways.inference.anova import anova, f_test
from bothways.inference.request import Request
from bothways.records import Fit, finite


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if design.rows < len(design.names):
        cause = existence.collinearity(design, reduction)
        return existence.without_numbers(design, "confidence", f"Least squares has no unique solution: {cause}.")
    df = design.n - reduction.rank
    results = _solved(request, df)

    def linear(rows: Floats, shift: Any = 0.0, precision: Floats | None = None) -> dict[str, Floats]:
        """Linear functions of the working coefficients; with `precision`, new observations."""
        found = results.get_prediction(rows @ reduction.basis, transform=False)
        if precision is not None:  # its own `weights` argument fails when there are as many rows as columns
            found.var_resid = results.scale / precision
        shift = shift + rows @ reduction.origin
        lower, upper = found.conf_int(obs=precision is not None, alpha=1 - request.level).T + shift
        uncertainty = {"sd": found.se_mean, "lower": lower, "upper": upper}
        return {"estimate": found.predicted_mean + shift, **tabulate.blanked(uncertainty, df == 0)}

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        unknown = ~reduction.estimable(rows.x)
        mean, new = linear(rows.x, rows.offset), linear(rows.x, rows.offset, rows.precision)
        return tabulate.blanked(mean, unknown), tabulate.blanked(new, unknown)

    columns = linear(reduction.to_printed_without_aliased())
    if reduction.rss:
        with np.errstate(invalid="ignore", divide="ignore"):  # at aliased columns
            columns["p_value"] = 2 * stdtr(df, -np.abs(columns["estimate"] / columns["sd"]))
    columns = tabulate.blanked(columns, np.isin(np.arange(len(design.names)), reduction.aliased))
    sigma = {"estimate": results.scale ** np.array([0.5, 1]), **gaussian.sigma_interval(reduction.rss, df, request)}
    exact = () if reduction.rss else (f"There are no tests, and no intervals of any width: {existence.EXACT_FIT}.",)
    return Fit(
        "confidence",
        tabulate.estimates(tabulate.coefficient_keys(design), columns)
        + tabulate.estimates(tabulate.SIGMA, sigma if df else {}),
        **tabulate.predictions(design, predict),
        statistics=_statistics(request, df),
        anova=anova(design, reduction),
        notes=existence.aliasing_notes(design, reduction) + exact,
    )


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
