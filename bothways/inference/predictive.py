"""The parts of a new observation's distribution that estimates and draws share."""

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.design.design import NEW_GROUP, NO_GROUP, NewRows
from bothways.families import Family
from bothways.model.means import group_variances
from bothways.model.model import Model
from bothways.model.parameters import Parameters

# Equally spaced normal deviates, for averaging over an estimate's uncertainty.
NODES = np.linspace(-6, 6, 121)
_NODE_WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def unknown_variances(model: Model, parameters: Parameters, rows: NewRows) -> tuple[Floats, Floats]:
    """(draw, row): what new groups add to the variance of eta, and what those add that a row does not name."""
    each = list(group_variances(model.design, parameters, rows))
    unseen = np.sum([variance * (codes == NEW_GROUP) for variance, codes in each], axis=0)
    return unseen, np.sum([variance * (codes == NO_GROUP) for variance, codes in each], axis=0)


def weights_of_new(model: Model, rows: NewRows) -> Floats:
    """A new binomial observation is one trial."""
    return np.ones(len(rows.x)) if model.design.discrete else rows.precision


def mixture_quantile(family: Family, etas: Floats, weights: Floats, probability: float, discrete: bool) -> Floats:
    """The least value at which the distribution function, averaged over the nodes, reaches the probability."""

    def reaches(value: Floats) -> Mask:
        with np.errstate(all="ignore"):
            return _NODE_WEIGHTS @ family.cdf(value, etas, weights) >= probability

    centre = family.mean(etas[len(etas) // 2])[0]
    centre = np.ceil(centre) if discrete else centre
    width = np.where(centre == 0, 1.0, np.abs(centre))
    for _ in range(100):
        below, above = centre - width - discrete, centre + width
        bracketed = reaches(above) & ~reaches(below)
        if np.all(bracketed | ~np.isfinite(etas[0, 0] + centre)):
            break
        width = np.where(bracketed, width, 4 * width)
    for _ in range(200):
        if not np.any(bracketed & (above - below > np.maximum(1e-12 * np.abs(above), discrete))):
            break
        middle = np.ceil((below + above) / 2) if discrete else (below + above) / 2
        enough = reaches(middle)
        below, above = np.where(enough, below, middle), np.where(enough, middle, above)
    return np.where(bracketed, above, np.nan)
