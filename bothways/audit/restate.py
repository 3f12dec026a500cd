"""Puts the published numbers into recomputed fits, so that the pages they imply can be rendered."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bothways.audit.published import Published, key_of
from bothways.audit.tolerance import number
from bothways.results import Fit
from bothways.results.tables import KEY_COLUMNS, SIMULATION, cell_text, table_records

_ROW_FIELDS = {"estimates": "estimates.csv", "predictions": "predictions.csv"}
_CHANCE_IN_SAMPLER = ("draws", "warmup", "acceptance", "divergences")
_ACCEPTANCE_ROUNDING = 1e-6


def restated(analysis: str, fits: Sequence[Fit], stored: list[Any], published: Published, same_draws: bool) -> Any:
    """`stored` is `fits` as JSON."""
    swaps = _swaps(analysis, fits, published)
    result = replace_leaves(stored, lambda leaf: swaps.get(leaf, leaf) if isinstance(leaf, float) else leaf)
    for fit in result:
        for field, table in _ROW_FIELDS.items():
            for record in fit[field]:
                record |= _published_numbers(published, table, {"analysis": analysis, "fit": fit["label"]} | record)
        claimed = published.manifest["analyses"].get(analysis, {"fits": {}})["fits"].get(fit["label"], {})
        if fit["sampler"]:
            fit["sampler"] |= _believed(claimed.get("sampler", {}), fit["sampler"], same_draws)
    return result


def restated_simulation(analysis: str, stored: list[Any], published: Published) -> Any:
    """`stored` is a simulation as JSON. Its table holds all that the pages show of it."""
    (simulation,) = stored
    for record in simulation["rows"]:
        record |= _published_numbers(published, SIMULATION, {"analysis": analysis} | record)
    return stored


def _published_numbers(published: Published, table: str, record: Mapping[str, Any]) -> dict[str, float | None]:
    row = _published_row(published, table, record)
    return {c: number(row[c]) for c in record if c not in KEY_COLUMNS and number(row.get(c)) is not None}


def replace_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """In JSON, keys included."""
    if isinstance(value, dict):
        return {change(key): replace_leaves(item, change) for key, item in value.items()}
    return [replace_leaves(item, change) for item in value] if isinstance(value, list) else change(value)


def _swaps(analysis: str, fits: Sequence[Fit], published: Published) -> dict[float, float]:
    """Statistics are found by value, wherever a Fit keeps them. A round one could be anything else, so it stays."""
    swaps = {}
    for table, records in table_records({analysis: fits}).items():
        for record in () if table in _ROW_FIELDS.values() else records:
            row = _published_row(published, table, record)
            for column, ours in record.items():
                theirs = number(row.get(column))
                if isinstance(ours, float) and theirs is not None:
                    swaps[ours] = theirs
    return {ours: theirs for ours, theirs in swaps.items() if ours % 0.5}


def _published_row(published: Published, table: str, record: Mapping[str, Any]) -> dict[str, str]:
    key = key_of({column: cell_text(record.get(column)) for column in KEY_COLUMNS})
    return published.tables[table].get(key, {})


def _believed(claimed: Mapping[str, Any], ours: Mapping[str, Any], same_draws: bool) -> dict[str, Any]:
    """What the manifest says of a sampler's run, where chance or rounding could explain it."""
    alike = (key for key in _CHANCE_IN_SAMPLER if ours[key] is not None and type(claimed.get(key)) is type(ours[key]))
    return {
        key: claimed[key] for key in alike if not same_draws or abs(claimed[key] - ours[key]) < _ACCEPTANCE_ROUNDING
    }
