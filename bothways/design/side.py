"""What becomes of the columns of random slopes and submodels when a column of the data is changed.

A population's mean depends on the first, and a zero-inflated mean on the second, so an effect must move them too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.design.encoder import ModelEncoder
from bothways.design.scenarios import Scenarios
from bothways.errors import InputError
from bothways.formula.values import Value, as_numbers
from bothways.reading.table import Table

_STEP = 1e-5
_MOST_CELLS = 10_000


@dataclass(frozen=True)
class SideColumns:
    design: Design
    scenarios: Scenarios
    encoder: ModelEncoder

    @property
    def matter(self) -> bool:
        """Whether the response's mean depends on them."""
        design = self.design
        return design.has_two_means or (bool(design.submodels) and design.distribution.mean_uses_parameters)

    @cached_property
    def names(self) -> list[str]:
        return self.encoder.side_names if self.matter else []

    def everyone_at(self, values: Mapping[str, Value]) -> Floats | None:
        """With some columns at these values, one for all rows or one for each. None if that changes nothing."""
        if not set(values) & set(self.names):
            return None
        rows = len(self.scenarios.table)
        columns = {name: self.scenarios.table.values(name, as_typed=True) for name in self.names}
        for name in set(values) & set(self.names):
            columns[name] = values[name][np.arange(rows) % len(values[name])]
        return self._encoded(columns, rows)

    def derivative(self, name: str, fixed: Mapping[str, Value]) -> Floats | None:
        if name not in self.names:
            return None
        observed = self.scenarios.table.numbers(name)
        x = np.broadcast_to(as_numbers(fixed[name]), observed.shape) if name in fixed else observed
        step = _STEP * np.where(x == 0, np.std(observed), np.minimum(np.abs(x), np.std(observed)))
        above, below = (self.everyone_at({**fixed, name: moved}) for moved in (x + step, x - step))
        assert above is not None
        return (above - below) / ((x + step) - (x - step))[:, None]

    def adjusted(self, cell: Mapping[str, Value]) -> Floats:
        """One row, as for an adjusted mean: other factors take each level equally often, and numbers their mean."""
        axes = {}
        for name in self.names:
            if name in cell:
                axes[name] = cell[name]
            elif self.scenarios.is_discrete(name):
                axes[name] = self.scenarios.predictor(name).values
            else:
                mean = np.average(self.scenarios.table.numbers(name), weights=self.design.frequency())
                axes[name] = np.array([mean])
        shape = [len(values) for values in axes.values()]
        if prod(shape) > _MOST_CELLS:
            raise InputError("the grid is too large")
        places = np.indices(shape).reshape(len(shape), prod(shape))
        columns = {name: values[place] for (name, values), place in zip(axes.items(), places, strict=True)}
        return self._encoded(columns, prod(shape)).mean(axis=0)

    def _encoded(self, values: Mapping[str, Value], rows: int) -> Floats:
        columns = {name: replace(self.scenarios.table.columns[name], content=own) for name, own in values.items()}
        return self.encoder.side(Table(columns, np.arange(rows)))
