"""All that an analysis takes from its files, whatever their format. A bundle carries this in their place.

It is a folder: the rows used as Parquet, and the columns' types and the counts of other rows as JSON.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bothways import serial
from bothways.arrays import Integers
from bothways.config.schema import Analysis
from bothways.design.encoder import ModelEncoder
from bothways.design.predict import lagged_entries
from bothways.design.profile import Attendance
from bothways.design.rows import Selection, read_weights
from bothways.design.timeline import Timeline, scattered
from bothways.formula.syntax import Node
from bothways.formula.terms import parse_formula
from bothways.formula.values import LOGICAL_LEVELS, Labels, LevelIndex
from bothways.reading.numbers import Notation
from bothways.reading.source import Source
from bothways.reading.table import Column, Table

_INDEX, _ROWS, _PREDICT, _TIMELINE = "extract.json", "rows.parquet", "predict.parquet", "timeline.parquet"
_ROW_GROUP = 1 << 20  # fixed, so that the bytes do not depend on the cores

Json = dict[str, Any]


@dataclass(frozen=True)
class Extract:
    source: Source
    """Only what it says of its columns counts, not its rows."""
    rows_read: int
    selection: Selection
    predict: Table | None
    encoder: ModelEncoder | None = None
    """What the coding has learnt from the rows, once it has. It is not saved."""
    fitted_rows: Integers | None = None
    """Likewise, the rows of the file that are fitted. Absorbed effects may leave fewer than `selection` has."""


def save_extract(folder: Path, extract: Extract, analysis: Analysis, files: Mapping[str, str]) -> None:
    """`files` has the hashes of the files that it is taken from."""
    selection = extract.selection
    nodes = parse_formula(analysis.formula, extract.source.names).walk()
    quoted_labels = [node.head for node in nodes if node.kind == "string"]
    lags = {node.column: node for node in nodes if node.lag and node.column in selection.table.columns}
    # `missing` counts for each column of the model. One that only `subset` reads, often an ID, is not needed.
    used = {*selection.missing, *analysis.time_columns, *(node.head for node in lags.values())}
    fitted = replace(selection.table, columns={k: v for k, v in selection.table.columns.items() if k in used})
    written_rows = analysis.predict if isinstance(analysis.predict, list) else []
    named = used | {analysis.by} | {node.head for node in nodes}.union(*written_rows)
    folder.mkdir(parents=True)
    index = {
        "files": files,
        "description": extract.source.description,
        "names": [name for name in extract.source.names if name in named],
        "variable_labels": {name: label for name, label in extract.source.variable_labels.items() if name in named},
        "value_labels": _value_labels(extract.source, written_rows),
        "rows_read": extract.rows_read,
        "left_out": selection.left_out,
        "missing": selection.missing,
        "warnings": selection.warnings,
        "rows": _save_table(folder / _ROWS, fitted, quoted_labels),
    }
    if selection.attendance is not None:
        index["attendance"] = asdict(selection.attendance)
    if selection.stratum_sizes is not None:
        index["stratum_sizes"] = selection.stratum_sizes
    if selection.timeline is not None:
        index["timeline"] = _save_timeline(folder / _TIMELINE, _trimmed(selection.timeline, extract, lags))
    if extract.predict is not None and isinstance(analysis.predict, str):
        index["predict"] = _save_table(folder / _PREDICT, extract.predict, quoted_labels)
    (folder / _INDEX).write_text(json.dumps(index, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def load_extract(folder: Path, analysis: Analysis) -> Extract:
    index = json.loads((folder / _INDEX).read_bytes())
    table = _load_table(folder / _ROWS, index["rows"])
    selection = Selection(
        table=table,
        weights=read_weights(table, analysis.weights) if analysis.weights else None,
        left_out=index["left_out"],
        missing=index["missing"],
        warnings=index["warnings"],
        timeline=_load_timeline(folder / _TIMELINE, index["timeline"]) if "timeline" in index else None,
        attendance=_load_attendance(index["attendance"]) if "attendance" in index else None,
        stratum_sizes=index.get("stratum_sizes"),
    )
    source = Source(
        names=index["names"],
        batches=lambda _: (),
        notation=Notation.of("."),
        description=index["description"],
        variable_labels=index["variable_labels"],
        value_labels={name: dict(pairs) for name, pairs in index["value_labels"].items()},
    )
    predict = _load_table(folder / _PREDICT, index["predict"]) if "predict" in index else None
    return Extract(source, index["rows_read"], selection, predict)


def _load_attendance(stored: Json) -> Attendance:
    return serial.adapter(Attendance).validate_python([stored])[0]


def _value_labels(source: Source, rows: list[dict[str, str]]) -> dict[str, list[tuple[float, str]]]:
    """Those that the config's own rows to predict for need. The others may name someone who is left out."""
    found = {}
    for name, labels in source.value_labels.items():
        if cells := [row[name] for row in rows if name in row]:
            index = LevelIndex(cells)
            needed = {label for code, label in labels.items() if index.find(str(code)) >= 0}
            # Codes that share a label are written as "Other (2)" and "Other (4)".
            needed.update(cells, (cell.rpartition(" (")[0] for cell in cells))
            found[name] = [(code, label) for code, label in labels.items() if label in needed]
    return found


