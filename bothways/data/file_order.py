"""Signs that `order_by: .row` misreads a file that holds several units."""

import numpy as np

from bothways.config.schema import FILE_ORDER, Analysis
from bothways.data.table import Table
from bothways.errors import InputError, quoted
from bothways.formula.evaluate import factor_columns
from bothways.formula.terms import Formula
from bothways.formula.values import as_labels

_FEWEST_UNITS = 3  # two stretches are more often a before and an after


def check_file_order(table: Table, formula: Formula, analysis: Analysis) -> list[str]:
    """Refuses what is plainly a panel, and returns warnings of what may be one."""
    if analysis.order_by != FILE_ORDER or not (formula.lags or analysis.ar) or analysis.series_by is not None:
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
