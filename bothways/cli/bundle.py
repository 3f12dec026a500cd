"""`bothways bundle`: one archive from which someone else can verify the report."""

from enum import StrEnum
from pathlib import Path

from bothways.audit import paths
from bothways.audit.archive import Content, describe_crate, is_bundle, write_archive
from bothways.audit.inputs import differences, resolved
from bothways.cli.project import Project, check_output, open_project, scratch_folder
from bothways.cli.templates import filled, requirements
from bothways.errors import InputError, counted, listing, quoted
from bothways.pipeline.fingerprints import code_digest
from bothways.results import manifest
from bothways.serial import file_digest

STILL_SHOWN = (
    "The report itself still shows much about the data: figures with single observations as points, column names, "
    "counts, ranges and means, the labels of factors and groups, the rows predicted for, and any value that a "
    "warning quotes. Its files in analyses/ have those points as numbers, and how well each row is predicted. "
    "Anyone who can guess a data file can confirm it by its hash. Read the report before you share it."
)


class Packing(StrEnum):
    """How much of the data a bundle holds."""

    EXTRACTS = "extracts"
    WHOLE_FILES = "whole files"
    NOTHING = "nothing"


_TOLD = {
    Packing.EXTRACTS: "Of the data, it holds the rows and columns that the analyses use.",
    Packing.WHOLE_FILES: "It holds the data files as they are, with all their rows, columns and sheets.",
    Packing.NOTHING: f"The data are left out. {STILL_SHOWN}",
}


def write_bundle(folder: Path, config: Path | None, output: Path, packing: Packing, date: str, terms: str) -> str:
    """Returns what to tell the user."""
    check_output(output, "a bundle", is_bundle)
    project = open_project(folder, config)
    if project.extracts:
        raise InputError(f"{quoted(folder)} has extracts but not the data files, so it cannot be bundled again.")
    _refuse_stale(project)
    stated = project.published.manifest
    hashes = {name: stated["data"][name] for name in project.data}
    extracts = {paths.extract_folder(project.config, name): name for name in project.config["analyses"]}
    readme = filled(
        "replication.md.j2", manifest=stated, data=hashes, packing=packing, extracts=extracts, still_shown=STILL_SHOWN
    )
    with scratch_folder() as scratch:
        entries: dict[str, Content] = {
            paths.CONFIG: project.config_file or project.config_text(),
            paths.README: readme.encode(),
            paths.REQUIREMENTS: requirements(stated["versions"]).encode(),
            **_data_entries(project, packing, scratch),
        }
        for name in (*stated["outputs"], manifest.NAME):
            entries[f"{paths.REPORTS}/{name}"] = project.published.folder / name
        crate = describe_crate(stated, entries, {_entry(name): found for name, found in hashes.items()}, date, terms)
        write_archive(output.resolve(), entries | {paths.CRATE: crate})
    return f"Wrote {output}: {counted(len(entries) + 1, 'file')}, SHA-256 {file_digest(output)}.\n{_TOLD[packing]}"


def _data_entries(project: Project, packing: Packing, scratch: Path) -> dict[str, Path]:
    if packing is Packing.NOTHING:
        return {}
    if packing is Packing.WHOLE_FILES:
        return {_entry(name): path for name, path in project.data.items()}
    if project.published.manifest["code"] != code_digest():
        raise InputError(
            "another release made this report, and may have read the data differently. "
            "Run `bothways run` first, or pack the data files as they are with --whole-files."
        )
    from bothways.cli.extracts import write_extracts  # its libraries are slow to import

    return write_extracts(project, scratch)


def _entry(place: str) -> str:
    return Path(place).as_posix()  # ./a.csv and a.csv are one file


def _refuse_stale(project: Project) -> None:
    """A bundle that could not pass `verify` helps nobody."""
    published = project.published
    reasons = [
        *(f"{name} is missing" for name in published.missing()),
        *(f"{name} was edited" for name in published.edited()),
        *(
            f"{quoted(name)} has changed"
            for name, path in project.data.items()
            if file_digest(path) != published.manifest["data"].get(name)
        ),
        *(
            f"the config differs at {found}"
            for found in differences(resolved(published.manifest["config"]), project.config)
        ),
    ]
    if reasons:
        raise InputError(f"the report is out of date: {listing(reasons, most=5)}. Run `bothways run` first.")
