"""Harrell's C: of the pairs whose order of events is known, the share that the linear predictor puts in that order."""

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.model.risk_sets import RiskSets

_DIGITS = 10  # risks that agree so far are tied


def concordance(sets: RiskSets, risks: Floats) -> float | None:
    """Pairs are within strata. A tie in risk counts half, and two events at one time are no pair."""
    ranks = np.unique(np.round((risks - risks.mean()) / (risks.std() or 1.0), _DIGITS), return_inverse=True)[1]
    weights, is_event = sets.spells.weights, sets.spells.is_event
    # A row outlives the events from its first moment up to its last, or up to the one before if that is its own.
    moments = sets.after[is_event] - 1
    order = np.argsort(moments, kind="stable")
    start, stop = (np.searchsorted(moments[order], end) for end in (sets.first, sets.after - is_event))
    counts = weights[is_event][order]
    higher, tied = _higher_and_tied(ranks[is_event][order], counts, start, stop, ranks)
    totals = np.r_[0, np.cumsum(counts)]
    pairs = weights @ (totals[stop] - totals[start])
    return float(weights @ (higher + tied / 2) / pairs) if pairs else None


def _higher_and_tied(
    values: Integers, weights: Floats, start: Integers, stop: Integers, limits: Integers
) -> tuple[Floats, Floats]:
    """The weight of values[start:stop] above each limit, and equal to it, by sorting on one bit at a time."""
    higher = np.zeros(len(limits))
    for bit in reversed(range(int(limits.max()).bit_length())):
        is_set, wants_set = (values >> bit & 1).astype(bool), (limits >> bit & 1).astype(bool)
        set_weight, clear_count = np.r_[0, np.cumsum(weights * is_set)], np.r_[0, np.cumsum(~is_set)]
        higher += np.where(wants_set, 0, set_weight[stop] - set_weight[start])
        start, stop = (
            np.where(wants_set, clear_count[-1] + end - clear_count[end], clear_count[end]) for end in (start, stop)
        )
        order = np.argsort(is_set, kind="stable")
        values, weights = values[order], weights[order]
    totals = np.r_[0, np.cumsum(weights)]
    return higher, totals[stop] - totals[start]
