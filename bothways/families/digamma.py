"""The digamma function in vectorised arithmetic. SciPy's goes one by one, and gains nothing from single precision."""

import numpy as np

from bothways.arrays import Floats

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B(2), B(4), ...
_STEPS_AND_TERMS = {np.dtype("f4"): (4, 2), np.dtype("f8"): (10, 7)}


def digamma(x: Floats) -> Floats:
    """Of positive x. It steps up to where Stirling's series is exact to rounding (Abramowitz and Stegun, 6.3.18)."""
    steps, terms = _STEPS_AND_TERMS[x.dtype]
    raised = x + steps
    inverse = 1 / raised
    series = _polynomial([_BERNOULLI[k - 1] / (2 * k) for k in range(1, terms + 1)], inverse * inverse)
    found = np.log(raised) - inverse * (0.5 + inverse * series)
    for step in range(steps):
        found -= 1 / (x + step)
    return found


def _polynomial(coefficients: list[float], x: Floats) -> Floats:
    total = np.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total *= x
        total += coefficient
    return total
