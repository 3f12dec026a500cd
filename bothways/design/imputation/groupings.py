"""The ways in which an analysis's rows belong together: groups, absorbed effects, clusters, strata and series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node, column_node
from bothways.formula.terms import Formula
from bothways.formula.values import as_labels
from bothways.reading.table import Table

_BY_CHANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Groups:
    name: str
    codes: Integers
    """From 0, without gaps."""
    slopes: tuple[tuple[Node, ...], ...] = ()
    """The terms whose coefficients vary between the groups."""
    is_fixed: bool = False
    """Whether the analysis lets the groups' effects be correlated with the predictors."""

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.codes)

    @cached_property
    def examples(self) -> Integers:
        """The first row of each."""
        return np.unique(self.codes, return_index=True)[1]

    @cached_property
    def _members(self) -> csr_array:
        return csr_array((np.ones(len(self.codes)), (self.codes, np.arange(len(self.codes)))))

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: Floats) -> Floats:
        """(..., row) -> (..., group)."""
        if values.ndim == 1:
            return np.bincount(self.codes, values)
        return (self._members @ values.T).T

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / self.sizes

    def lie_within(self, outer: "Groups") -> bool:
        return np.array_equal(outer.codes, outer.codes[self.examples][self.codes])

    def share(self, values: Integers, observed: Mask) -> bool:
        """Whether each group's observed values are alike, in more rows than chance would explain."""
        codes, values = self.codes[observed], values[observed]
        own = np.zeros(len(self), values.dtype)
        own[codes] = values
        repeats = len(codes) - len(np.unique(codes))
        agreement = float(np.sum((np.bincount(values) / len(values)) ** 2))
        return np.array_equal(own[codes], values) and agreement**repeats < _BY_CHANCE


def groups_of(nodes: Sequence[Node], table: Table) -> Groups:
    """The combinations of some variables' values."""
    codes = np.zeros(len(table), np.int64)
    for node in nodes:
        labels = table.labels(node.column) if node.kind == "name" else as_labels(Evaluator(table).variable(node))
        codes = np.unique(codes * len(labels.levels) + labels.codes, return_inverse=True)[1]
    return Groups(":".join(node.label for node in nodes), codes)


def strata_nodes(formula: Formula) -> list[Node]:
    return [node for call in formula.strata for node in call.children]


def groupings_of(table: Table, analysis: Analysis, formula: Formula, large_factors: list[Node]) -> list[Groups]:
    """Each distinct way of grouping the rows, the one with the fewest groups first."""
    fixed = [*formula.absorbed, strata_nodes(formula), *([node] for node in large_factors)]
    survey = [column_node(name) for name in analysis.survey_columns]
    units = [[column_node(name)] for name in (*analysis.cluster_columns, analysis.series_by) if name is not None]
    wanted = [(nodes, (), True) for nodes in fixed]
    candidates = [
        *wanted,
        *((term.factor, term.effects.terms, False) for term in formula.groups),
        *((nodes, (), False) for nodes in (*units, survey[:1], survey)),
    ]
    found: list[Groups] = []
    for nodes, slopes, is_fixed in candidates:
        groups = groups_of(nodes, table)
        if not 1 < len(groups) < len(table):
            continue
        twin = next((other for other in found if len(other) == len(groups) and other.lie_within(groups)), None)
        if twin is None:
            found.append(Groups(groups.name, groups.codes, slopes, is_fixed))
        else:
            found[found.index(twin)] = Groups(twin.name, twin.codes, (*twin.slopes, *slopes), twin.is_fixed)
    return sorted(found, key=len)
