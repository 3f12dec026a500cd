"""The user's `predict` rows, read and coded as the data were.

Their lagged columns are filled in from the data, from earlier rows, or from earlier forecasts.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Integers
from bothways.config.schema import Analysis
from bothways.design.design import Design, NewRows
from bothways.design.encoder import ModelEncoder
from bothways.design.follow_up import time_columns, write_horizons
from bothways.design.repeated import at_visits
from bothways.design.rows import Selection, read_weights
from bothways.design.timeline import Moments, Timeline, count_before, scattered
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, Value, as_labels, as_numbers, is_missing
from bothways.reading.formats import from_rows, open_source
from bothways.reading.source import Source
from bothways.reading.table import Column, Table, read_table

_SHOWN_ROWS = 20


def open_predict(analysis: Analysis, formula: Formula, data: Source, folder: Path, scratch: Path) -> Source | None:
    needed = columns_of(formula.predictors)
    if isinstance(analysis.predict, str):
        wanted = [*needed, *analysis.time_columns]
        return open_source(folder / analysis.predict, _reading(analysis), wanted, scratch)
    if not analysis.predict:
        return None
    unknown = [name for row in analysis.predict for name in row if name not in (*data.names, *formula.lags)]
    if unknown:
        raise InputError(f"the data have no column {quoted(unknown[0])}. {suggestion(unknown[0], needed)}")
    # The extra cell keeps a row without values from being skipped as empty.
    return from_rows([row | {"": "row"} for row in analysis.predict], analysis)


def _reading(analysis: Analysis) -> Analysis:
    """Sheets and line numbers belong to the data file alone."""
    if analysis.predict == analysis.data:
        return analysis
    return analysis.model_copy(update={"sheet": None, "skip_rows": [], "keep_rows": []})


def with_predictions(
    design: Design, table: Table, analysis: Analysis, selection: Selection, encoder: ModelEncoder
) -> Design:
    """Writes the coded rows to the design's store."""
    profile = design.profile
    timeline = selection.timeline
    feedback = design.feedback
    if timeline is not None and (
        _continues_series(table, timeline, design) or _lags_to_find(table, encoder.formula.lags)
    ):
        rows, feedback = _forecast_rows(table, timeline, selection.table, encoder, design)
    else:
        rows = encoder.encode(table)
    rows = at_visits(rows, table, selection, design)
    if timeline is not None and profile.series is not None and profile.series.points:
        times = _plotted_times(table, timeline, selection.table)
        profile = replace(profile, series=replace(profile.series, predict_times=tuple(times.tolist())))
    profile = replace(profile, warnings=(*profile.warnings, *encoder.new_group_warnings(table)))
    if design.weighting == "precision" and analysis.weights and analysis.weights.column in table.columns:
        rows = rows._replace(precision=read_weights(table, analysis.weights))
        if not rows.precision.all():
            raise InputError("a row to predict for cannot have a weight of zero.")
    design.write_rows("predict", rows)
    if design.outline.has("censored"):
        write_horizons(design, table, encoder)
    cells = ({name: table.cell_text(name, row) for name in table.columns} for row in range(len(table))[:_SHOWN_ROWS])
    texts = tuple({name: text for name, text in row.items() if text} for row in cells)
    return replace(design, feedback=feedback, profile=replace(profile, predict_rows=texts))


def _continues_series(table: Table, timeline: Timeline, design: Design) -> bool:
    """Rows that name no unit are the population's."""
    return bool(design.ar) and (timeline.unit is None or timeline.unit in table.columns)


def _forecast_rows(
    table: Table, timeline: Timeline, used: Table, encoder: ModelEncoder, design: Design
) -> tuple[NewRows, tuple[tuple[int, int], ...]]:
    moments = timeline.moments_of_new(table, used)
    rows, feedback = _lagged_rows(table, moments, timeline, encoder, design)
    if design.ar:
        fitted = timeline.moments_of(used)
        origin = np.searchsorted(fitted.series, moments.series, side="right") - 1
        ahead = np.where(fitted.series[origin] == moments.series, moments.periods - fitted.periods[origin], 0)
        rows = rows._replace(horizon=np.maximum(ahead, 0), origin=origin)
    if rows.horizon.max() > limits.LAG or (feedback and np.bincount(moments.series).max() > limits.LAG):
        raise InputError(f"a forecast lies past the limit of {limits.LAG:,} periods after the data.")
    design.store.write("predict.series", np.unique(moments.series, return_inverse=True)[1])
    return rows, feedback


def _plotted_times(table: Table, timeline: Timeline, used: Table) -> Floats:
    if timeline.column is not None and timeline.column in table.columns:
        return timeline.times_of(table)
    return timeline.times(timeline.moments_of_new(table, used).periods)


