"""Puts chosen values of the data's columns through the formula. Adjusted means, effects and curves all start here."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.design import Design, NewRows
from bothways.design.effect_plan import Change, EffectPlan, Sweep, write_plan
from bothways.design.encoder import Encoder
from bothways.design.sample import representative_rows
from bothways.errors import InputError
from bothways.formula.terms import columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers
from bothways.reading.table import Table

_GRID_POINTS = 25
_MOST_LEVELS = 20
_MOST_RANKED = 100_000  # rows from which medians and quartiles are taken
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "%in%", "!", "&", "|")
_JUMPS = (*_COMPARISONS, "%%", "%/%", "cut", "ifelse", "floor", "ceiling", "round", "as.integer")

Variables = dict[int, np.ndarray]
"""Some of the formula's variables by index, as `Coding.matrix` takes them. One row stands for all if they are equal."""
_MOST_PREDICTORS = 12
_MOST_EFFECTS = 24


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
    def __init__(self, table: Table, encoder: Encoder, factors: set[str], counts: Floats) -> None:
        """`counts` says how many observations each row stands for."""
        self.table = table
        self.encoder = encoder
        self.factors = factors
        self.nodes = encoder.formula.variables
        rows, self.counts = representative_rows(counts, _MOST_RANKED)
        self.sample = table.take(rows)

    def variable(self, index: int, values: Mapping[str, Value]) -> np.ndarray:
        return self.encoder.variable(index, self._table({name: values[name] for name in self.nodes[index].columns}))

    def made_from(self, name: str) -> list[int]:
        """The variables that depend on a column."""
        return [index for index, node in enumerate(self.nodes) if name in node.columns]

    def is_factor(self, name: str) -> bool:
        return isinstance(self.sample.values(name), Labels) or (name in self.factors and bool(self._codings(name)))

    def is_discrete(self, name: str) -> bool:
        """A factor, or a number with only two values."""
        if self.is_factor(name):
            return True
        return not any(_has_inner_values(table.numbers(name)) for table in (self.sample, self.table))

    def everyone_at(self, name: str, value: Value) -> Variables:
        """With every row's `name` at one value, and its other columns as they are."""
        found = {}
        for index in self.made_from(name):
            others = self._observed(column for column in self.nodes[index].columns if column != name)
            rows = len(self.table) if others else 1
            found[index] = self.variable(index, others | {name: value[np.zeros(rows, int)]})
        return found

    def derivatives(self, name: str) -> Variables | None:
        """Of the variables in a column, at every row. None where one of them is not smooth."""
        steps = (node for variable in self.nodes for node in variable.walk() if node.kind != "name")
        if self._codings(name) or any(node.head in _JUMPS and name in node.columns for node in steps):
            return None
        found = {}
        for index in self.made_from(name):
            slope = np.ones((1, 1)) if self.nodes[index].kind == "name" else self._derivative(index, name)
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
        typed = self.table.values(name, as_typed=True)
        if not self.is_factor(name):
            numbers = as_numbers(typed)
            extremes = np.array([numbers.argmin(), numbers.argmax()])
            if not self.is_discrete(name):
                return Predictor(name, numbers[extremes], (), self.table.columns[name].kind == "date")
            typed = typed[extremes]
        labels = as_labels(typed)
        rows = np.full(len(labels.levels), -1)
        rows[labels.codes] = np.arange(len(labels))  # any row with the level will do
        example = {level: row for level, row in zip(labels.levels, rows.tolist(), strict=True) if row >= 0}
        order = next((levels for levels in self._codings(name) if set(levels) == set(example)), tuple(example))
        levels = order[:_MOST_LEVELS]
        return Predictor(name, typed[np.array([example[level] for level in levels])], levels, partial=levels != order)

    def quartiles(self, name: str) -> tuple[tuple[str, ...], Value]:
        """Observed values, with their labels; only one if the two are equal."""
        rows = self._quantile_rows(name, [0.25, 0.75])
        labels = tuple(self.sample.cell_text(name, int(row)) for row in rows)
        return labels[: len(set(labels))], self.sample.values(name, as_typed=True)[rows]

    def sweep(self, predictor: Predictor, points: int) -> tuple[Floats, Table]:
        """A grid along one predictor, and its rows with the others at typical values. A factor has a point a level."""
        grid = np.arange(len(predictor.levels), dtype=float)
        along = predictor.values
        if not predictor.levels:
            least, greatest = as_numbers(predictor.values)
            grid = along = np.linspace(least, greatest, points)
        held = {name: value[np.zeros(len(grid), int)] for name, value in self._typical_values.items()}
        return grid, self._table(held | {predictor.name: along})

    @cached_property
    def _typical_values(self) -> dict[str, Value]:
        return {name: self.sample.take(np.array([row])).values(name, True) for name, row in self.typical.items()}

    def _observed(self, names: Iterable[str]) -> dict[str, Value]:
        return {name: self.table.values(name, as_typed=True) for name in names}

    def _table(self, values: Mapping[str, Value]) -> Table:
        columns = {name: replace(self.table.columns[name], content=value) for name, value in values.items()}
        return Table(columns, np.arange(len(next(iter(values.values())))))

    def _derivative(self, index: int, name: str) -> Floats | None:
        """By central differences, if two sizes of step agree."""
        values = self._observed(self.nodes[index].columns)
        x = as_numbers(values[name])
        spread = np.std(x)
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
            if sizes.any() and np.all(np.abs(near - far).mean(axis=0) <= 1e-5 * sizes):
                return near
        return None

    def _codings(self, name: str) -> list[tuple[str, ...]]:
        """The levels of each factor in the formula that depends on the column."""
        variables = (self.encoder.coding.variables[index] for index in self.made_from(name))
        return [variable.levels for variable in variables if variable.levels]

    def _quantile_rows(self, name: str, shares: list[float]) -> Integers:
        """The first row of the sample with each quantile."""
        numbers = self.sample.numbers(name)
        weights = self.counts if np.ptp(self.counts) else None  # equal ones would only cost a sort
        quantiles = np.quantile(numbers, shares, method="inverted_cdf", weights=weights)
        return np.argmax(numbers == quantiles[:, None], axis=1)


