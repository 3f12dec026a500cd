"""The user's `predict` rows, read and coded as the data were."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.config.schema import Analysis
from bothways.design.curve import cell_text
from bothways.design.design import Design, NewRows
from bothways.design.forecast import lagged_rows, lags_to_find
from bothways.design.groups import ModelEncoder
from bothways.design.rows import Selection, read_weights
from bothways.design.timeline import Timeline
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, as_numbers, is_missing
from bothways.reading.formats import from_rows, open_source
from bothways.reading.source import Source
from bothways.reading.table import Table, read_table

SHOWN_ROWS = 20


def open_predict(analysis: Analysis, formula: Formula, data: Source, folder: Path, scratch: Path) -> Source | None:
    needed = columns_of(formula.predictors)
    if isinstance(analysis.predict, str):
        wanted = [*needed, *analysis.time_columns]
        return open_source(folder / analysis.predict, _reading(analysis), wanted, scratch)
    if not analysis.predict:
        return None
    for name in {name: None for row in analysis.predict for name in row if name not in (*data.names, *formula.lags)}:
        raise InputError(f"the data have no column {quoted(name)}. {suggestion(name, needed)}")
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
    profile, timeline, feedback = design.profile, selection.timeline, design.feedback
    if timeline is not None and (design.ar or lags_to_find(table, encoder.formula.lags)):
        rows, feedback = _forecast_rows(table, timeline, selection.table, encoder, design)
    else:
        rows = encoder.encode(table)
    if timeline is not None and profile.series is not None and profile.series.points:
        times = _plotted_times(table, timeline, selection.table)
        profile = replace(profile, series=replace(profile.series, predict_times=tuple(times.tolist())))
    profile = replace(profile, warnings=(*profile.warnings, *encoder.new_group_warnings(table)))
    if design.weighting == "precision" and analysis.weights and analysis.weights.column in table.columns:
        rows = rows._replace(precision=read_weights(table, analysis.weights))
        if not rows.precision.all():
            raise InputError("a row to predict for cannot have a weight of zero.")
    design.write_rows("predict", rows)
    cells = ({name: cell_text(table, name, row) for name in table.columns} for row in range(len(table))[:SHOWN_ROWS])
    texts = tuple({name: text for name, text in row.items() if text} for row in cells)
    return replace(design, feedback=feedback, profile=replace(profile, predict_rows=texts))


def _forecast_rows(
    table: Table, timeline: Timeline, used: Table, encoder: ModelEncoder, design: Design
) -> tuple[NewRows, tuple[tuple[int, int], ...]]:
    moments = timeline.moments_of_new(table, used)
    rows, feedback = lagged_rows(table, moments, timeline, encoder, design)
    if design.ar:
        rows = rows._replace(horizon=np.maximum(moments.periods - timeline.moments_of(used).periods[-1], 0))
    if rows.horizon.max() > limits.LAG or (feedback and np.bincount(moments.series).max() > limits.LAG):
        raise InputError(f"a forecast lies past the limit of {limits.LAG:,} periods after the data.")
    design.store.write("predict.series", np.unique(moments.series, return_inverse=True)[1])
    return rows, feedback


def _plotted_times(table: Table, timeline: Timeline, used: Table) -> Floats:
    if timeline.column is not None and timeline.column in table.columns:
        return as_numbers(table.values(timeline.column))
    return timeline.times(timeline.moments_of_new(table, used).periods)


def read_predict(
    source: Source, analysis: Analysis, training: Table, formula: Formula, design: Design, scratch: Path
) -> Table:
    required = [name for name in columns_of(formula.predictors) if name not in formula.lags]
    for name in required:
        if name not in source.names:
            raise InputError(f"the rows need a value for the column {quoted(name)}.")
    weighted = analysis.weights and design.weighting == "precision" and not design.discrete
    complete = [
        *required,
        analysis.time_column,
        analysis.weights and weighted and analysis.weights.column,
        *formula.lags,
    ]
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
        for row in np.flatnonzero(absent & (name in complete))[:1]:
            raise InputError(f"{table.place(row)} has no value for the column {quoted(name)}.")
        if not absent.all() and (name in complete or name not in units):
            _check_kind(table, name, kinds[name])
    return table


def _check_kind(table: Table, name: str, expected: str) -> None:
    if table.columns[name].kind != expected:
        texts = [cell_text(table, name, row) for row in range(len(table))[:1000]]
        odd = next((text for text in texts if not text.lstrip("-").replace(".", "").isdigit()), texts[0])
        raise InputError(
            f"the column {quoted(name)} has {quoted(odd)}, but in the data each of its cells is a "
            f"{expected}{' value' if expected == 'logical' else ''}."
        )
