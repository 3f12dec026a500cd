"""Digests of the code and packages behind each stage. Snakemake itself notices neither changing."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from bothways.serial import digest, file_digest
from bothways.version import VERSION

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the Snakefile and its companions inside the package; a checkout has them beside it.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parent
SCRIPTS = WORKFLOW / "scripts"

# Each part of the library belongs to the first stage that imports it, and later stages inherit the digest.
# What is not listed here counts from the first stage, so that a new module is never overlooked.
_FIRST_USED_BY = {
    "fit": ("checks", "families", "inference", "methods", "priors.py", "records", "assessment", "sampling"),
    "simulate": ("assessment/simulation",),
    "section": ("report",),
    "render": ("audit", "api.py", "cli.py", "__main__.py", "commands"),
}
_READERS = ("charset-normalizer", "python-calamine", "pyreadstat", "rdata")
_PACKAGES = {
    "prepare": ("numpy", "scipy", "polars", "pandas", "pydantic", *_READERS),
    "fit": ("statsmodels", "arviz-stats", "scikit-learn"),
    "simulate": (),
    "tally": (),
    "section": ("matplotlib",),
    "render": ("jinja2", "typst", "fonttools", "noto-cjk-sans-otc", "snakemake"),
}
_WIRING = ("Snakefile", "scripts/handover.py", "scripts/publish.py")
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
def stage_versions(stage: str) -> dict[str, str]:
    own = {name: version(name) for name in _PACKAGES[stage]}
    return {"python": platform.python_version()} | own if stage == STAGES[0] else own


def code_digest() -> str:
    return digest([*map(stage_code, STAGES), *(file_digest(WORKFLOW / name) for name in _WIRING)])


def all_versions() -> dict[str, str]:
    return {"bothways": VERSION} | {name: found for stage in STAGES for name, found in stage_versions(stage).items()}
