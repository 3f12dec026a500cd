"""Normal averages of one function about many centres, which share its values."""

from collections.abc import Callable

import numpy as np

from bothways.arrays import Floats

_CELLS_AT_ONCE = 1 << 15
_LEAST_LOG_WEIGHT = -600.0  # arithmetic near underflow is many times slower


def lattice_average(
    function: Callable[[Floats], Floats], centres: Floats, sds: Floats, nodes: Floats, most: int
) -> Floats | None:
    """(draw, ..., row): the trapezoid rule, whose error does not depend on where its nodes fall.

    So all rows of a draw can take the same points, as close and as far as the standard `nodes` would be for any row.
    None if that takes more than `most` points. `centres` is (draw, 1, row), and `sds` broadcasts against it.
    """
    low, high = (centres + nodes[0] * sds).min(axis=2), (centres + nodes[-1] * sds).max(axis=2)
    with np.errstate(all="ignore"):
        count = np.ceil(np.max((high - low) / ((nodes[1] - nodes[0]) * sds.min(axis=2)))) + 1
    if not count <= most:
        return None
    points = np.linspace(low, high, int(count), axis=2)
    table = function(points)
    values, sds = table.reshape(len(table), -1, int(count)), np.broadcast_to(sds, centres.shape)
    size = max(_CELLS_AT_ONCE // (int(count) * centres.shape[2]), 1)
    parts = (slice(start, start + size) for start in range(0, len(table), size))
    found = np.concatenate([_weighted(values[some], points[some], centres[some], sds[some]) for some in parts])
    return found.reshape(*table.shape[:-1], -1)


def _weighted(values: Floats, points: Floats, centres: Floats, sds: Floats) -> Floats:
    weights = points.mT - centres
    weights *= weights
    weights *= -0.5 / sds**2
    np.exp(np.maximum(weights, _LEAST_LOG_WEIGHT, out=weights), out=weights)
    return values @ weights / weights.sum(axis=1, keepdims=True)
