"""Digests of the code and packages behind each stage. Snakemake itself notices neither changing."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from bothways.pipeline.pins import conda_versions
from bothways.serial import digest, file_digest
from bothways.version import VERSION

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the Snakefile and its companions inside the package; a checkout has them beside it.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parent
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
        "results",
    ),
    "simulate": ("coverage",),
    "section": ("report",),
    "render": ("audit", "api.py", "__main__.py", "cli"),
}
_READERS = ("arro3-io", "chardet", "python-calamine", "pyreadstat", "rdata")
_PACKAGES = {
    "prepare": ("numpy", "scipy", "polars", "pandas", "pydantic", *_READERS),
    "fit": ("statsmodels", "arviz-stats", "scikit-learn"),
    "simulate": (),
    "tally": (),
    "section": ("matplotlib",),
    "render": ("jinja2", "typst", "fonttools", "noto-cjk-sans-otc", "snakemake"),
}
_WIRING = ("Snakefile", "scripts/handover.py", "scripts/isolated.py", "scripts/publish.py")
STAGES = tuple(_PACKAGES)


@cache
def stage_code(stage: str) -> str:
    owner = {part: name for name, parts in _FIRST_USED_BY.items() for part in parts} | {"workflow": None}
    sources = (path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".j2", ".css", ".typ"))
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
