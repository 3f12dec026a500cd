"""Encodes the data as they would be if one column held other values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.data.curve import cell_text
from bothways.data.design import NewRows
from bothways.data.encoder import Encoder
from bothways.data.table import Column, Table
from bothways.errors import InputError
from bothways.formula.terms import columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers

_GRID_POINTS = 25
_MOST_LEVELS = 20
_JUMPS = ("<", "<=", ">", ">=", "==", "!=", "%%", "%in%", "!", "&", "|", "cut")


@dataclass(frozen=True)
class Predictor:
    name: str
    values: Value
    """One for each level, the baseline first; or the least and the greatest."""
    levels: tuple[str, ...]
    is_date: bool = False
    partial: bool = False
    """Whether there are further levels."""


class Scenarios:
    def __init__(self, table: Table, encoder: Encoder, factors: set[str], rows: Integers, counts: Floats) -> None:
        """`rows` are those to change, and `counts` how many observations each stands for."""
        self.table, self.encoder, self.factors, self.counts = table, encoder, factors, counts
        self.sample = replace(table, rows=table.rows[rows])
        names = columns_of([*encoder.formula.variables, *encoder.formula.offsets])
        self.values = {name: self.sample.values(name, as_typed=True) for name in names}

    @cached_property
    def observed(self) -> NewRows:
        return self._encode(self.values)

    @cached_property
    def typical(self) -> dict[str, int]:
        """For each column, a row with the commonest level or the middle value."""
        found = {}
        for name, value in self.values.items():
            if self._is_factor(name):
                labels = as_labels(value)
                found[name] = int(np.argmax(labels.codes == labels.counts(self.counts).argmax()))
            else:
                found[name] = int(self._quantile_rows(name, [0.5])[0])
        return found

    def held_texts(self) -> tuple[tuple[str, str], ...]:
        return tuple((name, cell_text(self.sample, name, row)) for name, row in self.typical.items())

    def predictor(self, name: str) -> Predictor:
        typed = self.table.values(name, as_typed=True)
        if not self._is_factor(name):
            numbers = as_numbers(typed)
            ends = np.array([numbers.min(), numbers.max()])
            if np.any((numbers > ends[0]) & (numbers < ends[1])):
                return Predictor(name, ends, (), self.table.columns[name].kind == "date")
            typed = typed[np.array([numbers.argmin(), numbers.argmax()])]
        labels = as_labels(typed)
        rows = np.full(len(labels.levels), -1)
        rows[labels.codes] = np.arange(len(labels))  # any row with the level will do
        example = {level: row for level, row in zip(labels.levels, rows.tolist(), strict=True) if row >= 0}
        order = next((levels for levels in self._codings(name) if set(levels) == set(example)), tuple(example))
        levels = order[:_MOST_LEVELS]
        return Predictor(name, typed[np.array([example[level] for level in levels])], levels, partial=levels != order)

    def everyone_at(self, name: str, values: Value, index: int) -> NewRows:
        return self._encode(self.values | {name: values[np.full(len(self.counts), index)]})

    def quartiles(self, name: str) -> tuple[tuple[str, ...], Value]:
        """Observed values, with their labels; none if the two are equal."""
        rows = self._quantile_rows(name, [0.25, 0.75])
        labels = tuple(cell_text(self.sample, name, int(row)) for row in rows)
        return labels[: len(set(labels))], self.values[name][rows]

    def derivative(self, name: str) -> Floats | None:
        """Of each row's columns, by central differences. None unless two step sizes agree."""
        nodes = (node for variable in self.encoder.formula.variables for node in variable.walk())
        if self._codings(name) or any(n.kind != "name" and n.head in _JUMPS and name in n.columns for n in nodes):
            return None
        x = as_numbers(self.values[name])
        scale = np.where(x == 0, np.std(x), np.minimum(np.abs(x), np.std(x)))
        # The larger steps are for a value such as x + 1e14, in which a small one is rounded away.
        for power in (-17, -9, -2):
            step = np.ldexp(1.0, np.frexp(scale)[1] + power)
            try:
                near, far = self._quotient(name, x, step), self._quotient(name, x, 2 * step)
            except InputError:
                return None
            sizes = np.abs(near).mean(axis=0)
            if sizes[self._columns_with(name)].all() and np.all(np.abs(near - far).mean(axis=0) <= 1e-5 * sizes):
                return near
        return None

    def sweep(self, predictor: Predictor) -> tuple[Floats, NewRows]:
        """Along one predictor, with the others at typical values."""
        grid, along = np.arange(len(predictor.levels), dtype=float), predictor.values
        if not predictor.levels:
            least, greatest = as_numbers(predictor.values)
            grid = along = np.linspace(least, greatest, _GRID_POINTS)
        held = {name: self.values[name][np.full(len(grid), row)] for name, row in self.typical.items()}
        return grid, self._encode(held | {predictor.name: along})

    def _encode(self, values: dict[str, Value]) -> NewRows:
        columns = {name: Column(self.table.columns[name].kind, value) for name, value in values.items()}
        return self.encoder.encode(Table(columns, np.arange(len(next(iter(values.values()))))))

    def _quotient(self, name: str, x: Floats, step: Floats) -> Floats:
        above, below = (self._encode(self.values | {name: moved}).x for moved in (x + step, x - step))
        with np.errstate(all="ignore"):
            return (above - below) / ((x + step) - (x - step))[:, None]

    def _columns_with(self, name: str) -> list[int]:
        """The columns made of this predictor alone, which cannot be flat unless the step was lost."""
        own = {i for i, node in enumerate(self.encoder.formula.variables) if list(node.columns) == [name]}
        single = {i for i in own if len(self.encoder.coding.variables[i].centres) == 1}
        columns = self.encoder.coding.columns
        return [j for j, column in enumerate(columns) if column.parts and {v for v, _ in column.parts} <= single]

    def _codings(self, name: str) -> list[tuple[str, ...]]:
        """The levels of each factor in the formula that depends on the column."""
        pairs = zip(self.encoder.formula.variables, self.encoder.coding.variables, strict=True)
        return [variable.levels for node, variable in pairs if variable.levels and name in node.columns]

    def _is_factor(self, name: str) -> bool:
        return isinstance(self.sample.values(name), Labels) or (name in self.factors and bool(self._codings(name)))

    def _quantile_rows(self, name: str, shares: list[float]) -> Integers:
        order = np.argsort(as_numbers(self.values[name]), kind="stable")
        return order[np.searchsorted(np.cumsum(self.counts[order]), np.array(shares) * self.counts.sum())]
