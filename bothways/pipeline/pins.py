"""The packages that this release needs, and the versions at which envs/ pins them."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def declared_requirements(workflow: Path) -> dict[str, Requirement]:
    project = tomllib.loads((workflow / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return {canonicalize_name(needed.name): needed for needed in map(Requirement, project["dependencies"])}


def pinned_versions(pins: Iterable[str], python: str) -> dict[str, str]:
    """What these lines would install on a Python such as 3.11.7."""
    environment = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    versions = {}
    for pin in map(Requirement, pins):
        if pin.marker is None or pin.marker.evaluate(environment):
            versions[pin.name] = str(pin.specifier).removeprefix("==")
    return versions


@cache
def conda_versions(workflow: Path) -> dict[str, str]:
    """Of Python and every package in the conda environment."""
    python_pin, _, installed = yaml.safe_load((workflow / "envs" / "environment.yaml").read_bytes())["dependencies"]
    python = python_pin.removeprefix("python=")
    return {"python": python} | pinned_versions(installed["pip"], python)
