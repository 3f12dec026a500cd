"""`bothways init`: a project that runs at once. It never overwrites a file."""

import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass, field
from filecmp import cmp
from pathlib import Path
from tempfile import TemporaryDirectory

from bothways.cli.templates import filled, requirements
from bothways.config.catalogue import DEFAULT_FAMILY, FAMILIES
from bothways.config.loading import validate_config
from bothways.config.schema import Analysis, json_schema
from bothways.errors import InputError, UnsettledError, quoted
from bothways.pipeline.fingerprints import WORKFLOW, all_versions

_CONFIG = "config.yaml"
_SCHEMA_FILE = "config.schema.json"
_PAPER = "paper.pdf"
_IGNORED = "results/\nlogs/\n.snakemake/\n"
_ATTRIBUTES = "# The manifest holds hashes of files, so Git must keep their line endings.\n* -text\n"
_WORKFLOW_FILES = ("Snakefile", "clean.py", "paper.typ", "results.typ", "typeset.py")
_WITHOUT_WILDCARDS = str.maketrans("{}", "()")  # Snakemake takes braces in a file's name for a wildcard


@dataclass(frozen=True)
class _Model:
    settings: dict[str, str]
    term: str | None = None
    """A coefficient for the manuscript to quote, by its name in numbers.json."""
    open_question: str | None = None
    """What a key of the config must settle before the data can be read."""


@dataclass(frozen=True)
class _Project:
    """By their places in the folder."""

    texts: dict[str, str]
    copies: dict[Path, Path]
    outputs: list[Path] = field(default_factory=list)
    """What its own rules will write."""


_WORKFLOW_DEMO = _Model({"formula": "dist ~ speed"}, term="speed")


def init_project(folder: Path, data: Path | None, settings: dict[str, str], workflow: bool = False) -> str:
    """Returns what to tell the user."""
    if (data is None and settings) or (data is not None and "formula" not in settings):
        raise InputError("give both --data and --formula, or neither for the demo.")
    if (folder / _CONFIG).exists():
        raise InputError(f"{folder / _CONFIG} already exists. Edit it, or choose another folder.")
    if "event" in settings:
        settings = {"family": "binomial"} | settings
    if data is None:
        project = _workflow_demo() if workflow else _plain_demo()
        subject = "the cars demo"
        open_question = None
    else:
        model = _tried(data, settings)
        project = _own_workflow(folder, data, model) if workflow else _own_project(folder, data, model)
        subject = f"a {model.settings.get('family', DEFAULT_FAMILY)} model"
        open_question = model.open_question
    _write(folder, project, _housekeeping(workflow))
    if open_question:
        raise InputError(
            f"{open_question}\n{folder / _CONFIG} is written. Settle this there or in the data, then run it."
        )
    where = "" if folder == Path() else f" {shlex.quote(str(folder))}"
    beside = ", with a Snakefile, clean.py and the manuscript paper.typ" if workflow else ""
    return f"Wrote {folder / _CONFIG} for {subject}{beside}. Next: bothways run{where}"


def _analysis(data: Path, settings: dict[str, str]) -> Analysis:
    (analysis,) = validate_config({"analyses": {"main": {"data": str(data), **settings}}}).analyses.values()
    return analysis


def _tried(data: Path, settings: dict[str, str]) -> _Model:
    """Build the design once, so that mistakes show now."""
    from bothways.design.build import build_design  # slow to import, and the demo has no need of it

    analysis = _analysis(data, settings)
    try:
        with TemporaryDirectory(prefix="bothways-") as scratch:
            design = build_design(analysis, Path(), Path(scratch) / "design.bin")
            y = design.store.read("y")
    except UnsettledError as error:
        if error.family is not None and "family" not in settings:
            return _tried(data, settings | {"family": error.family})
        return _Model(settings, open_question=str(error))
    if "family" not in settings and ((y == 0) | (y == 1)).all():
        settings = settings | {"family": "binomial"}
    slopes = [name for name in design.names[design.printed] if name != "Intercept"]
    if not slopes:
        return _Model(settings)
    outcome = design.outcomes[0]
    return _Model(settings, term=f"{outcome}: {slopes[0]}" if outcome else slopes[0])


def _plain_demo() -> _Project:
    copies = {Path("data") / source.name: source for source in sorted((WORKFLOW / "data").iterdir())}
    return _Project({_CONFIG: (WORKFLOW / _CONFIG).read_text(encoding="utf-8")}, copies)


