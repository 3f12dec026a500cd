"""Time as whole periods, so that a gap stays a gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.design.factors import level_named
from bothways.errors import InputError, counted, located, quoted
from bothways.formula.dates import date_label
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node, column_node
from bothways.formula.values import Labels, LevelIndex, Value, is_missing, number_label
from bothways.reading.table import Column, Table

_OFF_GRID = 0.1  # of a period; times such as 1949.083 are rounded


class Moments(NamedTuple):
    """Where some rows lie in time."""

    series: Integers
    periods: Integers
    """Counted from the first of the row's own series."""


@dataclass(frozen=True)
class Timeline:
    table: Table
    """Series by series, each in time order."""
    column: str | None
    """Without one, each row of the file is a period."""
    unit: str | None
    """The column that tells the series apart."""
    series: Integers
    periods: Integers
    ends: Floats
    """The last time of each series, in months if `monthly`."""
    monthly: bool = False
    step: float = 1.0
    even: bool = True
    """Whether the times lie on a grid. If not, the periods only count the rows."""
    names: Sequence[str] = ()
    """Of the times in their order, if the column holds text. Each is one period."""

    @classmethod
    def of(cls, table: Table, analysis: Analysis, file: Table, must_be_even: bool) -> "Timeline":
        """`file` is the table before `subset`, whose rows are the periods if there is no column of times."""
        column, unit = analysis.time_column, analysis.series_by
        units = _unit_codes(table, unit)
        with located("order_by"):
            names = _names(table, column, analysis)
            times = _times(table, column, names) if column else _row_numbers(table, file, unit or analysis.by)
            order = np.lexsort((times, units))
            table, times = table.take(order), times[order]
            within = np.diff(units[order]) == 0  # for each pair of neighbours
            series = np.r_[0, np.cumsum(~within)]
            starts = np.flatnonzero(np.r_[True, ~within])
            line = cls(table, column, unit, series, np.arange(len(series)) - starts[series], np.empty(0), names=names)
            line._refuse_repeats(times, within)
            monthly = line.is_date and _is_monthly(times, starts, within)
            clock = _months(times) if monthly else times
            gaps = np.where(within, np.diff(clock), 0.0)
            step = 1.0
            if column and not names and within.any():
                step = float(gaps[within & (gaps < 1.5 * gaps[within].min())].mean())
            line = replace(line, ends=clock[np.r_[~within, True]], monthly=monthly, step=step)
            if not must_be_even and line._off_grid(gaps).any():
                return replace(line, even=False)
            elapsed = np.r_[0, np.cumsum(line._whole(gaps, times[1:]))]
            return replace(line, periods=elapsed - elapsed[starts][series])

    @property
    def is_date(self) -> bool:
        return self.column is not None and self.table.columns[self.column].kind == "date"

    @property
    def last_rows(self) -> Integers:
        """Of each series."""
        return np.flatnonzero(np.diff(self.series, append=-1))

    def label(self, time: float) -> str:
        if self.names:
            return self.names[int(time)]
        return date_label(time) if self.is_date else number_label(time)

    def times_of(self, table: Table) -> Floats:
        """From the column of times; or else, for rows of this timeline's own table, their numbers in their series."""
        if self.column is None:
            series, periods = self.moments_of(table)
            return self.ends[series] - self.periods[self.last_rows][series] + periods
        return _times(table, self.column, self.names)

    def moments_of(self, table: Table) -> Moments:
        """For rows of this timeline's own table."""
        order = np.argsort(self.table.rows)
        rows = order[np.searchsorted(self.table.rows, table.rows, sorter=order)]
        return Moments(self.series[rows], self.periods[rows])

    def moments_of_new(self, table: Table, used: Table) -> Moments:
        """From their times, or else one by one after the last `used` row of their series."""
        series = self._series_of_new(table)
        if self.column is None or self.column not in table.columns:
            last = self.last_periods(series.max() + 1)
            fitted = self.moments_of(used)
            final = np.flatnonzero(np.diff(fitted.series, append=-1))
            last[fitted.series[final]] = fitted.periods[final]
            return Moments(series, last[series] + 1 + count_before(series))
        times = self.times_of(table)
        clock = _months(times) if self.monthly else times
        ends = np.full(max(series.max() + 1, len(self.ends)), np.inf)
        np.minimum.at(ends, series, clock - self.step)  # a new series starts with its first row
        ends[: len(self.ends)] = self.ends
        return Moments(series, self.last_periods(len(ends))[series] + self._whole(clock - ends[series], times))

    def last_periods(self, count: int) -> Integers:
        """Of at least `count` series; -1 for those that the data do not have."""
        return np.pad(self.periods[self.last_rows], (0, max(count - len(self.ends), 0)), constant_values=-1)

    def times(self, periods: Integers) -> Floats:
        """Of a single series, for plotting; a month is its first day."""
        clock = self.ends[-1] + (periods - self.periods[-1]) * self.step
        return np.round(clock).astype("datetime64[M]").astype("datetime64[D]").astype(float) if self.monthly else clock

    def earlier(self, moments: Moments, lag: int) -> tuple[Mask, Integers]:
        """Which of them have a row `lag` periods before in their own series, and where those rows are in `table`."""
        stride, wanted = int(self.periods.max()) + 1, moments.periods - lag
        rows = np.searchsorted(self.series * stride + self.periods, moments.series * stride + wanted)
        rows = np.minimum(rows, len(self.periods) - 1)
        found = (self.series[rows] == moments.series) & (self.periods[rows] == wanted)
        return found, rows[found]

    def with_lags(self, table: Table, moments: Moments, lags: Mapping[str, Node]) -> Table:
        """Adds each lagged column, which is missing wherever this timeline lacks the earlier period."""
        columns = dict(table.columns)
        for name, node in lags.items():
            found, rows = self.earlier(moments, node.lag)
            source = self.table.values(node.head, as_typed=True)[rows]
            content = scattered(source, table.rows[found], int(table.rows.max()) + 1)
            columns[name] = Column(self.table.columns[node.head].kind, content)
        return replace(table, columns=columns)

    def gap_warnings(self) -> list[str]:
        gaps = np.flatnonzero(np.diff(self.periods) > 1)
        if not len(gaps):
            return []
        return [
            f"The series {'have' if self.unit else 'has'} {counted(len(gaps), 'gap')}, the first after "
            f"{self._where(self.table, gaps[0])}. A row whose lag falls in a gap is left out."
        ]

    def _series_of_new(self, table: Table) -> Integers:
        """Units that the data do not have are numbered after those that they do."""
        if self.unit is None:
            return np.zeros(len(table), np.int64)
        if self.unit not in table.columns:
            raise InputError(f"the rows need a value for the column {quoted(self.unit)}, to find their lags.")
        known = self.table.labels(self.unit)[self.last_rows]
        codes = table.labels(self.unit).recoded([known.levels[c] for c in known.codes]).codes
        return np.where(codes >= 0, codes, len(known) + _unit_codes(table, self.unit)).astype(np.int64)

    def _refuse_repeats(self, times: Floats, within: Mask) -> None:
        repeats = np.flatnonzero(within & (np.diff(times) == 0))
        if not len(repeats):
            return
        row = repeats[0]
        advice = "If the file holds several units, name their column in `series_by`. If not, mend the duplicate."
        if self.unit is not None:
            advice = f"They also have the same {quoted(self.unit)}, and a series has one row for each time."
        raise InputError(
            f"{self.table.place(row)} and {self.table.place(row + 1)} have the same time, {self.label(times[row])}. "
            + advice
        )

    def _where(self, table: Table, row: int) -> str:
        time = "" if self.column is None else f"{self.column} = {self.label(self.times_of(table)[row])} in "
        return time + table.place(row)

    def _off_grid(self, spans: Floats) -> Mask:
        return np.abs(spans / self.step - np.round(spans / self.step)) > _OFF_GRID

    def _whole(self, spans: Floats, times: Floats) -> Integers:
        strays = times[self._off_grid(spans)]
        if len(strays):
            raise InputError(
                f"the times in {quoted(self.column)} are not evenly spaced: {self.label(strays[0])} is not a whole "
                f"number of steps of {self.step:g} from the others."
            )
        return np.round(spans / self.step).astype(np.int64)


