"""Errors correlated within units, and series with gaps, against mmrm, nlme and arima."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from support import ROOT
from support.fitting import fit, rows, statistic

REFERENCE = ROOT / "tests" / "reference"
CASES = json.loads((REFERENCE / "repeated.json").read_text())["cases"]
PANEL = pd.read_csv(REFERENCE / "data" / "panel.csv")
WITHIN = {"series_by": "id", "order_by": "week"}


def assert_matches(found, expected, tolerance):
    """In standard errors, so the degrees of freedom show in the interval's ends and the p-value."""
    for name in ("estimate", "sd", "lower", "upper"):
        assert np.max(np.abs(found[name].to_numpy() - expected[name]) / expected["sd"]) < tolerance, name
    assert_allclose(found["p_value"], expected["p_value"], atol=tolerance)


@pytest.mark.parametrize("name", ["blues", "panel"])
def test_a_free_covariance_matches_mmrm(name):
    case = CASES[name]
    result = fit(
        case["formula"],
        pd.read_csv(REFERENCE / case["data"]).sample(frac=1, random_state=1),
        covariance="unstructured",
        series_by=case["unit"],
        order_by=case["time"],
        levels={case["time"]: case["times"]},
        contrasts={"last": dict.fromkeys(case["summed"], 1)},
        fits={"reml": None},
    )
    assert_matches(rows(result, "reml").loc[case["terms"]], case["coefficients"], 2e-5)
    assert_matches(rows(result, "reml", "derived").loc[["last"]], case["contrast"], 2e-5)
    assert statistic(result, "reml", "reml_criterion") == pytest.approx(case["reml_criterion"], abs=1e-6)
    auxiliary, count = rows(result, "reml", "auxiliary"), len(case["times"])
    assert list(auxiliary.index[:count]) == [f"sigma[{time}]" for time in case["times"]]
    assert_allclose(auxiliary["estimate"], case["sds"] + case["correlations"], rtol=1e-4)
    for end in ("lower", "upper"):
        assert_allclose(auxiliary[end], case["limits"][end], atol=1e-4)
    test = next(row for row in result.fits["reml"].anova if row.term == case["interaction"] and row.type == 2)
    expected = [case["joint"][key] for key in ("num_df", "denom_df", "f_stat", "p_val")]
    assert_allclose([test.df, test.den_df, test.f, test.p_value], expected, rtol=1e-4)


@pytest.mark.parametrize("order", [1, 2])
def test_autoregression_within_units_matches_gls(order):
    result = fit("y ~ arm + x", PANEL, ar=order, fits={"mle": None, "reml": None}, **WITHIN)
    full, restricted = CASES[f"ml{order}"], CASES[f"reml{order}"]
    assert_matches(rows(result, "reml").loc[restricted["terms"]], restricted["coefficients"], 1e-4)
    assert_allclose(rows(result, "mle").loc[full["terms"], "estimate"], full["coefficients"]["estimate"], atol=1e-5)
    assert statistic(result, "mle", "log_likelihood") == pytest.approx(full["log_likelihood"], abs=1e-6)
    assert statistic(result, "reml", "reml_criterion") == pytest.approx(-2 * restricted["log_likelihood"], abs=1e-6)
    for label, case in (("mle", full), ("reml", restricted)):
        found = rows(result, label, "auxiliary")["estimate"].drop("sigma2")
        assert_allclose(found, [case["sigma"], *case["weights"]], atol=1e-4)


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("blank", [True, False])
def test_a_series_with_gaps_matches_arima(order, blank):
    case, data = CASES[f"gaps{order}"], pd.read_csv(ROOT / "examples" / "time_series" / "lake_huron.csv")
    data.loc[np.array(case["absent"]) - 1, "level"] = np.nan
    later = [{"year": year} for year in range(1973, 1977)]
    data = data if blank else data.dropna()
    result = fit("level ~ I(year - 1920)", data, ar=order, order_by="year", predict=later, fits={"mle": None})
    auxiliary = rows(result, "mle", "auxiliary")
    assert_matches(pd.concat([auxiliary.iloc[2:], rows(result, "mle")]), case["estimates"], 5e-3)
    assert auxiliary.loc["sigma", "estimate"] == pytest.approx(case["sigma"], rel=1e-5)
    assert statistic(result, "mle", "log_likelihood") == pytest.approx(case["log_likelihood"], abs=1e-6)
    mean, new = (
        np.array(
            [(own.estimate, own.upper - own.estimate) for own in result.fits["mle"].predictions if own.kind == kind]
        )
        for kind in ("mean", "new")
    )
    assert_allclose(mean[:, 0], case["forecast"], atol=1e-3)
    # R leaves out the uncertainty of the mean.
    assert_allclose(np.sqrt(new[:, 1] ** 2 - mean[:, 1] ** 2) / stats.norm.ppf(0.975), case["sd"], rtol=1e-4)
