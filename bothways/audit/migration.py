"""A config that an earlier release stored, in the words that mean the same today."""

from contextlib import suppress
from typing import Any

from bothways.config.reading import MISSING_MARKERS
from bothways.config.schema import FILE_ORDER
from bothways.errors import InputError
from bothways.formula.terms import has_group_terms, has_lags


def upgraded(config: Any) -> Any:
    """From version 1. What is not shaped like a config is left for the schema to refuse."""
    if not isinstance(config, dict) or not isinstance(config.get("analyses"), dict):
        return config
    analyses = {name: _upgraded_analysis(analysis) for name, analysis in config["analyses"].items()}
    return config | {"analyses": analyses}


def _upgraded_analysis(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    analysis = dict(stored)
    if isinstance(stored.get("missing"), list):  # the list replaced the default markers
        markers = analysis.pop("missing")
        if added := [marker for marker in markers if marker not in MISSING_MARKERS]:
            analysis["missing"] = added
        if dropped := [marker for marker in MISSING_MARKERS if marker not in markers]:
            analysis["keep"] = dropped
    formula = str(stored.get("formula"))
    with suppress(InputError):  # `diff` reads a report whatever its formula
        if (stored.get("ar") or has_lags(formula)) and not stored.get("order_by"):
            analysis["order_by"] = FILE_ORDER
        if has_group_terms(formula):  # they were always listed
            analysis.setdefault("group_effects", True)
    return analysis
