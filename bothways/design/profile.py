"""What the report says about the data: how each column was read, and which rows were left out."""

from dataclasses import dataclass, field

import numpy as np

from bothways.arrays import Floats
from bothways.formula.values import Labels, Value, as_labels


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: str
    missing: int
    moments: tuple[float, float, float, float] | None = None
    """Mean, sd, least and greatest."""
    levels: tuple[tuple[str, float], ...] = ()
    groups: int = 0
    """Of a column that only identifies groups or clusters: how many. Their names stay out of the report."""


@dataclass(frozen=True)
class Curve:
    """The fitted curve runs along one column, with the others held at typical values."""

    column: str
    grid: tuple[float, ...]
    levels: tuple[str, ...]
    """The label of each grid point, if the column is a factor."""
    is_date: bool
    held: tuple[tuple[str, str], ...]
    points: tuple[tuple[float, float], ...]
    """Observed (x, y): all rows, or evenly spaced ones."""


@dataclass(frozen=True)
class Series:
    """The response in time: its last observations, and the time of each row to predict for."""

    column: str
    is_date: bool
    points: tuple[tuple[float, float], ...]
    predict_times: tuple[float, ...] = ()


@dataclass(frozen=True)
class Profile:
    source: str = ""
    rows_read: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    """Rows by reason: skipped, subset, missing, weight."""
    columns: tuple[ColumnProfile, ...] = ()
    curve: Curve | None = None
    predict_rows: tuple[dict[str, str], ...] = ()
    """The first rows of `predict`, as text."""
    warnings: tuple[str, ...] = ()
    series: Series | None = None


def profile_identifier(name: str, value: Value, missing: int) -> ColumnProfile:
    return ColumnProfile(name, "identifier", missing, groups=len(as_labels(value).present()))


def profile_column(name: str, kind: str, value: Value, missing: int, frequency: Floats | None) -> ColumnProfile:
    if isinstance(value, Labels):
        counts = zip(value.levels, value.counts(frequency).tolist(), strict=True)
        levels = tuple((level, count) for level, count in counts if count)
        return ColumnProfile(name, "logical" if kind == "logical" else "factor", missing, levels=levels)
    n = len(value) if frequency is None else frequency.sum()
    with np.errstate(all="ignore"):  # a column such as x in I(x > 0) may be infinite
        mean = np.average(value, weights=frequency)
        centred = value - mean
        sd = np.sqrt(centred @ (centred if frequency is None else centred * frequency) / max(n - 1, 1))
    return ColumnProfile(name, kind, missing, (float(mean), float(sd), float(value.min()), float(value.max())))
