"""Chosen observations of a Design, in memory. A row with frequency f is f observations."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.data.design import Design, NewRows
from bothways.records.criticism import Outcome

MOST_EXAMINED = 5000
_READ_ROWS = 1 << 16
_GOLDEN = (np.sqrt(5) - 1) / 2
_DISTINCTIVE_VALUES = 20


@dataclass(frozen=True)
class Observations:
    design: Design
    index: Integers
    """Rows of the design, in rising order. They may repeat."""

    @classmethod
    def examined(cls, design: Design) -> "Observations":
        """All, or one from each of equal stretches. Analyses of the same rows get the same, so that they pair up."""
        n = round(design.n)
        size = min(n, MOST_EXAMINED, max(2 * MOST_EXAMINED // len(design.outcomes), 1000))
        edges = np.round(np.linspace(0, n, size + 1)).astype(np.int64)
        # Golden-ratio steps keep the choice out of step with any period in the rows.
        chosen = edges[:-1] + (np.arange(size) * _GOLDEN % 1 * np.diff(edges)).astype(np.int64)
        if design.weighting == "frequency":
            chosen = np.searchsorted(np.cumsum(np.round(design.frequency())), chosen, "right")
        return cls(design, chosen)

    @classmethod
    def every_row(cls, design: Design) -> Iterator["Observations"]:
        """Each row once, whatever its `frequency`."""
        size = max(design.block_rows // len(design.outcomes) ** 2, 64)
        return (cls(design, np.arange(start, min(start + size, design.rows))) for start in range(0, design.rows, size))

    def __len__(self) -> int:
        return len(self.index)

    @property
    def complete(self) -> bool:
        return len(self) == round(self.design.n)

    def pieces(self, size: int) -> Iterator["Observations"]:
        for start in range(0, len(self), size):
            piece = Observations(self.design, self.index[start : start + size])
            vars(piece).update(x=self.x[start : start + size])  # the slow part need not be read again
            yield piece

    def read(self, name: str, default: float | None = None) -> np.ndarray:
        if default is not None and name not in self.design.store.slots:
            return np.full(len(self), default)
        if self._consecutive:
            return self.design.store.read(name, int(self.index[0]), int(self.index[-1]) + 1)
        runs = np.split(self.index, np.flatnonzero(np.diff(self.index // _READ_ROWS)) + 1)
        return np.concatenate([self.design.store.read(name, run[0], run[-1] + 1)[run - run[0]] for run in runs])

    @cached_property
    def _consecutive(self) -> bool:
        return bool(np.all(np.diff(self.index) == 1))

    @cached_property
    def variables(self) -> list[np.ndarray]:
        return [self.read(f"variable{i}") for i in range(len(self.design.coding.variables))]

    @cached_property
    def x(self) -> Floats:
        return self.design.coding.matrix(self.variables, len(self))

    @cached_property
    def y(self) -> Floats:
        return self.read("y")

    @cached_property
    def offset(self) -> Floats:
        return self.read("offset", 0.0)

    @cached_property
    def weights(self) -> Floats:
        """Of one observation: its precision, or its binomial trials."""
        return self.read("trials" if self.design.weighting == "frequency" else "weights", 1.0)

    @property
    def frequency(self) -> Floats:
        return self.read("weights", 1.0) / self.weights if self.design.weighting == "frequency" else np.ones(len(self))

    @cached_property
    def lagged(self) -> list["Observations"]:
        """From lag 1 to the autoregressive order. The first row stands in for those before it."""
        return [Observations(self.design, np.maximum(self.index - lag, 0)) for lag in range(1, self.design.ar + 1)]

    @cached_property
    def grouped(self) -> NewRows:
        groupings = range(len(self.design.groupings))
        return NewRows.of(self.x, self.offset)._replace(
            effects=np.hstack([self.read(f"grouping{i}.effects") for i in groupings]),
            groups=np.column_stack([self.read(f"grouping{i}.codes") for i in groupings]).astype(np.int64),
        )


def is_distribution(design: Design) -> bool:
    """Outside the Gaussian family a precision weight raises the likelihood to a power, unless it counts trials."""
    if design.response.fractional:
        return False
    if design.family == "gaussian" or design.weighting != "precision":
        return True
    return bool(np.array_equal(design.vector("weights", 1.0), design.vector("trials", 1.0)))


def outcome_of(examined: Observations) -> Outcome:
    design, found = examined.design, hashlib.sha256()
    ranks = np.argsort(np.argsort(design.response.classes))  # the same whichever class is the baseline
    for start in range(0, design.rows, _READ_ROWS):
        y, trials, weights = (
            design.vector(name, 1.0, start, start + _READ_ROWS) for name in ("y", "trials", "weights")
        )
        frequency = weights / trials if design.weighting == "frequency" else np.ones(len(y))
        for column in (ranks[y.astype(int)] if len(ranks) else y, trials, frequency):
            found.update(np.asarray(column, float).tobytes())
    incomplete = tuple(sorted(column.name for column in design.profile.columns if column.missing))
    distinctive = not design.discrete and len(np.unique(examined.y)) >= _DISTINCTIVE_VALUES
    return Outcome(design.response.label, found.hexdigest(), design.discrete, distinctive, incomplete)
