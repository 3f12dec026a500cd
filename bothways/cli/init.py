"""`bothways init`: a project that runs at once. It never overwrites a file."""

import json
import re
import shlex
import shutil
from filecmp import cmp
from pathlib import Path
from tempfile import TemporaryDirectory

from bothways.cli.templates import filled, requirements
from bothways.config.catalogue import DEFAULT_FAMILY, FAMILIES
from bothways.config.loading import validate_config
from bothways.config.schema import json_schema
from bothways.errors import InputError, UnsettledError, quoted
from bothways.pipeline.fingerprints import WORKFLOW, all_versions

_SCHEMA_FILE = "config.schema.json"
_IGNORED = "results/\nlogs/\n.snakemake/\n"
_ATTRIBUTES = "# The manifest holds hashes of files, so Git must keep their line endings.\n* -text\n"


def init_project(folder: Path, data: Path | None, settings: dict[str, str]) -> str:
    """Returns what to tell the user."""
    if (data is None and settings) or (data is not None and "formula" not in settings):
        raise InputError("give both --data and --formula, or neither for the demo.")
    if (folder / "config.yaml").exists():
        raise InputError(f"{folder / 'config.yaml'} already exists. Edit it, or choose another folder.")
    open_question = None
    if "event" in settings:
        settings = {"family": "binomial"} | settings
    if data is None:
        config = (WORKFLOW / "config.yaml").read_text(encoding="utf-8")
        copies = {Path("data") / source.name: source for source in sorted((WORKFLOW / "data").iterdir())}
    else:
        settings, open_question = _tried(data, settings)
        inside = data.resolve().is_relative_to(folder.resolve())
        place = data.resolve().relative_to(folder.resolve()) if inside else Path("data") / data.name
        config, copies = _config_text(place, settings), {place: data}
    _write(folder, copies, f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{config}")
    if open_question:
        raise InputError(
            f"{open_question}\n{folder / 'config.yaml'} is written. Settle this there or in the data, then run it."
        )
    where = "" if folder == Path() else f" {shlex.quote(str(folder))}"
    model = f"a {settings.get('family', 'gaussian')} model" if data else "the cars demo"
    return f"Wrote {folder / 'config.yaml'} for {model}. Next: bothways run{where}"


def _tried(data: Path, settings: dict[str, str]) -> tuple[dict[str, str], str | None]:
    """Build the design once, so that mistakes show now. Returns the settings and any question that a key settles."""
    from bothways.design.build import build_design  # slow to import, and the demo has no need of it

    (analysis,) = validate_config({"analyses": {"main": {"data": str(data), **settings}}}).analyses.values()
    try:
        with TemporaryDirectory(prefix="bothways-") as scratch:
            y = build_design(analysis, Path(), Path(scratch) / "design.bin").store.read("y")
    except UnsettledError as error:
        if error.family is not None and "family" not in settings:
            return _tried(data, settings | {"family": error.family})
        return settings, str(error)
    binary = "family" not in settings and ((y == 0) | (y == 1)).all()
    return settings | {"family": "binomial"} if binary else settings, None


def _config_text(data: Path, settings: dict[str, str]) -> str:
    stem = data.name.partition(".")[0] or "data"
    family = FAMILIES.get(settings.get("family", DEFAULT_FAMILY))
    return filled(
        "config.yaml.j2",
        least_squares=family is not None and "normal errors" in family.traits,
        title=stem,
        name=re.sub(r"\W+", "_", stem),
        data=data.as_posix(),
        settings={key: " ".join(value.splitlines()) for key, value in settings.items()},
    )


def _write(folder: Path, copies: dict[Path, Path], config: str) -> None:
    texts = {
        _SCHEMA_FILE: json.dumps(json_schema(), indent=2) + "\n",
        ".gitignore": _IGNORED,
        ".gitattributes": _ATTRIBUTES,
        ".github/workflows/report.yml": filled("report.yml.j2", python=all_versions()["python"].rpartition(".")[0]),
        ".github/bothways-requirements.txt": requirements(all_versions()),
        "config.yaml": config,
    }
    try:
        for place, source in copies.items():
            if (folder / place).exists() and place.suffix != ".md" and not cmp(source, folder / place, shallow=False):
                raise InputError(f"{quoted(folder / place)} already exists with other content. Choose another folder.")
        for place, source in copies.items():
            if not (folder / place).exists():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / place)
        for name, text in texts.items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {quoted(error.filename)}: {error.strerror}.") from None
