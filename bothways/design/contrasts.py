"""Linear functions of the coefficients that every fit estimates: contrasts, adjusted means and their differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.coding import Variable, by_term
from bothways.design.design import Design
from bothways.design.effect_plan import columns_with
from bothways.design.records import Derived
from bothways.design.scenarios import Predictor, Scenarios, Variables
from bothways.errors import InputError, located, quoted
from bothways.formula.terms import columns_of
from bothways.formula.values import Value, as_labels

MOST_MEANS = 30
MOST_COMPARED = 12
_MOST_CELLS = 20_000_000  # of one term's grid, times its columns


def derived_rows(
    design: Design, scenarios: Scenarios, contrasts: Mapping[str, Mapping[str, float]]
) -> tuple[tuple[Derived, ...], Floats]:
    """What each is, and its weights on the working coefficients."""
    coding = design.coding
    found: list[tuple[Derived, Floats]] = []
    for name, weights in contrasts.items():
        with located(f"contrasts.{name}"):
            row = np.zeros(len(coding.names))
            row[design.printed] = np.nan_to_num(by_term(coding.names[design.printed], weights))
            if not row.any():
                raise InputError("every weight is zero.")
        found.append((Derived(name, "contrast"), row @ coding.to_printed()))
    factors = [term[0] for term in coding.terms if len(term) == 1 and coding.variables[term[0]].levels]
    factors = [factor for factor in factors if len(coding.variables[factor].levels) <= MOST_MEANS]
    if factors and not design.baseline:
        grid = ReferenceGrid(design, scenarios)
        for factor in factors:
            if (rows := grid.rows(factor)) is not None:
                found += _means(coding.variables[factor], rows)
    if (
        design.outline.has("baseline hazard") or design.outline.absorbed
    ):  # without an intercept, only differences have a meaning
        found = [(derived, row) for derived, row in found if derived.kind != "mean"]
    for derived, _ in found[len(contrasts) :]:
        if derived.term in contrasts:
            raise InputError(f"contrasts: {quoted(derived.term)} is the name of an estimate already. Rename it.")
    return tuple(derived for derived, _ in found), np.reshape([row for _, row in found], (-1, len(coding.columns)))


def _means(factor: Variable, rows: Floats) -> list[tuple[Derived, Floats]]:
    """The adjusted means with these rows, and their differences."""
    label, levels = factor.label, factor.levels
    names = [f"{label}[{level}]" for level in levels]
    pairs = combinations(range(len(levels)), 2) if len(levels) <= MOST_COMPARED else ()
    means = [(Derived(f"mean({name})", "mean", label), row) for name, row in zip(names, rows, strict=True)]
    differences = [
        (Derived(f"{names[b]} - {names[a]}", "difference", label, len(levels)), rows[b] - rows[a]) for a, b in pairs
    ]
    return means + differences


@dataclass(frozen=True, eq=False)
class _Axis:
    """Columns that move together through the values of some observed rows."""

    values: dict[str, Value]
    codes: Integers
    """Where each row of the data lies on the axis."""
    size: int


class ReferenceGrid:
    """Adjusted means, as emmeans defines them: the average design row over a grid of the data's own columns.

    A factor, or a number with two values, takes each of its values equally often. Any other number stays at its mean.
    A design column depends only on the columns of its own term, so each term needs only a small grid of its own.
    """

    def __init__(self, design: Design, scenarios: Scenarios) -> None:
        self.design = design
        self.scenarios = scenarios
        self.axes: list[_Axis] = []
        self.means: dict[str, float] = {}
        for name in columns_of(scenarios.nodes):
            if not any(name in axis.values for axis in self.axes):
                self._add(name)
        self.term_axes = [self._axes_of(term) for term in design.coding.terms]
        self.averages: dict[int, Floats] = {}

    def rows(self, factor: int) -> Floats | None:
        """One for each level of a variable; None if the grid lacks a level, or the formula cannot take the grid."""
        coding = self.design.coding
        if any(name in self.means for name in self.scenarios.nodes[factor].columns):
            return None
        rows = np.ones((len(coding.variables[factor].levels), len(coding.columns)))
        owners = np.array([column.term for column in coding.columns])
        own_axes = self._with_parents(self._axes_of((factor,)))
        try:
            for term, axes in enumerate(self.term_axes):
                if set(self._with_parents(axes)) & set(own_axes):
                    rows[:, owners == term] = self._average(term, factor)
                else:
                    if term not in self.averages:
                        self.averages[term] = self._average(term, None)
                    rows[:, owners == term] = self.averages[term]
        except InputError:  # such as 1/x at a mean of zero
            return None
        return rows

    def cell_rows(self, factors: Sequence[Predictor]) -> Floats:
        """One for each combination of these columns' levels, the last changing fastest. NaN if the grid lacks it."""
        coding = self.design.coding
        own = [next(axis for axis in self.axes if factor.name in axis.values) for factor in factors]
        codes = [as_labels(axis.values[f.name]).recoded(f.levels).codes for axis, f in zip(own, factors, strict=True)]
        cells = np.array(list(product(*(range(len(factor.levels)) for factor in factors))))
        rows = np.ones((len(cells), len(coding.columns)))
        for term, variables in enumerate(coding.terms):
            columns = [index for index, column in enumerate(coding.columns) if column.term == term]
            axes = self._with_parents([*self.term_axes[term], *own])
            places, weights, coded = self._grid(axes, variables, len(columns) + len(cells))
            by_factor = [code[places[axis]] for code, axis in zip(codes, own, strict=True)]
            levels = np.reshape(by_factor, (len(own), len(weights))).T
            shares = weights * np.all(cells[:, None] == levels, axis=2)
            with np.errstate(invalid="ignore"):
                shares /= shares.sum(axis=1, keepdims=True)
            rows[:, columns] = shares @ columns_with(coding, columns, coded, len(weights))
        return rows

    def _add(self, name: str) -> None:
        scenarios = self.scenarios
        index = scenarios.made_from(name)[0]
        together = scenarios.nodes[index].columns
        if scenarios.is_discrete(name):
            self._add_axis([name], scenarios.table.labels(name).codes)
        elif self.design.coding.variables[index].levels and all(scenarios.made_from(c) == [index] for c in together):
            # Numbers that enter only through a factor, such as cut(x, 3), need one value for each of its levels.
            self.axes = [axis for axis in self.axes if not set(axis.values) & set(together)]
            self._add_axis(list(together), self.design.store.read(f"variable{index}"))
        else:
            weights = self.design.frequency() if self.design.is_counted else None
            self.means[name] = float(np.average(scenarios.table.numbers(name), weights=weights))

    def _add_axis(self, names: list[str], codes: Integers) -> None:
        example = np.full(codes.max() + 1, -1)
        example[codes] = np.arange(len(codes))
        present = example >= 0
        examples = self.scenarios.table.take(example[present])
        values = {name: examples.values(name, as_typed=True) for name in names}
        self.axes.append(_Axis(values, (np.cumsum(present) - 1).astype(np.int32)[codes], int(present.sum())))

    def _axes_of(self, variables: tuple[int, ...]) -> list[_Axis]:
        names = set(columns_of([self.scenarios.nodes[index] for index in variables]))
        return [axis for axis in self.axes if names & set(axis.values)]

    def _parents(self, axis: _Axis) -> list[_Axis]:
        """What the formula nests it in: `group / id` never has id without group, but has group without id."""

        def always_beside(one: _Axis, other: _Axis) -> bool:
            return all(other in axes for axes in self.term_axes if one in axes)

        candidates = next(axes for axes in self.term_axes if axis in axes)
        return [other for other in candidates if always_beside(axis, other) and not always_beside(other, axis)]

    def _with_parents(self, axes: list[_Axis]) -> list[_Axis]:
        return list(dict.fromkeys([*axes, *(parent for axis in axes for parent in self._parents(axis))]))

    def _average(self, term: int, factor: int | None) -> Floats:
        """Of a term's columns over the grid: within each level of `factor`, or else as one row."""
        coding = self.design.coding
        variables = coding.terms[term] if factor is None else (*coding.terms[term], factor)
        columns = [index for index, column in enumerate(coding.columns) if column.term == term]
        _, weights, coded = self._grid(self._with_parents(self._axes_of(variables)), variables, len(columns))
        shares = weights[None]
        if factor is not None:
            shares = weights * (coded[factor] == np.arange(len(coding.variables[factor].levels))[:, None])
        with np.errstate(invalid="ignore"):  # separation may have taken all of a level's rows
            shares = shares / shares.sum(axis=1, keepdims=True)
        return shares @ columns_with(coding, columns, coded, len(weights))

    def _grid(
        self, axes: list[_Axis], variables: tuple[int, ...], width: int
    ) -> tuple[dict[_Axis, Integers], Floats, Variables]:
        """As `_cells`, with the values of some variables in each. The caller needs `width` numbers for a cell."""
        if prod(axis.size for axis in axes) * (width + len(axes)) > _MOST_CELLS:
            raise InputError("the grid is too large")
        places, weights = self._cells(axes)
        values: dict[str, Value] = {name: np.full(len(weights), mean) for name, mean in self.means.items()}
        for axis in axes:
            values |= {name: column[places[axis]] for name, column in axis.values.items()}
        return places, weights, {index: self.scenarios.variable(index, values) for index in variables}

    def _cells(self, axes: list[_Axis]) -> tuple[dict[_Axis, Integers], Floats]:
        """Each cell's place on each axis, and its weight. A nested axis has only the values seen within its parents."""
        shape = [axis.size for axis in axes]
        places = dict(zip(axes, np.indices(shape).reshape(len(axes), prod(shape)), strict=True))
        weights = np.ones(prod(shape))
        for axis in axes:
            if parents := self._parents(axis):
                family = [*parents, axis]
                seen = np.zeros([member.size for member in family])
                seen[tuple(member.codes for member in family)] = 1
                shares = seen / np.maximum(seen.sum(axis=-1, keepdims=True), 1)
                weights *= shares[tuple(places[member] for member in family)]
        return {axis: place[weights > 0] for axis, place in places.items()}, weights[weights > 0]
