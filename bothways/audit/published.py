"""A folder of reports, read back. Nothing in it is trusted."""

import csv
import io
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bothways.audit.migration import upgraded
from bothways.audit.paths import REPORTS, placed, places, stays_inside
from bothways.errors import InputError, quoted
from bothways.results import manifest
from bothways.results.manifest import CONFIG_VERSION
from bothways.results.tables import COLUMNS, KEY_COLUMNS, TABLES, record_name
from bothways.serial import file_digest

Row = dict[str, str]
Key = tuple[tuple[str, str], ...]
Tables = dict[str, dict[Key, Row]]
_MOST_CHAINS = 10_000  # far more than any sampler runs


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)


class _Fit(_Part):
    status: str
    notes: list[str]
    sampler: dict[str, Any] = {}


class _Analysis(_Part):
    notes: list[str]
    fits: dict[str, _Fit]


class _Config(_Part):
    seed: int = Field(ge=0)
    level: float = Field(gt=0, lt=1)
    analyses: dict[str, dict[str, Any]]


class _Manifest(_Part):
    """What every release may rely on in formats 1 and 2. Later releases may add to it."""

    config_version: int = 1
    config: _Config
    data: dict[str, str]
    code: str
    versions: dict[str, str]
    machine: dict[str, str] = {}
    analyses: dict[str, _Analysis]
    outputs: dict[str, str]


@dataclass(frozen=True)
class Published:
    folder: Path
    manifest: dict[str, Any]
    """With its config in today's words."""

    @property
    def has_old_config(self) -> bool:
        return bool(self.manifest.get("config_version", 1) < CONFIG_VERSION)

    @property
    def release(self) -> str:
        """Of bothways, by the manifest's word."""
        return str(self.manifest["versions"].get("bothways", "unknown"))

    @property
    def chains(self) -> dict[tuple[str, str], int]:
        """By analysis and sampled fit."""
        return {
            (name, label): count
            for name, analysis in self.manifest["analyses"].items()
            for label, fit in analysis["fits"].items()
            if isinstance(count := fit.get("sampler", {}).get("chains"), int) and count < _MOST_CHAINS
        }

    def contents(self, names: Sequence[str]) -> dict[str, bytes]:
        """Of those that are there."""
        return {name: content for name in names if (content := self.content(name)) is not None}

    def content(self, name: str) -> bytes | None:
        path = self.folder / name
        return path.read_bytes() if path.is_file() else None

    @cached_property
    def tables(self) -> Tables:
        contents = {name: self.content(name) or b"" for name in self.table_names}
        return parse_tables(dict.fromkeys(TABLES, b"") | contents)

    @property
    def table_names(self) -> list[str]:
        """A simulation.csv that the manifest does not list is the user's own."""
        return [name for name in TABLES if name in COLUMNS or name in self.manifest["outputs"]]

    def record(self, analysis: str) -> Any:
        """What the analysis's JSON file holds. None if there is none, as in format 1."""
        name = record_name(analysis)
        if name not in self.manifest["outputs"] or (content := self.content(name)) is None:
            return None
        try:
            return json.loads(content, parse_constant=str)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not valid JSON ({error}). Get a fresh copy.") from None

    def missing(self) -> list[str]:
        return [name for name in self.manifest["outputs"] if not (self.folder / name).is_file()]

    def edited(self) -> list[str]:
        """Files that are not what the manifest says. A careful forger leaves none."""
        listed, missing = self.manifest["outputs"], self.missing()
        return [name for name in listed if name not in missing and file_digest(self.folder / name) != listed[name]]

    def unlisted(self) -> list[str]:
        found = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*") if path.is_file())
        return sorted(set(found) - {*self.manifest["outputs"], manifest.NAME})


def open_reports(folder: Path) -> Published:
    """`folder` is a folder of reports, or a project that has one."""
    folder = folder / REPORTS if (folder / REPORTS / manifest.NAME).is_file() else folder
    path = folder / manifest.NAME
    if not path.is_file():
        raise InputError(
            f"there is no report in {quoted(folder)}: {manifest.NAME} is missing. `bothways run` writes one."
        )
    try:
        found = json.loads(path.read_bytes())
        json.dumps(found, ensure_ascii=False).encode()  # JSON can spell halves of characters, which cannot be printed
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Get a fresh copy.") from None
    _check(found, path)
    published = Published(folder, found)
    return Published(folder, _upgraded_manifest(found)) if published.has_old_config else published


def _upgraded_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    names = places(stored["config"])
    data = {names.get(name, name): digest for name, digest in stored["data"].items()}
    return stored | {"config": placed(upgraded(stored["config"])), "data": data}


def _check(found: Any, path: Path) -> None:
    if not isinstance(found, dict) or found.get("generator") != manifest.GENERATOR:
        raise InputError(f"bothways did not write {path}. Name a folder of its reports.")
    if found.get("format_version") not in range(1, manifest.FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format_version {quoted(found.get('format_version'))}, and this release reads up to "
            f"{manifest.FORMAT_VERSION}. Use a newer bothways."
        )
    try:
        _Manifest.model_validate(found)
    except ValidationError as error:
        first = error.errors()[0]
        place = quoted(".".join(map(str, first["loc"])))
        raise InputError(f"{path} is damaged at {place} ({first['msg']}). Get a fresh copy.") from None
    if found.get("config_version", 1) > CONFIG_VERSION:
        raise InputError(f"{path} holds a config of a later version than this release reads. Use a newer bothways.")
    for name in found["outputs"]:
        if not stays_inside(name):
            raise InputError(f"{path} lists {quoted(name)}, which is outside its folder. Get a fresh copy.")


def parse_tables(files: Mapping[str, bytes]) -> Tables:
    return {name: _rows(name, content) for name, content in files.items()}


def _rows(name: str, content: bytes) -> dict[Key, Row]:
    """A repeated row or column, or a cell too many, is kept, so that it shows as extra."""
    try:
        header, *lines = list(csv.reader(io.StringIO(content.decode("utf-8-sig", "replace"), newline=""))) or [[]]
    except csv.Error as error:
        raise InputError(f"{name} is not a CSV file ({error}). Get a fresh copy.") from None
    rows: dict[Key, Row] = {}
    seen = Counter[Key]()
    for cells in filter(None, lines):
        row: Row = {}
        for index, cell in enumerate(cells):
            named = index < len(header) and header[index] not in row
            row[header[index] if named else f"column {index + 1}"] = cell
        key = tuple((column, row[column]) for column in KEY_COLUMNS if row.get(column))
        seen[key] += 1
        rows[key if seen[key] == 1 else (*key, ("copy", str(seen[key])))] = row
    return rows
