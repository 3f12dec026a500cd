"""The files that hold a report's numbers, written and read back. The pages are made from these alone.

The CSV files have the estimates, predictions and statistics. One JSON file for each analysis has all the rest.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json, to_json

from bothways import serial
from bothways.design.design import Design
from bothways.reading.store import Store
from bothways.results import Fit, tabled_tests
from bothways.results.simulation import Performance, Simulation
from bothways.results.tables import SIMULATION, csv_files, read_records, record_name, simulation_file

_MOST_LEVELS = 10  # that the description of a column names
_IN_TABLES = ("estimates", "predictions", "statistics", "statistic_errors")
_REPLICATED = "replicates_above[{name}]"
_LIST_OF_NUMBERS = re.compile(rb"\[\n[-+\d.e,\s]+\]")


@dataclass(frozen=True)
class Results:
    """Of one analysis."""

    design: Design
    fits: Sequence[Fit]
    simulation: Simulation | None = None


def write_numbers(analyses: Mapping[str, Results]) -> dict[str, bytes]:
    """By their names in reports/."""
    simulations = {name: own.simulation for name, own in analyses.items() if own.simulation}
    files = csv_files({name: own.fits for name, own in analyses.items()}) | simulation_file(simulations)
    responses: dict[str, str] = {}
    for name, own in analyses.items():
        tested = tabled_tests(own.fits)
        record = {
            "analysis": name,
            "design": _design_record(own.design),
            "fits": [_fit_record(fit, name, responses, has_anova=fit is tested) for fit in own.fits],
            "simulation": own.simulation and _as_json(own.simulation, without=["rows"]),
        }
        text = to_json(record, indent=1, inf_nan_mode="strings")  # JSON has no infinity
        text = _LIST_OF_NUMBERS.sub(lambda found: found[0].translate(None, b" \n"), text)  # each on one line
        files[record_name(name)] = text + b"\n"
    return files


def _as_json(value: Any, without: Sequence[str]) -> dict[str, Any]:
    kind: type = type(value)
    content = serial.adapter(kind).dump_json([value], exclude={0: set(without)})
    return from_json(content)[0]


def _design_record(design: Design) -> dict[str, Any]:
    """Names that the pages do not show are left blank."""
    record = _as_json(design, without=["store"])
    if not design.group_effects:
        for grouping in record["groupings"]:
            grouping["levels"] = [""] * len(grouping["levels"])
    for column in record["profile"]["columns"]:
        for level in column["levels"][_MOST_LEVELS:]:
            level[0] = ""
    return record


def _fit_record(fit: Fit, analysis: str, responses: dict[str, str], has_anova: bool) -> dict[str, Any]:
    """`responses` has the first analysis of each response so far. Its name replaces a digest that could be guessed."""
    record = _as_json(fit, without=[*_IN_TABLES, "draws", "solution"])
    record["has_anova"] = has_anova
    if has_anova:
        del record["anova"]
    if fit.criticism and fit.criticism.outcome:
        record["criticism"]["outcome"]["digest"] = responses.setdefault(fit.criticism.outcome.digest, analysis)
    for feature in _features(record):
        del feature["share_above"], feature["share_error"]  # they are in statistics.csv
    return record


def _features(fit: dict[str, Any]) -> list[dict[str, Any]]:
    replication = fit["criticism"] and fit["criticism"]["replication"]
    return replication["features"] if replication else []


def read_numbers(files: Mapping[str, bytes], names: Sequence[str]) -> dict[str, Results]:
    """The inverse of `write_numbers`, for the analyses with these names."""
    tables = read_records(files)
    analyses = {}
    for name in names:
        record = from_json(files[record_name(name)])
        (design,) = serial.adapter(Design).validate_python([record["design"] | {"store": Store()}])
        fits = [_read_fit(fit, name, tables) for fit in record["fits"]]
        simulation = None
        if record["simulation"]:
            (simulation,) = serial.adapter(Simulation).validate_python([record["simulation"]])
            rows = serial.adapter(Performance).validate_python(tables[SIMULATION, name, ""])
            simulation = replace(simulation, rows=tuple(rows))
        analyses[name] = Results(design, fits, simulation)
    return analyses


def _read_fit(record: dict[str, Any], analysis: str, tables: Mapping[tuple[str, str, str], list[Any]]) -> Fit:
    label = record["label"]
    rows = tables["statistics.csv", analysis, label]
    statistics = {row["statistic"]: row["value"] for row in rows}
    errors = {row["statistic"]: row["mcse"] for row in rows if row["mcse"] is not None}
    for feature in _features(record):
        name = _REPLICATED.format(name=feature["name"])
        feature |= {"share_above": statistics[name], "share_error": errors[name]}
    tabled = {
        "estimates": tables["estimates.csv", analysis, label],
        "predictions": tables["predictions.csv", analysis, label],
        "statistics": statistics,
        "statistic_errors": errors,
        "anova": tables["anova.csv", analysis, ""] if record["has_anova"] else record.get("anova", []),
    }
    return serial.adapter(Fit).validate_python([record | tabled])[0]
