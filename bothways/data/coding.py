"""Terms -> design columns, by R's rules for treatment contrasts.

The design is computed in *working* columns W = X T, in which numeric variables are centred wherever
that leaves the model unchanged. Then x near 1e14 costs no accuracy, even in an interaction.
Coefficients go back to the printed columns X as beta = T gamma.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError, quoted

INTERCEPT = "Intercept"
_MOST_CENTRED = 6  # in one column, whose 2^m margins are each looked up

Part = tuple[int, int]
"""A variable, and one of its levels or columns."""


@dataclass(frozen=True)
class Variable:
    label: str
    text: str
    """As written in a formula, backticks included."""
    levels: tuple[str, ...] = ()
    centres: tuple[float, ...] = ()
    """One for each column of a numeric variable."""


@dataclass(frozen=True)
class DesignColumn:
    name: str
    term: int
    """An index into the terms; -1 for the intercept."""
    parts: tuple[Part, ...]
    centred: tuple[Part, ...]


@dataclass(frozen=True)
class Coding:
    variables: tuple[Variable, ...]
    terms: tuple[tuple[int, ...], ...]
    columns: tuple[DesignColumn, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def intercept(self) -> bool:
        return not self.columns[0].parts

    def term_name(self, term: int) -> str:
        return ":".join(self.variables[variable].label for variable in self.terms[term])

    def matrix(self, values: Sequence[np.ndarray], rows: int) -> Floats:
        """Working columns, from each variable's level codes or (rows, columns) numbers."""
        result = np.ones((rows, len(self.columns)), order="F")
        for target, column in zip(result.T, self.columns, strict=True):
            for part in column.parts:
                variable, index = part
                if self.variables[variable].levels:
                    target *= values[variable] == index
                else:
                    target *= values[variable][:, index] - (self._centre(part) if part in column.centred else 0.0)
        return result

    def to_printed(self) -> Floats:
        """T, unit upper triangular: the product of (x - centre) multiplied out."""
        position = {frozenset(column.parts): index for index, column in enumerate(self.columns)}
        result = np.eye(len(self.columns))
        for index, column in enumerate(self.columns):
            for removed in _subsets(column.centred):
                result[position[frozenset(column.parts) - removed], index] = prod(-self._centre(p) for p in removed)
        return result

    def _centre(self, part: Part) -> float:
        return self.variables[part[0]].centres[part[1]]


def code_terms(variables: Sequence[Variable], terms: Sequence[tuple[int, ...]], intercept: bool) -> Coding:
    choices = list(_choices(variables, terms, intercept))
    widths = [prod(map(len, options)) for options in choices]
    if sum(widths) + intercept > limits.COEFFICIENTS:
        widest = ":".join(variables[variable].label for variable in terms[widths.index(max(widths))])
        raise InputError(
            f"the design would have {sum(widths) + intercept:,} columns, past the limit of {limits.COEFFICIENTS:,}. "
            f"The term {quoted(widest)} alone has {max(widths):,}. Remove it, or merge levels."
        )
    # The first variable of a term varies fastest.
    layout = [(term, parts[::-1]) for term, options in enumerate(choices) for parts in product(*options[::-1])]
    layout = [(-1, ())] * intercept + layout
    names = [_name(variables, parts, escaped=False) for _, parts in layout]
    if len(set(names)) < len(names):
        names = [_name(variables, parts, escaped=True) for _, parts in layout]
    columns, earlier = [], set[frozenset[Part]]()
    for name, (term, parts) in zip(names, layout, strict=True):
        columns.append(DesignColumn(name, term, parts, _centrable(variables, parts, earlier)))
        earlier.add(frozenset(parts))
    return Coding(tuple(variables), tuple(terms), tuple(columns))


def _choices(
    variables: Sequence[Variable], terms: Sequence[tuple[int, ...]], intercept: bool
) -> Iterator[list[list[Part]]]:
    """A factor drops its baseline where the rest of its term lies within an earlier term.

    Without an intercept, the first factor that would drop it keeps it.
    """
    sets = [frozenset(term) for term in terms]
    baseline_owed = not intercept
    for index, term in enumerate(terms):
        options = []
        for variable in term:
            levels, margin = variables[variable].levels, sets[index] - {variable}
            drop = bool(levels) and (not margin or any(margin <= other for other in sets[:index]))
            if levels and baseline_owed:
                drop = baseline_owed = False
            options.append([(variable, i) for i in range(drop, len(levels or variables[variable].centres))])
        yield options


def _name(variables: Sequence[Variable], parts: tuple[Part, ...], escaped: bool) -> str:
    pieces = []
    for index, choice in parts:
        variable = variables[index]
        label = variable.label if not escaped else f"`{INTERCEPT}`" if variable.text == INTERCEPT else variable.text
        suffix = variable.levels[choice] if variable.levels else choice + 1 if len(variable.centres) > 1 else None
        pieces.append(label if suffix is None else f"{label}[{suffix}]")
    return ":".join(pieces) or INTERCEPT


def _subsets(parts: Sequence[Part]) -> Iterator[frozenset[Part]]:
    return (frozenset(subset) for size in range(1, len(parts) + 1) for subset in combinations(parts, size))


def _centrable(
    variables: Sequence[Variable], parts: tuple[Part, ...], earlier: set[frozenset[Part]]
) -> tuple[Part, ...]:
    """The numeric parts whose centring only adds multiples of earlier columns."""
    centred: list[Part] = []
    for part in [part for part in parts if not variables[part[0]].levels][:_MOST_CENTRED]:
        if all(frozenset(parts) - removed in earlier for removed in _subsets([*centred, part])):
            centred.append(part)
    return tuple(centred)
