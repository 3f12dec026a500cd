"""The whole right side of a formula: its fixed terms, and the group terms of a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from bothways import limits
from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.data.design import NEW_GROUP, NO_GROUP, Grouping, NewRows
from bothways.data.encoder import Encoder
from bothways.data.factors import Factors
from bothways.data.store import Store
from bothways.data.table import Table
from bothways.errors import InputError, listing, quoted
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, as_labels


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

    def codes(self, table: Table) -> np.ndarray:
        if not set(columns_of(self.factor)) <= set(table.columns):
            return np.full(len(table), NO_GROUP)
        given = [_labels(node, table) for node in self.factor]
        known = {tuple(codes): level for level, codes in enumerate(self.combinations.tolist())}
        recoded = (new.recoded(old.levels).codes.tolist() for new, old in zip(given, self.labels, strict=True))
        codes = [known.get(combination, NEW_GROUP) for combination in zip(*recoded, strict=True)]
        return np.where(np.any([labels.codes < 0 for labels in given], axis=0), NO_GROUP, codes)


class ModelEncoder:
    def __init__(self, formula: Formula, evaluator: Evaluator, factors: Factors, store: Store, table: Table) -> None:
        """Learns every coding from `table`, and writes what the fits need to `store`."""
        self.formula, self.fixed = formula, Encoder(formula, evaluator, factors, store)
        by_factor: dict[frozenset[Node], tuple[tuple[Node, ...], list[Encoder]]] = {}
        for term in formula.groups:
            entry = by_factor.setdefault(frozenset(term.factor), (term.factor, []))
            entry[1].append(Encoder(term.effects, evaluator, factors))
        learnt = [_learn(factor, encoders, table, evaluator.frequency) for factor, encoders in by_factor.values()]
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
        if not self.groups:
            return rows
        effects = np.hstack([group.effects(table) for group in self.groups])
        return rows._replace(effects=effects, groups=np.column_stack([group.codes(table) for group in self.groups]))


def _labels(node: Node, table: Table) -> Labels:
    if node.kind == "name":
        return as_labels(table.values(node.column, as_typed=True))
    return as_labels(Evaluator(table, allow_missing=True).variable(node))


def _learn(
    factor: tuple[Node, ...], encoders: list[Encoder], table: Table, frequency: Floats | None
) -> tuple[_Group, Grouping, np.ndarray]:
    name, effects = ":".join(node.label for node in factor), [n for encoder in encoders for n in encoder.coding.names]
    if len(effects) > limits.EFFECTS_PER_GROUP:
        raise InputError(f"{quoted(name)} has {len(effects)} effects, past the limit of {limits.EFFECTS_PER_GROUP}.")
    labels = [_labels(node, table) for node in factor]
    combinations, codes = np.unique(np.column_stack([one.codes for one in labels]), axis=0, return_inverse=True)
    counts = np.ones(len(table)) if frequency is None else frequency
    if not 2 <= len(combinations) <= limits.GROUP_LEVELS:
        raise InputError(
            f"the grouping {quoted(name)} has {len(combinations):,} levels; it needs from 2 to the limit of "
            f"{limits.GROUP_LEVELS:,}."
        )
    if len(combinations) * len(effects) >= counts.sum():
        raise InputError(
            f"the grouping {quoted(name)} has {len(combinations) * len(effects):,} effects for {counts.sum():,.0f} "
            "observations, so its variance cannot be told from sigma. It needs more rows in each group."
        )
    columns = [encoder.encode(table).x * np.sqrt(counts / counts.sum())[:, None] for encoder in encoders]
    together = np.hstack(columns)
    if np.any(np.diag(triangle(together)) <= 1e-10 * np.linalg.norm(together, axis=0)):
        raise InputError(f"the effects {listing(effects)} of {quoted(name)} are collinear. Remove one.")
    basis = block_diag(*(inverse_triangle(triangle(part)) for part in columns))
    levels = tuple(":".join(one.levels[code] for one, code in zip(labels, row, strict=True)) for row in combinations)
    grouping = Grouping(name, levels, tuple(effects), tuple(part.shape[1] for part in columns))
    return _Group(factor, encoders, basis, labels, combinations), grouping, codes.ravel()


def _check_size(groupings: Sequence[Grouping], coefficients: int) -> None:
    """All groupings but the largest are held densely."""
    largest, *others = [len(grouping.levels) * len(grouping.effects) for grouping in groupings] or [0]
    if sum(others) > limits.CROSSED_EFFECTS or largest * (sum(others) + coefficients) > limits.CROSSED_CELLS:
        raise InputError(
            f"the groupings have {listing(f'{size:,}' for size in [largest, *others])} effects, past the limit: all "
            f"but the largest may have {limits.CROSSED_EFFECTS:,} together, and the largest times the rest and the "
            f"coefficients may reach {limits.CROSSED_CELLS:,}."
        )
