"""Evaluates the right side of a formula, fixed and group terms: first on the data, learning, then on any new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from bothways import limits
from bothways.arrays import Floats, Mask, inverse_triangle, ranked, triangle
from bothways.design.coding import Coding, Variable, code_terms
from bothways.design.design import NEW_GROUP, NO_GROUP, NewRows
from bothways.design.factors import Factors
from bothways.design.records import Grouping
from bothways.design.survival import Strata
from bothways.errors import InputError, listing, quoted, suggestion
from bothways.formula.categories import contrast_of
from bothways.formula.evaluate import Columns, Evaluator
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula, GroupTerm, columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers
from bothways.reading.store import Store
from bothways.reading.table import Table

_LARGEST = 1e100  # squares of products must stay finite
_MOST_NAMED = 5
_NEAR = 0.75  # difflib's ratio: about one wrong letter in four


class Encoder:
    def __init__(
        self,
        formula: Formula,
        evaluator: Evaluator,
        factors: Factors,
        store: Store | None = None,
        first_slot: int = 0,
        kept: Mask | None = None,
    ) -> None:
        """Learns the coding from all rows, and writes each variable and the offset of those `kept` to any `store`."""
        self.formula = formula
        self.factors = factors
        self.memory: dict[str, Any] = evaluator.memory
        variables = []
        for index, node in enumerate(formula.variables):
            value = self._value(node, evaluator)
            if isinstance(value, Labels):
                contrast = contrast_of(value)
                value = factors.ordered(node, value)
                variables.append(Variable(node.label, node.text, levels=value.levels, contrast=contrast))
            else:
                centres = self.memory.setdefault(f"centres of {node.text}", _centres(value, evaluator.frequency))
                variables.append(Variable(node.label, node.text, centres=centres))
            if store is not None:
                _keep(store, f"variable{first_slot + index}", node, value, evaluator.table, kept)
        if formula.offsets and store is not None:
            offset = self._offset(evaluator)
            store.write("offset", offset if kept is None else offset[kept])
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
        return NewRows.of(self.coding.matrix(values, len(table)), self.offset(table))

    def offset(self, table: Table) -> Floats:
        return self._offset(Evaluator(table, memory=self.memory))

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
        if node.kind == "name" and isinstance(evaluator.table, Table):
            check_magnitude(node, evaluator.table.extremes(node.column, value))
        else:
            check_magnitude(node, value)
        return value.reshape(len(value), -1)

    def _offset(self, evaluator: Evaluator) -> Floats:
        return sum(map(evaluator.numbers, self.formula.offsets), np.zeros(len(evaluator.table)))


def _keep(store: Store, slot: str, node: Node, value: Value, table: Columns, kept: Mask | None) -> None:
    if kept is not None:
        values = value.codes if isinstance(value, Labels) else value
        store.write(slot, values.compress(kept, axis=0))
    elif node.kind == "name" and isinstance(table, Table) and not isinstance(value, Labels):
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
    if np.any(codes < 0):
        row = int(np.argmax(codes < 0))
        level = labels.levels[labels.codes[row]]
        raise InputError(
            f"{table.place(row)} has the level {quoted(level)} of {quoted(variable.label)}, which the fitted rows "
            f"do not. {suggestion(level, variable.levels)}"
        )
    return codes


@dataclass(frozen=True)
class _Group:
    factor: tuple[Node, ...]
    encoders: list[Encoder]
    basis: Floats
    """Makes each term's columns orthonormal, so that fitting and priors are free of units and origins."""
    labels: list[Labels]
    combinations: np.ndarray
    """(levels, variables of the factor): the codes that make up each level."""

    def effects(self, table: Table) -> Floats:
        return np.hstack([encoder.encode(table).x for encoder in self.encoders]) @ self.basis

    def given(self, table: Table) -> list[Labels]:
        return [_labels(node, table, self.encoders[0].memory) for node in self.factor]

    def codes(self, table: Table) -> np.ndarray:
        if not set(columns_of(self.factor)) <= set(table.columns):
            return np.full(len(table), NO_GROUP)
        given = self.given(table)
        known = {tuple(codes): level for level, codes in enumerate(self.combinations.tolist())}
        recoded = (new.recoded(old.levels).codes.tolist() for new, old in zip(given, self.labels, strict=True))
        codes = [known.get(combination, NEW_GROUP) for combination in zip(*recoded, strict=True)]
        return np.where(np.any([labels.codes < 0 for labels in given], axis=0), NO_GROUP, codes)


