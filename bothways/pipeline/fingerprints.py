"""Digests of the code and packages behind each stage. Snakemake itself notices neither changing.

Every process of a run imports this first, for its paths, so the slower imports wait until they are needed.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from bothways.serial import digest, file_digest
from bothways.version import VERSION

if TYPE_CHECKING:
    from packaging.requirements import Requirement

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the Snakefile and its companions inside the package; a checkout has them beside it.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parent
SNAKEFILE = str(WORKFLOW / "Snakefile")
SCRIPTS = WORKFLOW / "scripts"

# Each part of the library belongs to the first stage that imports it, and later stages inherit the digest.
# What is not listed here counts from the first stage, so that a new module is never overlooked.
_FIRST_USED_BY = {
    "fit": (
        "numerics",
        "model",
        "inference",
        "methods",
        "checks",
        "effects",
        "sensitivity",
        "assessment.py",
        "pooling",
        "results",
    ),
    "simulate": ("coverage",),
    "section": ("report",),
    "render": ("audit", "api", "__main__.py", "cli"),
}
_READERS = ("arro3-io", "chardet", "python-calamine", "pyreadstat", "rdata")
_PACKAGES = {
    "prepare": ("numpy", "scipy", "polars", "pandas", "pydantic", *_READERS),
    "fit": ("statsmodels", "scikit-learn"),
    "simulate": (),
    "tally": (),
    "section": ("matplotlib",),
    "render": ("jinja2", "typst", "pypdf", "fonttools", "noto-cjk-sans-otc", "python-docx", "lxml", "snakemake"),
}
_WIRING = ("Snakefile", *(f"scripts/{name}.py" for name in ("handover", "isolated", "launch", "publish", "preview")))
STAGES = tuple(_PACKAGES)


@cache
def stage_code(stage: str) -> str:
    owner = {part: name for name, parts in _FIRST_USED_BY.items() for part in parts} | {"workflow": None}
    sources = (
        path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".j2", ".css", ".typ", ".toml", ".xml", ".tex")
    )
    files = {path.relative_to(PACKAGE).as_posix(): path for path in sources}

    def owner_of(name: str) -> str | None:
        parts = name.split("/")
        return owner.get("/".join(parts[:2]), owner.get(parts[0], STAGES[0]))

    own = {name: path for name, path in files.items() if owner_of(name) == stage}
    own[f"scripts/{stage}.py"] = SCRIPTS / f"{stage}.py"
    return digest({name: file_digest(own[name]) for name in sorted(own)})


@cache
def stage_versions(stage: str, in_conda: bool = False) -> dict[str, str]:
    """Of the environment that does the jobs, which under conda is not the one that plans them."""
    import platform
    from importlib.metadata import version

    names = ("python", *_PACKAGES[stage]) if stage == STAGES[0] else _PACKAGES[stage]
    if in_conda:
        pinned = conda_versions(WORKFLOW)
        return {name: pinned[name] for name in names}
    return {name: platform.python_version() if name == "python" else version(name) for name in names}


def code_digest() -> str:
    return digest([*map(stage_code, STAGES), *(file_digest(WORKFLOW / name) for name in _WIRING)])


def all_versions(in_conda: bool = False) -> dict[str, str]:
    versions = {"bothways": VERSION}
    for stage in STAGES:
        versions |= stage_versions(stage, in_conda)
    return versions


def declared_requirements(workflow: Path) -> dict[str, "Requirement"]:
    import tomllib

    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    project = tomllib.loads((workflow / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return {canonicalize_name(needed.name): needed for needed in map(Requirement, project["dependencies"])}


def pinned_versions(pins: Iterable[str], python: str) -> dict[str, str]:
    """What these lines would install on a Python such as 3.11.7."""
    from packaging.requirements import Requirement

    environment = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    versions = {}
    for pin in map(Requirement, pins):
        if pin.marker is None or pin.marker.evaluate(environment):
            versions[pin.name] = str(pin.specifier).removeprefix("==")
    return versions


@cache
def conda_versions(workflow: Path) -> dict[str, str]:
    """Of Python and every package in the conda environment."""
    import yaml

    python_pin, _, installed = yaml.safe_load((workflow / "envs" / "environment.yaml").read_bytes())["dependencies"]
    python = python_pin.removeprefix("python=")
    return {"python": python} | pinned_versions(installed["pip"], python)
