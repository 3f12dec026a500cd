"""Numbers that would be arbitrary, or only rounding, and fits that model only a mean."""

import numpy as np
import pandas as pd
import pytest

import bothways
from bothways import InputError, assessment
from bothways.checks import residual_checks
from support import ROOT, cars
from support.fitting import fit, notes, rows

MTCARS = pd.read_csv(ROOT / "tests/reference/data/mtcars.csv")
HC3 = {"mle": {"se": "hc3"}}


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(1)
    clinic, month = np.divmod(np.arange(48), 8)
    counts = {"y": rng.poisson(9, 48), "x": rng.normal(size=48), "urban": 1 * (clinic >= 3)}
    return pd.DataFrame({"clinic": [f"ward{c}" for c in clinic], "month": month, **counts})


@pytest.mark.parametrize(("family", "method"), [("gaussian", "ols"), ("poisson", "mle")])
def test_no_number_depends_on_the_order_of_aliased_terms(panel, family, method):
    one, other = (
        fit(formula, panel, checks=True, family=family, fits={method: None}).set_index("term").sort_index()
        for formula in ("y ~ urban + clinic + x", "y ~ x + clinic + urban")
    )
    np.testing.assert_allclose(one[["estimate", "lower"]], other[["estimate", "lower"]], rtol=1e-5)
    assert one.estimate[one.index.str.contains("urban")].isna().all()
    assert one.estimate[["x", "clinic[ward1]"]].notna().all()


@pytest.mark.parametrize(("family", "method"), [("gaussian", "ols"), ("poisson", "mle")])
def test_a_clustered_error_that_cancels_gives_no_interval(panel, family, method):
    fits = {method: {"se": {"cluster": "clinic"}}}
    result = fit("y ~ clinic + factor(month)", panel, checks=True, family=family, fits=fits)
    found = result.set_index("term")
    cancelled = found.loc[["clinic[ward2]", "clinic[ward2] - clinic[ward1]"]]
    assert cancelled.estimate.notna().all() and cancelled[["sd", "lower", "upper", "p_value"]].isna().all(axis=None)
    assert found.sd["factor(month)[1]"] > 0.01 and "zero up to rounding" in notes(result, method)


def test_an_exact_fit_has_no_intervals():
    found = rows(fit("I(2 * speed + 1) ~ speed", cars(), fits={"ols": None}), "ols")
    np.testing.assert_allclose(found.estimate, [1, 2])
    assert found[["sd", "lower", "upper", "p_value"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("formula", "family", "expected"),
    [
        ("wt ~ hp", "poisson", [[0.75014184903, 0.14397245092], [0.00273103484, 0.00102658565]]),
        ("I(mpg / 40) ~ wt", "binomial", [[1.857346077, 0.2817750746], [-0.575953906, 0.0857508915]]),
    ],
)
def test_a_fractional_response_needs_robust_errors_and_then_matches_rs_quasi_family(formula, family, expected):
    with pytest.raises(InputError, match=r"row 1, which is fractional.*se: hc3"):
        fit(formula, MTCARS, family=family)
    result = fit(formula, MTCARS, checks=True, family=family, fits=HC3, predict=[{"hp": 100, "wt": 3}])
    np.testing.assert_allclose(rows(result, "mle")[["estimate", "sd"]], expected, rtol=1e-4)
    assert not {"aic", "log_likelihood", "dispersion"} & set(result.fits["mle"].statistics)
    assert result.predictions.lower.notna().tolist() == [True, False]


def test_percentages_are_not_sent_to_a_multinomial_model():
    with pytest.raises(InputError, match=r"I\(mpg / 100\)"):
        fit("mpg ~ wt", MTCARS, family="binomial")


@pytest.mark.parametrize(("module", "name"), [(assessment, "with_effects"), (residual_checks, "normality")])
def test_a_programming_error_is_not_taken_for_arithmetic(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: np.ones(2) + np.ones(3))
    with pytest.raises(ValueError, match="broadcast"):
        fit("dist ~ speed", cars(), checks=True, fits={"ols": None})


def test_groups_are_named_only_on_request(panel):
    hidden = fit("y ~ x + (1 | clinic)", panel, fits={"reml": None})
    assert "ward" not in hidden.to_csv() + repr(hidden._subject.design.profile)
    shown = fit("y ~ x + (1 | clinic)", panel, fits={"reml": None}, group_effects=True)
    assert "Intercept|clinic[ward0]" in set(shown.term)


def test_a_failed_check_warns_in_python():
    x = np.linspace(0, 3, 80)
    with pytest.warns(UserWarning, match=r"I\(x\^2\)"):
        bothways.fit("y ~ x", {"x": x, "y": x**2 + 0.1 * np.sin(37 * x)}, fits={"ols": None})


@pytest.mark.parametrize("unit", [1e-14, 1.0, 1e14])
def test_nothing_is_derived_from_an_aliased_column_in_any_units(unit):
    data = cars().assign(x=cars().speed * unit, twin=cars().speed * unit / 7)
    contrasts = {"alone": {"x": 1}, "together": {"x": 7, "twin": 1}}
    found = rows(fit("dist ~ x + twin", data, checks=True, contrasts=contrasts, fits={"ols": None}), "ols", "derived")
    assert found.estimate.dropna().to_dict() == {"together": pytest.approx(7 * 3.932409 / unit)}
