"""The first link of `verify`: do the data follow from the raw inputs? Only `--rebuild` runs any code to find out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bothways.audit import paths
from bothways.audit.chain import Chain, recorded_chain
from bothways.audit.outcome import Link, Outcome, State
from bothways.audit.published import open_reports
from bothways.cli.own_rules import has_digest, rebuild
from bothways.cli.project import Project, data_in_folder, files_in, open_project, project_folder
from bothways.cli.trace import find_snakefile, trace_chain
from bothways.errors import InputError, counted, listing, quoted

_HOW = "--rebuild runs that code in a scratch copy, with your rights, so read it first."


@dataclass(frozen=True)
class FirstLink:
    project: Project
    link: Link | None = None
    """None if there is no chain."""
    problems: Sequence[str] = ()
    checked_extracts: bool = False
    """Whether every extract was compared with rebuilt data."""

    other_bytes: Sequence[str] = ()
    """What --strict fails for: rebuilt files that differ only where no analysis reads."""

    def added_to(self, outcome: Outcome, strict: bool) -> Outcome:
        if self.link is None:
            return outcome
        if strict and self.other_bytes:
            link = replace(self.link, state=State.BROKEN)
            return replace(outcome, raw_to_data=link, problems=[*self.other_bytes, *outcome.problems])
        return replace(outcome, raw_to_data=self.link, problems=[*self.problems, *outcome.problems])


def open_without_rebuilding(folder: Path, config: Path | None, supplied: Sequence[Path], sealed: bool) -> FirstLink:
    project = open_project(folder, config, supplied, sealed)
    chain = recorded_chain(folder)
    if chain is None:
        snakefile = None if sealed else find_snakefile(project_folder(folder))
        if snakefile is None:
            return FirstLink(project)
        return FirstLink(project, Link(State.UNCHECKED, f"The project's {snakefile} may make the data. {_HOW}"))
    if damage := list(chain.damage(folder)):
        return FirstLink(project, Link(State.BROKEN, "The chain's files are not those that were bundled."), damage)
    detail = f"The chain's files have the hashes that the bundle lists, but its code was not run. {_HOW}"
    if withheld := _absent_raw(chain, folder):
        detail += f" The author withheld {listing(withheld)}, which it needs with --data."
    return FirstLink(project, Link(State.UNCHECKED, detail))


def open_and_rebuild(
    folder: Path, config: Path | None, supplied: Sequence[Path], sealed: bool, scratch: Path, cores: int
) -> FirstLink:
    home = folder if sealed else project_folder(folder)
    hashes = open_reports(folder).manifest["data"]
    recorded = recorded_chain(home)
    chain = recorded
    if recorded is None and not sealed:
        chain = trace_chain(home, data_in_folder(folder, config), scratch)
    if chain is None:
        detail = "No rule makes the data, so there was nothing to rebuild. They were taken as given."
        return FirstLink(open_project(folder, config, supplied, sealed), Link(State.UNCHECKED, detail))
    damage = list(recorded.damage(home)) if recorded else []
    try:
        rebuilt = rebuild(chain, sources(chain, home, supplied), scratch, cores)
    except InputError as error:
        raise InputError(" ".join(["the data cannot be rebuilt:", *damage, str(error)])) from None
    made = {place: rebuilt / name for name, place in chain.data.items()}
    project = _opened(folder, config, supplied, sealed, list(made.values()), hashes)
    differing = [name for name, place in chain.data.items() if not has_digest(made[place], hashes.get(place))]
    same_rows = bool(project.extracts or differing) and gives_same_rows(project, made, scratch)
    problems = damage
    if differing and not same_rows:
        problems += [_difference(chain, name) for name in differing]
    elif project.extracts and not same_rows:
        problems.append(f"The files in {paths.EXTRACTS}/ do not hold the rows of the rebuilt {listing(chain.data)}.")
    if recorded and not damage:
        problems += _intermediate_problems(recorded, rebuilt)
    ran = f"{counted(len(chain.steps), 'step')} of the {chain.snakefile}"
    done = f"{listing(chain.data)} {'was' if len(made) == 1 else 'were'}"
    done += f" rebuilt from {listing(chain.named('raw')) or 'code'} alone, by {ran}"
    if problems:
        return FirstLink(project, Link(State.BROKEN, f"{done}. See the problems."), problems)
    found = "The bytes differ, but not the rows and columns used." if differing else "The bytes are the same."
    if given := [name for name in hashes if name not in made]:
        found += f" No rule makes {listing(given)}: taken as given."
    other_bytes = [_difference(chain, name) for name in differing]
    link = Link(State.HOLDS, f"{done}. {found}")
    return FirstLink(project, link, checked_extracts=not given, other_bytes=other_bytes)


def sources(chain: Chain, folder: Path, supplied: Sequence[Path] = ()) -> dict[str, Path]:
    """All that a rebuild starts from: never a file that a step makes."""
    found = {name: folder / name for name in chain.named("code", "raw") if name not in chain.data}
    for name, path in found.items():
        if path.is_file():
            continue
        wanted = chain.files[name].sha256
        given = next((file for file in files_in(supplied) if has_digest(file, wanted)), None)
        if given is None:
            raise InputError(f"{quoted(name)} is needed. Give the file with SHA-256 {quoted(wanted)} by --data PATH.")
        found[name] = given
    if (folder / paths.CONFIG).is_file():
        found[paths.CONFIG] = folder / paths.CONFIG
    return found


def gives_same_rows(project: Project, made: dict[str, Path], scratch: Path) -> bool:
    """Whether the analyses would read from these files what they read for the report."""
    from bothways.cli.extracts import is_same_extract, write_extracts  # its libraries are slow to import

    stated = project.published.manifest["data"]
    if not all(has_digest(path, stated.get(name)) for name, path in project.data.items()):
        return False
    if not made.keys() <= stated.keys():
        return False
    data = project.data | made
    analyses = project.config["analyses"]
    affected = [name for name in analyses if set(paths.data_names({"analyses": {name: analyses[name]}})) <= set(data)]
    theirs, ours = project.extracts or scratch / "their-rows", scratch / "our-rows"
    ours.mkdir()
    try:
        write_extracts(replace(project, data=data), ours, affected)
        if not project.extracts:
            theirs.mkdir()
            write_extracts(project, theirs, affected)
    except InputError:
        return False
    folders = [paths.extract_folder(project.config, name) for name in affected]
    covered = paths.data_names({"analyses": {name: analyses[name] for name in affected}})
    changed = [name for name, path in data.items() if not has_digest(path, stated[name])]
    return set(changed) <= set(covered) and all(is_same_extract(theirs / own, ours / own) for own in folders)


def _opened(
    folder: Path,
    config: Path | None,
    supplied: Sequence[Path],
    sealed: bool,
    made: list[Path],
    hashes: dict[str, str],
) -> Project:
    """The rebuilt files stand in for absent ones. A bundle's extracts are kept, so that they are checked too."""
    has_data = any(has_digest(file, wanted) for file in files_in(supplied) for wanted in hashes.values())
    has_extracts = (folder / paths.EXTRACTS / "1" / paths.EXTRACT).is_file()
    return open_project(folder, config, [] if has_extracts and not has_data else [*supplied, *made], sealed)


def _absent_raw(chain: Chain, folder: Path) -> list[str]:
    return [name for name in chain.named("raw") if not (folder / name).is_file()]


def _difference(chain: Chain, name: str) -> str:
    return (
        f"The rebuilt {name} is not the one that the report used. It is made from "
        f"{listing(chain.sources_of(name))}: one of these or a setting in {paths.CONFIG} has changed since, "
        f"or {name} was edited."
    )


def _intermediate_problems(chain: Chain, rebuilt: Path) -> Iterator[str]:
    for name in chain.named("intermediate"):
        if chain.files[name].repeats and not has_digest(rebuilt / name, chain.files[name].sha256):
            yield f"The rebuilt {name} is not the bundle's. It is made from {listing(chain.sources_of(name))}."
