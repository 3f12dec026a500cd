"""Do counts vary more than their family allows?"""

import numpy as np
from scipy.special import chdtrc

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.families import ExponentialFamily
from bothways.families.base import OneParameterFamily
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.reading.passes import row_blocks
from bothways.results.criticism import OVERDISPERSED, SIGNIFICANCE

# A ratio below this widens intervals by less than a tenth, however significant it is.
_LEAST_RATIO = 1.2


def pearson(likelihood: Likelihood, theta: Floats) -> float:
    assert isinstance(likelihood.family, ExponentialFamily)
    eta = likelihood.eta(theta)
    total = 0.0
    for rows in row_blocks(len(likelihood.weights)):
        variance = np.maximum(likelihood.family.variance(eta[:, rows])[0], 1e-300)
        errors = (likelihood.y[:, rows] - likelihood.family.mean(eta[:, rows]))[0]
        total += likelihood.weights[rows] @ (errors**2 / variance)
    return float(total)


def is_overdispersed(ratio: float, p_value: float) -> bool:
    return ratio >= _LEAST_RATIO and p_value < SIGNIFICANCE


def _p_value(design: Design, family: OneParameterFamily, likelihood: Likelihood, theta: Floats, df: float) -> float:
    """Pearson's test where counts are large. Where they are small it fires far too often, so it is mended twice.

    Each squared residual loses its regression on the residual, and counts for less if its variance is below 1.
    The sum is referred to the chi-squared distribution with its first three moments.
    """
    eta, frequency = likelihood.eta(theta), design.frequency()
    if len(likelihood.weights) < design.rows:  # separated rows are gone, and with them the frequencies' places
        if design.weighting == "frequency" and design.response.trials:
            return float(chdtrc(df, pearson(likelihood, theta)))
        frequency = likelihood.weights if design.weighting == "frequency" else np.ones(len(likelihood.weights))
    kept, (total, second, third) = df / design.n, np.zeros(3)
    for rows in row_blocks(len(frequency)):
        size, mean = likelihood.weights[rows] / frequency[rows], family.mean(eta[:, rows])[0]
        variance = np.maximum(size * family.variance(eta[:, rows])[0], 1e-300)
        error, share = size * (likelihood.y[0, rows] - mean), np.minimum(variance, 1.0)
        excess = (error**2 - error * family.variance_slope(mean)) / variance - 1
        # One trial cannot vary more.
        freedom = frequency[rows] * (np.maximum(1 - 1 / size, 0.0) if design.response.trials else 1.0)
        total += (frequency[rows] * share) @ excess + (1 - kept) * (freedom @ share)
        second += 2 * kept * (freedom @ share**2)
        third += kept * (freedom @ (share**3 * (8 + 4 / variance)))
    if not third > 0:
        return 1.0
    scale = third / (4 * second)
    matched = second / (2 * scale**2)
    return float(chdtrc(matched, max(matched + total / scale, 0.0)))


def dispersion(model: Model, likelihood: Likelihood, theta: Floats) -> tuple[dict[str, float | None], tuple[str, ...]]:
    """Pearson's chi-squared over its degrees of freedom at theta, and a note if it is too large."""
    design, family, df = model.design, model.family, model.residual_df
    single_trials = design.is_probability and not design.response.trials
    if design.outline.survey:  # whose errors rest on no variance, and whose rows are not independent
        return {}, ()
    if not isinstance(family, OneParameterFamily) or single_trials or design.response.fractional or df < 1:
        return {}, ()
    ratio, p_value = pearson(likelihood, theta) / df, _p_value(design, family, likelihood, theta, df)
    statistics: dict[str, float | None] = {"dispersion": ratio, "dispersion_p_value": p_value}
    if not is_overdispersed(ratio, p_value):
        return statistics, ()
    remedy = "the default, clustered errors" if design.absorbed else family.overdispersion_remedy
    return statistics, (
        f"{design.response.label} {OVERDISPERSED} a {family.title} model: it varies {ratio:.1f} times as much as "
        f"the model allows (Pearson's χ² over {df:,.0f} degrees of freedom). The intervals are too narrow, "
        f"by a factor of about {np.sqrt(ratio):.1f}. Try {remedy}.",
    )
