"""Puts chosen values of the data's columns through the formula. Adjusted means, effects and curves all start here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Integers, observed_quantiles
from bothways.design.encoder import Encoder
from bothways.design.sample import representative_rows
from bothways.errors import InputError
from bothways.formula.terms import columns_of
from bothways.formula.values import Value, as_labels, as_numbers
from bothways.reading.table import Table

_MOST_RANKED = 100_000  # rows from which medians and quartiles are taken
_FIRST_ROWS = 100
_QUARTILE_DIGITS = 4  # of the distance between the quartiles, in their labels
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "%in%", "!", "&", "|")
_JUMPS = (*_COMPARISONS, "%%", "%/%", "cut", "ifelse", "floor", "ceiling", "round", "as.integer")

Variables = dict[int, np.ndarray]
"""Some of the formula's variables by index, as `Coding.matrix` takes them. One row stands for all if they are equal."""


@dataclass(frozen=True)
class Predictor:
    name: str
    values: Value
    """One for each level, the baseline first; or the least and the greatest."""
    levels: tuple[str, ...]
    is_date: bool = False
    partial: bool = False
    """Whether there are further levels."""


class Swept(NamedTuple):
    """The rows of a sweep, before their columns are formed."""

    variables: list[np.ndarray]
    offset: Floats
    side: Floats | None


