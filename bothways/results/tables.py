"""The published CSV files: every number at full precision."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from bothways.results import Fit
from bothways.results.simulation import Performance, Simulation

COLUMNS = {
    "estimates.csv": (
        *("analysis", "fit", "role", "outcome", "term", "estimate", "sd", "lower", "upper", "interval", "p_value"),
        *("mcse", "mcse_sd", "mcse_lower", "mcse_upper", "ess_bulk", "ess_tail", "rhat"),
    ),
    "predictions.csv": (
        *("analysis", "fit", "row", "outcome", "kind", "estimate", "lower", "upper"),
        *("mcse", "mcse_lower", "mcse_upper"),
    ),
    "statistics.csv": ("analysis", "fit", "statistic", "value", "mcse"),
    "anova.csv": ("analysis", "type", "term", "df", "sum_sq", "f", "p_value"),
}
"""The tables that every report has."""
SIMULATION = "simulation.csv"
TABLES = (*COLUMNS, SIMULATION)
KEY_COLUMNS = ("analysis", "fit", "role", "type", "row", "outcome", "term", "kind", "statistic", "n")
"""These say which row it is. Every other column holds a value."""
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")

Record = dict[str, Any]


def table_records(analyses: Mapping[str, Sequence[Fit]]) -> dict[str, list[Record]]:
    tables: dict[str, list[Record]] = {name: [] for name in COLUMNS}
    for analysis, fits in analyses.items():
        for fit in fits:
            owner = {"analysis": analysis, "fit": fit.label, "interval": fit.interval}
            tables["estimates.csv"] += [owner | vars(estimate) for estimate in fit.estimates]
            tables["predictions.csv"] += [owner | vars(prediction) for prediction in fit.predictions]
            tables["statistics.csv"] += [
                owner | {"statistic": k, "value": v, "mcse": fit.statistic_errors.get(k)}
                for k, v in fit.statistics.items()
            ]
        anova = next((fit.anova for fit in fits if fit.anova), ())
        tables["anova.csv"] += [{"analysis": analysis} | vars(row) for row in anova]
    return tables


def csv_files(analyses: Mapping[str, Sequence[Fit]]) -> dict[str, bytes]:
    return {name: _csv(COLUMNS[name], records) for name, records in table_records(analyses).items()}


def simulation_file(analyses: Mapping[str, Simulation]) -> dict[str, bytes]:
    """None unless an analysis asks for a simulation."""
    columns = ("analysis", *(item.name for item in fields(Performance)))
    records = ({"analysis": name} | vars(row) for name, simulation in analyses.items() for row in simulation.rows)
    return {SIMULATION: _csv(columns, records)} if analyses else {}


def _csv(columns: Sequence[str], records: Iterable[Record]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([cell_text(record.get(column)) for column in columns] for record in records)
    return text.getvalue().encode()


def cell_text(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value).removesuffix(".0")
    # A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.
    formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
    return "'" * (formula or value.startswith(("\t", "\r"))) + value
