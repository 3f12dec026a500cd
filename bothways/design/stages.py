"""The columns of both stages side by side: controls, excluded instruments, endogenous columns and the response."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.design import Design
from bothways.design.instruments import Instruments
from bothways.design.reduction import Reduction

FACTOR, TO_PRINTED, WITHIN = "instruments.factor", "instruments.to_printed", "instruments.within"


@dataclass(frozen=True)
class Stages:
    design: Design

    @property
    def instruments(self) -> Instruments:
        assert self.design.instruments is not None
        return self.design.instruments

    @cached_property
    def reduction(self) -> Reduction:
        return self.design.reduction()

    @cached_property
    def controls(self) -> Integers:
        """The Design's exogenous columns, without aliased ones."""
        return np.setdiff1d(self.reduction.kept, self.instruments.endogenous)

    @property
    def excluded(self) -> slice:
        """The instruments' places among the stacked columns."""
        return slice(len(self.controls), self.exogenous)

    @property
    def exogenous(self) -> int:
        """How many of the stacked columns are controls or instruments."""
        return len(self.controls) + len(self.instruments.coding.columns)

    @property
    def width(self) -> int:
        return self.exogenous + len(self.instruments.endogenous) + 1

    @cached_property
    def factor(self) -> Floats:
        """The triangle R of the stacked, weighted rows. Any combination c of the columns has the length of R c."""
        return self.design.store.read(FACTOR)

    def blocks(self) -> Iterator[tuple[Floats, slice]]:
        """Stacked working columns times the root of the weights. The response is less its offset and `origin`."""
        for block in self.design.blocks():
            rows = np.empty((len(block.y), self.width), order="F")
            rows[:, : self.excluded.start] = block.x[:, self.controls]
            rows[:, self.excluded] = self._instrument_columns(block.rows)
            rows[:, self.exogenous : -1] = block.x[:, self.instruments.endogenous]
            rows[:, -1] = block.y - self.reduction.origin[0] - block.offset
            if self.design.weighting:
                rows *= np.sqrt(block.weights)[:, None]
            yield rows, block.rows

    def raw_instruments(self, rows: slice) -> Floats:
        """Their working columns, before any effects are absorbed."""
        coding, first = self.instruments.coding, len(self.design.coding.variables)
        used = {variable for column in coding.columns for variable, _ in column.parts}
        values = [
            self.design.store.read(f"variable{first + index}", rows.start, rows.stop) if index in used else np.empty(0)
            for index in range(len(coding.variables))
        ]
        return coding.matrix(values, rows.stop - rows.start)

    def _instrument_columns(self, rows: slice) -> Floats:
        if self.design.outline.absorbed:
            return self.design.store.read(WITHIN, rows.start, rows.stop)
        return self.raw_instruments(rows)
