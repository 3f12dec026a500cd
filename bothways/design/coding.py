"""Terms -> design columns, by R's rules for contrasts.

The design is computed in *working* columns W = X T, in which numeric variables are centred wherever
that leaves the model unchanged. Then x near 1e14 costs no accuracy, even in an interaction.
Coefficients go back to the printed columns X as beta = T gamma.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import prod

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.categories import Contrast
from bothways.formula.syntax import parse

INTERCEPT = "Intercept"
_MOST_CENTRED = 6  # in one column, whose 2^m margins are each looked up

Part = tuple[int, int]
"""A variable, and one of its columns. A factor has one for each level, and after those any contrasts."""


@dataclass(frozen=True)
class Variable:
    label: str
    text: str
    """As written in a formula, backticks included."""
    levels: tuple[str, ...] = ()
    centres: tuple[float, ...] = ()
    """One for each column of a numeric variable."""
    contrast: Contrast = "treatment"

    @cached_property
    def sources(self) -> list[str]:
        """The columns of the data that it is made from."""
        return parse(self.text).columns

    @cached_property
    def contrasts(self) -> dict[str, Floats]:
        """The name of each column that is no single level's, and its value at every level."""
        return _CONTRASTS[self.contrast](self.levels)

    def choices(self, full: bool) -> range:
        """Its columns in a term. Unless `full`, a factor has one fewer than it has levels."""
        count = len(self.levels or self.centres)
        if full:
            return range(count)
        return range(count, count + len(self.contrasts)) if self.contrasts else range(1, count)

    def factor_column(self, index: int, codes: np.ndarray) -> np.ndarray:
        if index < len(self.levels):
            return codes == index
        return list(self.contrasts.values())[index - len(self.levels)][codes]

    def suffix(self, index: int) -> str:
        if index < len(self.levels):
            return f"[{self.levels[index]}]"
        if self.levels:
            return f"[{list(self.contrasts)[index - len(self.levels)]}]"
        return f"[{index + 1}]" if len(self.centres) > 1 else ""


def _polynomial_contrasts(levels: Sequence[str]) -> dict[str, Floats]:
    """Orthonormal over equally spaced levels."""
    count = len(levels)
    if count > limits.POLYNOMIAL_DEGREE + 1:
        raise InputError(f"an ordered factor has {count:,} levels, past the limit of {limits.POLYNOMIAL_DEGREE + 1}.")
    scores = np.arange(count) - (count - 1) / 2
    columns = [np.full(count, count**-0.5)]
    for _ in range(1, count):
        column = scores * columns[-1]
        column -= (np.array(columns) @ column) @ np.array(columns)
        columns.append(column / np.linalg.norm(column))
    names = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))]
    return dict(zip(names, columns[1:], strict=False))


def _sum_contrasts(levels: Sequence[str]) -> dict[str, Floats]:
    """Each coefficient is a level's distance from the mean of all levels."""
    unit = np.eye(len(levels))
    return {f"S.{level}": unit[index] - unit[-1] for index, level in enumerate(levels[:-1])}


def _helmert_contrasts(levels: Sequence[str]) -> dict[str, Floats]:
    """Each level against those before it."""
    codes = np.arange(len(levels))
    return {f"H.{levels[index]}": index * (codes == index) - 1.0 * (codes < index) for index in codes[1:]}


_CONTRASTS: dict[Contrast, Callable[[Sequence[str]], dict[str, Floats]]] = {
    "treatment": lambda _: {},
    "polynomial": _polynomial_contrasts,
    "sum": _sum_contrasts,
    "Helmert": _helmert_contrasts,
}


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

    def columns_using(self, variables: Collection[int]) -> list[int]:
        """The columns that any of these variables is part of."""
        return [j for j, column in enumerate(self.columns) if any(part[0] in variables for part in column.parts)]

    def term_tied_to_baseline(self, factor: int) -> int | None:
        """A term that drops the factor's baseline although no other term stands in for it, as R has it in x:z + x:f.

        Then another baseline is another model.
        """
        count = len(self.variables[factor].levels)
        for index, term in enumerate(self.terms):
            used = {part for column in self.columns if column.term == index for part in column.parts}
            margin = set(term) - {factor}
            if factor not in term or not margin or sum(variable == factor for variable, _ in used) == count:
                continue
            extras = (set(other) - margin for other in self.terms if other != term and margin <= set(other))
            if not any(all(self.variables[variable].levels for variable in extra) for extra in extras):
                return index
        return None

    def matrix(self, values: Sequence[np.ndarray], rows: int) -> Floats:
        """Working columns, from each variable's level codes or (rows, columns) numbers."""
        result = np.empty((rows, len(self.columns)), order="F")
        for target, column in zip(result.T, self.columns, strict=True):
            if not column.parts:
                target[:] = 1.0
            for place, part in enumerate(column.parts):
                variable, index = part
                own = np.empty(rows) if place else target
                if self.variables[variable].levels:
                    own[:] = self.variables[variable].factor_column(index, values[variable])
                else:
                    np.subtract(values[variable][:, index], self._centre(part) if part in column.centred else 0.0, own)
                if place:
                    target *= own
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
    count = sum(widths) + int(intercept)
    if count > limits.COEFFICIENTS:
        widest = ":".join(variables[variable].label for variable in terms[widths.index(max(widths))])
        raise InputError(
            f"the design would have {count:,} columns, past the limit of {limits.COEFFICIENTS:,}. "
            f"The term {quoted(widest)} alone has {max(widths):,}. Remove it, or merge levels."
        )
    # The first variable of a term varies fastest.
    layout = [(term, parts[::-1]) for term, options in enumerate(choices) for parts in product(*options[::-1])]
    if intercept:
        layout.insert(0, (-1, ()))
    names = [_name(variables, parts, escaped=False) for _, parts in layout]
    if len(set(names)) < len(names):
        names = [_name(variables, parts, escaped=True) for _, parts in layout]
    columns = []
    earlier: set[frozenset[Part]] = set()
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
            options.append([(variable, i) for i in variables[variable].choices(full=not drop)])
        yield options


def _name(variables: Sequence[Variable], parts: tuple[Part, ...], escaped: bool) -> str:
    pieces = []
    for index, choice in parts:
        variable = variables[index]
        label = variable.text if escaped else variable.label
        if escaped and label == INTERCEPT:
            label = f"`{INTERCEPT}`"
        pieces.append(label + variable.suffix(choice))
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


def by_term(names: list[str], given: Mapping[str, float]) -> Floats:
    """In the coefficients' order, with NaN where the mapping is silent. Spaces in a term do not count."""
    position = {name.replace(" ", ""): index for index, name in enumerate(names)}
    position |= {name: index for index, name in enumerate(names)}
    result = np.full(len(names), np.nan)
    for term, value in given.items():
        index = position.get(term, position.get(term.replace(" ", "")))
        if index is None:
            raise InputError(f"it names {quoted(term)}, which is not a coefficient. {suggestion(term, names)}")
        result[index] = value
    return result
