"""The incomplete columns of a table. They start with observed values, held as the rows that those come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bothways.arrays import Integers, Mask
from bothways.design.imputation.groupings import Groups
from bothways.design.timeline import scattered
from bothways.errors import InputError, quoted
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node
from bothways.formula.values import Labels, Value, is_missing
from bothways.reading.table import Table

_GOLDEN = (5**0.5 - 1) / 2
_ATTEMPTS = 200

Donors = dict[str, Integers]
"""For each incomplete column, the row whose value each row has. An observed row is its own donor."""


@dataclass(frozen=True)
class Gap:
    name: str
    absent: Mask
    ranks: Integers
    """Of each observed value among the distinct ones."""
    examples: Integers
    """A row with each of those values."""
    per: Groups | None
    """The groups within which the column is constant."""

    @classmethod
    def of(cls, name: str, values: Value, groupings: Sequence[Groups]) -> "Gap":
        absent = is_missing(values)
        observed = np.flatnonzero(~absent)
        cells = values.codes if isinstance(values, Labels) else values
        ranks = np.zeros(len(absent), np.intp)
        distinct, ranks[observed] = np.unique(cells[observed], return_inverse=True)
        examples = np.full(len(distinct), len(absent))
        np.minimum.at(examples, ranks[observed], observed)
        per = next((groups for groups in groupings if groups.share(ranks, ~absent)), None)
        return cls(name, absent, ranks, examples, per)

    @property
    def units(self) -> Integers:
        """What is imputed at once: each row's group, or the row itself."""
        return np.arange(len(self.absent)) if self.per is None else self.per.codes

    def known(self) -> Integers:
        """For each unit, a row of its own with a value, or -1."""
        units = self.units
        rows = np.full(units.max() + 1, -1)
        rows[units[~self.absent]] = np.flatnonzero(~self.absent)
        return rows


class Gaps:
    def __init__(self, table: Table, names: list[str], variables: list[Node], groupings: Sequence[Groups]) -> None:
        """What the `variables` learn from the data, such as knots, they learn here from the observed values."""
        self.table = table
        self.values = {name: table.values(name, as_typed=True) for name in names}
        self.columns = {
            name: Gap.of(name, values, groupings) for name, values in self.values.items() if is_missing(values).any()
        }
        self.memory: dict[str, Any] = {}
        self.levels: dict[Node, list[str]] = {}
        """Of the factors among the variables."""
        incomplete = [node for node in variables if self.within(node)]
        for node in incomplete:
            self._learn(node)
        self.start = {name: self._spread(name, 0) for name in self.columns}
        """Values that are spread as the observed ones are, whatever else is in their rows."""
        self._mend_start([node for node in incomplete if len(node.columns) > 1])

    def within(self, node: Node) -> list[str]:
        return [name for name in node.columns if name in self.columns]

    def donated(self, donors: Donors) -> dict[str, Value]:
        return {name: self.values[name][rows] for name, rows in donors.items()}

    def filled(self, completed: Mapping[str, Value]) -> Table:
        entries, size = self.table.rows, int(self.table.rows.max()) + 1
        columns = {
            name: replace(self.table.columns[name], content=scattered(values, entries, size))
            for name, values in completed.items()
        }
        return replace(self.table, columns=self.table.columns | columns)

    def evaluate(self, node: Node, values: Mapping[str, Value]) -> tuple[Value, Mask]:
        """At these values of its columns; and where the variable is then defined."""
        columns = {name: replace(self.table.columns[name], content=values[name]) for name in node.columns}
        table = Table(columns, np.arange(len(values[node.columns[0]])))
        value = Evaluator(table, memory=self.memory, allow_missing=True).variable(node)
        if isinstance(value, Labels):
            if node in self.levels:
                value = value.recoded(self.levels[node])
            return value, value.codes >= 0
        return value, np.asarray(np.isfinite(value.reshape(len(table), -1)).all(axis=1))

    def _learn(self, node: Node) -> None:
        observed = ~np.any([self.columns[name].absent for name in self.within(node)], axis=0)
        if not observed.any():
            raise InputError(f"no row has all the columns of {quoted(node.label)}, so it cannot be imputed.")
        value = Evaluator(self.table.where(observed), memory=self.memory).variable(node)
        if isinstance(value, Labels):
            self.levels[node] = value.present()

    def _spread(self, name: str, attempt: int) -> Integers:
        gap = self.columns[name]
        rows = gap.known()
        ranked = np.repeat(gap.examples, np.bincount(gap.ranks[rows[rows >= 0]]))
        # Each column steps through its quantiles at a pace of its own, so that no two move together.
        pace = _GOLDEN * np.sqrt(1 + list(self.columns).index(name) + attempt * len(self.columns))
        shares = (np.arange(1, np.sum(rows < 0) + 1) * pace) % 1
        rows[rows < 0] = ranked[(shares * len(ranked)).astype(int)]
        return np.where(gap.absent, rows[gap.units], np.arange(len(gap.absent)))

    def _mend_start(self, nodes: list[Node]) -> None:
        """Observed values may not go together, as in log(a - b). Where they do not, others are tried."""
        for attempt in range(1, _ATTEMPTS + 1):
            undefined = {node: ~self.evaluate(node, self.values | self.donated(self.start))[1] for node in nodes}
            failed = [node for node in nodes if undefined[node].any()]
            if not failed:
                return
            for node in failed:
                for name in self.within(node):
                    units = self.columns[name].units
                    again = np.isin(units, units[undefined[node]])
                    self.start[name] = np.where(again, self._spread(name, attempt), self.start[name])
        place = self.table.place(int(undefined[failed[0]].argmax()))
        raise InputError(
            f"no observed value was found that gives {quoted(failed[0].label)} a value in {place}. Compute it as a "
            "column of the data, which is then imputed itself, or leave the row out with `subset`."
        )
