"""A simulation in this process."""

import numpy as np
import pandas as pd

from bothways.config.loading import validate_config
from bothways.coverage.simulation import refit_batch, tally
from bothways.design.build import build_design
from bothways.inference.request import Case
from bothways.methods import run_fit
from bothways.reading.formats import from_frame
from bothways.report.subject import Subject
from support import ROOT


def example(name):
    return pd.read_csv(ROOT / "examples" / f"{name}.csv")


def analysis_of(formula, **keys):
    return validate_config({"analyses": {"a": {"data": "data", "formula": formula, **keys}}}).analyses["a"]


def prepared(folder, formula, data, seed=1, **keys):
    """The Case, and the Subject that a report would get."""
    analysis = analysis_of(formula, **keys)
    store = folder / f"{len(list(folder.iterdir()))}.bin"
    design = build_design(analysis, folder, store, data=from_frame(data, analysis))
    fits = [run_fit(design, "a", label, how, 0.95, seed) for label, how in analysis.fits.items()]
    return Case("a", design, analysis.fits, 0.95, seed, fits), Subject("a", analysis, design, fits, 0.95)


def simulated(case, datasets):
    return tally(case.design, case.fits, [refit_batch(case, range(datasets))], datasets)


def assert_within_error(found, expected, error):
    """Four standard errors, which an honest number exceeds once in 16,000."""
    assert np.all(np.abs(np.asarray(found) - expected) <= 4 * np.asarray(error)), (found, expected, error)
