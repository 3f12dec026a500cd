"""Signs that `order_by: .row` misreads a file that holds several units, or starts with its newest row."""

import numpy as np

from bothways.config.schema import FILE_ORDER, Analysis
from bothways.errors import InputError, quoted
from bothways.formula.evaluate import factor_columns
from bothways.formula.terms import Formula
from bothways.formula.values import as_labels, as_numbers
from bothways.reading.table import Table

_FEWEST_UNITS = 3  # two stretches are more often a before and an after


def check_file_order(table: Table, formula: Formula, analysis: Analysis) -> list[str]:
    """Refuses what is plainly a panel or newest first, and returns warnings of what may be a panel."""
    if analysis.order_by != FILE_ORDER or not (formula.lags or analysis.ar):
        return []
    _refuse_falling_dates(table, analysis)
    if analysis.series_by is not None:
        return []
    if formula.grouping:
        raise _several_units(formula.grouping[0].label, analysis)
    warnings = []
    for name in _factors(table, formula, analysis):
        codes = as_labels(table.values(name, as_typed=True)).codes
        codes = codes[codes >= 0]
        runs = np.count_nonzero(np.diff(codes)) + 1
        if _FEWEST_UNITS <= runs == len(np.unique(codes)):
            raise _several_units(name, analysis)
        warnings.append(
            f"`order_by: {FILE_ORDER}` takes all rows as one series. If {name} names units that each have a series "
            "of their own, say so with `series_by`; if not, a column of times in `order_by` ends this warning."
        )
    return warnings


def _refuse_falling_dates(table: Table, analysis: Analysis) -> None:
    for name, column in table.columns.items():
        if column.kind != "date":
            continue
        days = as_numbers(table.values(name))
        units = np.zeros(len(days), int)
        if analysis.series_by is not None:
            units = as_labels(table.values(analysis.series_by, as_typed=True)).codes
        order = np.argsort(units, kind="stable")
        steps = np.diff(days[order])[np.diff(units[order]) == 0]
        if np.any(steps < 0) and not np.any(steps > 0):
            raise InputError(
                f"`order_by: {FILE_ORDER}` takes the first row as the oldest, but the dates in {quoted(name)} run "
                f"backwards. Write `order_by: {name}`, or name another column of times."
            )


def _factors(table: Table, formula: Formula, analysis: Analysis) -> list[str]:
    """The columns that the model takes as groups of rows."""
    named = {name for node in formula.variables for name in factor_columns(node)}
    named |= {*analysis.levels, *analysis.reference}
    columns = dict.fromkeys(name for node in formula.variables for name in node.columns if name not in formula.lags)
    return [name for name in columns if name in named or table.columns[name].kind == "text"] + analysis.cluster_columns


def _several_units(name: str, analysis: Analysis) -> InputError:
    key = "`ar` takes a single series" if analysis.ar else f"add `series_by: {name}`"
    return InputError(
        f"`order_by: {FILE_ORDER}` would run from one {quoted(name)} on into the next. If each has a series of its "
        f"own, {key}. If they are stretches of one series, give a column of times in `order_by`."
    )
