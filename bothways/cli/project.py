"""Finds a report, its config and its data, in a folder or a bundle; and writes the files that the user names."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from bothways.audit import paths
from bothways.audit.archive import BUNDLE_FORMAT, unpack
from bothways.audit.inputs import resolved
from bothways.audit.migration import upgraded
from bothways.audit.published import Published, open_reports
from bothways.config.by import expanded, levels_in
from bothways.config.loading import load_config, read_yaml, validate_config
from bothways.errors import InputError, located, quoted
from bothways.serial import file_digest, write_bytes

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


@dataclass(frozen=True)
class Project:
    published: Published
    config: dict[str, Any]
    """Resolved, with the published seed and the published names for its files."""
    data: dict[str, Path]
    """Where each of those files is. Empty if extracts stand in for them."""
    config_file: Path | None
    """The author's own, if it makes this report as it stands, in any folder that has the data."""
    notes: tuple[str, ...] = ()
    extracts: Path | None = None
    """The unpacked bundle whose extracts are to be used."""
    given_seed: int | None = None
    """The config file's own. None if there is no such file."""

    def config_text(self) -> bytes:
        return yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True).encode()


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


def project_folder(folder: Path) -> Path:
    """The user may name a project by its reports/."""
    is_reports = folder.resolve().name == paths.REPORTS and open_reports(folder).folder == folder
    return folder.resolve().parent if is_reports else folder


def open_project(
    folder: Path, config_file: Path | None, supplied: Sequence[Path] = (), sealed: bool = False
) -> Project:
    """A `sealed` project is a bundle's: it can name only its own files, and those that the user supplies."""
    published = open_reports(folder)
    folder = folder if sealed else project_folder(folder)
    config_file = config_file or _own_config(folder)
    stated = published.manifest["config"]
    notes: list[str] = []
    given = _config(config_file, published)
    seed = given["seed"] if config_file else None
    places = paths.places(given)
    config = paths.renamed(given, places) | {"seed": stated["seed"]}
    base = config_file.parent if config_file and not sealed else folder
    own = {place: base / (place if sealed and not paths.stays_inside(name) else name) for name, place in places.items()}
    if not all(map(Path.is_file, own.values())) and _has_extracts(folder, config, published):
        if not supplied:
            return Project(published, config, {}, None, tuple(notes), extracts=folder.resolve(), given_seed=seed)
        notes.append("The files given with --data were used. The bundle's extracts were neither used nor checked.")
    data = {place: path if path.is_file() else _supplied(place, published, supplied) for place, path in own.items()}
    return Project(published, config, data, config_file if config == given else None, tuple(notes), given_seed=seed)


def data_in_folder(folder: Path, config_file: Path | None) -> dict[str, str]:
    """The data files' paths from the project's folder, with their published names. They need not exist."""
    home = project_folder(folder)
    config_file = config_file or _own_config(home)
    base = config_file.parent if config_file else home
    found = {}
    for name, place in paths.places(_config(config_file, open_reports(folder))).items():
        path = Path(os.path.relpath(base.resolve() / name, home.resolve())).as_posix()
        if paths.stays_inside(path):
            found[path] = place
    return found


def _own_config(folder: Path) -> Path | None:
    return folder / paths.CONFIG if (folder / paths.CONFIG).is_file() else None


def _has_extracts(folder: Path, config: dict[str, Any], published: Published) -> bool:
    extracts = (folder / paths.extract_folder(config, name) / paths.EXTRACT for name in config["analyses"])
    return all(map(Path.is_file, extracts)) and set(paths.data_names(config)) <= set(published.manifest["data"])


def _config(config_file: Path | None, published: Published) -> dict[str, Any]:
    stated = published.manifest["config"]
    if config_file is None:
        with located("the manifest's config"):
            return validate_config(stated).model_dump(mode="json", exclude_none=True)
    if published.has_old_config:  # the file is as old as the report, unless its author has upgraded it since
        with suppress(InputError):
            as_meant = validate_config(upgraded(read_yaml(config_file))).model_dump(mode="json", exclude_none=True)
            if paths.placed(as_meant)["analyses"] == resolved(stated)["analyses"]:
                return as_meant
    config = load_config(config_file)
    if any(analysis.by for analysis in config.analyses.values()):  # a recomputation finds the levels afresh
        with located("the manifest's config"):
            levels = levels_in(validate_config(stated))
        config = expanded(config, levels)
    return config.model_dump(mode="json", exclude_none=True)


def _supplied(name: str, published: Published, supplied: Sequence[Path]) -> Path:
    """By its hash; failing that by its name, so that the verdict can say that the data differ."""
    wanted = published.manifest["data"].get(name)
    if wanted is None and name in paths.data_names(published.manifest["config"]):
        raise InputError(
            "this report was made in Python from a data frame, so there is no file to recompute it from. "
            "Save the data, give `bothways.fit` the path, and write the report again."
        )
    files = files_in(supplied)
    namesakes = [file for file in files if file.name == Path(name).name]
    found = next((file for file in (*namesakes, *files) if file_digest(file) == wanted), None)
    if found is None and not namesakes:
        known = f" Its SHA-256 is {quoted(wanted)}." if wanted else ""
        raise InputError(
            f"the data file {quoted(name)} is not here.{known} Give it with `bothways verify --data PATH`, "
            "or add --rebuild if the project's own rules make it."
        )
    return found or namesakes[0]


def files_in(supplied: Sequence[Path]) -> list[Path]:
    found = (file for path in supplied for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [file for file in found if file.is_file()]


def check_output(path: Path, kind: str, is_own: Callable[[Path], bool]) -> None:
    """Only an empty file is replaced, or an earlier output: `is_own` says whether bothways wrote this `kind`."""
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_own(path))):
        raise InputError(f"{quoted(path)} exists and is not {kind} that bothways wrote. Choose another name.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{quoted(path)} cannot be written: {quoted(folder)} is not a writable folder.")


def is_stream(path: Path) -> bool:
    """Whether text is added to it: a pipe, a terminal, wherever /dev/stdout leads, or GitHub's summary of a step."""
    if path.is_fifo() or path.is_char_device():
        return True
    is_descriptor = path.parent in _DESCRIPTOR_FOLDERS and path.is_file()
    return is_descriptor or path == Path(os.environ.get("GITHUB_STEP_SUMMARY", os.devnull))


def write_text(path: Path, text: str) -> None:
    if is_stream(path):
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
    else:
        write_bytes(path.resolve(), text.encode())
