"""manifest.json: what a report was made from, and what came out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bothways.config.schema import Config
from bothways.results import Fit
from bothways.serial import digest

NAME = "manifest.json"
FORMAT_VERSION = 2
GENERATOR = "bothways"
CONFIG_VERSION = 2
"""Raised when a key changes its meaning. A manifest without one is at 1."""


def build_manifest(
    config: Config,
    provenance: Mapping[str, Any],
    analyses: Mapping[str, Any],
    outputs: Mapping[str, bytes],
) -> bytes:
    """`provenance` has the hashes of data and code, the package versions and the machine."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "generator": GENERATOR,
        "config_version": CONFIG_VERSION,
        "config": config.model_dump(mode="json", exclude_none=True),
        **provenance,
        "analyses": analyses,
        "outputs": {name: digest(content) for name, content in outputs.items()},
    }
    return (json.dumps(manifest, indent=2, ensure_ascii=False) + "\n").encode()


def analyses_entry(analyses: Mapping[str, Sequence[Fit]], warnings: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    return {
        name: {"notes": list(warnings[name]), "fits": {fit.label: _entry(fit) for fit in fits}}
        for name, fits in analyses.items()
    }


def _entry(fit: Fit) -> dict[str, Any]:
    entry = {"method": fit.method, "seed": fit.seed, "status": fit.status, "notes": list(fit.notes)}
    return entry | ({"sampler": asdict(fit.sampler)} if fit.sampler else {})


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None unless the folder has a manifest that bothways wrote."""
    try:
        manifest = json.loads((folder / NAME).read_bytes())
    except (OSError, ValueError):
        return None
    ours = isinstance(manifest, dict) and manifest.get("generator") == GENERATOR
    return manifest if ours and isinstance(manifest.get("outputs"), dict) else None


def failed_fits(manifest: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}, {label}"
        for name, analysis in manifest["analyses"].items()
        for label, fit in analysis["fits"].items()
        if fit["status"] == "not_converged"
    ]


def warnings_in(manifest: Mapping[str, Any]) -> list[str]:
    """Each note once for each analysis, with the fits it applies to."""
    lines = []
    for name, analysis in manifest["analyses"].items():
        owners: dict[str, list[str]] = {note: [] for note in analysis["notes"]}
        for label, fit in analysis["fits"].items():
            for note in fit["notes"]:
                owners.setdefault(note, []).append(label)
        for note, labels in owners.items():
            lines.append(f"{name} ({', '.join(labels)}): {note}" if labels else f"{name}: {note}")
    return lines
