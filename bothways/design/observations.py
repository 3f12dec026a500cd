"""Chosen observations of a Design, in memory. A row with frequency f is f observations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bothways.arrays import Floats, Integers
from bothways.design.design import Design, NewRows
from bothways.design.sample import spread_sample
from bothways.design.stretches import KINDS
from bothways.products import sparse

MOST_EXAMINED = 5000


@dataclass(frozen=True)
class Observations:
    design: Design
    index: Integers
    """Rows of the design, in rising order. They may repeat."""

    @classmethod
    def examined(cls, design: Design) -> "Observations":
        """All, or one from each of equal stretches. Analyses of the same rows get the same, so that they pair up."""
        if design.short_series and design.rows > MOST_EXAMINED:
            chosen = spread_sample(design.short_series, design.short_series * MOST_EXAMINED // design.rows)
            return cls(design, np.flatnonzero(np.isin(design.store.read("series"), chosen)))
        return cls.spread(design, min(MOST_EXAMINED, max(2 * MOST_EXAMINED // len(design.outcomes), 1000)))

    @classmethod
    def spread(cls, design: Design, most: int) -> "Observations":
        return cls(design, spread_sample(design.frequency() if design.weighting == "frequency" else design.rows, most))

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
        return self.design.store.pick(name, self.index)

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
    def sparse_x(self) -> csr_array | None:
        """Where x is wide and mostly zeros."""
        return sparse(self.x)

    @cached_property
    def y(self) -> Floats:
        return self.read("y")

    @cached_property
    def offset(self) -> Floats:
        return self.read("offset", 0.0)

    @cached_property
    def weights(self) -> Floats:
        """Of one observation: its precision, or its binomial trials."""
        return self.read("trials" if self.design.is_counted else "weights", 1.0)

    @property
    def frequency(self) -> Floats:
        return self.read("weights", 1.0) / self.weights if self.design.is_counted else np.ones(len(self))

    @cached_property
    def kinds(self) -> Integers:
        """Under correlated errors: see stretches.py."""
        return self.read(KINDS)

    @cached_property
    def series_starts(self) -> Integers:
        """Which of these rows open a series."""
        return np.flatnonzero(np.diff(self.read("series"), prepend=-1))

    def by_unit(self, values: Floats) -> Floats:
        """(..., row) -> (..., unit): sums over whatever is left out together, which is a short series or else a row."""
        return np.add.reduceat(values, self.series_starts, axis=-1) if self.design.short_series else values

    @cached_property
    def lagged(self) -> list["Observations"]:
        """The rows 1, 2, ... before, as far as any error depends on them. The first stands in for those before it."""
        reach = self.design.stretches.reach[self.kinds].max()
        return [Observations(self.design, np.maximum(self.index - lag, 0)) for lag in range(1, reach + 1)]

    @cached_property
    def groups(self) -> list[tuple[Floats, Integers]]:
        """Each grouping's standardised columns and level codes."""
        names = [f"grouping{index}" for index in range(len(self.design.groupings))]
        return [(self.read(f"{name}.effects"), self.read(f"{name}.codes").astype(np.int64)) for name in names]

    @cached_property
    def side(self) -> Floats:
        """As `NewRows.side`."""
        effects = [columns for columns, _ in self.groups]
        codings = self.design.submodels.values()
        submodels = [Observations(replace(self.design, coding=coding), self.index).x for coding in codings]
        return np.hstack([np.zeros((len(self), 0)), *effects, *submodels])

    @cached_property
    def grouped(self) -> NewRows:
        effects, codes = zip(*self.groups, strict=True)
        return NewRows.of(self.x, self.offset)._replace(effects=np.hstack(effects), groups=np.column_stack(codes))
