"""Numbers that the config gives for coefficients by name."""

from collections.abc import Mapping

import numpy as np

from bothways.arrays import Floats
from bothways.errors import InputError, quoted, suggestion


def by_term(names: list[str], given: Mapping[str, float]) -> Floats:
    """In the coefficients' order, with NaN where the mapping is silent. Spaces in a term do not count."""
    position = {name.replace(" ", ""): index for index, name in enumerate(names)}
    position |= {name: index for index, name in enumerate(names)}
    result = np.full(len(names), np.nan)
    for term, value in given.items():
        index = position.get(term, position.get(term.replace(" ", "")))
        if index is None:
            raise InputError(f"it names {quoted(term)}, which is not a coefficient. {suggestion(term, names)}")
        result[index] = value
    return result
