"""File names that come from someone else's manifest, config or archive."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

CONFIG, REPORTS, README, REQUIREMENTS = "config.yaml", "reports", "README.md", "requirements.txt"
CRATE = "ro-crate-metadata.json"
CHAIN = "chain.json"
EXTRACTS, EXTRACT = "extracts", "extract.json"
_DATA_KEYS = ("data", "predict")
_TAKEN = (CONFIG, REPORTS, README.lower(), REQUIREMENTS, CRATE)
_FIRST_BUNDLES_PLACE = re.compile(r"external/[0-9a-f]{12}/[^/]+")


def stays_inside(name: str) -> bool:
    """Whether the name, joined to a folder, is a file within that folder on every system."""
    parts = PurePosixPath(name).parts
    return bool(parts) and ".." not in parts and not re.search(r"^/|^[A-Za-z]:|[\\\x00-\x1f]", name)


def places(config: Mapping[str, Any]) -> dict[str, str]:
    """What reports and bundles call each data file. One from outside the project loses its path, which is private."""
    names = data_names(config)
    found = {name: name for name in names if _keeps_its_name(name)}
    for name in names:
        if name in found:
            continue
        path = PurePosixPath(name)
        base = path.name if stays_inside(path.name) else "data" + path.suffix[:9]
        choices = [f"external/{base}", *(f"external/{number + 2}/{base}" for number in range(len(names)))]
        taken = set(map(PurePosixPath, found.values()))
        found[name] = next(choice for choice in choices if PurePosixPath(choice) not in taken)
    return {name: found[name] for name in names}


def _keeps_its_name(name: str) -> bool:
    if not stays_inside(name) or _FIRST_BUNDLES_PLACE.fullmatch(name):
        return False
    return PurePosixPath(name).parts[0].lower() not in _TAKEN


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


def placed(config: Mapping[str, Any]) -> dict[str, Any]:
    return renamed(config, places(config))


def extract_folder(config: Mapping[str, Any], analysis: str) -> str:
    """Where a bundle has an analysis's extract."""
    return f"{EXTRACTS}/{list(config['analyses']).index(analysis) + 1}"
