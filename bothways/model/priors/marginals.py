"""One coefficient's prior on its own, for the figure and the test of conflict."""

import numpy as np
from scipy.special import softmax

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.model.priors import horseshoe
from bothways.results import PriorUsed

_NODES = 2001


def variances(design: Design, used: PriorUsed, index: int, sigma: float | None) -> tuple[Floats, Floats] | None:
    """One coefficient's prior as a mixture of normals: their variances over `used.sds` squared, and their weights.

    There is none for the horseshoe's intercept, whose prior depends on all the slopes' scales.
    """
    if used.horseshoe:
        unit = sigma if design.outline.has("normal errors") else 1.0
        is_slope = horseshoe.shrunk(design)[design.printed][index]
        return horseshoe.variances(used.horseshoe, unit) if unit and is_slope else None
    if df := used.dfs[index] if used.dfs else None:
        log_precisions = np.linspace(-min(60 / df + 10 / df**0.5, 600), min(12 / df**0.5, 12), _NODES)
        return np.exp(-log_precisions), softmax(df / 2 * (log_precisions - np.exp(log_precisions)))
    return np.ones(1), np.ones(1)
