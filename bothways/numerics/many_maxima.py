"""Many like functions maximised side by side, by quasi-Newton (BFGS) steps."""

from collections.abc import Callable

import numpy as np

from bothways.arrays import Floats, Integers

_DECREMENT = 1e-8  # so the maximum is within 1e-4 standard errors
_NEAR_ENOUGH = 1e-4  # where rounding hides any further gain
_MOST_EVALUATIONS = 300
_SUFFICIENT = 1e-4
_SHORTEST = 1e-6


def maximise_each(function: Callable[[Floats, Integers], tuple[Floats, Floats]], count: int, size: int) -> Floats:
    """(function, coordinate), with NaN where no maximum was found.

    `function` takes points and the numbers of the functions that they are for, and gives values and gradients. Each
    search starts at zero, where the curvature should be near the identity.
    """
    points, active = np.zeros((count, size)), np.arange(count)
    inverses, lengths = np.tile(np.eye(size), (count, 1, 1)), np.ones(count)
    with np.errstate(all="ignore"):
        values, gradients = function(points, active)
        for _ in range(_MOST_EVALUATIONS):
            steps = np.matvec(inverses[active], gradients[active])
            decrements = np.vecdot(steps, gradients[active])
            is_open = (decrements > _DECREMENT) & (lengths[active] > _SHORTEST)
            active, steps = active[is_open], steps[is_open]
            if not len(active):
                break
            reach = 3 * np.sqrt(size) + np.linalg.norm(points[active], axis=1)
            steps *= (lengths[active] * np.minimum(reach / np.linalg.norm(steps, axis=1), 1))[:, None]
            reached, slopes = function(points[active] + steps, active)
            gains = reached - values[active] >= _SUFFICIENT * np.vecdot(steps, gradients[active])
            gains &= np.isfinite(reached) & np.isfinite(slopes).all(axis=1)
            moved = active[gains]
            inverses[moved] = _updated(inverses[moved], steps[gains], gradients[moved] - slopes[gains])
            points[moved] += steps[gains]
            values[moved], gradients[moved] = reached[gains], slopes[gains]
            lengths[active] = np.where(gains, 1.0, lengths[active] / 3)
        is_found = np.vecdot(np.matvec(inverses, gradients), gradients) < _NEAR_ENOUGH
    return np.where(is_found[:, None], points, np.nan)


def _updated(inverses: Floats, steps: Floats, falls: Floats) -> Floats:
    """`falls` are those of the gradients. Where the function was not concave along the step, the next is longer."""
    curvatures = np.vecdot(steps, falls)[:, None]
    turned = np.matvec(inverses, falls)
    half = ((1 + np.vecdot(falls, turned)[:, None] / curvatures) * steps / 2 - turned) / curvatures
    change = half[:, :, None] * steps[:, None]
    return np.where(curvatures[:, :, None] > 0, inverses + change + change.mT, 2 * inverses)