class ModelEncoder:
    def __init__(
        self,
        formula: Formula,
        evaluator: Evaluator,
        factors: Factors,
        store: Store,
        table: Table,
        kept: Mask | None = None,
    ) -> None:
        """Learns every coding from `table`, and writes what the fits need to `store`."""
        self.formula = formula
        self.fixed = Encoder(formula, evaluator, factors, store, kept=kept)
        self.strata: Strata | None = None
        if formula.strata:
            self.strata, strata = Strata.learn(formula.strata, table, evaluator)
            store.write("strata", strata)
        self.submodel_encoders: list[Encoder] = []
        self.submodels: dict[str, Coding] = {}
        stored = self.fixed.coding.variables
        for name, own in formula.submodels:
            encoder = Encoder(own, evaluator, factors, store, first_slot=len(stored))
            terms = [tuple(len(stored) + variable for variable in term) for term in encoder.coding.terms]
            stored += encoder.coding.variables
            self.submodel_encoders.append(encoder)
            self.submodels[name] = code_terms(stored, terms, intercept=True)
        by_factor: dict[frozenset[Node], list[tuple[GroupTerm, Encoder]]] = {}
        for term in formula.groups:
            by_factor.setdefault(frozenset(term.factor), []).append((term, Encoder(term.effects, evaluator, factors)))
        learnt = [
            _learn(terms[0][0].factor, _needed_encoders(terms), table, evaluator.frequency)
            for terms in by_factor.values()
        ]
        learnt.sort(key=lambda found: -len(found[1].levels) * len(found[1].effects))
        self.groups = [group for group, _, _ in learnt]
        self.groupings = tuple(grouping for _, grouping, _ in learnt)
        _check_size(self.groupings, len(self.fixed.coding.columns))
        for index, (group, _, codes) in enumerate(learnt):
            to_printed = block_diag(*(encoder.coding.to_printed() for encoder in group.encoders)) @ group.basis
            for name, array in (("codes", codes), ("effects", group.effects(table)), ("to_printed", to_printed)):
                store.write(f"grouping{index}.{name}", array)

    def encode(self, table: Table) -> NewRows:
        rows = self.fixed.encode(table)
        if self.submodels:
            rows = rows._replace(submodels=np.hstack([encoder.encode(table).x for encoder in self.submodel_encoders]))
        if not self.groups:
            return rows
        effects = np.hstack([group.effects(table) for group in self.groups])
        return rows._replace(effects=effects, groups=np.column_stack([group.codes(table) for group in self.groups]))

    @property
    def side_names(self) -> list[str]:
        """The data's columns that `side` needs."""
        encoders = [*(encoder for group in self.groups for encoder in group.encoders), *self.submodel_encoders]
        return columns_of([node for encoder in encoders for node in encoder.formula.variables])

    def side(self, table: Table) -> Floats:
        """`NewRows.side` alone."""
        effects = [group.effects(table) for group in self.groups]
        return np.hstack([*effects, *(encoder.encode(table).x for encoder in self.submodel_encoders)])

    def new_group_warnings(self, table: Table) -> list[str]:
        """A misspelt group would otherwise pass for a new one."""
        warnings = []
        for group, grouping in zip(self.groups, self.groupings, strict=True):
            rows = np.flatnonzero(group.codes(table) == NEW_GROUP)
            if not len(rows):
                continue
            given = group.given(table)
            names = list(dict.fromkeys(":".join(one.levels[one.codes[row]] for one in given) for row in rows))
            shown = [_with_nearest(name, grouping.levels) for name in names[:_MOST_NAMED]]
            warnings.append(
                f"In `predict`, {grouping.name} has {listing([*shown, *names[_MOST_NAMED:]], most=_MOST_NAMED)}, which "
                "the fitted rows do not. A new group is predicted from the population, with wider intervals."
            )
        return warnings


