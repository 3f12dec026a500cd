"""`bothways bundle`: one archive from which someone else can verify the report."""

from pathlib import Path

from bothways.audit import manifest, paths
from bothways.audit.archive import Content, write_archive
from bothways.audit.crate import describe_crate, is_bundle
from bothways.audit.inputs import differences, resolved
from bothways.commands.outputs import check_output
from bothways.commands.project import Project, open_project
from bothways.commands.templates import filled, requirements
from bothways.errors import InputError, counted, listing, quoted
from bothways.serial import file_digest

STILL_SHOWN = (
    "The report itself still shows much about the data: figures with single observations as points, column names, "
    "counts, ranges and means, the labels of factors and groups, the rows predicted for, and any value that a "
    "warning quotes. Anyone who can guess a data file can confirm it by its hash. Read the report before you share it."
)


def write_bundle(folder: Path, config: Path | None, output: Path, with_data: bool, date: str, terms: str) -> str:
    """Returns what to tell the user."""
    check_output(output, "a bundle", is_bundle)
    project = open_project(folder, config)
    _refuse_stale(project)
    stated = project.published.manifest
    hashes = {name: stated["data"][name] for name in project.data}
    readme = filled("replication.md.j2", manifest=stated, data=hashes, with_data=with_data, still_shown=STILL_SHOWN)
    entries: dict[str, Content] = {
        paths.CONFIG: project.config_file or project.config_text(),
        paths.README: readme.encode(),
        paths.REQUIREMENTS: requirements(stated["versions"]).encode(),
        **{f"{paths.REPORTS}/{name}": project.published.folder / name for name in (*stated["outputs"], manifest.NAME)},
        **{_entry(name): path for name, path in project.data.items() if with_data},
    }
    crate = describe_crate(stated, entries, {_entry(place): found for place, found in hashes.items()}, date, terms)
    write_archive(output.resolve(), entries | {paths.CRATE: crate})
    written = f"Wrote {output}: {counted(len(entries) + 1, 'file')}, SHA-256 {file_digest(output)}."
    return written if with_data else f"{written}\nThe data are left out. {STILL_SHOWN}"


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
