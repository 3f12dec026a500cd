"""Tests of a model with instruments: whether they agree with each other, and whether they were needed."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from bothways.arrays import Floats, triangle
from bothways.config.options import HETEROSKEDASTIC, Cluster
from bothways.inference.sandwich import ROUNDING, cluster_codes
from bothways.inference.stage_regressions import Regression, orthonormal, projected
from bothways.results import finite
from bothways.results.instruments import OveridentificationTest

Statistics = dict[str, float | None]
_COLLINEAR = 1e-7


def overidentification(second: Regression, responses: Floats) -> tuple[OveridentificationTest, Statistics]:
    """Sargan's test or, under robust errors, Hansen's J of two-step GMM. Neither has a small-sample factor.

    `responses` are the endogenous columns and then the response.
    """
    stages = second.stages
    moments = stages.factor[stages.excluded] @ responses
    df = len(moments) - (responses.shape[1] - 1)
    if not df:
        return "", {}
    name: OveridentificationTest = "sargan"
    sd = np.linalg.norm(stages.factor @ second.residuals) / np.sqrt(stages.design.n)
    root = sd * np.eye(len(moments))
    if second.request.options.se != "classical":
        name, root = "hansen_j", triangle(_moment_factor(second, len(moments)).T)
    if not np.all(np.diag(root) > ROUNDING * sd):  # as with fewer clusters than instruments
        return "", {}
    statistic = triangle(solve_triangular(root, moments, trans="T"))[-1, -1] ** 2
    return name, {name: finite(statistic), f"{name}_df": df, f"{name}_p_value": finite(chdtrc(df, statistic))}


def _moment_factor(second: Regression, count: int) -> Floats:
    """Of the covariance of the orthonormal instruments' products with the structural residuals."""
    stages, se = second.stages, second.request.options.se
    exogenous = orthonormal(stages, np.eye(stages.width, stages.exogenous))
    # With regressors of zero, the residuals stay as they are.
    regression = Regression(second.request, stages, exogenous, second.residuals, np.zeros_like(exogenous))
    if se in HETEROSKEDASTIC:
        regression = regression.with_errors("hc0")
    errors = regression.errors(tested=slice(-count, None))
    if not isinstance(se, Cluster):
        return errors.factor
    assert errors.source is not None
    return errors.factor / np.sqrt(errors.source.scale(cluster_codes(stages.design, se), round(errors.df) + 1))


def wu_hausman(second: Regression) -> Statistics:
    """Whether the first stages' residuals add to the least-squares regression, as they do if it is biased."""
    stages = second.stages
    stacked = np.eye(stages.width)
    endogenous = stacked[:, stages.exogenous : -1]
    columns = np.c_[stacked[:, : stages.excluded.start], endogenous]
    regressors = columns.shape[1]
    for residual in (endogenous - projected(stages, endogenous)).T:
        left = triangle(stages.factor @ np.c_[columns, residual])[-1, -1]
        if left > _COLLINEAR * np.linalg.norm(stages.factor @ residual):  # as experience is not, beside age and school
            columns = np.c_[columns, residual]
    regression = replace(second, columns=orthonormal(stages, columns), regressors=None)
    if columns.shape[1] == regressors or regression.df < 1:
        return {}
    test = regression.last(columns.shape[1] - regressors).test(np.ones(1))
    if test is None:
        return {}
    return {"wu_hausman_f": finite(test.f), "wu_hausman_df": test.df, "wu_hausman_p_value": finite(test.p_value)}
