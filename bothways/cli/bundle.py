"""`bothways bundle`: one archive from which someone else can verify the report."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from bothways.audit import paths
from bothways.audit.archive import Content, describe_crate, is_bundle, write_archive
from bothways.audit.chain import Chain
from bothways.audit.inputs import differences, resolved
from bothways.cli.bundled_chain import bundled_config, refuse_unfit, tried, with_raw_settled
from bothways.cli.project import Project, check_output, data_in_folder, open_project, project_folder, scratch_folder
from bothways.cli.run_time import estimated_minutes, order_of_size
from bothways.cli.software import software
from bothways.cli.templates import filled, requirements
from bothways.cli.trace import find_snakefile, trace_chain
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


@dataclass(frozen=True)
class ChainOptions:
    wanted: bool = True
    with_raw: bool | None = None
    """None if no option gave the user's word."""
    rebuild: bool = True


def write_bundle(
    folder: Path, config: Path | None, output: Path, packing: Packing, options: ChainOptions, date: str, terms: str
) -> str:
    """Returns what to tell the user."""
    check_output(output, "a bundle", is_bundle)
    home = project_folder(folder)
    own_data = data_in_folder(folder, config) if find_snakefile(home) and options.wanted else {}
    for name in own_data:
        if not (home / name).exists() and not (home / paths.CRATE).exists():
            raise InputError(f"the data file {quoted(name)} is missing. Run `bothways run` first.")
    project = open_project(folder, config)
    if project.extracts:
        raise InputError(f"{quoted(folder)} has extracts but not the data files, so it cannot be bundled again.")
    _refuse_stale(project)
    stated = project.published.manifest
    hashes = {_entry(name): stated["data"][name] for name in project.data}
    with scratch_folder() as scratch:
        chain, minutes = _ready_chain(project, home, own_data, options, scratch) if own_data else (None, None)
        (scratch / "data").mkdir()
        entries: dict[str, Content] = {
            paths.CONFIG: project.config_file or project.config_text(),
            paths.REQUIREMENTS: requirements(stated["versions"]).encode(),
            **_data_entries(project, packing, scratch / "data"),
        }
        if chain:
            entries[paths.CONFIG] = bundled_config(project, home, scratch)
            entries |= {name: home / name for name, file in chain.files.items() if file.packed}
            entries[paths.CHAIN] = f"{chain.model_dump_json(indent=1)}\n".encode()
        entries[paths.README] = _readme(project, packing, chain, minutes, terms).encode()
        for name in (*stated["outputs"], manifest.NAME):
            entries[f"{paths.REPORTS}/{name}"] = project.published.folder / name
        chain_hashes = {name: file.sha256 for name, file in chain.files.items()} if chain else {}
        crate = describe_crate(stated, entries, hashes, chain_hashes, date, terms)
        write_archive(output.resolve(), entries | {paths.CRATE: crate})
    told = [f"Wrote {output}: {counted(len(entries) + 1, 'file')}, SHA-256 {file_digest(output)}.", _TOLD[packing]]
    if chain:
        told.append(f"It holds the code that makes the data: {listing(chain.named('code'), most=None)}.")
    if chain and chain.withheld:
        told.append(f"Withheld, with only a name and a hash in the bundle: {listing(chain.withheld)}.")
    return "\n".join(told)


def _ready_chain(
    project: Project, home: Path, own_data: dict[str, str], options: ChainOptions, scratch: Path
) -> tuple[Chain | None, float | None]:
    """With the minutes that its rebuild took."""
    minutes = None
    try:
        chain = trace_chain(home, own_data, scratch)
        if chain is None:
            return None, None
        refuse_unfit(chain, project, home, scratch)
    except InputError as error:
        raise InputError(
            f"{error}\nTo bundle the report without the steps that made its data, give --without-chain."
        ) from None
    chain = with_raw_settled(chain, home, options.with_raw)
    if options.rebuild:
        chain, minutes = tried(chain, project, home, scratch)
    return chain.model_copy(update={"software": software([home / name for name in chain.named("code")])}), minutes


def _readme(project: Project, packing: Packing, chain: Chain | None, minutes: float | None, terms: str) -> str:
    stated = project.published.manifest
    return filled(
        "replication.md.j2",
        manifest=stated,
        analyses=project.config["analyses"],
        data={name: stated["data"][name] for name in project.data},
        packing=packing,
        extracts={paths.extract_folder(project.config, name): name for name in project.config["analyses"]},
        still_shown=STILL_SHOWN,
        chain=chain,
        chain_time=None if minutes is None else order_of_size(minutes),
        report_time=order_of_size(estimated_minutes(project.published)),
        terms=terms,
    )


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
