"""BFGS, which climbs with gradients alone. It has no line search, so its callers must check where it ends."""

import numpy as np

from bothways.arrays import Floats
from bothways.numerics.target import Target

_MOST_STEPS = 25


def update(inverse: Floats, step: Floats, fall: Floats) -> None:
    """Of the inverse curvature, from the gradient's fall along the last step."""
    share, image = step / (step @ fall), inverse @ fall
    inverse += np.array([share, -image]).T @ np.array([step + (fall @ image) * share - image, share])


def climbed(target: Target, start: Floats, inverse: Floats, tolerance: float) -> Floats:
    """From a guess at the inverse curvature, until the decrement is below the tolerance, or rises."""
    point, slope, last = start, target.gradient(start[None])[0], np.inf
    for _ in range(_MOST_STEPS):
        step = inverse @ slope
        if not tolerance < (decrement := step @ slope) < last:
            break
        point, earlier, last = point + step, slope, decrement
        slope = target.gradient(point[None])[0]
        update(inverse, step, earlier - slope)
    return point
