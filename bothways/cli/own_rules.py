"""Calls Snakemake on a project's own Snakefile. Whatever is here runs that project's code."""

import csv
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bothways.audit.chain import Chain
from bothways.audit.markdown import visible
from bothways.errors import InputError, listing, quoted
from bothways.pipeline.fingerprints import PACKAGE
from bothways.serial import file_digest

_OPTIONS = ("--workflow-profile=none", "--scheduler=greedy", "--nolock", "--nocolor")
_ACCOUNT_LINES = 12


def call_snakemake(
    folder: Path, arguments: Sequence[str], scratch: Path, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SNAKEMAKE_")}
    environment |= {
        "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_CACHE_HOME": str(scratch),
        **(variables or {}),
    }
    return subprocess.run(
        [sys.executable, "-P", "-m", "snakemake", *_OPTIONS, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,  # in a dry run, errors go to stdout
        text=True,
        errors="replace",
        check=False,
    )


def account(done: subprocess.CompletedProcess[str], folder: Path) -> str:
    """What Snakemake said of a failure, up to its own summary of the job."""
    said = done.stdout.replace(f"{folder}/", "")
    said = re.split(r"^Building DAG of jobs\.\.\.|^ *Config MD5: .*", said, flags=re.MULTILINE)[-1]  # less the banner
    cause = re.split(r"^RuleException:|^Error in rule", said, flags=re.MULTILINE)[0]
    lines = [line for line in cause.rpartition("    resources: ")[2].splitlines() if line.strip()]
    if "    resources: " in cause:
        lines = lines[1:]
    for logs in re.findall(r"^ +log: (.+) \(check log", said, flags=re.MULTILINE)[:1]:
        for log in logs.split(", "):
            if (folder / log).is_file():
                lines += (folder / log).read_text(errors="replace").splitlines()
    return "".join(f"\n  {visible(line)}" for line in lines[-_ACCOUNT_LINES:])


def pending_outputs(chain: Chain, folder: Path, scratch: Path) -> list[str]:
    """The files that Snakemake would make again, or lacks although they are not temporary."""
    done = call_snakemake(folder, ["--snakefile", chain.snakefile, "--summary", "--", *chain.data], scratch)
    if done.returncode:
        raise InputError(f"Snakemake cannot tell whether the data are up to date:{account(done, folder)}")
    rows = csv.reader(done.stdout.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [row[0] for row in rows if row[-1:] == ["update pending"] or row[-2:] == ["missing", "no update"]]


def rebuild(chain: Chain, sources: Mapping[str, Path], scratch: Path, cores: int) -> Path:
    """Runs the steps in a new folder that has only copies of `sources`, and returns that folder."""
    folder = scratch / "rebuilt"
    for name, path in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
        if name in chain.named("code"):
            (folder / name).chmod(0o755)  # a bundle keeps no permissions, and a rule may call ./clean.sh
    arguments = ["--snakefile", chain.snakefile, f"--cores={cores}", "--forceall", "--notemp", "--drop-metadata"]
    done = call_snakemake(folder, [*arguments, "--", *chain.data], scratch)
    if done.returncode or not all((folder / name).is_file() for name in chain.data):
        raise InputError(f"{_failure(chain, done.stdout)}:{account(done, folder)}")
    return folder


def _failure(chain: Chain, said: str) -> str:
    for step in chain.steps:
        if f"Error in rule {step.rule}:" in said and all(output in said for output in step.outputs):
            files = listing(map(quoted, [*step.inputs, *step.code, chain.snakefile]))
            return f"the rule {quoted(step.rule)} failed to make {listing(map(quoted, step.outputs))} from {files}"
    return f"{quoted(chain.snakefile)} failed to make {listing(map(quoted, chain.data))}"


def has_digest(path: Path, sha256: str | None) -> bool:
    return path.is_file() and file_digest(path) == sha256
