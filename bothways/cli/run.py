"""`bothways run`: the packaged Snakefile, in the config's folder."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import yaml

from bothways.config.loading import load_config
from bothways.errors import EXIT_BAD_INPUT, EXIT_NOT_CONVERGED, InputError
from bothways.pipeline import files, stopping, workers
from bothways.pipeline.fingerprints import WORKFLOW
from bothways.pipeline.plan import CONFIG_VARIABLE

_SLURM_PROFILE = Path("profiles/slurm")


def run_pipeline(config: Path, cores: int, snakemake_arguments: list[str], verbose: bool) -> int:
    # The workers load their libraries while Snakemake loads its own.
    shared = "" if snakemake_arguments else workers.start()
    load_config(config)  # a mistake shows at once, without the wait for Snakemake
    files.require_room(config.parent)
    quiet = not (verbose or snakemake_arguments)
    command = snakemake_command(cores, with_packaged_profile(snakemake_arguments, config.parent), quiet)
    # A cluster job starts Snakemake again without -P, and would import modules from the project's folder.
    environment = os.environ | {CONFIG_VARIABLE: config.name, workers.FOLDER_VARIABLE: shared, "PYTHONSAFEPATH": "1"}
    status = stopping.supervise(command, config.parent, environment)
    if status in (0, EXIT_BAD_INPUT, EXIT_NOT_CONVERGED):
        return status
    files.require_room(config.parent)
    if quiet:
        print("The run failed, and reports/ is as it was. --verbose shows Snakemake's account.", file=sys.stderr)
    return status


def snakemake_command(cores: int, arguments: list[str], quiet: bool) -> list[str]:
    command = [sys.executable, "-P", "-m", "snakemake", *(["all", "--quiet", "all"] if quiet else [])]
    return [*command, *_profile_arguments(), "--snakefile", str(WORKFLOW / "Snakefile"), f"--cores={cores}", *arguments]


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


def _profile_arguments() -> list[str]:
    """Our default profile as options, so that Snakemake loads none that came with someone else's project."""
    arguments = ["--workflow-profile", "none"]
    for option, value in yaml.safe_load((WORKFLOW / "profiles" / "default" / "config.yaml").read_bytes()).items():
        arguments += [f"--{option}", *([] if value is True else value if isinstance(value, list) else [value])]
    return arguments
