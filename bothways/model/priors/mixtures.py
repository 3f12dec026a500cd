"""What Student's t and the horseshoe share: given their scales, both are normal."""

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.model.priors import horseshoe
from bothways.model.priors.base import NormalPrior
from bothways.numerics.scales import HorseshoeScales, StudentScales


def scales(design: Design, prior: NormalPrior) -> StudentScales | HorseshoeScales:
    if used := prior.used.horseshoe:
        rows = np.flatnonzero(horseshoe.shrunk(design))
        return HorseshoeScales(rows, used.global_scale / used.slab_scale, horseshoe.SLAB_DF)
    rows = np.flatnonzero(np.isfinite(prior.dfs))
    return StudentScales(rows, prior.dfs[rows])


def drawn_sds(design: Design, prior: NormalPrior, sigma: Floats, rng: np.random.Generator) -> Floats:
    """(row, draw), from the prior. `sigma` has a 1 for each draw where the errors are not normal."""
    own, sds = scales(design, prior), np.ones((len(prior.root), len(sigma)))
    sds[own.rows] = own.drawn_precisions(sigma, rng).T ** -0.5
    return sds
