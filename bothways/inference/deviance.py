"""Analysis of deviance: likelihood-ratio tests of each term, sequential (type I) and marginal (type II)."""

from functools import cache

import numpy as np
from scipy.special import chdtrc, fdtrc

from bothways.inference.anova import comparisons, span
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Mode, Posterior, find_mode
from bothways.inference.request import Request
from bothways.records import AnovaRow

MOST_TERMS = 40  # each costs two more fits


def analysis_of_deviance(request: Request, likelihood: Likelihood, mode: Mode) -> tuple[AnovaRow, ...]:
    """Any dispersion parameter stays at its value in the full model, as in R. A gamma model gets F tests."""
    design, reduction, classes = request.design, request.reduction, len(likelihood.y)
    if len(design.coding.terms) > MOST_TERMS:
        return ()
    gamma = design.family == "gamma"
    scale = getattr(likelihood.family, "parameter", 1.0) if gamma else 1.0
    saturated = float(likelihood.weights @ likelihood.family.saturated(likelihood.y))
    curvature = np.linalg.inv(mode.factor)

    @cache
    def fitted(columns: tuple[bool, ...]) -> tuple[int, float]:
        """The rank and the maximum with just these columns. Under separation it is the supremum."""
        basis = span(reduction, np.array(columns))
        if not basis.shape[1]:
            return 0, float(likelihood.log_density(np.zeros((1, likelihood.dimension)))[0])
        # Where the full model's quadratic approximation peaks, within these columns.
        guess = np.linalg.lstsq(curvature @ np.kron(np.eye(classes), basis), curvature @ mode.theta)[0]
        smaller = likelihood.restricted(slice(None), basis)
        found = find_mode(Posterior.flat(smaller), guess if mode.settled else None)
        return smaller.dimension, float(smaller.log_density(found.theta[None])[0]) if found.converged else np.nan

    df_residual = design.n - likelihood.dimension
    deviance = max(2 * (saturated - fitted((True,) * len(design.names))[1]), 0.0) / scale
    rows = []
    for kind in (1, 2):
        for name, base, added in comparisons(design, kind):
            (low_rank, low), (high_rank, high) = fitted(tuple(base)), fitted(tuple(base | added))
            df, gain = high_rank - low_rank, max(2 * (high - low), 0.0)
            if not df or np.isnan(gain):
                rows.append(AnovaRow(kind, name, df, None))
            elif gamma:
                rows.append(AnovaRow(kind, name, df, gain / scale, gain / df, float(fdtrc(df, df_residual, gain / df))))
            else:
                rows.append(AnovaRow(kind, name, df, gain, None, float(chdtrc(df, gain))))
        rows.append(AnovaRow(kind, "Residuals", df_residual, float(deviance)))
    return tuple(rows)
