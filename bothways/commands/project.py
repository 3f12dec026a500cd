"""Finds a report, its config and its data, in a folder or a bundle."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bothways.audit import paths
from bothways.audit.archive import unpack
from bothways.audit.crate import BUNDLE_FORMAT
from bothways.audit.published import Published, open_reports
from bothways.config.loading import load_config, validate_config
from bothways.config.schema import Config
from bothways.errors import InputError, located, quoted
from bothways.serial import file_digest


@dataclass(frozen=True)
class Project:
    published: Published
    config: dict[str, Any]
    """Resolved, with the published seed and the published names for its files."""
    data: dict[str, Path]
    """Where each of those files is."""
    config_file: Path | None
    notes: tuple[str, ...] = ()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="bothways-") as folder:
        yield Path(folder).resolve()


def as_folder(target: Path, scratch: Path) -> Path:
    """A bundle is unpacked into `scratch`."""
    if target.is_dir():
        return target
    if not target.is_file():
        raise InputError(f"there is no folder or bundle {quoted(target)}.")
    unpack(target, scratch)
    try:
        crate = json.loads((scratch / paths.CRATE).read_bytes())
        version = next(entity["version"] for entity in crate["@graph"] if entity["@id"] == "./")
    except (OSError, ValueError, LookupError, TypeError, StopIteration, RecursionError):
        raise InputError(f"{quoted(target)} has no readable {paths.CRATE}. `bothways bundle` writes bundles.") from None
    if version not in range(1, BUNDLE_FORMAT + 1):
        raise InputError(f"{quoted(target)} is a bundle of version {quoted(version)}. Use a newer bothways.")
    return scratch


def open_project(
    folder: Path, config_file: Path | None, supplied: Sequence[Path] = (), sealed: bool = False
) -> Project:
    """A `sealed` project is a bundle's: it can name only its own files, and those that the user supplies."""
    published = open_reports(folder)
    if published.folder == folder and folder.resolve().name == paths.REPORTS and not sealed:
        folder = folder.resolve().parent
    config_file = config_file or (folder / paths.CONFIG if (folder / paths.CONFIG).is_file() else None)
    stated, notes = published.manifest["config"], []
    given = _config(config_file, stated).model_dump(mode="json", exclude_none=True)
    if config_file is None:
        notes.append(f"There is no {paths.CONFIG}, so the manifest's own config was used.")
    if given["seed"] != stated["seed"]:
        notes.append(f"The config has seed {given['seed']}. The report has seed {stated['seed']}, which was used.")
    # A bundle's config names a file from outside the project by its place inside.
    originals = {paths.place_of(name): name for name in published.manifest["data"]}
    base = config_file.parent if config_file and not sealed else folder
    data = {}
    for name in paths.data_names(given):
        original = originals.get(name, name)
        own = base / (paths.place_of(original) if sealed else name)
        data[original] = own if own.is_file() else _supplied(original, published, supplied)
    resolved = paths.renamed(given, originals) | {"seed": stated["seed"]}
    return Project(published, resolved, data, config_file, tuple(notes))


def _config(config_file: Path | None, stated: Any) -> Config:
    if config_file is not None:
        return load_config(config_file)
    with located("the manifest's config"):
        return validate_config(stated)


def _supplied(name: str, published: Published, supplied: Sequence[Path]) -> Path:
    """By its hash; failing that by its name, so that the verdict can say that the data differ."""
    wanted = published.manifest["data"].get(name)
    files = [file for path in supplied for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    files = [file for file in files if file.is_file()]
    namesakes = [file for file in files if file.name == Path(name).name]
    found = next((file for file in (*namesakes, *files) if file_digest(file) == wanted), None)
    if found is None and not namesakes:
        known = f" Its SHA-256 is {quoted(wanted)}." if wanted else ""
        raise InputError(
            f"the data file {quoted(name)} is not here.{known} Give it with `bothways verify --data PATH`."
        )
    return found or namesakes[0]
