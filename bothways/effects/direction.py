"""The posterior probability that an effect is positive."""

import numpy as np
from arviz_stats.base import array_stats

from bothways.arrays import Floats
from bothways.inference.quantities import Quantity
from bothways.model.parameters import Parameters

_MOST_COSTLY_DRAWS = 4000
_ADDED_DRAWS = 4


def probability_positive(quantity: Quantity, parameters: Parameters) -> tuple[Floats, Floats]:
    """For each entry, the share of draws above zero and its Monte Carlo error, which is NaN if it never varies."""
    if quantity.most_draws is not None:
        parameters = parameters.thinned(min(quantity.most_draws, _MOST_COSTLY_DRAWS))
    draws = parameters.by_chain(quantity.at(parameters.coefficients))
    positive = (draws > 0).astype(float)
    share = positive.mean(axis=(1, 2))
    # Signs that hardly ever change say little about how well the chains mix, so the values have a say too.
    standard = draws / draws.std(axis=(1, 2), keepdims=True)
    size = np.minimum(array_stats.ess(positive, method="mean"), array_stats.ess(standard, method="mean"))
    # As in Agresti and Coull (1998), draws added on both sides keep the error of a share of 0 or 1 above zero.
    total = size + 2 * _ADDED_DRAWS
    centre = (share * size + _ADDED_DRAWS) / total
    return share, np.sqrt(centre * (1 - centre) / total)
