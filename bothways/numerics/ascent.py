"""Climbs a log-likelihood that has a gradient: by Newton's method where it has an information too, and else by BFGS.

Its coordinates must be free of scale, so that a step of one is a long one.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bothways import progress
from bothways.arrays import NUMERICAL_ERRORS, Floats

_DECREMENT = 1e-7  # twice what is left to gain
_DECREMENT_WHILE_MOVING = 1e-11  # on the way to a maximum at infinity
_STILL = 1e-3
_LONGEST_STEP = 1.5
_MOST_HALVINGS = 12
_SADDLE = -1e-4
_LEAST_ESCAPE = 1e-6


class Height(NamedTuple):
    value: float
    gradient: Floats
    information: Floats | None = None


class Top(NamedTuple):
    point: Floats
    value: float
    information: Floats
    converged: bool
    last_step: Floats
    """It stays long where the maximum is at infinity."""


def ascend(
    function: Callable[[Floats], Height],
    start: Floats,
    has_run_off: Callable[[Floats], object],
    most_steps: int,
    information: Floats | None = None,
) -> Top:
    """`information` is that at the start, for a function that gives none."""
    point, here = start, function(start)
    for count in range(most_steps):
        progress.report("optimiser step", count + 1)
        information = information if here.information is None else here.information
        assert information is not None
        if has_run_off(point):
            break
        curvatures, axes = np.linalg.eigh(information)
        sizes = np.maximum(np.abs(curvatures), 1e-15 * np.abs(curvatures).max())
        slopes = here.gradient @ axes
        step = axes @ np.clip(slopes / sizes, -_LONGEST_STEP, _LONGEST_STEP)
        decrement = here.gradient @ step
        if decrement < (_DECREMENT if np.abs(step).max() < _STILL else _DECREMENT_WHILE_MOVING):
            found = _escaped(function, point, here, axes[:, 0]) if curvatures[0] < _SADDLE else None
            if found is None:
                return Top(point + step * (np.abs(step).max() < _STILL), here.value, information, True, step)
        else:
            found = _advanced(function, point, here, step, axes / np.sqrt(sizes))
            if found is None:
                return Top(point, here.value, information, bool(decrement < _DECREMENT), step)
        step, there = found
        information = _updated(axes * sizes @ axes.T, step, here.gradient - there.gradient)
        point, here = point + step, there
    assert information is not None
    return Top(point, here.value, information, False, np.zeros_like(point))


def _attempt(function: Callable[[Floats], Height], point: Floats) -> Height | None:
    with suppress(*NUMERICAL_ERRORS):
        found = function(point)
        if np.isfinite(found.value) and np.isfinite(found.gradient).all():
            return found
    return None


def _advanced(
    function: Callable[[Floats], Height], point: Floats, here: Height, step: Floats, factor: Floats
) -> tuple[Floats, Height] | None:
    """Near the top, rounding or the error of quadrature can hide a gain, so a gentler slope counts as one."""
    steepness = np.sum((here.gradient @ factor) ** 2)
    for _ in range(_MOST_HALVINGS):
        if there := _attempt(function, point + step):
            is_gentler = np.sum((there.gradient @ factor) ** 2) < 0.8 * steepness
            if there.value > here.value or (is_gentler and there.value > here.value - 0.1):
                return step, there
        step = step / 2
    return None


def _escaped(
    function: Callable[[Floats], Height], point: Floats, here: Height, direction: Floats
) -> tuple[Floats, Height] | None:
    """A step off a saddle, such as a variance of zero can be."""
    for length in (0.5, 0.1, 0.02):
        there = _attempt(function, point + length * direction)
        if there and there.value > here.value + _LEAST_ESCAPE:
            return length * direction, there
    return None


def _updated(information: Floats, step: Floats, fall: Floats) -> Floats:
    """BFGS with Powell's damping, which keeps it positive definite. `fall` is that of the gradient over the step."""
    expected = information @ step
    if step @ fall < 0.2 * step @ expected:
        share = 0.8 * step @ expected / (step @ (expected - fall))
        fall = share * fall + (1 - share) * expected
    return information + np.outer(fall, fall) / (step @ fall) - np.outer(expected, expected) / (step @ expected)
