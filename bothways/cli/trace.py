"""Finds the chain of a project's folder, by a dry run of its Snakefile."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bothways.audit import paths
from bothways.audit.chain import Chain, ChainFile, Role, Step, overlaps
from bothways.cli.own_rules import account, call_snakemake
from bothways.cli.run import SNAKEFILES
from bothways.errors import InputError, quoted
from bothways.serial import file_digest

_TRACER, _TRACER_RULE = ".bothways-trace.smk", "bothways_trace"
# Not .ipynb, which keeps its outputs and so may hold data: it counts as code only under `notebook:`.
_CODE_SUFFIXES = (".py", ".r", ".rmd", ".qmd", ".jl", ".sh", ".bash", ".do", ".sas", ".sps", ".awk", ".pl", ".smk")
_OUR_FOLDERS = (".snakemake", "results", "logs", paths.REPORTS)

Job = dict[str, Any]


def find_snakefile(folder: Path) -> str | None:
    """The user's own. A copy of the packaged one makes no data. This only reads the file."""
    for name in SNAKEFILES:
        if (folder / name).is_file():
            return None if b"from bothways.pipeline" in (folder / name).read_bytes() else name
    return None


def trace_chain(folder: Path, data: Mapping[str, str], scratch: Path) -> Chain | None:
    """`data` has the data files' published names, by their paths. None if no rule makes any of them."""
    snakefile = find_snakefile(folder)
    if snakefile is None:
        return None
    mirror = scratch / "mirror"
    _mirror(folder.resolve(), mirror, snakefile)
    parsed, *jobs = _dry_run(mirror, snakefile, list(data), scratch)
    made = [output for job in jobs for output in job["outputs"]]
    for name in (name for job in jobs for name in job["declared"] if name not in made):
        # Snakemake takes a file as given if its rule lacks an input. Asked for the file itself, it names that input.
        done = call_snakemake(mirror, ["--snakefile", snakefile, "--dry-run", "--forceall", "--", name], scratch)
        raise InputError(f"{quoted(name)} cannot be made again:{account(done, mirror)}")
    roots = (mirror, folder.resolve())
    steps = _in_order([_step(job, roots) for job in jobs if job["name"] != _TRACER_RULE])
    if not steps:
        return None
    made = [output for step in steps for output in step.outputs]
    roles: dict[str, Role] = {}
    for name in _within(parsed["opened"], [mirror]):
        if not overlaps(name, [*_OUR_FOLDERS, *data]) and not name.endswith(".pyc"):
            roles[name] = "code" if _is_code(name) else "raw"
    roles |= dict.fromkeys(_files(folder, (name for step in steps for name in step.inputs)), "raw")
    roles |= dict.fromkeys(_within(parsed["sources"], roots), "code")
    roles |= dict.fromkeys((name for step in steps for name in step.code), "code")
    roles |= {name: "intermediate" for name in roles if overlaps(name, made)}
    made_data = {name: place for name, place in data.items() if overlaps(name, made)}
    files = {
        name: ChainFile(role=roles[name], sha256=file_digest(folder / name))
        for name in sorted(roles)
        if name not in (paths.CONFIG, *made_data) and (folder / name).is_file()
    }
    return Chain(snakefile=snakefile, steps=steps, data=made_data, files=files)


def _mirror(folder: Path, mirror: Path, snakefile: str) -> None:
    """Links to the project's files, so that the tracer can stand beside the Snakefile without a write there."""
    home = Path(snakefile).parent
    (mirror / home).mkdir(parents=True)
    for part in {Path(), home}:
        for path in (folder / part).iterdir():
            if path.name != ".snakemake" and not (mirror / part / path.name).exists():
                (mirror / part / path.name).symlink_to(path)
    shutil.copyfile(Path(__file__).with_suffix(".smk"), mirror / home / _TRACER)


def _dry_run(mirror: Path, snakefile: str, data: Sequence[str], scratch: Path) -> list[Job]:
    record = scratch / "trace.jsonl"
    request = {"snakefile": Path(snakefile).name, "data": data, "record": str(record)}
    arguments = ["--snakefile", str(Path(snakefile).with_name(_TRACER)), "--dry-run", "--forceall", _TRACER_RULE]
    done = call_snakemake(mirror, arguments, scratch, {"BOTHWAYS_TRACE": json.dumps(request)})
    if done.returncode:
        raise InputError(f"{quoted(snakefile)} cannot make the data:{account(done, mirror)}")
    return [json.loads(line) for line in record.read_text(encoding="utf-8").splitlines()]


def _step(job: Job, roots: Sequence[Path]) -> Step:
    inputs = [_own(name, job, roots) for name in job["inputs"]]
    outputs = [_own(name, job, roots) for name in job["outputs"]]
    named = [re.sub(r"\{wildcards\.(\w+)\}", lambda found: job["wildcards"][found[1]], name) for name in job["named"]]
    in_command = filter(_is_code, re.split(r"""[\s'";|&<>()=]+""", job["command"]))
    code = [*_within([*named, *in_command], roots), *filter(_is_code, inputs)]
    return Step(
        rule=job["name"],
        code=sorted(set(code) - set(outputs)),
        inputs=[name for name in inputs if name not in code],
        outputs=outputs,
    )


def _own(name: str, job: Job, roots: Sequence[Path]) -> str:
    inside = _relative(name, roots)
    if inside is None:
        raise InputError(
            f"the rule {quoted(job['name'])} uses {quoted(name)}, which is outside the project's folder. "
            "Put the file, or a link to it, in that folder, and name it by its path from there."
        )
    return inside


def _relative(name: str, roots: Sequence[Path]) -> str | None:
    """By the name alone, as a link in the project is one of its files wherever it leads."""
    path = Path(os.path.normpath(roots[0] / name))
    for root in roots:
        if path.is_relative_to(root) and paths.stays_inside(path.relative_to(root).as_posix()):
            return path.relative_to(root).as_posix()
    return None


def _within(names: Iterable[str], roots: Sequence[Path]) -> Iterator[str]:
    """Those that are files of the project's. An installed bothways may lie in its folder too."""
    for name in names:
        inside = _relative(name, roots)
        if inside and (roots[0] / inside).is_file() and not {_TRACER, "site-packages"} & set(Path(inside).parts):
            yield inside


def _files(folder: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield name
        for path in (folder / name).rglob("*"):
            if path.name != ".snakemake_timestamp":
                yield path.relative_to(folder).as_posix()


def _is_code(name: str) -> bool:
    return Path(name).suffix.lower() in _CODE_SUFFIXES


def _in_order(steps: Sequence[Step]) -> list[Step]:
    """Snakemake's own order can differ from run to run."""
    waiting = sorted(steps, key=lambda step: step.outputs)
    ordered: list[Step] = []
    while waiting:
        unmade = {output for step in waiting for output in step.outputs}
        ready = [step for step in waiting if unmade.isdisjoint([*step.inputs, *step.code])]
        ordered += ready
        waiting = [step for step in waiting if step not in ready]
    return ordered