def read_predict(
    source: Source, analysis: Analysis, training: Table, formula: Formula, design: Design, scratch: Path
) -> Table:
    required = [name for name in columns_of(formula.predictors) if name not in formula.lags]
    for name in required:
        if name not in source.names:
            raise InputError(f"the rows need a value for the column {quoted(name)}.")
    # No row may lack these, if they are given at all.
    complete = [*required, analysis.time_column, *time_columns(formula)]
    if analysis.weights and design.weighting == "precision" and not design.discrete:
        complete.append(analysis.weights.column)
    complete += formula.lags
    units = [*columns_of(formula.grouping), analysis.series_by]
    optional = [*units, *(node.head for node in formula.lags.values())]
    names = [name for name in dict.fromkeys([*complete, *optional]) if isinstance(name, str) and name in source.names]
    kinds = {name: training.columns[name].kind for name in names}
    labelled = {name for name in names if kinds[name] == "text" or isinstance(training.columns[name].content, Labels)}
    labelled -= {name for name in names if kinds[name] == "date"}
    table = read_table(source, names, _reading(analysis), scratch, labelled)
    most = min(limits.PREDICTION_ROWS, limits.PREDICTION_CELLS // len(design.names))
    if len(table) > most:
        raise InputError(f"it has {len(table):,} rows, past the limit of {most:,} for this model.")
    settled = [name for name in names if kinds[name] == "text" or name in source.value_labels]
    as_trained = {name: replace(table.columns[name], kind=kinds[name]) for name in settled}
    table = replace(table, columns=table.columns | as_trained)
    for name in names:
        absent = is_missing(table.values(name, as_typed=True))
        if name in complete and absent.any():
            raise InputError(f"{table.place(int(absent.argmax()))} has no value for the column {quoted(name)}.")
        if not absent.all() and (name in complete or name not in units):
            _check_kind(table, name, kinds[name])
    return table


def _check_kind(table: Table, name: str, expected: str) -> None:
    if table.columns[name].kind != expected:
        texts = [table.cell_text(name, row) for row in range(len(table))[:1000]]
        odd = next((text for text in texts if not text.lstrip("-").replace(".", "").isdigit()), texts[0])
        raise InputError(
            f"the column {quoted(name)} has {quoted(odd)}, but in the data each of its cells is a "
            f"{expected}{' value' if expected == 'logical' else ''}."
        )


def _lags_to_find(table: Table, lags: dict[str, Node]) -> dict[str, Node]:
    """Those that the rows to predict for do not give as columns."""
    return {name: node for name, node in lags.items() if name not in table.columns}


def lagged_entries(table: Table, timeline: Timeline, used: Table, lags: dict[str, Node]) -> dict[str, Integers]:
    """For each column of the data, the entries that the lags of these rows to predict for read."""
    entries: dict[str, Integers] = {}
    for node in _lags_to_find(table, lags).values():
        _, rows = timeline.earlier(timeline.moments_of_new(table, used), node.lag)
        entries[node.head] = np.union1d(entries.get(node.head, rows[:0]), timeline.table.rows[rows])
    return entries


def _lagged_rows(
    table: Table, moments: Moments, timeline: Timeline, encoder: ModelEncoder, design: Design
) -> tuple[NewRows, tuple[tuple[int, int], ...]]:
    """The coded rows, and the design's `feedback`."""
    lags = _lags_to_find(table, encoder.formula.lags)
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
        lacking = rows & (steps < lags[name].lag) if name in fed and consecutive else rows
        if lacking.any():
            row = int(lacking.argmax())
            raise InputError(
                f"{table.place(row)} needs {quoted(name)}, which neither the data nor an earlier row has. Give it as "
                "a column of that name. Forecasts fill it in only for consecutive periods after the data, in an "
                "unweighted Gaussian model where the lagged response is a term of its own."
            )
        if rows.any():  # any valid value will do, as the column is cleared below
            values = table.numbers(name)
            filled = scattered(np.where(rows, values[0], values), table.rows, int(table.rows.max()) + 1)
            columns[name] = Column(columns[name].kind, filled)
    coded = encoder.encode(replace(table, columns=columns))
    for column, lag in feedback.values():
        # The working column of a lagged response of zero, to which the fit adds its own forecast.
        centred = design.coding.columns[column].centred
        coded.x[steps >= lag, column] = -sum(design.coding.variables[variable].centres[0] for variable, _ in centred)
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
    if not design.outline.least_squares or design.weighting:
        return {}
    formula, coding = encoder.formula, design.coding
    found = {}
    for index, node in enumerate(formula.variables):
        columns = coding.columns_using([index])
        shared = any(set(node.columns) & set(other.columns) for other in formula.predictors if other != node)
        alone = len(columns) == 1 and len(coding.columns[columns[0]].parts) == 1 and not coding.variables[index].levels
        if alone and not shared and _without_lag(node) == formula.response.text:
            lags = {leaf.lag for leaf in node.walk() if leaf.kind == "name"}
            if len(lags) == 1 and min(lags):
                found[node] = (columns[0], min(lags))
    return found


def _without_lag(node: Node) -> str:
    """Both lag(log(y), 1) and log(lag(y, 1)) give log(y)."""
    text = node.text
    for call in node.walk():
        if call.is_call("lag"):
            text = text.replace(call.text, call.children[0].text)
    return text
