"""The published CSV files: every number at full precision."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from itertools import chain
from typing import Any

from bothways.results import COMPLETE_CASES, Fit, tabled_tests
from bothways.results.simulation import Performance, Simulation
from bothways.serial import digest

COLUMNS = {
    "estimates.csv": (
        *("analysis", "fit", "role", "outcome", "term", "estimate", "sd", "lower", "upper", "interval", "p_value"),
        *("mcse", "mcse_sd", "mcse_lower", "mcse_upper", "ess_bulk", "ess_tail", "rhat", "assumes"),
    ),
    "predictions.csv": (
        *("analysis", "fit", "row", "outcome", "kind", "estimate", "lower", "upper"),
        *("mcse", "mcse_lower", "mcse_upper"),
    ),
    "statistics.csv": ("analysis", "fit", "statistic", "value", "mcse"),
    "anova.csv": ("analysis", "type", "term", "df", "sum_sq", "f", "p_value", "den_df", "test"),
}
"""The tables that every report has."""
_WHEN_POOLED = {
    "estimates.csv": ("imputations", "fmi", "mcse_p_value"),
    "predictions.csv": ("imputations",),
    "statistics.csv": ("imputations",),
    "anova.csv": ("imputations", "mcse_f", "mcse_p_value"),
}
SIMULATION = "simulation.csv"
TABLES = (*COLUMNS, SIMULATION)
KEY_COLUMNS = ("analysis", "fit", "role", "type", "row", "outcome", "term", "kind", "statistic", "n")
"""These say which row it is. Every other column holds a value."""
TEXT_COLUMNS = ("analysis", "fit", "role", "outcome", "term", "kind", "statistic", "interval", "test", "assumes")
RECORD = re.compile(r"analyses/[a-z0-9-]*[0-9a-f]{8}\.json")
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")
_SPECIAL = re.compile(r'[",\r\n]')

Record = dict[str, Any]


def record_name(analysis: str) -> str:
    """The JSON file with what the tables lack. Its name depends on no other analysis, and suits any file system."""
    words = re.findall("[a-z0-9]+", analysis.lower()[:30])
    return f"analyses/{'-'.join([*words, digest(analysis)[:8]])}.json"


def columns_of(table: str, analyses: Mapping[str, Sequence[Fit]]) -> tuple[str, ...]:
    is_pooled = any(fit.pooling for fits in analyses.values() for fit in fits)
    return COLUMNS[table] + _WHEN_POOLED[table] if is_pooled else COLUMNS[table]


def _pooled_over(fit: Fit, term: str = "") -> Record:
    """How many imputations are behind a row."""
    if fit.pooling is None or term.startswith((COMPLETE_CASES, "replicates_above[")):
        return {}
    return {"imputations": fit.pooling.imputations}


def table_records(analyses: Mapping[str, Sequence[Fit]]) -> dict[str, list[Record]]:
    tables: dict[str, list[Record]] = {name: [] for name in COLUMNS}
    for analysis, fits in analyses.items():
        for fit in fits:
            owner = {"analysis": analysis, "fit": fit.label, "interval": fit.interval, "assumes": fit.assumes}
            tables["estimates.csv"] += [
                owner | vars(estimate) | _pooled_over(fit, estimate.term) for estimate in fit.estimates
            ]
            tables["predictions.csv"] += [
                owner | vars(prediction) | _pooled_over(fit) for prediction in fit.predictions
            ]
            tables["statistics.csv"] += [
                owner | {"statistic": k, "value": v, "mcse": fit.statistic_errors.get(k)} | _pooled_over(fit, k)
                for k, v in fit.statistics.items()
            ]
        if tested := tabled_tests(fits):
            tables["anova.csv"] += [{"analysis": analysis} | vars(row) | _pooled_over(tested) for row in tested.anova]
    return tables


def csv_files(analyses: Mapping[str, Sequence[Fit]]) -> dict[str, bytes]:
    return {name: _csv(columns_of(name, analyses), records) for name, records in table_records(analyses).items()}


def simulation_file(analyses: Mapping[str, Simulation]) -> dict[str, bytes]:
    """None unless an analysis asks for a simulation."""
    columns = ("analysis", *(item.name for item in fields(Performance)))
    records = ({"analysis": name} | vars(row) for name, simulation in analyses.items() for row in simulation.rows)
    return {SIMULATION: _csv(columns, records)} if analyses else {}


def _csv(columns: Sequence[str], records: Iterable[Record]) -> bytes:
    field = cache(lambda text: _quoted(cell_text(text)))  # most texts recur, and a number needs no quotes
    rows = chain([columns], (map(record.get, columns) for record in records))
    lines = (",".join([field(own) if isinstance(own, str) else cell_text(own) for own in row]) for row in rows)
    return "".join(f"{line}\n" for line in lines).encode()


def _quoted(cell: str) -> str:
    """csv.writer would leave a lone carriage return unquoted, which splits the row."""
    return '"' + cell.replace('"', '""') + '"' if _SPECIAL.search(cell) else cell


def cell_text(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value).removesuffix(".0")
    return f"'{value}" if _looks_like_formula(value) else value


def _looks_like_formula(text: str) -> bool:
    """A spreadsheet would run it, so it gets an apostrophe. So does one that has some, or reading could not undo it."""
    if text[:1].isalnum():
        return False
    text = text.lstrip("'")
    if text.startswith(("\t", "\r")):
        return True
    return text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)


def read_records(files: Mapping[str, bytes]) -> dict[tuple[str, str, str], list[Record]]:
    """By table, analysis and fit. The fit is empty for the tables that belong to a whole analysis."""
    records = defaultdict(list)
    for table in TABLES:
        for row in csv.DictReader(io.StringIO(files.get(table, b"").decode("utf-8-sig"), newline="")):
            record = {column: _cell_value(column, cell) for column, cell in row.items()}
            fit = "" if table == SIMULATION else record.get("fit", "")
            records[table, record["analysis"], fit].append(record)
    return records


def _cell_value(column: str, cell: str) -> Any:
    if column in TEXT_COLUMNS:
        return cell.removeprefix("'") if _looks_like_formula(cell) else cell
    return float(cell) if cell else None