def _with_nearest(name: str, levels: Sequence[str]) -> str:
    folded = {level.casefold(): level for level in levels}
    near = get_close_matches(name.casefold(), folded, n=1, cutoff=_NEAR)
    return f"{quoted(name)} (did you mean {quoted(folded[near[0]])}?)" if near else quoted(name)


def _needed_encoders(terms: list[tuple[GroupTerm, Encoder]]) -> list[Encoder]:
    """As in lme4, (f || g) is (1 | g) + (0 + f | g). The levels' covariance can take in the intercept's variance,
    so the likelihood is the same without it. The same goes for any term that another only splits by factors.
    """

    def splits(outer: Encoder, inner: Encoder) -> bool:
        variables = set(outer.coding.variables)
        own = {variable.text for variable in inner.coding.variables}
        return own < {one.text for one in variables} and all(one.levels for one in variables if one.text not in own)

    candidates = [encoder for term, encoder in terms if term.split]
    return [
        encoder for term, encoder in terms if not (term.split and any(splits(other, encoder) for other in candidates))
    ]


def _labels(node: Node, table: Table, memory: dict[str, Any]) -> Labels:
    if node.kind == "name":
        return table.labels(node.column)
    return as_labels(Evaluator(table, memory=memory, allow_missing=True).variable(node))


def _learn(
    factor: tuple[Node, ...], encoders: list[Encoder], table: Table, frequency: Floats | None
) -> tuple[_Group, Grouping, np.ndarray]:
    name = ":".join(node.label for node in factor)
    effects = [effect for encoder in encoders for effect in encoder.coding.names]
    if len(effects) > limits.EFFECTS_PER_GROUP:
        raise InputError(f"{quoted(name)} has {len(effects)} effects, past the limit of {limits.EFFECTS_PER_GROUP}.")
    labels = [_labels(node, table, encoders[0].memory) for node in factor]
    codes: np.ndarray = np.zeros(len(table), np.intp)
    for one in labels:
        _, codes = ranked(codes * len(one.levels) + one.codes)
    examples = np.empty(codes.max() + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    combinations = np.column_stack([one.codes[examples] for one in labels])
    counts = np.ones(len(table)) if frequency is None else frequency
    if not 2 <= len(combinations) <= limits.GROUP_LEVELS:
        raise InputError(
            f"the grouping {quoted(name)} has {len(combinations):,} levels; it needs from 2 to the limit of "
            f"{limits.GROUP_LEVELS:,}."
        )
    columns = [encoder.encode(table).x * np.sqrt(counts / counts.sum())[:, None] for encoder in encoders]
    together = np.hstack(columns)
    if np.any(np.diag(triangle(together)) <= 1e-10 * np.linalg.norm(together, axis=0)):
        raise InputError(
            f"the effects {listing(effects)} of {quoted(name)} are collinear. Give each effect once. With ||, every "
            'factor has an effect for each level, so write a second factor as indicators: as.numeric(f == "b").'
        )
    basis = block_diag(*(inverse_triangle(triangle(part)) for part in columns))
    basis = encoders[0].memory.setdefault(f"basis of {name}", basis)
    levels = tuple(":".join(one.levels[code] for one, code in zip(labels, row, strict=True)) for row in combinations)
    grouping = Grouping(name, levels, tuple(effects), tuple(part.shape[1] for part in columns))
    return _Group(factor, encoders, basis, labels, combinations), grouping, codes


def _check_size(groupings: Sequence[Grouping], coefficients: int) -> None:
    """All groupings but the largest are held densely."""
    largest, *others = [len(grouping.levels) * len(grouping.effects) for grouping in groupings] or [0]
    if sum(others) > limits.CROSSED_EFFECTS or largest * (sum(others) + coefficients) > limits.CROSSED_CELLS:
        raise InputError(
            f"the groupings have {listing(f'{size:,}' for size in [largest, *others])} effects, past the limit: all "
            f"but the largest may have {limits.CROSSED_EFFECTS:,} together, and the largest times the rest and the "
            f"coefficients may reach {limits.CROSSED_CELLS:,}."
        )
