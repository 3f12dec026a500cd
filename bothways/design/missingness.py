"""What the report says of missing values, and of those imputed in their place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

_LEAST_DRIFT = 0.05  # observed sds; less is of no consequence
_FALSE_ALARMS = 0.002


@dataclass(frozen=True)
class Spread:
    """Of some values of a column: the moments and quartiles of numbers, or else the count of each level."""

    mean: float | None = None
    sd: float | None = None
    quartiles: tuple[float, ...] = ()
    levels: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Pattern:
    columns: tuple[str, ...]
    """Those that the rows lack."""
    rows: int


@dataclass(frozen=True)
class IncompleteColumn:
    name: str
    missing: int
    """Among the rows used."""
    method: str
    """Completes "imputed by ..."."""
    compatible: bool
    """Whether candidate values are weighted by the likelihood of the response."""
    per: str
    """The grouping within which it is constant, if there is one. It is then imputed once for each group."""
    predictors: tuple[str, ...]
    """The other columns that inform it."""
    observed: Spread


@dataclass(frozen=True)
class Missingness:
    complete: int
    """How many of the rows used lack nothing."""
    patterns: tuple[Pattern, ...]
    """Of the other rows, the commonest first. Rare ones may be left out."""
    columns: tuple[IncompleteColumn, ...]
    sweeps: int


@dataclass(frozen=True)
class Imputed:
    """One column's imputed values in one data set."""

    name: str
    values: Spread
    trace: tuple[float, ...]
    """Their mean after each sweep, in observed sds from the observed mean. Of levels, the commonest one's share."""


@dataclass(frozen=True)
class Drift:
    size: float
    """How far the trace moved in the second half of the sweeps, on average over the data sets."""
    z: float
    settled: bool


def drift(data_sets: Sequence[Imputed]) -> Drift:
    """All chains start alike, so those that have not converged are still moving the same way."""
    traces = np.array([one.trace for one in data_sets])
    moves = traces[:, -1] - traces[:, traces.shape[1] // 2 - 1]
    size = float(moves.mean())
    error = float(moves.std(ddof=1) / np.sqrt(len(moves)))
    z = size / error if error else 0.0
    is_clear = abs(z) > stdtrit(len(moves) - 1, 1 - _FALSE_ALARMS / 2)
    return Drift(size, z, settled=not (is_clear and abs(size) > _LEAST_DRIFT))
