"""The Python API, for notebooks. It runs the pipeline's code, so the same seed and name give the same numbers."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pandas as pd

from bothways.api.frames import is_frame, is_path, own_index
from bothways.api.held import Held, hold_arrays, without_files
from bothways.api.result import Comparison, Run
from bothways.arrays import reuse_freed_memory
from bothways.assessment import assess
from bothways.config.by import advising_on_level
from bothways.config.loading import validate_config
from bothways.config.schema import Analysis, Config
from bothways.design.build import build_design
from bothways.design.design import Design
from bothways.design.extract import Extract
from bothways.design.preview import Preview, preview
from bothways.design.versions import complete_cases, imputation_seed
from bothways.effects.hypotheses import Hypotheses
from bothways.errors import InputError
from bothways.inference.request import Case
from bothways.methods import run_fit
from bothways.model.model import Model
from bothways.pipeline.previews import settled
from bothways.pooling import pooled_fits
from bothways.reading.formats import from_frame
from bothways.report.check_wording import failure_sentences
from bothways.report.subject import Subject
from bothways.results import Fit
from bothways.serial import file_digest

__all__ = ["Comparison", "fit"]

_ROOM = 128 << 20  # bytes of a design that never go to disk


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
    analysis in config.yaml: `family`, `focus`, `fits`, `predict` (which may also be a data frame) and so on.
    `checks=False` skips the model checks, prior sensitivity and marginal effects.
    Raises InputError for bad input, and warns of anything the report would flag.
    """
    if keys.get("simulate"):
        raise InputError("`simulate` runs as jobs of the pipeline. Use a config and `bothways run`.")
    reuse_freed_memory()
    frames, paths = {}, []
    for key, given in (("data", data), ("predict", keys.get("predict"))):
        if is_path(given):
            keys[key] = os.fspath(given)
            paths.append(keys[key])
        elif is_frame(given):
            frames[key] = given
            keys[key] = key
        elif key == "data":
            raise InputError(f"`data` must be a data frame, a mapping of columns or a path, not {type(data).__name__}.")
    config = validate_config({"seed": seed, "level": level, "analyses": {name: {"formula": formula, **keys}}})
    config = settled(config, lambda analyses: _previews(analyses, frames.get("data")))
    # Only a report names the files. A missing one is for the reader to refuse.
    digests = {path: file_digest(Path(path)) for path in paths if checks and Path(path).is_file()}
    analyses = {own: _analysed(config, own, frames, checks) for own in config.analyses}
    for own, held in analyses.items():
        for note in _notes(held.subject):
            warnings.warn(f"{own}: {note}" if len(analyses) > 1 else note, stacklevel=2)
    return Comparison._of(Run(config, analyses, digests, checks))


def _previews(analyses: Mapping[str, Analysis], frame: Any) -> dict[str, Preview]:
    found = {}
    for name, analysis in analyses.items():
        found[name] = preview(analysis, Path(), None if frame is None else from_frame(frame, analysis))
    return found


def _analysed(config: Config, name: str, frames: Mapping[str, Any], checks: bool) -> Held:
    analysis = config.analyses[name]
    sources = {key: replace(from_frame(frame, analysis), description="a data frame") for key, frame in frames.items()}
    extracts: list[Extract] = []
    with TemporaryDirectory(prefix="bothways-") as scratch, advising_on_level(analysis):

        def build(own: Analysis, **keys: Any) -> Design:
            store = Path(mkdtemp(dir=scratch)) / "design.bin"
            predict = sources.get("predict") if own.predict else None
            effects = checks or bool(analysis.hypotheses)
            return build_design(own, Path(), store, sources.get("data"), predict, effects, **keys)

        design = build(analysis, room=_ROOM, keep=lambda extract: extracts.append(without_files(extract)))
        case = Case(name, design, analysis.fits, config.level, config.seed, [])
        if analysis.impute:
            seeds = [imputation_seed(config.seed, name, number + 1) for number in range(analysis.impute.datasets)]
            completed = [build(analysis, imputation=seed) for seed in seeds]
            fits = pooled_fits(case, completed, complete_cases(analysis, build), checks)
            for own in completed:
                hold_arrays(own.store, Path(scratch))
        else:
            fits = _fits(case, checks, analysis.published_errors)
        hold_arrays(design.store, Path(scratch))
    (extract,) = extracts
    index = own_index(frames.get("data"))
    if index is None:
        table = extract.selection.table
        index = pd.RangeIndex(max(extract.rows_read + table.skipped, table.rows.max() + 1))
    return Held(Subject(name, analysis, design, fits, config.level), extract, index)


def _fits(case: Case, checks: bool, published: Sequence[str]) -> list[Fit]:
    fits = [run_fit(case.design, case.name, label, how, case.level, case.seed) for label, how in case.options.items()]
    if checks:
        return assess(replace(case, fits=fits, published=published))
    return list(map(Hypotheses(Model(case.design)).tested, fits))


def _notes(subject: Subject) -> list[str]:
    of_fits = [note for found in subject.fits for note in found.notes]
    return list(dict.fromkeys([*subject.design.profile.warnings, *of_fits, *failure_sentences(subject)]))
