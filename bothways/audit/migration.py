"""A config that an earlier release stored, in the words that mean the same today."""

import re
from typing import Any

from bothways.config.reading import MISSING_MARKERS

CONFIG_VERSION = 2
"""Raised when a key changes its meaning. A manifest without one is at 1."""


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
    looks_back = stored.get("ar") or re.search(r"(?<![\w.])lag\s*\(", str(stored.get("formula")))
    if looks_back and not stored.get("order_by"):
        analysis["order_by"] = ".row"
    return analysis