def _trimmed(timeline: Timeline, extract: Extract, lags: dict[str, Node]) -> Timeline:
    """With the rows fitted, the values that predictions read, and the last period of the series that have either."""
    table = timeline.table
    fitted = extract.selection.table
    read = {} if extract.predict is None else lagged_entries(extract.predict, timeline, fitted, lags)
    kept = np.isin(table.rows, np.concatenate([fitted.rows, *read.values()]))
    series = np.unique(timeline.series[kept])
    kept[timeline.last_rows[series]] = True
    if timeline.column is not None:
        read.setdefault(timeline.column, table.rows[:0])  # its kind says whether the times are dates
    if timeline.unit is not None:
        read[timeline.unit] = table.rows[kept]
    columns = {}
    for name, entries in read.items():
        values = replace(table, rows=entries).values(name, as_typed=True) if len(entries) else np.empty(0)
        columns[name] = replace(table.columns[name], content=scattered(values, entries, int(table.rows.max()) + 1))
    return replace(
        timeline,
        table=Table(columns, table.rows[kept]),
        series=np.searchsorted(series, timeline.series[kept]),
        periods=timeline.periods[kept],
        ends=timeline.ends[series],
    )


def _save_timeline(path: Path, timeline: Timeline) -> Json:
    table = timeline.table
    moments = {_free_name(".series", table): timeline.series, _free_name(".period", table): timeline.periods}
    entries = int(table.rows.max()) + 1
    columns = {name: Column("number", scattered(values, table.rows, entries)) for name, values in moments.items()}
    fields = {key: value for key, value in vars(timeline).items() if key not in ("table", "series", "periods")}
    table = replace(table, columns=columns | table.columns)
    return fields | {"ends": timeline.ends.tolist(), "table": _save_table(path, table, ())}


def _load_timeline(path: Path, stored: Json) -> Timeline:
    table = _load_table(path, stored["table"])
    series, periods = (table.numbers(name).astype(np.int64) for name in list(table.columns)[:2])
    arrays: Json = {"table": table, "series": series, "periods": periods, "ends": np.array(stored["ends"])}
    return Timeline(**stored | arrays)


def _save_table(path: Path, table: Table, quoted_labels: Collection[str]) -> Json:
    """The first columns say where each row stood in its file."""
    cells = [pl.Series(_free_name(".row", table), table.rows.astype(np.int64) + 1)]
    if table.lines is not None:
        cells.append(pl.Series(_free_name(".line", table), table.lines[table.rows].astype(np.int64)))
    columns: Json = {}
    for name, column in table.columns.items():
        values = table.values(name, as_typed=True)
        columns[name] = {"kind": column.kind}
        if isinstance(values, Labels):
            values = _without_unused_levels(values, quoted_labels)
            columns[name]["levels"] = values.levels
            columns[name]["numbers"] = None if values.numbers is None else values.numbers.tolist()
            columns[name]["labelled"] = values.labelled
            columns[name]["ranked"] = values.ranked
            cells.append(pl.Series(name, [*values.levels, None], pl.String).gather(values.codes))
        else:
            cells.append(pl.Series(name, values, nan_to_null=True))
    pl.DataFrame(cells).rechunk().write_parquet(path, row_group_size=_ROW_GROUP, statistics=False)
    return {"line_wording": table.line_wording, "skipped": table.skipped, "columns": columns}


def _load_table(path: Path, stored: Json) -> Table:
    frame = pl.read_parquet(path, glob=False)
    rows = frame.to_series(0).to_numpy() - 1
    entries = int(rows.max()) + 1
    lines = None
    if frame.width > len(stored["columns"]) + 1:
        lines = np.zeros(entries, np.int64)
        lines[rows] = frame.to_series(1).to_numpy()
    columns = {}
    for name, described in stored["columns"].items():
        values = _labels(frame[name], described) if "levels" in described else frame[name].to_numpy()
        columns[name] = Column(described["kind"], scattered(values, rows, entries))
    return Table(columns, rows, lines, stored["line_wording"], skipped=stored["skipped"])


def _labels(cells: pl.Series, described: Json) -> Labels:
    codes = cells.cast(pl.Enum(described["levels"])).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    numbers = None if described["numbers"] is None else np.array(described["numbers"], float)
    return Labels(codes, tuple(described["levels"]), numbers, described["labelled"], described.get("ranked", False))


def _without_unused_levels(labels: Labels, quoted_labels: Collection[str]) -> Labels:
    """A level that only other rows have may be someone's name. One that the formula quotes is no secret."""
    if labels.levels == LOGICAL_LEVELS:
        return labels
    index = LevelIndex(labels.levels)
    kept = np.union1d(labels.codes, np.array([*map(index.find, quoted_labels)], int))
    kept = kept[kept >= 0]
    codes = np.where(labels.codes < 0, -1, np.searchsorted(kept, labels.codes))
    numbers = None if labels.numbers is None else labels.numbers[kept]
    return replace(labels, codes=codes, levels=tuple(labels.levels[code] for code in kept), numbers=numbers)


def _free_name(name: str, table: Table) -> str:
    while name in table.columns:
        name = "." + name
    return name
