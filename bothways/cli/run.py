"""`bothways run`: Snakemake in the config's folder, on the project's own Snakefile or else the packaged one."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from bothways.errors import InputError
from bothways.pipeline import files, supervision, workers
from bothways.pipeline.fingerprints import SCRIPTS, SNAKEFILE, WORKFLOW

_SLURM_PROFILE = Path("profiles/slurm")
SNAKEFILES = ("Snakefile", "snakefile", "workflow/Snakefile", "workflow/snakefile")  # where Snakemake looks
_USES_MODULE = re.compile(rb"^[^#\n]*\bbothways(\.| import .*)SNAKEFILE\b", re.MULTILINE)
# The user's rules need Snakemake's records to notice changed code and parameters, and may have priorities.
_ONLY_FOR_OWN_RULES = ("rerun-triggers", "drop-metadata", "scheduler-subsample")


def run_pipeline(config: Path, cores: int, snakemake_arguments: list[str], verbose: bool) -> int:
    # The workers load their libraries while Snakemake loads its own.
    shared = "" if snakemake_arguments else workers.start()
    project = config.parent
    snakefile = project_snakefile(project)
    environment = os.environ | {files.CONFIG_VARIABLE: config.name, workers.FOLDER_VARIABLE: shared}
    quiet = not (verbose or snakemake_arguments or snakefile)  # only Snakemake can say how the user's rules fared
    may_submit = bool(snakemake_arguments or snakefile or os.environ.get("SNAKEMAKE_PROFILE"))
    if quiet and not may_submit and config.is_file():
        command = launch_command(cores)
    else:
        if snakefile is None:
            from bothways.config.loading import load_config

            load_config(config)  # a mistake shows at once, without the wait for Snakemake
        command = snakemake_command(cores, with_packaged_profile(snakemake_arguments, project), quiet, snakefile)
    if snakefile is None:
        # A cluster job starts Snakemake again without -P, and would import modules from the project's folder.
        environment["PYTHONSAFEPATH"] = "1"
    files.require_room(project)
    ending = supervision.supervise(command, project, environment, may_submit)
    for message in ending.messages:
        print(f"Error: {message}", file=sys.stderr)
    if ending.status and not ending.messages:
        files.require_room(project)
        if quiet:
            print("The run failed, and reports/ is as it was. --verbose shows Snakemake's account.", file=sys.stderr)
    return ending.status


def project_snakefile(project: Path) -> Path | None:
    """The project's own Snakefile, if it uses bothways as a module. It is read, not run."""
    for name in SNAKEFILES:
        path = project / name
        if path.is_file():
            return path.absolute() if _USES_MODULE.search(path.read_bytes()) else None
    return None


def launch_command(cores: int) -> list[str]:
    """For the packaged Snakefile, quietly and on this machine."""
    return [sys.executable, "-P", str(SCRIPTS / "launch.py"), str(cores)]


def snakemake_command(cores: int, arguments: list[str], quiet: bool, snakefile: Path | None = None) -> list[str]:
    """`snakefile` is a project's own. Without one, nothing that came with the project is run, not even a profile."""
    command = [sys.executable, "-P", "-m", "snakemake"]
    if snakefile is None:
        command += ["--workflow-profile", "none", *_profile_arguments()]
    else:
        command += _profile_arguments(without=_ONLY_FOR_OWN_RULES)
    if quiet:
        command += ["--quiet", "all"]
    return [*command, "--snakefile", str(snakefile or SNAKEFILE), f"--cores={cores}", *arguments]


def with_packaged_profile(arguments: list[str], project: Path) -> list[str]:
    """`--profile profiles/slurm` means the package's copy, unless the project has its own."""
    resolved = list(arguments)
    for index, argument in enumerate(arguments):
        if argument.startswith("--profile="):
            resolved[index] = f"--profile={_profile(argument.removeprefix('--profile='), project)}"
        elif index and arguments[index - 1] == "--profile":
            resolved[index] = _profile(argument, project)
    return resolved


def _profile(name: str, project: Path) -> str:
    if Path(name) != _SLURM_PROFILE or (project / name).exists():
        return name
    if not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError(f"{_SLURM_PROFILE} needs a plugin: pip install snakemake-executor-plugin-slurm")
    return str(WORKFLOW / _SLURM_PROFILE)


def _profile_arguments(without: tuple[str, ...] = ()) -> list[str]:
    """Our default profile as options."""
    import yaml

    arguments = []
    for option, value in yaml.safe_load((WORKFLOW / "profiles" / "default" / "config.yaml").read_bytes()).items():
        if option not in without:
            arguments += [f"--{option}", *([] if value is True else value if isinstance(value, list) else [str(value)])]
    return arguments
