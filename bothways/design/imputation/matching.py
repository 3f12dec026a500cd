"""Finds donors: rows whose predicted value is near a recipient's. Predictions are in sds of the column."""

import numpy as np

from bothways.arrays import Floats, Integers

_DONORS = 5
_RESOLUTION = 2.0**20
_REACH = 2.0**10
_FEWEST_NEIGHBOURS, _NEIGHBOURHOODS = 30, 10


def _ranked(predicted: Floats) -> tuple[Integers, Floats]:
    """The order, and the rounded values in it. Sorting them with their positions is stable, and faster than argsort."""
    keys = np.rint(np.minimum(np.maximum(predicted, -_REACH), _REACH) * _RESOLUTION).astype(np.int64) << 32
    keys |= np.arange(len(keys))
    keys.sort()
    return keys & 0xFFFFFFFF, (keys >> 32) / _RESOLUTION


def _nearest(ranked: Floats, wanted: Floats, count: int) -> Integers:
    """Where the run of the `count` nearest values starts."""
    return np.searchsorted((ranked[: len(ranked) - count] + ranked[count:]) / 2, wanted)


def match(donors: Floats, recipients: Floats, rng: np.random.Generator) -> Integers:
    """Predictive mean matching: one of the five nearest donors for each recipient."""
    order, ranked = _ranked(donors)
    count = min(_DONORS, len(donors))
    chosen = _nearest(ranked, recipients, count) + (rng.random(len(recipients)) * count).astype(np.intp)
    is_new = ranked[1:] != ranked[:-1]
    if not is_new.all():
        # Donors that tie are all as near. A Bayesian bootstrap among them carries the doubt about their distribution.
        ties = np.concatenate([[0], is_new.cumsum()])[chosen]
        edges = np.concatenate([[0], np.flatnonzero(is_new) + 1, [len(ranked)]])
        first, last = edges[ties], edges[ties + 1]
        reached = np.concatenate([[0.0], rng.standard_exponential(len(ranked)).cumsum()])
        tied = np.flatnonzero(last - first > 1)
        low, high = reached[first[tied]], reached[last[tied]]
        chosen[tied] = np.searchsorted(reached[1:-1], low + rng.random(len(tied)) * (high - low), "right")
    return order[chosen]


def neighbours(fitted: Floats, recipients: Floats, count: int, rng: np.random.Generator) -> Integers:
    """(count, recipient): rows from the nearest tenth."""
    shuffled = rng.permutation(len(fitted))  # so that a run of ties is not cut by the order of the rows
    order, ranked = _ranked(fitted[shuffled])
    width = min(max(_FEWEST_NEIGHBOURS, len(fitted) // _NEIGHBOURHOODS), len(fitted))
    chosen = _nearest(ranked, recipients, width) + rng.integers(width, size=(count, len(recipients)))
    # Within a run of ties that is longer than the window, any row will do.
    first, last = np.searchsorted(ranked, ranked, "left")[chosen], np.searchsorted(ranked, ranked, "right")[chosen]
    return shuffled[order[first + (rng.random(chosen.shape) * (last - first)).astype(np.intp)]]
