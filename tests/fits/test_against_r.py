"""lm, glm, nnet::multinom, rstanarm and posterior, from frozen values."""

import numpy as np
import pytest

from bothways.numerics import diagnostics
from support.fitting import fit, rows
from support.oracles import REFERENCE, assert_columns, assert_within_monte_carlo_error, frozen

CLASSICAL, POSTERIORS = frozen("classical"), frozen("posteriors")


@pytest.mark.parametrize("name", CLASSICAL)
def test_classical_fit_matches_r(name):
    case = CLASSICAL[name]
    family = case["keys"].get("family", "gaussian")
    label = "ols" if family == "gaussian" else "mle"
    # multinom's quasi-Newton search stops short.
    rtol = {"gaussian": 1e-9, "multinomial": 1e-4}.get(family, 1e-6)
    result = fit(case["formula"], REFERENCE / case["data"], fits={label: None}, **case["keys"])
    assert_columns(rows(result, label), case["estimates"], rtol)
    assert_columns(result.fits[label].statistics, case["statistics"], 1e-9)
    assert_columns(result.predictions.query("kind == 'mean'"), case["mean"], rtol)
    for kind in (kind for kind in (1, 2) if f"deviance{kind}" in case):
        assert_columns(result.anova.query(f"type == {kind} and term != 'Residuals'"), case[f"deviance{kind}"], rtol)
    assert_columns(rows(result, label, "auxiliary"), case.get("dispersion") or {}, rtol)
    if family == "gaussian":
        assert rows(result, label, "auxiliary").loc["sigma", "estimate"] == pytest.approx(case["sigma"], rel=rtol)
        assert_columns(result.predictions.query("kind == 'new'"), case["new"], rtol)
        assert_columns(result.anova.query("type == 1"), case["anova1"], rtol)
        assert_columns(result.anova.query("type == 2"), case["anova2"], rtol)


@pytest.mark.parametrize("name", [name for name, case in CLASSICAL.items() if "sigma" in case])
def test_noninformative_intervals_are_those_of_lm(name):
    case = CLASSICAL[name]
    result = fit(case["formula"], REFERENCE / case["data"], fits={"noninformative": None}, **case["keys"])
    expected = {column: case["estimates"][column] for column in ("estimate", "lower", "upper")}
    assert_columns(rows(result, "noninformative"), expected, 1e-9)
    assert_columns(result.predictions.query("kind == 'new'"), case["new"], 1e-9)


@pytest.mark.parametrize("name", [name for name in POSTERIORS if name != "diagnostics"])
def test_posterior_matches_rstanarm(name):
    case = POSTERIORS[name]
    keys = case["keys"] | {"fits": {"bayes": case["keys"]["fits"]["bayes"] | {"ess": 16000}}}
    result = fit(case["formula"], REFERENCE / case["data"], **keys)
    assert result.fits["bayes"].status == "ok"
    assert_within_monte_carlo_error(rows(result, "bayes"), case["estimates"])


@pytest.mark.parametrize("unit", [1.0, 1e-20])
def test_diagnostics_match_the_posterior_package_in_any_unit(unit):
    case = POSTERIORS["diagnostics"]
    draws = np.array([case["draws"]]) * unit
    assert_columns(
        diagnostics.convergence(draws), {name: case[name] for name in ("rhat", "ess_bulk", "ess_tail")}, 1e-6
    )
    summaries = diagnostics.moments(draws) | diagnostics.interval(draws, 0.95)
    found = {name: values / unit for name, values in summaries.items()}
    assert_columns(found, {name: case[name] for name in ("estimate", "sd", "lower", "upper", "mcse")}, 1e-6)
    assert_columns(found, {name: case[name] for name in ("mcse_lower", "mcse_upper")}, 1e-6)
