"""Evaluates the right side of the formula: first on the data, learning, and then on any new rows."""

from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.design.coding import Coding, Variable, code_terms
from bothways.design.design import NewRows
from bothways.design.factors import Factors
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.categories import contrast_of
from bothways.formula.evaluate import Columns, Evaluator
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula
from bothways.formula.values import Labels, Value, as_labels, as_numbers
from bothways.reading.store import Store
from bothways.reading.table import Table

_LARGEST = 1e100  # squares of products must stay finite


class Encoder:
    def __init__(self, formula: Formula, evaluator: Evaluator, factors: Factors, store: Store | None = None) -> None:
        """Learns the coding, and writes each variable and the offset to any `store`."""
        self.formula, self.factors = formula, factors
        self.memory: dict[str, Any] = evaluator.memory
        variables = []
        for index, node in enumerate(formula.variables):
            value = self._value(node, evaluator)
            if isinstance(value, Labels):
                contrast = contrast_of(value)
                value = factors.ordered(node, value)
                variables.append(Variable(node.label, node.text, levels=value.levels, contrast=contrast))
            else:
                variables.append(Variable(node.label, node.text, centres=_centres(value, evaluator.frequency)))
            if store is not None:
                _keep(store, f"variable{index}", node, value, evaluator.table)
        if formula.offsets and store is not None:
            store.write("offset", self._offset(evaluator))
        position = {node: index for index, node in enumerate(formula.variables)}
        terms = [tuple(position[node] for node in term) for term in formula.terms]
        self.coding: Coding = code_terms(variables, terms, formula.intercept)
        self._check_baselines()

    def _check_baselines(self) -> None:
        for index, node in enumerate(self.formula.variables):
            term = self.coding.term_tied_to_baseline(index) if node in self.factors.rebased else None
            if term is not None:
                margin = ":".join(other.text for other in self.formula.terms[term] if other != node)
                raise InputError(
                    f"`reference` would change the model: by R's rules {quoted(self.coding.term_name(term))} has no "
                    f"column for the baseline of {quoted(node.label)}. To give that level one, add the term {margin}."
                )

    def encode(self, table: Table) -> NewRows:
        values = [self.variable(index, table) for index in range(len(self.coding.variables))]
        return NewRows.of(self.coding.matrix(values, len(table)), self._offset(Evaluator(table, memory=self.memory)))

    def variable(self, index: int, table: Table) -> np.ndarray:
        """One variable for new rows, as `Coding.matrix` takes it."""
        value = self._value(self.formula.variables[index], Evaluator(table, memory=self.memory))
        variable = self.coding.variables[index]
        return _known_levels(variable, as_labels(value), table) if variable.levels else as_numbers(value)

    def _value(self, node: Node, evaluator: Evaluator) -> Value:
        """Labels, or a matrix of numbers."""
        if self.factors.declares(node):
            return as_labels(evaluator.table.values(node.head, as_typed=True))
        value = evaluator.variable(node)
        if isinstance(value, Labels):
            return value
        check_magnitude(node, value)
        return value.reshape(len(value), -1)

    def _offset(self, evaluator: Evaluator) -> Floats:
        return sum(map(evaluator.numbers, self.formula.offsets), np.zeros(len(evaluator.table)))


def _keep(store: Store, slot: str, node: Node, value: Value, table: Columns) -> None:
    if node.kind == "name" and isinstance(table, Table) and not isinstance(value, Labels):
        table.store(node.column, value, store, slot)
    else:
        store.write(slot, value.codes if isinstance(value, Labels) else value)


def check_magnitude(node: Node, values: Floats) -> None:
    largest = max(values.max(), -values.min())
    if largest > _LARGEST or 0 < largest < 1 / _LARGEST:
        raise InputError(
            f"{quoted(node.label)} reaches {largest:.3g}, outside the limit of 1e-100 to 1e100. Rescale it."
        )


def _centres(values: Floats, frequency: Floats | None) -> tuple[float, ...]:
    """Each column's value nearest its mean. Subtracting an observed value leaves a constant exactly zero."""
    some = slice(None, None, 1 + len(values) // 100_000)  # roughly the mean will do
    values, frequency = values[some], None if frequency is None else frequency[some]
    nearest = np.abs(values - np.average(values, axis=0, weights=frequency)).argmin(axis=0)
    return tuple(values[nearest, np.arange(values.shape[1])].tolist())


def _known_levels(variable: Variable, labels: Labels, table: Table) -> np.ndarray:
    codes = labels.recoded(variable.levels).codes
    for row in np.flatnonzero(codes < 0)[:1]:
        level = labels.levels[labels.codes[row]]
        raise InputError(
            f"{table.place(row)} has the level {quoted(level)} of {quoted(variable.label)}, which the fitted rows "
            f"do not. {suggestion(level, variable.levels)}"
        )
    return codes
