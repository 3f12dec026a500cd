"""Readies a project's chain for a bundle: it must be whole, up to date, and free of the author's paths."""

import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import typer
import yaml

from bothways.audit import paths
from bothways.audit.chain import Chain, overlaps
from bothways.cli.own_rules import has_digest, pending_outputs, rebuild
from bothways.cli.project import Project
from bothways.cli.rebuild import gives_same_rows, sources
from bothways.errors import InputError, listing, quoted

_RESERVED = (paths.README, paths.REQUIREMENTS, paths.CRATE, paths.CHAIN, paths.REPORTS, paths.EXTRACTS)
_RAW_RISK = "They would be packed whole, and may hold rows and columns that the analyses do not use."


def refuse_unfit(chain: Chain, project: Project, folder: Path, scratch: Path) -> None:
    for name in chain.files:
        if overlaps(name.lower(), [reserved.lower() for reserved in _RESERVED]):
            raise InputError(f"the chain uses {quoted(name)}, a name that a bundle needs for itself. Rename it.")
    texts = {name: folder / name for name in chain.named("code")}
    texts[paths.CONFIG] = bundled_config(project, folder, scratch)
    for name, file in texts.items():
        if path := _private_path(file, folder):
            raise InputError(
                f"{quoted(name)} holds a path of this machine, {quoted(path)}. Use paths from the project's folder."
            )
    if reasons := list(_why_stale(chain, folder, pending_outputs(chain, folder, scratch))):
        raise InputError(f"the data are out of date: {listing(reasons, most=5)}. Run `bothways run` first.")


def bundled_config(project: Project, folder: Path, scratch: Path) -> Path:
    """One that is written anew keeps the settings of the user's rules, which the manifest does not have."""
    if project.config_file:
        return project.config_file
    text = project.config_text()
    own = yaml.safe_load((folder / paths.CONFIG).read_bytes()) if (folder / paths.CONFIG).is_file() else None
    if isinstance(own, dict) and "workflow" in own:
        text += yaml.safe_dump({"workflow": own["workflow"]}, sort_keys=False, allow_unicode=True).encode()
    (scratch / paths.CONFIG).write_bytes(text)
    return scratch / paths.CONFIG


def _private_path(file: Path, folder: Path) -> str | None:
    text = file.read_text("utf-8", "replace")
    for path in (folder.resolve(), Path.home()):
        if path.parent != path and re.search(rf"(?<![\w.}}/]){re.escape(str(path))}\b", text):
            return str(path)
    return None


def _why_stale(chain: Chain, folder: Path, pending: list[str]) -> Iterator[str]:
    """Of the first steps that are due. The later ones only follow."""
    for step in chain.steps:
        if set(step.outputs).isdisjoint(pending):
            continue
        missing = [name for name in step.outputs if not (folder / name).exists()]
        later = [name for name in (*step.outputs, *chain.data) if (folder / name).exists()]
        made = min((folder / name).stat().st_mtime for name in later)
        changed = [name for name in chain.sources_of(step.outputs[0]) if (folder / name).stat().st_mtime > made]
        yield from (f"{quoted(name)} has changed since {quoted(later[0])} was made" for name in changed)
        if not changed and missing:
            yield from (f"{quoted(name)} is missing (`bothways run -- --forceall` makes it)" for name in missing)
        elif not changed:
            yield f"the rule {quoted(step.rule)} or its settings have changed since {quoted(later[0])} was made"
        return


def with_raw_settled(chain: Chain, folder: Path, with_raw: bool | None) -> Chain:
    """`with_raw` is None if no option gave the user's word."""
    names = chain.named("raw", "intermediate")
    lines = [f"  {quoted(name)}: {chain.files[name].role}, {(folder / name).stat().st_size:,} bytes" for name in names]
    listed = "\n".join(["These files led to the data:", *lines])
    if names and with_raw is None:
        if not sys.stdin.isatty():
            raise InputError(
                f"the raw inputs need your word. {listed}\n{_RAW_RISK}\n"
                "Give --with-raw to pack them, or --without-raw to keep only their names and hashes."
            )
        typer.echo(f"{listed}\n{_RAW_RISK} If you say no, the bundle keeps only their names and hashes.")
        with_raw = typer.confirm("Pack them?", default=False)
    elif names and with_raw:
        typer.echo(listed)
    marked = {name: chain.files[name].model_copy(update={"packed": bool(with_raw)}) for name in names}
    return chain.model_copy(update={"files": chain.files | marked})


def tried(chain: Chain, project: Project, folder: Path, scratch: Path) -> tuple[Chain, float]:
    """Rebuilds the data as `verify --rebuild` will. Returns the chain with what that showed, and its minutes."""
    files = sources(chain, folder) | {paths.CONFIG: bundled_config(project, folder, scratch)}
    start = time.monotonic()
    try:
        rebuilt = rebuild(chain, files, scratch, cores=1)
    except InputError as error:
        raise InputError(
            f"in a folder with only the chain's files, {error}\nIf a script reads or imports a file of the project, "
            "name that as an input of its rule. If the steps cannot run here, give --no-rebuild."
        ) from None
    minutes = (time.monotonic() - start) / 60
    stated = project.published.manifest["data"]
    made = {place: rebuilt / name for name, place in chain.data.items()}
    differing = [name for name, place in chain.data.items() if not has_digest(made[place], stated[place])]
    if differing and not gives_same_rows(project, made, scratch):
        raise InputError(
            f"{listing(map(quoted, chain.sources_of(differing[0])))} no longer give {quoted(differing[0])}. "
            "One of them or a setting in the config has changed, or it was edited, or a step draws random numbers "
            "without a seed. Run `bothways run -- --forceall` first."
        )
    unrepeated = {
        name: chain.files[name].model_copy(update={"repeats": False})
        for name in chain.named("intermediate")
        if not has_digest(rebuilt / name, chain.files[name].sha256)
    }
    return chain.model_copy(update={"files": chain.files | unrepeated}), minutes
