"""The columns from which the imputation models predict, kept up to date as values are imputed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bothways import limits
from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.design.factors import Factors
from bothways.design.imputation.gaps import Gaps
from bothways.errors import InputError, quoted
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node, column_node
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers
from bothways.reading.table import Table

Term = tuple[Node, ...]
Candidates = NDArray[Any]
"""The rows of donors or, for a column that has been released from them, numbers."""


def terms_of(analysis: Analysis, formula: Formula, auxiliary: Sequence[str]) -> list[Term]:
    """All that any part of the analysis has, with their margins. Main effects come first."""
    parts = [formula, *(own for _, own in formula.submodels), *(group.effects for group in formula.groups)]
    if formula.first_stage is not None:
        parts.append(formula.first_stage)
    terms = [term for part in parts for term in part.terms]
    terms += [(offset.children[0],) for offset in formula.offsets]
    # A column that enters only with others, as in I(a / b), must also predict those others.
    variables = [node for term in terms for node in term]
    alone = columns_of(node for node in variables if len(node.columns) == 1)
    further = [name for name in (*columns_of(variables), *auxiliary) if name not in (*alone, *formula.response.columns)]
    mains = list(dict.fromkeys(variables))
    terms += [(column_node(name),) for name in further]
    if analysis.weights is not None and analysis.weights.kind == "sampling":
        # Weights matter just where slopes differ with them.
        weight = column_node(analysis.weights.column)
        terms += [(weight,), *((node, weight) for node in mains if node != weight)]
    margins = (part for term in terms for size in range(len(term)) for part in combinations(term, size + 1))
    return sorted({frozenset(term): term for term in margins}.values(), key=len)


@dataclass(frozen=True)
class _Scale:
    """Turns a variable into standardised numbers, or indicators of all its levels but the first."""

    levels: tuple[str, ...]
    centres: Floats
    sds: Floats

    @classmethod
    def of(cls, value: Value) -> "_Scale":
        if isinstance(value, Labels):
            return cls(tuple(value.present()), np.empty(0), np.empty(0))
        numbers = value.reshape(len(value), -1)
        least, spans = numbers.min(axis=0), np.ptp(numbers, axis=0)
        is_binary = np.all((numbers == least) | (numbers == numbers.max(axis=0)), axis=0)
        sds = np.where(is_binary, spans, numbers.std(axis=0))
        return cls((), np.where(is_binary, least, numbers.mean(axis=0)), np.where(spans > 0, sds, 1.0))

    def __len__(self) -> int:
        return len(self.levels[1:]) + len(self.sds)

    def columns(self, value: Value) -> Floats:
        if isinstance(value, Labels):
            return (value.recoded(self.levels).codes == np.arange(1, len(self.levels))[:, None]).astype(float)
        return ((value.reshape(len(value), -1) - self.centres) / self.sds).T


class Terms:
    def __init__(self, terms: list[Term], gaps: Gaps, factors: Factors) -> None:
        self.gaps = gaps
        self.donors = {name: rows.copy() for name, rows in gaps.start.items()}
        self.numbers: dict[str, Floats] = {}
        """Of the columns whose values are drawn afresh, and so have no donors."""
        table = gaps.filled(gaps.donated(gaps.start))
        evaluator = Evaluator(table, memory=gaps.memory)
        values = {
            node: as_labels(table.values(node.head, True)) if factors.declares(node) else evaluator.variable(node)
            for node, *others in terms
            if not others
        }
        self.scales = {node: _Scale.of(value) for node, value in values.items()}
        widths = [prod(len(self.scales[node]) for node in term) for term in terms]
        _check_size(terms, widths, len(table))
        ends = np.cumsum([1, *widths]).tolist()
        self.places = {term: slice(ends[index], ends[index + 1]) for index, term in enumerate(terms)}
        self.x = np.ones((ends[-1], len(table)))
        """(column, row), led by the intercept."""
        for term, place in self.places.items():
            if len(term) == 1:
                self.x[place] = self.scales[term[0]].columns(values[term[0]])
            else:
                self.x[place] = _crossed(self.variable(node) for node in term)
        self.is_indicator = np.all((self.x == 0) | (self.x == 1), axis=1)
        self.is_indicator[0] = False
        self.involving = {name: [term for term in terms if name in columns_of(term)] for name in gaps.columns}
        self.made_from = {name: self.indices(own) for name, own in self.involving.items()}

    def variable(self, node: Node) -> Floats:
        return self.x[self.places[node,]]

    def indices(self, terms: Iterable[Term]) -> Integers:
        wanted = set(map(frozenset, terms))
        places = (place for term, place in self.places.items() if frozenset(term) in wanted)
        return np.array([index for place in places for index in range(place.start, place.stop)], np.intp)

    def release(self, name: str) -> None:
        """From now on the column's candidates are numbers, and not donors."""
        self.numbers[name] = as_numbers(self.gaps.values[name][self.donors.pop(name)]).copy()

    def values(self, name: str, rows: Integers) -> Value:
        if name in self.numbers:
            return self.numbers[name][rows]
        return self.gaps.values[name][self.donors[name][rows] if name in self.donors else rows]

    def completed(self) -> Table:
        return self.gaps.filled(self.gaps.donated(self.donors) | self.numbers)

    def evaluate(self, node: Node, name: str, rows: Integers, candidates: Candidates) -> tuple[Value, Mask]:
        values = {other: self.values(other, rows) for other in node.columns if other != name}
        values[name] = candidates if name in self.numbers else self.gaps.values[name][candidates]
        return self.gaps.evaluate(node, values)

    def given(self, name: str, rows: Integers, candidates: Candidates) -> tuple[Floats, Mask]:
        """The columns `made_from` one of the data's, if these rows had these values; and where they are defined."""
        is_defined = np.ones(len(rows), bool)
        changed: dict[Node, Floats] = {}
        parts = [np.empty((0, len(rows)))]
        for term in self.involving[name]:
            node = term[0]
            if len(term) > 1:
                parts.append(_crossed(changed[n] if n in changed else self.variable(n)[:, rows] for n in term))
                continue
            if len(node.columns) == 1 and name in self.donors:
                changed[node] = self.variable(node).take(candidates, axis=1)
            else:
                value, defined = self.evaluate(node, name, rows, candidates)
                changed[node] = np.where(defined, self.scales[node].columns(value), 0.0)
                is_defined &= defined
            parts.append(changed[node])
        return np.concatenate(parts), is_defined

    def impute(self, name: str, rows: Integers, chosen: Candidates) -> None:
        self.x[self.made_from[name][:, None], rows] = self.given(name, rows, chosen)[0]
        if name in self.numbers:
            self.numbers[name][rows] = chosen
        else:
            self.donors[name][rows] = chosen


def _crossed(variables: Iterable[Floats]) -> Floats:
    product, *others = variables
    for other in others:
        product = (product[:, None] * other).reshape(-1, other.shape[1])
    return product


def _check_size(terms: list[Term], widths: list[int], rows: int) -> None:
    if sum(widths) > limits.IMPUTATION_COLUMNS or sum(widths) * rows > limits.IMPUTATION_CELLS:
        widest = ":".join(node.label for node in terms[widths.index(max(widths))])
        raise InputError(
            f"`impute` would predict from {sum(widths):,} columns in {rows:,} rows, past the limit of "
            f"{limits.IMPUTATION_COLUMNS:,} columns or {limits.IMPUTATION_CELLS:,} cells. The term {quoted(widest)} "
            f"has {max(widths):,}. Remove terms, or columns of `using`."
        )
