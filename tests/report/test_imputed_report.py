"""An analysis with `impute`, from the incomplete table to the report."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bothways.errors import InputError
from bothways.report import missing
from bothways.report.answer import text
from bothways.report.methods_text import analysis_methods
from support import ROOT
from support.fitting import fit, rows
from support.projects import bothways, succeeded
from support.sections import prose


def incomplete(seed, size=120, clusters=6):
    """The slope is 1. A third of x is missing, mostly where y is high."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, size))
    y = x + 0.5 * z + noise
    table = pd.DataFrame({"x": x, "z": z, "y": y, "site": np.arange(size) % clusters, "w": rng.uniform(1, 3, size)})
    return table.assign(x=table.x.mask(rng.random(size) < expit(y - 1)))


def test_counts_are_of_observed_values():
    table = incomplete(1).assign(event=[1, 0, 0, None] * 30, arm=["a", "b", "a", "b", None] * 24)
    result = fit("event ~ arm + z", table, checks=True, family="binomial", focus="arm", impute=5, fits={"mle": None})
    first_page = prose(text.blocks(result._subject))
    assert "120 observations (a: 48; b: 48; missing: 24)" in first_page
    assert "occurred in 30 of the 90 in which it was observed (33%)" in first_page
    assert "In 48 of the 120 (40%) some value is missing, and in 30 the outcome." in first_page
    assert "missing at random" in first_page
    assert "Rubin's rules" in "".join(span.text for span in analysis_methods(result._subject, None))


def test_complete_cases_are_the_fit_without_imputation():
    result = fit("y ~ x + z", incomplete(2), impute=5, fits={"ols": None})
    plain = rows(fit("y ~ x + z", incomplete(2), fits={"ols": None}), "ols").loc["x"]
    beside = rows(result, "ols", "derived").loc["complete_cases(x)"]
    assert [beside.estimate, beside.lower, beside.upper] == pytest.approx([plain.estimate, plain.lower, plain.upper])
    assert rows(result, "ols").loc["x", "estimate"] != pytest.approx(plain.estimate)
    with pytest.raises(InputError, match="impute"):
        result.fitted()


def test_advice_keeps_the_other_settings():
    subject = fit("y ~ x", incomplete(2), impute={"datasets": 5, "using": ["z"]}, fits={"ols": None})._subject
    assert missing.setting(subject, sweeps=50) == "impute: {datasets: 5, sweeps: 50, using: [z]}"
    subject = fit("y ~ x", incomplete(2), impute=5, fits={"ols": None})._subject
    assert missing.setting(subject, datasets=40) == "impute: 40"


def test_a_survey_keeps_its_design_effects():
    keys = {"weights": {"column": "w", "kind": "sampling"}, "survey": {"cluster": "site"}, "fits": {"ols": None}}
    found = fit("y ~ x", incomplete(3, clusters=30), impute=5, **keys).fits["ols"]
    assert 0.5 < found.statistics["design_effect(x)"] < 2  # the clusters are arbitrary
    assert found.statistic_errors["design_effect(x)"] > 0


@pytest.mark.slow
def test_pooled_intervals_cover():
    fits = {"ols": None, "clustered": {"method": "ols", "se": {"cluster": "site"}}, "noninformative": None}
    covered = []
    for seed in range(200):
        result = fit("y ~ x + z", incomplete(seed, size=240), impute=5, fits=fits, seed=seed)
        slopes = result[result["term"] == "x"]
        covered.append(((slopes["lower"] < 1) & (slopes["upper"] > 1)).to_numpy())
    assert np.all(np.mean(covered, axis=0) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200))


@pytest.mark.slow
def test_the_example_is_verified_from_its_bundle_on_other_cores(tmp_path):
    project = shutil.copytree(ROOT / "examples/missing", tmp_path / "project")
    succeeded(bothways("run", "--cores", 2, cwd=project))
    page = (project / "reports/report.html").read_text()
    for words in ("Complete cases (n = 200)", "The pattern of missing values", "pooled over 20 imputations, taking"):
        assert words in page
    succeeded(bothways("bundle", "-o", tmp_path / "bundle.zip", cwd=project))
    assert "byte for byte" in succeeded(bothways("verify", "--cores", 1, "bundle.zip", cwd=tmp_path)).stdout
