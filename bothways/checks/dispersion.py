"""Do counts vary more than their family allows?"""

import numpy as np
from scipy.special import chdtrc

from bothways.arrays import Floats
from bothways.inference.likelihood import Likelihood
from bothways.inference.request import Request

# A ratio below this widens intervals by less than a tenth, however significant it is.
_LEAST_RATIO = 1.2
_SIGNIFICANCE = 0.01


def pearson(likelihood: Likelihood, theta: Floats) -> float:
    eta = likelihood.eta(theta)
    variance = np.maximum(likelihood.family.variance(eta)[0], 1e-300)
    return float(likelihood.weights @ ((likelihood.y - likelihood.family.mean(eta))[0] ** 2 / variance))


def dispersion(
    request: Request, likelihood: Likelihood, theta: Floats
) -> tuple[dict[str, float | None], tuple[str, ...]]:
    """Pearson's chi-squared over its degrees of freedom at theta, and a note if it is too large."""
    design = request.design
    df = design.n - request.reduction.rank
    if not (design.family == "poisson" or design.response.trials) or df < 1:
        return {}, ()
    ratio = pearson(likelihood, theta) / df
    if ratio < _LEAST_RATIO or chdtrc(df, ratio * df) > _SIGNIFICANCE:
        return {"dispersion": ratio}, ()
    remedy = "family: negbinomial" if design.family == "poisson" else "se: hc3"
    family = "Poisson" if design.family == "poisson" else "binomial"
    return {"dispersion": ratio}, (
        f"{design.response.label} is overdispersed for a {family} model: it varies {ratio:.1f} times as much as the "
        f"model allows (Pearson's χ² over {df:,.0f} degrees of freedom). The intervals are too narrow, "
        f"by a factor of about {np.sqrt(ratio):.1f}. Try {remedy}.",
    )
