"""Time as whole periods, so that a gap stays a gap."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.data.table import Column, Table
from bothways.data.units import date_label
from bothways.errors import InputError, counted, located, quoted
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node, column_node
from bothways.formula.values import Labels, Value, number_label

_OFF_GRID = 0.1  # of a period; times such as 1949.083 are rounded


@dataclass(frozen=True)
class Timeline:
    table: Table
    """In time order."""
    column: str | None
    """Without one, each row of the file is a period."""
    periods: Integers
    monthly: bool = False
    step: float = 1.0
    last: float = 0.0
    """The last time, in months if `monthly`."""

    @classmethod
    def of(cls, table: Table, column: str | None) -> "Timeline":
        if column is None:
            return cls(table, None, table.rows.astype(np.int64), last=float(table.rows[-1] + 1))
        with located("order_by"):
            times = _times(table, column)
            order = np.argsort(times, kind="stable")
            table, times = replace(table, rows=table.rows[order]), times[order]
            line = cls(table, column, np.zeros(len(table), int))
            for row in np.flatnonzero(np.diff(times) == 0)[:1]:
                raise InputError(
                    f"{table.place(row)} and {table.place(row + 1)} have the same time, {line.label(times[row])}. "
                    "Remove the duplicate, or choose one series with `subset`."
                )
            monthly = table.columns[column].kind == "date" and _is_monthly(times)
            clock = _months(times) if monthly else times
            gaps = np.diff(clock) if len(clock) > 1 else np.ones(1)
            step = float(gaps[gaps < 1.5 * gaps.min()].mean())
            line = replace(line, monthly=monthly, step=step, last=float(clock[-1]))
            return replace(line, periods=np.r_[0, np.cumsum(line._whole(np.diff(clock), times[1:]))].astype(np.int64))

    @property
    def is_date(self) -> bool:
        return self.column is not None and self.table.columns[self.column].kind == "date"

    def label(self, time: float) -> str:
        return date_label(time) if self.is_date else number_label(time)

    def periods_of(self, table: Table) -> Integers:
        """For rows of this timeline's own table."""
        order = np.argsort(self.table.rows)
        return self.periods[order[np.searchsorted(self.table.rows, table.rows, sorter=order)]]

    def periods_of_new(self, table: Table, after: int) -> Integers:
        """From their times, or else one by one after the period given."""
        if self.column is None or self.column not in table.columns:
            return after + 1 + np.arange(len(table))
        times = _times(table, self.column)
        return self.periods[-1] + self._whole((_months(times) if self.monthly else times) - self.last, times)

    def times(self, periods: Integers) -> Floats:
        """For plotting; a month is its first day."""
        clock = self.last + (periods - self.periods[-1]) * self.step
        return np.round(clock).astype("datetime64[M]").astype("datetime64[D]").astype(float) if self.monthly else clock

    def with_lags(self, table: Table, periods: Integers, lags: Mapping[str, Node]) -> Table:
        """Adds each lagged column, which is missing wherever this timeline lacks the earlier period."""
        columns = dict(table.columns)
        for name, node in lags.items():
            earlier = np.minimum(np.searchsorted(self.periods, periods - node.lag), len(self.periods) - 1)
            found = self.periods[earlier] == periods - node.lag
            source = self.table.values(node.head, as_typed=True)[earlier[found]]
            content = scattered(source, table.rows[found], int(table.rows.max()) + 1)
            columns[name] = Column(self.table.columns[node.head].kind, content)
        return replace(table, columns=columns)

    def gap_warnings(self) -> list[str]:
        gaps = np.flatnonzero(np.diff(self.periods) > 1)
        return [
            f"The series has {counted(len(gaps), 'gap')}, the first after {self._where(self.table, row)}. "
            "A row whose lag falls in a gap is left out."
            for row in gaps[:1]
        ]

    def require_consecutive(self, used: Table) -> None:
        for row in np.flatnonzero(np.diff(self.periods_of(used)) > 1)[:1]:
            raise InputError(
                f"`ar` needs a row for every period, but there is a gap between {self._where(used, row)} and "
                f"{self._where(used, row + 1)}: a row is absent, empty or has a missing value. Fill it, keep one "
                "stretch with `subset`, or name a column that counts the periods in `order_by`."
            )

    def _where(self, table: Table, row: int) -> str:
        time = "" if self.column is None else f"{self.column} = {self.label(_times(table, self.column)[row])} in "
        return time + table.place(row)

    def _whole(self, spans: Floats, times: Floats) -> Integers:
        periods = np.round(spans / self.step)
        for time in times[np.abs(spans / self.step - periods) > _OFF_GRID][:1]:
            raise InputError(
                f"the times in {quoted(self.column)} are not evenly spaced: {self.label(time)} is not a whole "
                f"number of steps of {self.step:g} from the others."
            )
        return periods.astype(np.int64)


def scattered(values: Value, entries: Integers, size: int) -> Value:
    """A column of `size` entries that is missing but for these."""
    if isinstance(values, Labels):
        codes = np.full(size, -1, np.int32)
        codes[entries] = values.codes
        return replace(values, codes=codes)
    numbers = np.full(size, np.nan)
    numbers[entries] = values
    return numbers


def _times(table: Table, column: str) -> Floats:
    if table.columns[column].kind not in ("number", "date"):
        raise InputError(f"{quoted(column)} must hold numbers or whole dates, such as 2024-01-31.")
    return Evaluator(table).numbers(column_node(column))


def _dates(days: Floats) -> np.ndarray:
    return np.floor(days).astype("datetime64[D]")


def _months(days: Floats) -> Floats:
    return _dates(days).astype("datetime64[M]").astype(float)


def _is_monthly(days: Floats) -> bool:
    """Months, quarters and years are periods of unequal length: all on one day of the month, give or take a weekend."""
    since_start = (_dates(days) - _dates(days).astype("datetime64[M]")).astype(int)
    return bool(np.ptp(since_start) <= 5 and np.all(np.diff(_months(days)) > 0))