def count_before(series: Integers) -> Integers:
    """For each row, how many earlier rows belong to its series."""
    order = np.argsort(series, kind="stable")
    counts = np.empty(len(series), np.int64)
    counts[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return counts


def _unit_codes(table: Table, unit: str | None) -> Integers:
    if unit is None:
        return np.zeros(len(table), np.int32)
    labels = table.labels(unit)
    if is_missing(labels).any():
        raise InputError(
            f"series_by: {table.place(int(is_missing(labels).argmax()))} has no value for {quoted(unit)}. "
            "Fill it in, or leave the row out."
        )
    return labels.codes


def _row_numbers(table: Table, file: Table, unit: str | None) -> Floats:
    """From 1, within each unit. A row that `subset` left out keeps its number, and so leaves a gap."""
    if unit is None:
        return table.rows + 1.0
    numbers = count_before(file.labels(unit).codes) + 1.0
    return numbers[np.searchsorted(file.rows, table.rows)]


def scattered(values: Value, entries: Integers, size: int) -> Value:
    """A column of `size` entries that is missing but for these."""
    if isinstance(values, Labels):
        codes = np.full(size, -1, np.int32)
        codes[entries] = values.codes
        return replace(values, codes=codes)
    numbers = np.full(size, np.nan)
    numbers[entries] = values
    return numbers


def _names(table: Table, column: str | None, analysis: Analysis) -> list[str]:
    """As the data spell them. One that `levels` lists and no row has is a period all the same."""
    if column is None or column not in analysis.levels or table.columns[column].kind in ("number", "date"):
        return []
    labels = table.labels(column)
    words = [level_named(word, labels) for word in analysis.levels[column]]
    index = LevelIndex(labels.levels)
    return list(dict.fromkeys(labels.levels[code] if (code := index.find(word)) >= 0 else word for word in words))


def _times(table: Table, column: str, names: Sequence[str]) -> Floats:
    if names:
        codes = table.labels(column).recoded(names).codes
        if (codes < 0).any():
            row = int(codes.argmin())
            text = table.cell_text(column, row)
            fault = f"has {quoted(text)}, which `levels` does not list," if text else "has no value"
            raise InputError(f"{table.place(row)} {fault} for {quoted(column)}.")
        return codes.astype(float)
    if table.columns[column].kind not in ("number", "date"):
        raise InputError(
            f"{quoted(column)} must hold numbers or whole dates, such as 2024-01-31. If it names visits, list them in "
            f"time order: `levels: {{{column}: [first, second, ...]}}`."
        )
    return Evaluator(table).numbers(column_node(column))


def _dates(days: Floats) -> np.ndarray:
    return np.floor(days).astype("datetime64[D]")


def _months(days: Floats) -> Floats:
    return _dates(days).astype("datetime64[M]").astype(float)


def _is_monthly(days: Floats, starts: Integers, within: Mask) -> bool:
    """Months, quarters and years are periods of unequal length: all on one day of the month, give or take a weekend."""
    since_start = (_dates(days) - _dates(days).astype("datetime64[M]")).astype(int)
    spread = np.maximum.reduceat(since_start, starts) - np.minimum.reduceat(since_start, starts)
    return bool(spread.max() <= 5 and np.all(np.diff(_months(days))[within] > 0))
