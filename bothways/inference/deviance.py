"""Analysis of deviance: likelihood-ratio tests of each term, sequential (type I) and marginal (type II)."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from bothways.inference.anova import comparisons, span
from bothways.inference.likelihood import Likelihood
from bothways.inference.mode import Mode
from bothways.inference.request import Request
from bothways.inference.submodels import maxima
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
    tests, everything = {kind: list(comparisons(design, kind)) for kind in (1, 2)}, (True,) * len(design.names)
    models = [tuple(columns) for own in tests.values() for _, base, added in own for columns in (base, base | added)]
    bases = {columns: span(reduction, np.array(columns)) for columns in dict.fromkeys([everything, *models])}
    found = zip(bases.items(), maxima(likelihood, mode, list(bases.values())), strict=True)
    fitted = {columns: (classes * basis.shape[1], maximum) for (columns, basis), maximum in found}
    df_residual = design.n - likelihood.dimension
    deviance = max(2 * (saturated - fitted[everything][1]), 0.0) / scale
    rows = []
    for kind in (1, 2):
        for name, base, added in tests[kind]:
            (low_rank, low), (high_rank, high) = fitted[tuple(base)], fitted[tuple(base | added)]
            df, gain = high_rank - low_rank, max(2 * (high - low), 0.0)
            if not df or np.isnan(gain):
                rows.append(AnovaRow(kind, name, df, None))
            elif gamma:
                rows.append(AnovaRow(kind, name, df, gain / scale, gain / df, float(fdtrc(df, df_residual, gain / df))))
            else:
                rows.append(AnovaRow(kind, name, df, gain, None, float(chdtrc(df, gain))))
        rows.append(AnovaRow(kind, "Residuals", df_residual, float(deviance)))
    return tuple(rows)
