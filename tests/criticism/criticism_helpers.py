"""Fitting with the criticism step alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bothways.assessment import criticise
from bothways.config.loading import validate_config
from bothways.design.build import build_design
from bothways.inference.request import Case
from bothways.methods import run_fit
from bothways.reading.formats import from_frame
from bothways.report.subject import Subject

PROPER = {"mean": 0, "sd": 3, "a": 3, "b": 2}


def criticised(formula, data, seed=1, name="model", **keys):
    """A Subject. The other assessments would only cost time."""
    config = validate_config({"analyses": {name: {"formula": formula, "data": "data.csv", **keys}}})
    analysis = config.analyses[name]
    with TemporaryDirectory() as scratch:
        source = from_frame(pd.DataFrame(data), analysis)
        design = build_design(analysis, Path(), Path(scratch) / "design.bin", source)
        fits = [run_fit(design, name, label, how, 0.95, seed) for label, how in analysis.fits.items()]
        fits = criticise(Case(name, design, analysis.fits, 0.95, seed, fits))
    return Subject(name, analysis, design, fits, 0.95)


def only(method, formula, data, options=None, **keys):
    (found,) = criticised(formula, data, fits={method: options}, **keys).fits
    return found


def checks_of(fit):
    return {check.name: check for check in fit.criticism.diagnosis.checks}


def within_error(fit, name, expected, slack=0.0):
    return abs(fit.statistics[name] - expected) <= 4 * fit.statistic_errors[name] + slack
