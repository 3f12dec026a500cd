import json

import numpy as np
import pandas as pd
import pytest
from criticism_helpers import checks_of, criticised, within_error
from scipy import stats

from bothways.checks.loo import smoothed
from support import ROOT

FOLDER = ROOT / "tests" / "reference"
CASES = json.loads((FOLDER / "criticism.json").read_text())["cases"]


def fitted(name):
    case = CASES[name]
    return criticised(case["formula"], pd.read_csv(FOLDER / case["data"]), **case["keys"]).fits[0]


@pytest.mark.parametrize("name", ["linear", "logistic", "probit", "poisson", "mixed"])
def test_residuals_leverage_and_cooks_distance(name):
    points = sorted(fitted(name).criticism.diagnosis.points, key=lambda point: point.row)
    tolerance = 1e-4 if name == "mixed" else 1e-6  # lme4's optimiser stops early
    for field in ("fitted", "leverage", "cook", "residual"):
        if CASES[name].get(field):
            assert [getattr(point, field) for point in points] == pytest.approx(CASES[name][field], rel=tolerance)


def test_the_tests_of_a_linear_model():
    checks, case = checks_of(fitted("linear")), CASES["linear"]
    assert checks["collinearity"].value == pytest.approx(max(case["inflation"]))
    assert checks_of(fitted("stopping"))["influence"].p_value == pytest.approx(CASES["stopping"]["outlier_p"])
    assert checks["normality"].p_value == pytest.approx(case["normality_p"], rel=1e-5)


def test_psis_on_the_same_matrix():
    draws = stats.norm.ppf(np.arange(1, 3601) * 0.6180339887498949 % 1)
    found = smoothed(stats.norm.logpdf([0.1, 0.5, 1, 1.5, 2.5, 5], draws[:, None] * 0.5))
    assert found.elpd == pytest.approx(CASES["psis"]["elpd"], abs=1e-8)
    assert found.optimism == pytest.approx(CASES["psis"]["p"], abs=1e-8)
    assert found.k == pytest.approx(CASES["psis"]["k"], abs=1e-8)


@pytest.mark.parametrize("name", ["loo_logistic", "loo_poisson"])
def test_loo_of_rstanarms_posterior(name):
    fit = fitted(name)
    for statistic in ("elpd_loo", "elpd_loo_se", "p_loo"):
        assert within_error(fit, statistic, CASES[name][statistic]), statistic
