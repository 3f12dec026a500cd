"""A cubic that follows a tall model's log posterior, with a proven bound on its error. It costs nothing per row.

Along a step that moves a row's linear predictors over a range r, the family's envelope E bounds the fourth derivative.
The remainder is then at most r^2 (4 + e^r) step' E step / 120. For a step of u standard errors, r <= reach |u|.
"""

from itertools import combinations

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_norms
from bothways.families import Expandable
from bothways.inference.mode import Posterior
from bothways.sampling.target import Ellipsoid, Squeeze

_MOST_COEFFICIENTS = 100
_CELLS_AT_ONCE = 1 << 17


def squeeze_for(posterior: Posterior, laplace: Ellipsoid) -> Squeeze | None:
    """None where the bound, about d^3 / 5n, would be too wide to settle most decisions."""
    likelihood, family, d = posterior.likelihood, posterior.likelihood.family, len(laplace.centre)
    if not isinstance(family, Expandable) or d > _MOST_COEFFICIENTS or len(likelihood.z) < max(d**3, 200):
        return None
    m, centre = len(likelihood.y), laplace.centre
    by_class = np.pad(laplace.factor.reshape(m, -1, d), ((1, 0), (0, 0), (0, 0)))
    third, fourth, farthest = np.zeros((m, d // m, d, d)), np.zeros((d, d)), 0.0
    for rows in likelihood.row_blocks():
        z, eta, weights = likelihood.z[rows], likelihood.eta(centre, rows), likelihood.weights[rows]
        reach = np.max([row_norms(z @ (one - other)) for one, other in combinations(by_class, 2)], axis=0)
        with np.errstate(all="ignore"):
            skewness = family.skewness(likelihood.y[:, rows], eta) * weights
        fourth += likelihood.gram(rows, family.envelope(likelihood.y[:, rows], eta) * weights * reach**2)
        for outcome, column in np.ndindex(third.shape[:2]):
            third[outcome, column] += likelihood.gram(rows, skewness[outcome] * z[:, column])
        farthest = max(farthest, reach.max())
    if not np.isfinite(third).all():
        return None
    second = likelihood.information(centre) + posterior.root.T @ posterior.root
    top, slope = posterior.log_density(centre[None])[0], posterior.gradient(centre[None])[0]
    to_standard, size = inverse_triangle(laplace.factor).T, max(_CELLS_AT_ONCE // d**2, 1)

    def cubic(steps: Floats) -> Floats:
        return np.vecdot(((steps @ third.reshape(d, -1)).reshape(-1, d, d) @ steps[:, :, None])[..., 0], steps)

    def squeeze(points: Floats) -> tuple[Floats, Floats]:
        steps = points - centre
        length = row_norms(steps @ to_standard)
        cubes = np.concatenate([cubic(some) for some in np.split(steps, range(size, len(steps), size))])
        with np.errstate(over="ignore"):
            slack = length**2 * np.vecdot(steps @ fourth, steps) * (4 + np.exp(farthest * length)) / 120
        return top + np.vecdot(slope - steps @ second / 2, steps) - cubes / 6, slack

    return squeeze
