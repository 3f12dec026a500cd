"""Errors that are correlated within a series, row by row: each is a weighted sum of earlier ones, and an innovation."""

from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.observations import Observations
from bothways.model import autoregression, unstructured
from bothways.model.parameters import Parameters


class Conditionals(NamedTuple):
    weights: Floats
    """(draw, kind, lag): of the errors in the rows just before."""
    spreads: Floats
    """(draw, kind): the innovation's sd over sigma."""
    kinds: Integers
    """Of each row."""


def conditionals(parameters: Parameters, rows: Observations) -> Conditionals:
    stretches = rows.design.stretches
    present, kinds = np.unique(rows.kinds, return_inverse=True)
    used, own_pattern = np.unique(stretches.pattern_of[present], return_inverse=True)
    patterns = [stretches.patterns[index] for index in used]
    if parameters.partials is not None:
        whiteners = autoregression.whiteners(parameters.partials, patterns)
    else:
        assert parameters.visit_roots is not None
        whiteners = unstructured.whiteners(parameters.visit_roots, patterns)
    reaches = stretches.reach[present]
    weights = np.zeros((len(parameters), len(present), reaches.max()))
    spreads = np.empty((len(parameters), len(present)))
    for kind, (index, reach) in enumerate(zip(own_pattern, reaches, strict=True)):
        taps = whiteners[index][:, reach - patterns[index].given]
        spreads[:, kind] = 1 / taps[:, reach]
        weights[:, kind, :reach] = -taps[:, :reach][:, ::-1] * spreads[:, kind, None]
    return Conditionals(weights, spreads, kinds)


def simulate(parameters: Parameters, rows: Observations, rng: np.random.Generator) -> Floats:
    """(draw, row): new errors over sigma, for whole series. All series take each step together."""
    weights, spreads, kinds = conditionals(parameters, rows)
    errors = rng.standard_normal((len(parameters), len(rows))) * spreads[:, kinds]
    starts = rows.series_starts
    lengths = np.diff(starts, append=len(rows))
    lags = np.arange(weights.shape[2]) + 1
    for step in range(1, lengths.max()):
        now = starts[lengths > step] + step
        errors[:, now] += np.vecdot(weights[:, kinds[now], :step], errors[:, now[:, None] - lags[:step]])
    return errors
