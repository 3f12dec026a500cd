"""Fills in the lagged columns of rows to predict for, from the data, from earlier rows, or from earlier forecasts."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Integers
from bothways.design.design import Design, NewRows
from bothways.design.groups import ModelEncoder
from bothways.design.rows import Selection
from bothways.design.timeline import Moments, Timeline, count_before, scattered
from bothways.errors import InputError, quoted
from bothways.formula.syntax import Node
from bothways.formula.values import Labels, Value, as_labels, as_numbers, is_missing
from bothways.reading.table import Column, Table


def lags_to_find(table: Table, lags: dict[str, Node]) -> dict[str, Node]:
    """Those that the rows to predict for do not give as columns."""
    return {name: node for name, node in lags.items() if name not in table.columns}


def lagged_entries(table: Table, selection: Selection, lags: dict[str, Node]) -> dict[str, Integers]:
    """For each column of the data, the entries that the lags of these rows to predict for read."""
    timeline, entries = selection.timeline, dict[str, Integers]()
    if timeline is None:
        return entries
    for node in lags_to_find(table, lags).values():
        _, rows = timeline.earlier(timeline.moments_of_new(table, selection.table), node.lag)
        entries[node.head] = np.union1d(entries.get(node.head, rows[:0]), timeline.table.rows[rows])
    return entries


def lagged_rows(
    table: Table, moments: Moments, timeline: Timeline, encoder: ModelEncoder, design: Design
) -> tuple[NewRows, tuple[tuple[int, int], ...]]:
    """The coded rows, and the design's `feedback`."""
    lags = lags_to_find(table, encoder.formula.lags)
    table = _extended(timeline, table, moments, lags).with_lags(table, moments, lags)
    unknown = {name: is_missing(table.values(name)) for name in lags}
    if not any(rows.any() for rows in unknown.values()):
        return encoder.encode(table), ()

    feedback = _feedback(encoder, design)
    fed = {name for variable in feedback for name in variable.columns}
    steps = count_before(moments.series)
    last = timeline.last_periods(moments.series.max() + 1)[moments.series]
    consecutive = np.array_equal(moments.periods, last + 1 + steps)
    columns = dict(table.columns)
    for name, rows in unknown.items():
        for row in np.flatnonzero(rows & ~((name in fed) & consecutive & (steps >= lags[name].lag)))[:1]:
            raise InputError(
                f"{table.place(row)} needs {quoted(name)}, which neither the data nor an earlier row has. Give it as "
                "a column of that name. Forecasts fill it in only for consecutive periods after the data, in an "
                "unweighted Gaussian model where the lagged response is a term of its own."
            )
        if rows.any():  # any valid value will do, as the column is cleared below
            values = as_numbers(table.values(name))
            filled = scattered(np.where(rows, values[0], values), table.rows, int(table.rows.max()) + 1)
            columns[name] = Column(columns[name].kind, filled)
    coded, coding = encoder.encode(replace(table, columns=columns)), design.coding
    for column, lag in feedback.values():
        (part,) = coding.columns[column].parts
        coded.x[steps >= lag, column] = -coding.variables[part[0]].centres[0] * bool(coding.columns[column].centred)
    return coded, tuple(feedback.values())


def _extended(timeline: Timeline, table: Table, moments: Moments, lags: dict[str, Node]) -> Timeline:
    """The timeline, with each series followed by the rows to predict for that come after it."""
    later, first = np.unique(np.column_stack(moments), axis=0, return_index=True)
    after = later[:, 1] > timeline.last_periods(moments.series.max() + 1)[later[:, 0]]
    later, first = later[after], first[after]
    columns = {}
    for name in {node.head for node in lags.values()}:
        past = timeline.table.values(name, as_typed=True)
        future = table.values(name, as_typed=True)[first] if name in table.columns else np.full(len(later), np.nan)
        kind = timeline.table.columns[name].kind
        numeric = kind in ("number", "date")
        columns[name] = Column(kind, np.r_[as_numbers(past), as_numbers(future)] if numeric else _joined(past, future))
    series, periods = np.r_[timeline.series, later[:, 0]], np.r_[timeline.periods, later[:, 1]]
    order = np.lexsort((periods, series))
    return replace(timeline, table=Table(columns, order), series=series[order], periods=periods[order])


def _joined(past: Value, future: Value) -> Labels:
    past, future = as_labels(past), as_labels(future)
    levels = tuple(dict.fromkeys(past.levels + tuple(level for level in future.levels if level != "nan")))
    numbers = past.numbers if levels == past.levels else None
    return Labels(np.r_[past.codes, future.recoded(levels).codes], levels, numbers)


def _feedback(encoder: ModelEncoder, design: Design) -> dict[Node, tuple[int, int]]:
    """The variables that are the lagged response and enter linearly, each with its column and lag."""
    formula, coding, found = encoder.formula, design.coding, dict[Node, tuple[int, int]]()
    if not design.outline.least_squares or design.weighting:
        return {}
    for index, node in enumerate(formula.variables):
        columns = [j for j, column in enumerate(coding.columns) if any(part[0] == index for part in column.parts)]
        shared = any(set(node.columns) & set(other.columns) for other in formula.predictors if other != node)
        alone = len(columns) == 1 and len(coding.columns[columns[0]].parts) == 1 and not coding.variables[index].levels
        if alone and not shared and _without_lag(node) == formula.response.text:
            lags = {leaf.lag for leaf in node.walk() if leaf.kind == "name"}
            found |= {node: (columns[0], min(lags))} if len(lags) == 1 and min(lags) else {}
    return found


def _without_lag(node: Node) -> str:
    """Both lag(log(y), 1) and log(lag(y, 1)) give log(y)."""
    text = node.text
    for call in node.walk():
        text = text.replace(call.text, call.children[0].text) if call.is_call("lag") else text
    return text
