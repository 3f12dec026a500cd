"""File names that come from someone else's manifest, config or archive."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import yaml

from bothways.serial import digest

CONFIG, REPORTS, README, REQUIREMENTS = "config.yaml", "reports", "README.md", "requirements.txt"
CRATE = "ro-crate-metadata.json"
_DATA_KEYS = ("data", "predict")


def stays_inside(name: str) -> bool:
    """Whether the name, joined to a folder, is a file within that folder on every system."""
    parts = PurePosixPath(name).parts
    return bool(parts) and ".." not in parts and not re.search(r"^/|^[A-Za-z]:|[\\\x00-\x1f]", name)


def place_of(name: str) -> str:
    """Where a data file goes in a bundle or a scratch folder: under its own name, if that is safe and free."""
    path = PurePosixPath(name)
    if stays_inside(name) and path.parts[0].lower() not in (CONFIG, REPORTS, README.lower(), REQUIREMENTS, CRATE):
        return name
    return f"external/{digest(name)[:12]}/{path.name if stays_inside(path.name) else 'data' + path.suffix[:9]}"


def data_names(config: Mapping[str, Any]) -> list[str]:
    """The files that a resolved config reads."""
    given = (analysis.get(key) for analysis in config["analyses"].values() for key in _DATA_KEYS)
    return list(dict.fromkeys(name for name in given if isinstance(name, str)))


def renamed(config: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A resolved config that reads its files under other names."""
    analyses = {
        title: {
            key: names.get(value, value) if key in _DATA_KEYS and isinstance(value, str) else value
            for key, value in analysis.items()
        }
        for title, analysis in config["analyses"].items()
    }
    return {**config, "analyses": analyses}


def placed_config(config: Mapping[str, Any]) -> bytes:
    """A config file that reads each data file from its place."""
    places = {name: place_of(name) for name in data_names(config)}
    return yaml.safe_dump(renamed(config, places), sort_keys=False, allow_unicode=True).encode()