def _has_inner_values(numbers: Floats) -> bool:
    return bool(np.any((numbers > numbers.min()) & (numbers < numbers.max())))


def plan_effects(design: Design, scenarios: Scenarios) -> None:
    """Writes the plan and its rows to the design's store."""
    names = columns_of(scenarios.nodes)
    if not names:
        return
    changes: list[Change] = []
    sweeps: dict[Sweep, NewRows] = {}
    omitted = list(names)
    for predictor in map(scenarios.predictor, names[:_MOST_PREDICTORS]):
        with suppress(InputError):  # a value that the formula cannot take, such as 1/x through zero
            if found := _changes(design, scenarios, predictor, len(changes)):
                changes += found
                omitted.remove(predictor.name)
        with suppress(InputError):
            grid, table = scenarios.sweep(predictor, _GRID_POINTS)
            sweep = Sweep(predictor.name, tuple(grid.tolist()), predictor.levels, predictor.is_date)
            sweeps[sweep] = scenarios.encoder.encode(table)
    if sweeps:
        design.write_rows("effects.sweeps", NewRows(*map(np.concatenate, zip(*sweeps.values(), strict=True))))
    if changes and design.outline.linear:
        design.store.write("effects.rows", np.array([_average_step(design, change) for change in changes]))
    held = scenarios.typical_texts(columns_of([*scenarios.nodes, *scenarios.encoder.formula.offsets]))
    write_plan(design, EffectPlan(tuple(changes), tuple(sweeps), tuple(omitted), held))


def _changes(design: Design, scenarios: Scenarios, predictor: Predictor, earlier: int) -> list[Change]:
    name = predictor.name
    variables = tuple(scenarios.made_from(name))
    if earlier == _MOST_EFFECTS or predictor.partial or name in columns_of(scenarios.encoder.formula.offsets):
        return []

    def stored(level: int, values: Variables) -> str:
        prefix = f"effects.{earlier}.{level}"
        for index, array in values.items():
            design.store.write(f"{prefix}.{index}", array)
        return prefix

    if predictor.levels:
        labels, values = predictor.levels, predictor.values
    elif (slopes := scenarios.derivatives(name)) is not None:
        return [Change(f"effect({name})", variables, None, stored(0, slopes))]
    else:
        labels, values = scenarios.quartiles(name)
    if earlier + len(labels) - 1 > _MOST_EFFECTS:
        return []
    prefixes = [stored(level, scenarios.everyone_at(name, values[np.array([level])])) for level in range(len(labels))]
    return [
        Change(f"effect({name}: {labels[level]} vs {labels[0]})", variables, prefixes[0], prefixes[level])
        for level in range(1, len(labels))
    ]


def _average_step(design: Design, change: Change) -> Floats:
    """Over all observations. A linear model's effect is this row times its coefficients."""
    counts = np.ones(1) if change.is_uniform(design) else design.frequency()
    columns = change.columns(design.coding)
    total = np.zeros(len(design.names))
    for start in range(0, len(counts), design.block_rows):
        some = counts[start : start + design.block_rows]
        read = partial(design.store.read, start=start, stop=start + len(some))
        total[columns] += some @ change.rows(design, read, len(some))[1]
    return total / counts.sum()
