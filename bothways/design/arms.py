"""The data split by the focus, for the descriptive table. An arm is a level of the focus, in a trial or not."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.design.design import Design
from bothways.design.profile import Arms, Attendance, ColumnByArm, Tally
from bothways.formula.dates import date_label
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, Value, as_labels, is_missing
from bothways.reading.table import Table

_MOST_ARMS = 6
_MOST_LEVELS = 10
_MOST_TIMES = 12
_BLOCK = 1 << 18  # rows; sums over whole columns would take several copies of them
_GLANCE = 1000  # rows, which mostly suffice to show that a column has many values


class _Split(NamedTuple):
    """Rows with their arms' codes, and how often each row counts."""

    codes: Integers
    arms: int
    frequency: Floats | None = None
    is_sample: bool = False
    """Whether those are sampling weights, which go into means and percentages but not into counts."""

    def __call__(self, rows: Mask | Integers) -> "_Split":
        return self._replace(codes=self.codes[rows], frequency=None if self.frequency is None else self.frequency[rows])

    @property
    def for_counts(self) -> "_Split":
        return _Split(self.codes, self.arms) if self.is_sample else self

    def blocks(self) -> Iterator[tuple[slice, Integers, Floats | None]]:
        for start in range(0, len(self.codes), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield rows, self.codes[rows].astype(np.intp), None if self.frequency is None else self.frequency[rows]

    def counts(self) -> Floats:
        total = np.zeros(self.arms)
        for _, codes, frequency in self.blocks():
            total += np.bincount(codes, frequency, self.arms)
        return total

    def crossed(self, labels: Labels) -> Floats:
        """(levels, arms). No label is missing."""
        total = np.zeros(len(labels.levels) * self.arms)
        for rows, codes, frequency in self.blocks():
            total += np.bincount(labels.codes[rows].astype(np.intp) * self.arms + codes, frequency, len(total))
        return total.reshape(-1, self.arms)

    def sums(self, values: Floats, centres: Floats, power: int) -> Floats:
        """Of the powers of each value's distance from its arm's centre."""
        total = np.zeros(self.arms)
        for rows, codes, frequency in self.blocks():
            terms = (values[rows] - centres[codes]) ** power
            total += np.bincount(codes, terms if frequency is None else terms * frequency, self.arms)
        return total


def attendance(
    table: Table, missing: dict[str, int], analysis: Analysis, formula: Formula, declared: Collection[str]
) -> Attendance | None:
    """`table` still has its incomplete rows, and `missing` counts them by column. None if no focus has arms."""
    identifiers = _identifiers(analysis, formula)
    for column in analysis.focus:
        if column not in identifiers and (labels := _categories(table, column, declared, _MOST_ARMS)):
            break
    else:
        return None
    # A row without an arm has the last code.
    codes = np.where(labels.codes < 0, np.int32(len(labels.levels)), labels.codes)
    split = _Split(codes, len(labels.levels) + 1, _frequency(table, analysis))
    incomplete = np.zeros(len(table), bool)
    by_column = []
    for name in filter(missing.get, missing):
        absent = is_missing(table.values(name))
        by_column.append(Tally(name, tuple(split(absent).counts().tolist())))
        incomplete |= absent
    time, times = _times(table, column, analysis, formula)
    complete_at: tuple[Tally, ...] = ()
    incomplete_at: tuple[Tally, ...] = ()
    if times is not None:
        known = times.codes >= 0
        complete_at, incomplete_at = (
            _tallies(times.levels, split(rows).crossed(times[rows]))
            for rows in (known & ~incomplete, known & incomplete)
        )
    return Attendance(
        column=column,
        levels=labels.levels,
        total=tuple(split.counts().tolist()),
        incomplete=tuple(split(incomplete).counts().tolist()),
        missing=tuple(by_column),
        time=time,
        complete_at=complete_at,
        incomplete_at=incomplete_at,
    )


def arms_of(
    design: Design, table: Table, before: Attendance, analysis: Analysis, formula: Formula, declared: Collection[str]
) -> Arms:
    """`table` has the rows used. Under `impute` it has gaps, and only what is observed counts."""
    labels = _categories(table, before.column, declared, _MOST_ARMS)
    assert labels is not None
    frequency = design.frequency() if design.is_counted else None
    split = _Split(labels.recoded(before.levels).codes, len(before.levels), frequency, design.weighting == "sampling")
    units = _units(design, analysis)
    if not (has_arm := split.codes >= 0).all():
        table, split = table.where(has_arm), split(has_arm)
        units = {name: np.unique(codes[has_arm], return_inverse=True)[1] for name, codes in units.items()}
    unit, examples = _unit_within_arms(units, split)
    hidden = {before.column, *_identifiers(analysis, formula)}
    if design.visits and analysis.time_column:  # attendance has the counts at each visit
        hidden.add(analysis.time_column)
    columns = []
    # The mean of censored times would be taken for the mean survival.
    responses = [] if design.outline.has("censored") else [formula.response]
    for name in columns_of([*responses, *formula.predictors]):
        if name in hidden:
            continue
        values = _categories(table, name, declared, _MOST_LEVELS) or table.values(name, as_typed=name in declared)
        own, own_units, own_examples = split, units.get(unit), examples
        if analysis.impute and not (known := ~is_missing(values)).all():
            if not known.any():
                continue
            values, own = values[known], split(known)
            if own_units is not None:
                _, own_examples, own_units = np.unique(own_units[known], return_index=True, return_inverse=True)
        if own_units is not None and not split.is_sample and _is_constant(values, own_units, own_examples):
            columns.append(_column(name, values[own_examples], _Split(own.codes[own_examples], split.arms), unit))
        else:
            columns.append(_column(name, values, own, ""))
    return Arms(
        n=_with_total(split.for_counts.counts()),
        units=tuple(Tally(name, _distinct(codes, split)) for name, codes in units.items()),
        columns=tuple(columns),
        attendance=before,
    )


def _identifiers(analysis: Analysis, formula: Formula) -> set[str]:
    """The columns whose values name groups, clusters or series."""
    groups = {name for group in formula.groups if len(group.factor) == 1 for name in columns_of(group.factor)}
    return groups | {*analysis.cluster_columns, *filter(None, [analysis.series_by])}


def _categories(table: Table, name: str, declared: Collection[str], most: int) -> Labels | None:
    """A factor with at most so many levels, or a number with two values."""
    values = table.values(name, as_typed=name in declared)
    return _few(table, name, values, most if isinstance(values, Labels) else 2)


def _few(table: Table, name: str, values: Value, most: int) -> Labels | None:
    """With only the levels that some row has, unless there are more than `most`."""
    if not isinstance(values, Labels):
        return _few_numbers(values, most, table.columns[name].kind == "date")
    present = np.zeros(len(values.levels) + 1, bool)
    present[values.codes] = True
    kept = np.flatnonzero(present[:-1])
    if not 0 < len(kept) <= most:
        return None
    codes = np.full(len(present), -1, np.int32)
    codes[kept] = np.arange(len(kept))
    return Labels(codes[values.codes], tuple(values.levels[code] for code in kept))


def _few_numbers(values: Floats, most: int, is_date: bool) -> Labels | None:
    found = np.empty(0)
    for block in np.split(values, range(_GLANCE, len(values), _BLOCK)):
        found = np.union1d(found, block[~np.isin(block, found) & ~np.isnan(block)])
        if len(found) > most:
            return None
    if not len(found):
        return None
    labels = as_labels(found)
    codes = np.full(len(values), -1, np.int32)
    for value, code in zip(found, labels.codes, strict=True):
        codes[values == value] = code
    return Labels(codes, tuple(map(date_label, found)) if is_date else labels.levels)


def _frequency(table: Table, analysis: Analysis) -> Floats | None:
    """An incomplete row's weight has not been checked. One that is missing or negative counts once."""
    if analysis.weights is None or analysis.weights.kind != "frequency":
        return None
    weights = table.numbers(analysis.weights.column)
    return np.where(np.isfinite(weights) & (weights >= 0), weights, 1.0)


def _times(table: Table, focus: str, analysis: Analysis, formula: Formula) -> tuple[str, Labels | None]:
    """The column of `order_by`, or else the first predictor that tells apart the rows of every group."""
    if analysis.time_column == focus:
        return "", None
    if name := analysis.time_column:
        times = _few(table, name, table.values(name), _MOST_TIMES)
        return (name if times else ""), times
    grouping = columns_of(formula.grouping)
    if not grouping:
        return "", None
    groups = None
    for name in columns_of(formula.variables):
        times = None if name in (focus, *grouping) else _few(table, name, table.values(name), _MOST_TIMES)
        if times is None:
            continue
        groups = _group_codes(table, grouping) if groups is None else groups
        known = (groups >= 0) & (times.codes >= 0)
        if np.bincount(groups[known] * len(times.levels) + times.codes[known]).max() == 1:
            return name, times
    return "", None


def _group_codes(table: Table, columns: Sequence[str]) -> Integers:
    """For each combination of the columns' values; -1 where one is missing."""
    codes = table.labels(columns[0]).codes.astype(np.int64)
    for name in columns[1:]:
        labels = table.labels(name)
        combined = np.unique(codes * len(labels.levels) + labels.codes, return_inverse=True)[1]
        codes = np.where((codes < 0) | (labels.codes < 0), -1, combined)
    return codes


def _units(design: Design, analysis: Analysis) -> dict[str, Integers]:
    """Each row's code, for every kind of group, cluster or series."""
    slots = {grouping.name: f"grouping{index}.codes" for index, grouping in enumerate(design.groupings)}
    slots |= {name: f"cluster{index}" for index, name in enumerate(design.clusters)}
    if analysis.series_by is not None:
        slots[analysis.series_by] = "series"
    return {name: design.store.read(slot) for name, slot in slots.items()}


def _unit_within_arms(units: dict[str, Integers], split: _Split) -> tuple[str, Integers]:
    """The most numerous kind of unit that never spans two arms, and one row of each unit."""
    for name in sorted(units, key=lambda name: -int(units[name].max())):
        examples = np.zeros(int(units[name].max()) + 1, np.int64)
        examples[units[name]] = np.arange(len(split.codes))
        if _is_constant(split.codes, units[name], examples):
            return name, examples
    return "", np.empty(0, np.int64)


def _is_constant(values: Value | Integers, units: Integers, examples: Integers) -> bool:
    cells = values.codes if isinstance(values, Labels) else values
    return np.array_equal(cells, cells[examples][units])


def _distinct(units: Integers, split: _Split) -> tuple[float, ...]:
    seen = np.zeros((int(units.max()) + 1, split.arms), bool)
    seen[units, split.codes] = True
    return *seen.sum(axis=0, dtype=float).tolist(), float(len(seen))


def _column(name: str, values: Value, split: _Split, unit: str) -> ColumnByArm:
    if isinstance(values, Labels):
        counts = split.for_counts.crossed(values)
        present = np.flatnonzero(counts.any(axis=1))
        if len(present) > _MOST_LEVELS:
            return ColumnByArm(name, unit, distinct=(*(counts > 0).sum(axis=0).tolist(), len(present)))
        levels = tuple(Tally(values.levels[code], _with_total(counts[code])) for code in present)
        if split.is_sample:
            sums = split.crossed(values)[present]
            levels = tuple(replace(tally, weighted=_with_total(own)) for tally, own in zip(levels, sums, strict=True))
        return ColumnByArm(name, unit, levels=levels)
    n = split.counts()
    with np.errstate(all="ignore"):  # an arm may be empty, and a column such as x in I(x > 0) infinite
        origin = values[0] if np.isfinite(values[0]) else 0.0  # so that a column far from zero keeps its digits
        sums = split.sums(values, np.full(split.arms, origin), 1)
        shifts = np.append(sums / n, sums.sum() / n.sum())
        within = split.sums(values, origin + shifts[:-1], 2)
        between = (n * (shifts[:-1] - shifts[-1]) ** 2)[n > 0].sum()
        sizes = np.array(_with_total(split.for_counts.counts()))
        mean_weights = np.append(n, n.sum()) / sizes
        sds = np.sqrt(np.append(within, within.sum() + between) / mean_weights / (sizes - 1))
    sds[sizes < 2] = np.nan
    return ColumnByArm(name, unit, means=_finite(origin + shifts), sds=_finite(sds))


def _finite(numbers: Floats) -> tuple[float | None, ...]:
    return tuple(float(number) if np.isfinite(number) else None for number in numbers)


def _with_total(counts: Floats) -> tuple[float, ...]:
    return *counts.tolist(), float(counts.sum())


def _tallies(names: Sequence[str], counts: Floats) -> tuple[Tally, ...]:
    return tuple(Tally(name, tuple(row)) for name, row in zip(names, counts.tolist(), strict=True))