def _own_project(folder: Path, data: Path, model: _Model) -> _Project:
    place = _place_within(folder, data) or Path("data") / data.name
    return _Project({_CONFIG: _config_text(place, model.settings, workflow=False)}, {place: data})


def _workflow_demo() -> _Project:
    raw = Path("raw/cars.csv")
    cleaned = Path("clean/cars.csv")
    title = "Stopping distance of cars"
    config = filled(
        "starter/demo.yaml.j2", title=title, name=_name(cleaned), data=cleaned.as_posix(), **_WORKFLOW_DEMO.settings
    )
    texts = _workflow_texts(raw, cleaned, title, _WORKFLOW_DEMO, is_demo=True)
    copies = {raw.parent / source.name: source for source in sorted((WORKFLOW / "data").iterdir())}
    return _Project(texts | {_CONFIG: config}, copies, [cleaned, Path(_PAPER)])


def _own_workflow(folder: Path, data: Path, model: _Model) -> _Project:
    given = _place_within(folder, data) or Path("raw") / data.name
    raw = Path(str(given).translate(_WITHOUT_WILDCARDS))
    cleaned = Path("clean") / raw.name
    texts = _workflow_texts(raw, cleaned, _title(cleaned), model, is_demo=False)
    config = _config_text(cleaned, model.settings, workflow=True)
    return _Project(texts | {_CONFIG: config}, {raw: data}, [cleaned, Path(_PAPER)])


def _place_within(folder: Path, data: Path) -> Path | None:
    if not data.resolve().is_relative_to(folder.resolve()):
        return None
    return data.resolve().relative_to(folder.resolve())


def _title(data: Path) -> str:
    return data.name.partition(".")[0] or "data"


def _name(data: Path) -> str:
    """Of the analysis."""
    return re.sub(r"\W+", "_", _title(data))


def _config_text(data: Path, settings: dict[str, str], workflow: bool) -> str:
    family = FAMILIES.get(settings.get("family", DEFAULT_FAMILY))
    return filled(
        "config.yaml.j2",
        least_squares=family is not None and "normal errors" in family.traits,
        workflow=workflow,
        title=_title(data),
        name=_name(data),
        data=data.as_posix(),
        settings={key: " ".join(value.splitlines()) for key, value in settings.items()},
    )


def _workflow_texts(raw: Path, cleaned: Path, title: str, model: _Model, is_demo: bool) -> dict[str, str]:
    analysis = _analysis(cleaned, model.settings)
    values = {
        "raw": raw.as_posix(),
        "cleaned": cleaned.as_posix(),
        "is_demo": is_demo,
        "title": title,
        "name": _name(cleaned),
        "formula": " ".join(model.settings["formula"].splitlines()),
        "frequentist": _first_fit(analysis, "confidence"),
        "bayesian": _first_fit(analysis, "credible"),
        "term": model.term,
    }
    return {name: filled(f"starter/{name}.j2", **values) for name in _WORKFLOW_FILES}


def _first_fit(analysis: Analysis, interval: str) -> str:
    return next(label for label in analysis.fits if analysis.method(label).interval == interval)


def _housekeeping(workflow: bool) -> dict[str, str]:
    """The project runs without these, so any that the folder already has are left as they are."""
    python = all_versions()["python"].rpartition(".")[0]
    return {
        _SCHEMA_FILE: json.dumps(json_schema(), indent=2) + "\n",
        ".gitignore": f"{_IGNORED}{_PAPER}\n" if workflow else _IGNORED,
        ".gitattributes": _ATTRIBUTES,
        ".github/workflows/report.yml": filled("report.yml.j2", python=python, workflow=workflow),
        ".github/bothways-requirements.txt": requirements(all_versions()),
    }


def _write(folder: Path, project: _Project, housekeeping: dict[str, str]) -> None:
    texts = housekeeping | project.texts
    texts[_CONFIG] = f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{texts[_CONFIG]}"
    try:
        _refuse_taken_names(folder, project)
        for place, source in project.copies.items():
            if not (folder / place).exists():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / place)
        for name, text in texts.items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {quoted(error.filename)}: {error.strerror}.") from None


def _refuse_taken_names(folder: Path, project: _Project) -> None:
    for place in (*map(Path, project.texts), *project.outputs):
        if os.path.lexists(folder / place):
            raise InputError(
                f"{quoted(folder / place)} already exists, and the project needs that name. "
                "Move it, or choose another folder."
            )
    for place, source in project.copies.items():
        if (folder / place).exists() and place.suffix != ".md" and not cmp(source, folder / place, shallow=False):
            raise InputError(f"{quoted(folder / place)} already exists with other content. Choose another folder.")
