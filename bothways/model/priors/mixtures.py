"""What Student's t and the horseshoe share: given their scales, both are normal."""

import numpy as np
from scipy.special import softmax

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.model.priors import horseshoe
from bothways.model.priors.base import NormalPrior
from bothways.numerics.scales import HorseshoeScales, StudentScales
from bothways.results import PriorUsed

_NODES = 2001


def scales(design: Design, prior: NormalPrior) -> StudentScales | HorseshoeScales:
    if used := prior.used.horseshoe:
        rows = np.flatnonzero(horseshoe.shrunk(design))
        return HorseshoeScales(rows, used.global_scale / used.slab_scale, horseshoe.SLAB_DF)
    rows = np.flatnonzero(np.isfinite(prior.dfs))
    return StudentScales(rows, prior.dfs[rows])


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


def drawn_sds(design: Design, prior: NormalPrior, sigma: Floats, rng: np.random.Generator) -> Floats:
    """(row, draw), from the prior. `sigma` has a 1 for each draw where the errors are not normal."""
    own, sds = scales(design, prior), np.ones((len(prior.root), len(sigma)))
    sds[own.rows] = own.drawn_precisions(sigma, rng).T ** -0.5
    return sds
