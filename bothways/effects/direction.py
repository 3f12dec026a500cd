"""The posterior probability that an effect is positive."""

import math
from collections.abc import Callable, Container

import numpy as np

from bothways.arrays import Floats
from bothways.effects.terms import Terms
from bothways.inference.quantities import Linear, Quantity
from bothways.model.parameters import Parameters
from bothways.numerics.effective_size import effective_size, split

_MOST_COSTLY_DRAWS = 4000
_ADDED_DRAWS = 4

Shares = Callable[[Quantity, list[int]], tuple[Floats, Floats]]
"""The probability that each of some entries of a quantity is positive, and its Monte Carlo error."""


def shares_of(parameters: Parameters) -> Shares:
    return lambda quantity, places: shares_above_zero(_draws(quantity, places, parameters))


def directions(terms: Terms, positive: Shares, absent: Container[tuple[str, str]]) -> dict[str, tuple[float, float]]:
    """For each comparison, its statistic's value and Monte Carlo error. `absent` rows have no posterior."""
    quantities: dict[int, Quantity] = {}
    places: dict[int, dict[str, int]] = {}
    for comparison in terms.effects.comparisons:
        row = comparison.outcome, comparison.link or comparison.difference
        if row in absent:
            continue
        (quantity, place), _ = terms.as_function(row)
        quantities[id(quantity)] = quantity
        places.setdefault(id(quantity), {})[comparison.direction] = place
    found = {}
    for key, quantity in quantities.items():
        shares, errors = positive(quantity, list(places[key].values()))
        for name, share, error in zip(places[key], shares.tolist(), errors.tolist(), strict=True):
            if math.isfinite(error):
                found[name] = share, error
    return found


def _draws(quantity: Quantity, places: list[int], parameters: Parameters) -> Floats:
    """(place, chain, step)."""
    if isinstance(quantity, Linear):  # which may hold thousands of coefficients
        return parameters.by_chain(quantity.rows[places] @ parameters.coefficients.T)
    parameters = parameters.thinned(quantity.most_draws or _MOST_COSTLY_DRAWS)  # the draws of its summary
    return parameters.by_chain(quantity.at(parameters)[places])


def shares_above_zero(draws: Floats) -> tuple[Floats, Floats]:
    """With their Monte Carlo errors, which are NaN where the draws never vary."""
    positive = draws > 0
    share = positive.mean(axis=(1, 2))
    # Signs that hardly ever change say little about how well the chains mix, so the values have a say too.
    standard = draws / draws.std(axis=(1, 2), keepdims=True)
    size = np.minimum(effective_size(split(positive)), effective_size(split(standard)))
    # As in Agresti and Coull (1998), draws added on both sides keep the error of a share of 0 or 1 above zero.
    total = size + 2 * _ADDED_DRAWS
    centre = (share * size + _ADDED_DRAWS) / total
    return share, np.sqrt(centre * (1 - centre) / total)
