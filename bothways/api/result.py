"""What `bothways.fit` returns."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bothways.api.frames import table_frame
from bothways.api.held import Held
from bothways.api.parameters import data_tree, labelled_covariance, labelled_draws
from bothways.api.predict import predictions
from bothways.api.residuals import fitted_values, residuals
from bothways.arrays import Floats
from bothways.config.schema import Config
from bothways.errors import InputError, quoted, suggestion
from bothways.inference.solution import Solution
from bothways.report.subject import Subject
from bothways.results import Fit


@dataclass(frozen=True)
class Run:
    config: Config
    analyses: Mapping[str, Held]
    digests: Mapping[str, str]
    """Of the files that were read, by their paths."""
    checked: bool


class Comparison(pd.DataFrame):  # type: ignore[misc]
    """The estimates, with the columns of estimates.csv. A notebook shows it as the report does.

    Slicing, copying or pickling it gives a plain data frame.
    """

    _metadata: ClassVar[list[str]] = ["_run"]
    _run: Run

    @classmethod
    def _of(cls, run: Run) -> "Comparison":
        comparison = cls(_table(run, "estimates.csv"))
        comparison._run = run
        return comparison

    def __reduce_ex__(self, protocol: Any) -> Any:
        return pd.DataFrame, (self.estimates,)

    @property
    def estimates(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    @property
    def predictions(self) -> pd.DataFrame:
        return _table(self._run, "predictions.csv")

    @property
    def statistics(self) -> pd.DataFrame:
        return _table(self._run, "statistics.csv")

    @property
    def anova(self) -> pd.DataFrame:
        return _table(self._run, "anova.csv")

    @property
    def analyses(self) -> dict[str, "Comparison"]:
        """Each analysis alone, by name. With `by` there is one for each level."""
        return {name: self._of(replace(self._run, analyses={name: held})) for name, held in self._run.analyses.items()}

    @property
    def fits(self) -> dict[str, Fit]:
        """Each fit's status, notes, prior and draws, by label."""
        return {fit.label: fit for fit in self._subject.fits}

    def predict(self, new_rows: Any, fit: str | None = None) -> pd.DataFrame:
        """What the `predict` key would have given for a data frame, a mapping of columns, a list of rows or a file.

        It has the columns of predictions.csv and the index of `new_rows`, for one fit or by default for all.
        """
        frames, notes = [], list[str]()
        for held in self._run.analyses.values():
            fits = list(held.subject.fits) if fit is None else [_labelled(held.subject, fit)]
            frame, found = predictions(held, new_rows, fits)
            frames.append(frame)
            notes += found
        for note in dict.fromkeys(notes):
            warnings.warn(note, stacklevel=2)
        return pd.concat(frames)

    def draws(self, fit: str | None = None) -> pd.DataFrame:
        """A row for each chain and draw, and a column for each parameter. By default, of the last fit that has any."""
        return labelled_draws(self._sampled(fit))

    def to_arviz(self, fit: str | None = None) -> Any:
        """The same draws as an ArviZ DataTree."""
        return data_tree(self._sampled(fit), self._subject.design)

    def covariance(self, fit: str | None = None) -> pd.DataFrame:
        """Of the printed coefficients of one fit, by default the first. It is robust if the fit's errors are."""
        found = _solved(self._subject, fit)
        if not found.interval:
            raise InputError(f"{quoted(found.label)} gives point estimates alone, so it has no covariance.")
        return labelled_covariance(found)

    def fitted(self, fit: str | None = None) -> pd.Series | pd.DataFrame:
        """The mean response in each row of the data, under their index. A row that was left out has NaN."""
        return self._by_row(fit, fitted_values, "fitted")

    def residuals(self, fit: str | None = None, kind: str = "response") -> pd.Series | pd.DataFrame:
        """Aligned as `fitted` is. `kind` is "response" (observed less fitted), "pearson" or "deviance"."""
        return self._by_row(fit, lambda solution: residuals(solution, kind), "residual")

    def write_report(self, folder: str | os.PathLike[str], title: str | None = None) -> Path:
        """Writes what `bothways run` puts in reports/, and returns the path of report.html."""
        from bothways.api.report import report_files, write_files  # slow to import

        run = self._run
        if not run.checked:
            raise InputError("a report needs the checks and effects that checks=False skips. Fit again without it.")
        if len(run.analyses) < len(run.config.analyses):
            raise InputError("a report covers every level of `by`. Write the whole result's, or fit with `subset`.")
        config = run.config if title is None else run.config.model_copy(update={"title": title})
        subjects = [held.subject for held in run.analyses.values()]
        write_files(Path(folder), report_files(config, subjects, run.digests))
        return Path(folder) / "report.html"

    def _repr_html_(self) -> str:
        from bothways.report.by import with_levels  # slow to import
        from bothways.report.html import render_fragment
        from bothways.report.section import build_section

        subjects = [held.subject for held in self._run.analyses.values()]
        sections = [build_section(subject) for subject in subjects]
        return render_fragment(with_levels(sections, subjects) if len(subjects) > 1 else sections)

    @property
    def _subject(self) -> Subject:
        first, *others = self._run.analyses
        if others:
            raise InputError(f"with `by` each level has fits of its own. Choose one, as in result.analyses[{first!r}].")
        return self._run.analyses[first].subject

    def _sampled(self, label: str | None) -> Fit:
        sampled = {name: fit for name, fit in self.fits.items() if fit.draws is not None}
        if not sampled:
            raise InputError("no fit has draws. They come from a Bayesian fit whose posterior exists.")
        if label is None:
            return list(sampled.values())[-1]
        if label not in sampled:
            raise InputError(f"no fit {quoted(label)} has draws. {suggestion(label, sampled)}")
        return sampled[label]

    def _by_row(self, fit: str | None, compute: Callable[[Solution], Floats], name: str) -> pd.Series | pd.DataFrame:
        """A response with classes has a column for each. The levels of `by` each fill in their own rows."""
        analyses = list(self._run.analyses.values())
        if analyses[0].subject.analysis.impute:
            raise InputError(
                f"with `impute` a row has another {name} value in each completed data set. For pooled means at "
                "complete rows, use predict()."
            )
        index = max((held.index for held in analyses), key=len)
        columns: dict[str, Floats] = {}
        for held in analyses:
            values = compute(_solved(held.subject, fit).solution)
            for outcome, own in zip(held.subject.design.response.classes or (name,), values, strict=True):
                column = columns.setdefault(outcome, np.full(len(index), np.nan))
                column[held.extract.fitted_rows] = own
        frame = pd.DataFrame(columns, index)
        return frame if analyses[0].subject.design.response.classes else frame[name]


def _table(run: Run, table: str) -> pd.DataFrame:
    return table_frame({name: held.subject.fits for name, held in run.analyses.items()}, table)


def _labelled(subject: Subject, label: str) -> Fit:
    fits = {fit.label: fit for fit in subject.fits}
    if label not in fits:
        raise InputError(f"there is no fit {quoted(label)}. {suggestion(label, fits)}")
    return fits[label]


def _solved(subject: Subject, label: str | None) -> Fit:
    fit = subject.fits[0] if label is None else _labelled(subject, label)
    if fit.solution is None:
        raise InputError(f"the fit {quoted(fit.label)} of {quoted(subject.name)} has no numbers. {' '.join(fit.notes)}")
    return fit
