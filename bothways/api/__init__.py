"""The Python API, for notebooks. It runs the pipeline's code, so the same seed and name give the same numbers."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import pandas as pd

from bothways.assessment import assess
from bothways.config.loading import validate_config
from bothways.design.build import build_design
from bothways.errors import InputError, quoted, suggestion
from bothways.inference.request import Case
from bothways.methods import run_fit
from bothways.reading.formats import from_frame
from bothways.report.check_wording import failure_sentences
from bothways.report.subject import Subject
from bothways.results import Fit
from bothways.results.tables import COLUMNS, table_records

_TEXT_COLUMNS = ("analysis", "fit", "role", "outcome", "term", "interval", "kind", "statistic", "test")
_COUNT_COLUMNS = ("row", "type")


class Comparison(pd.DataFrame):  # type: ignore[misc]
    """The estimates, with the columns of estimates.csv. A notebook shows it as a table and forest plot.

    Slicing or copying it gives a plain data frame.
    """

    _metadata: ClassVar[list[str]] = ["_subject"]
    _subject: Subject

    @property
    def estimates(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    @property
    def predictions(self) -> pd.DataFrame:
        return _frame(self._subject, "predictions.csv")

    @property
    def statistics(self) -> pd.DataFrame:
        return _frame(self._subject, "statistics.csv")

    @property
    def anova(self) -> pd.DataFrame:
        return _frame(self._subject, "anova.csv")

    @property
    def fits(self) -> dict[str, Fit]:
        """Each fit's status, notes, prior and draws, by label."""
        return {fit.label: fit for fit in self._subject.fits}

    def to_arviz(self, fit: str | None = None) -> Any:
        """The draws of one fit (by default the last that has any), as an ArviZ DataTree."""
        try:
            from arviz_base import from_dict
        except ImportError:
            raise ImportError("to_arviz needs ArviZ: pip install arviz-base xarray") from None
        sampled = {label: found for label, found in self.fits.items() if found.draws is not None}
        label = fit if fit is not None else next(reversed(sampled), "")
        if label not in sampled:
            raise InputError(f"no fit {quoted(label)} has draws. {suggestion(label, sampled)}")
        found, design = sampled[label], self._subject.design
        shape = (len(design.outcomes), len(design.names)) if design.response.classes else (len(design.names),)
        count = len(design.outcomes) * len(design.names)
        posterior = {"beta": found.draws[:count].transpose(1, 2, 0).reshape(*found.draws.shape[1:], *shape)}
        # A DataTree's names cannot hold a slash.
        names = (estimate.term.replace("/", "÷") for estimate in found.estimates[count:])
        posterior |= dict(zip(names, found.draws[count:], strict=False))
        coords = {"outcome": list(design.outcomes), "term": design.names}
        return from_dict({"posterior": posterior}, coords=coords, dims={"beta": list(coords)[-len(shape) :]})

    def _repr_html_(self) -> str:
        from bothways.report.html import render_html  # matplotlib is slow to import
        from bothways.report.parts import estimates
        from bothways.report.section import build_section
        from bothways.report.view import Document

        section = build_section(self._subject, [estimates.blocks])
        return render_html(Document("", "", section.findings[:1], (section,)), "notebook.html.j2")


def fit(
    formula: str,
    data: Any,
    *,
    name: str = "model",
    seed: int = 1,
    level: float = 0.95,
    checks: bool = True,
    **keys: Any,
) -> Comparison:
    """Fit `formula` both ways.

    `data` is a pandas or Polars data frame, a mapping of columns, or a file's path. `keys` are those of an
    analysis in config.yaml: `family`, `fits`, `predict` (which may also be a data frame), `subset` and so on.
    `checks=False` skips the model checks, prior sensitivity and marginal effects.
    Raises InputError for bad input, and warns of anything the report would flag.
    """
    if keys.get("simulate"):
        raise InputError("`simulate` runs as jobs of the pipeline. Use a config and `bothways run`.")
    frames = {}
    for key, given in (("data", data), ("predict", keys.get("predict"))):
        if isinstance(given, str | os.PathLike):
            keys[key] = os.fspath(given)
        elif isinstance(given, Mapping) or hasattr(given, "columns"):
            frames[key], keys[key] = given, key
        elif key == "data":
            raise InputError(f"`data` must be a data frame, a mapping of columns or a path, not {type(data).__name__}.")
    config = validate_config({"seed": seed, "level": level, "analyses": {name: {"formula": formula, **keys}}})
    ((name, analysis),) = config.analyses.items()
    sources = {key: from_frame(frame, analysis) for key, frame in frames.items()}
    with TemporaryDirectory(prefix="bothways-") as scratch:
        path = Path(scratch) / "design.bin"
        design = build_design(analysis, Path(), path, sources.get("data"), sources.get("predict"), effects=checks)
        fits = [run_fit(design, name, label, how, config.level, config.seed) for label, how in analysis.fits.items()]
        if checks:
            fits = assess(Case(name, design, analysis.fits, config.level, config.seed, fits))
    subject = Subject(name, analysis, design, fits, config.level)
    notes = [note for found in fits for note in found.notes]
    for note in dict.fromkeys([*design.profile.warnings, *notes, *failure_sentences(subject)]):
        warnings.warn(note, stacklevel=2)
    comparison = Comparison(_frame(subject, "estimates.csv"))
    comparison._subject = subject
    return comparison


def _frame(subject: Subject, table: str) -> pd.DataFrame:
    frame = pd.DataFrame(table_records({subject.name: subject.fits})[table], columns=list(COLUMNS[table]))
    return frame.astype({column: float for column in frame if column not in _TEXT_COLUMNS + _COUNT_COLUMNS})