class Scenarios:
    def __init__(
        self,
        table: Table,
        encoder: Encoder,
        factors: set[str],
        counts: Floats,
        zero_part: Encoder | None = None,
        ranked: Table | None = None,
    ) -> None:
        """`counts` says how many observations each row stands for. The mean also depends on any `zero_part`.

        Typical values, quartiles and ranges come from `ranked`, if it is given: the same rows, filled in otherwise.
        """
        self.encoders = [encoder] if zero_part is None else [encoder, zero_part]
        self.zero_nodes = [] if zero_part is None else list(zero_part.formula.variables)
        self.table = table
        self.encoder = encoder
        self.factors = factors
        self.nodes = encoder.formula.variables
        rows, self.counts = representative_rows(counts, _MOST_RANKED)
        self.ranked = table if ranked is None else ranked
        self.sample = self.ranked.take(rows)
        self._first_rows = self.ranked.take(rows[:_FIRST_ROWS])
        self._slope_sizes: dict[tuple[int, str], Floats] = {}
        self._held: dict[tuple[int, int], np.ndarray] = {}

    def variable(self, index: int, values: Mapping[str, Value]) -> np.ndarray:
        return self.encoder.variable(index, self._table({name: values[name] for name in self.nodes[index].columns}))

    def made_from(self, name: str) -> list[int]:
        """The variables that depend on a column."""
        return [index for index, node in enumerate(self.nodes) if name in node.columns]

    def is_factor(self, name: str) -> bool:
        return self.sample.has_labels(name) or (name in self.factors and bool(self._codings(name)))

    def is_discrete(self, name: str) -> bool:
        """A factor, or a number with only two values."""
        if self.is_factor(name):
            return True
        tables = (self._first_rows, self.sample, self.table)  # the first nearly always settles it
        return not any(_has_inner_values(table.numbers(name)) for table in tables)

    def everyone_at(self, fixed: Mapping[str, Value], variables: Iterable[int]) -> Variables:
        """With some columns at one value in every row, and the others as they are."""
        return {index: self.variable(index, self._with_fixed(index, fixed)) for index in variables}

    def derivatives(self, name: str, fixed: Mapping[str, Value] = {}) -> Variables | None:
        """Of the variables in a column, at every row. None where one of them is not smooth.

        Ask for those at the observed values before any with `fixed` columns.
        """
        steps = (
            node for variable in (*self.nodes, *self.zero_nodes) for node in variable.walk() if node.kind != "name"
        )
        if self._codings(name) or any(node.head in _JUMPS and name in node.columns for node in steps):
            return None
        found = {}
        for index in self.made_from(name):
            slope = np.ones((1, 1)) if self.nodes[index].kind == "name" else self._derivative(index, name, fixed)
            if slope is None:
                return None
            found[index] = slope
        return found

    @cached_property
    def typical(self) -> dict[str, int]:
        """For each column, a row of the sample with the commonest level or the middle value."""
        found = {}
        for name in columns_of(self.encoder.formula.predictors):
            if self.is_factor(name):
                labels = self.sample.labels(name)
                found[name] = int(np.argmax(labels.codes == labels.counts(self.counts).argmax()))
            else:
                found[name] = int(self._quantile_rows(name, [0.5])[0])
        return found

    def typical_texts(self, names: Iterable[str]) -> tuple[tuple[str, str], ...]:
        return tuple((name, self.sample.cell_text(name, self.typical[name])) for name in names)

    def predictor(self, name: str) -> Predictor:
        if not self.is_discrete(name):
            return Predictor(name, self.ranked.extremes(name), (), self.table.columns[name].kind == "date")
        typed = self.ranked.values(name, as_typed=True)
        if not self.is_factor(name):
            numbers = as_numbers(typed)
            typed = typed[np.array([numbers.argmin(), numbers.argmax()])]
        labels = as_labels(typed)
        rows = np.full(len(labels.levels), -1)
        rows[labels.codes] = np.arange(len(labels))  # any row with the level will do
        example = {level: row for level, row in zip(labels.levels, rows.tolist(), strict=True) if row >= 0}
        order = next((levels for levels in self._codings(name) if set(levels) == set(example)), tuple(example))
        levels = order[: limits.EFFECT_LEVELS]
        return Predictor(name, typed[np.array([example[level] for level in levels])], levels, partial=levels != order)

    def quartiles(self, name: str) -> tuple[tuple[str, ...], Value]:
        """Observed values, with their labels; only one if the two are equal."""
        rows = self._quantile_rows(name, [0.25, 0.75])
        labels = tuple(self.sample.cell_text(name, int(row)) for row in rows)
        return labels[: len(set(labels))], self.sample.values(name, as_typed=True)[rows]

    def at_quartiles(self, name: str) -> Predictor:
        """A number as if it were a factor, whose levels are those of its three quartiles that differ."""
        rows = self._quantile_rows(name, [0.25, 0.5, 0.75])
        numbers = self.sample.numbers(name)[rows]
        labels = [self.sample.cell_text(name, int(row)) for row in rows]
        if self.table.columns[name].kind != "date" and np.ptp(numbers):
            decimals = max(_QUARTILE_DIGITS - int(np.ceil(np.log10(np.ptp(numbers)))), 0)
            labels = [f"{round(number, decimals) + 0.0:.15g}" for number in numbers.tolist()]
        distinct = dict(zip(labels, rows.tolist(), strict=True))
        return Predictor(name, self.sample.values(name, as_typed=True)[np.array([*distinct.values()])], (*distinct,))

    def bands(self, name: str, codes: Integers) -> Predictor:
        """A number that enters only through one factor with these `codes`, as in cut(x, 3): a value in each level."""
        (levels,) = self._codings(name)
        numbers = self.table.numbers(name)
        members = (np.flatnonzero(codes == code) for code in range(len(levels[: limits.EFFECT_LEVELS])))
        ends = [(int(rows[numbers[rows].argmin()]), int(rows[numbers[rows].argmax()])) for rows in members]
        ranges = sorted((numbers[least], numbers[greatest]) for least, greatest in ends)
        labels = levels[: limits.EFFECT_LEVELS]
        if all(below[1] < above[0] for below, above in pairwise(ranges)):
            labels = tuple(" to ".join(dict.fromkeys(self.table.cell_text(name, row) for row in own)) for own in ends)
        values = self.table.values(name, as_typed=True)[np.array([least for least, _ in ends])]
        return Predictor(name, values, labels, partial=len(levels) > limits.EFFECT_LEVELS)

    def sweep(self, predictor: Predictor, points: int, fixed: Mapping[str, Value] = {}) -> tuple[Floats, Table]:
        """A grid along one predictor, and its rows with the others `fixed` or typical. A factor has a point a level."""
        grid = np.arange(len(predictor.levels), dtype=float)
        along = predictor.values
        if not predictor.levels:
            least, greatest = as_numbers(predictor.values)
            grid = along = np.linspace(least, greatest, points)
        held = {name: value[np.zeros(len(grid), int)] for name, value in {**self._typical_values, **fixed}.items()}
        return grid, self._table(held | {predictor.name: along})

    def swept_variables(self, table: Table, moved: set[str]) -> list[np.ndarray]:
        """Of a `sweep`. Those made from no `moved` column are the same in every sweep of its length."""

        def of(index: int) -> np.ndarray:
            if not moved.isdisjoint(self.nodes[index].columns):
                return self.encoder.variable(index, table)
            if (key := (index, len(table))) not in self._held:
                self._held[key] = self.encoder.variable(index, table)
            return self._held[key]

        return list(map(of, range(len(self.nodes))))

    @cached_property
    def _typical_values(self) -> dict[str, Value]:
        return {name: self.sample.take(np.array([row])).values(name, True) for name, row in self.typical.items()}

    def _with_fixed(self, index: int, fixed: Mapping[str, Value]) -> dict[str, Value]:
        """The columns of a variable: in one row if all are `fixed`, and otherwise in every row."""
        names = self.nodes[index].columns
        observed = {name: self.table.values(name, as_typed=True) for name in names if name not in fixed}
        first = np.zeros(len(self.table) if observed else 1, int)
        return observed | {name: fixed[name][first] for name in names if name in fixed}

    def _table(self, values: Mapping[str, Value]) -> Table:
        columns = {name: replace(self.table.columns[name], content=value) for name, value in values.items()}
        return Table(columns, np.arange(len(next(iter(values.values())))))

    def _derivative(self, index: int, name: str, fixed: Mapping[str, Value]) -> Floats | None:
        """By central differences, if two sizes of step agree."""
        values = self._with_fixed(index, fixed)
        x = as_numbers(values[name])
        spread = np.std(self.table.numbers(name))
        scale = np.where(x == 0, spread, np.minimum(np.abs(x), spread))

        def quotient(step: Floats) -> Floats:
            above, below = (self.variable(index, values | {name: moved}) for moved in (x + step, x - step))
            with np.errstate(all="ignore"):
                return (above - below) / ((x + step) - (x - step))[:, None]

        # The larger steps are for a value such as x + 1e14, in which a small one is rounded away.
        for power in (-17, -9, -2):
            step = np.ldexp(1.0, np.frexp(scale)[1] + power)
            try:
                near, far = quotient(step), quotient(2 * step)
            except InputError:
                return None
            sizes = np.abs(near).mean(axis=0)
            if fixed:  # there it may vanish, as that of x^3 does at 0, so it is judged by its size elsewhere
                sizes = sizes + self._slope_sizes[index, name]
            else:
                self._slope_sizes[index, name] = sizes
            if sizes.any() and np.all(np.abs(near - far).mean(axis=0) <= 1e-5 * sizes):
                return near
        return None

    def _codings(self, name: str) -> list[tuple[str, ...]]:
        """The levels of each factor in the formula that depends on the column."""
        pairs = (
            pair for own in self.encoders for pair in zip(own.formula.variables, own.coding.variables, strict=True)
        )
        return [variable.levels for node, variable in pairs if name in node.columns and variable.levels]

    def _quantile_rows(self, name: str, shares: list[float]) -> Integers:
        """The first row of the sample with each quantile."""
        numbers = self.sample.numbers(name)
        quantiles = observed_quantiles(numbers, shares, self.counts)
        return np.argmax(numbers == quantiles[:, None], axis=1)


def _has_inner_values(numbers: Floats) -> bool:
    return bool(np.any((numbers > numbers.min()) & (numbers < numbers.max())))
