"""Estimates that do not exist get no number, and the reason names every term."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from support import cars
from support.fitting import fit, notes, ols, rows

NUMBERS = ["estimate", "sd", "lower", "upper", "p_value"]
GLM_FITS = {"mle": None, "bayes": None, "flat": {"method": "bayes", "prior": "flat"}}


def has_no_numbers(frame):
    return bool(len(frame)) and frame[NUMBERS].isna().all(axis=None)


def test_collinear_columns():
    data = cars().eval("other = dist % 7\ntotal = 0.1 * speed + other / 3\nnoise = dist % 5")
    fits = {
        "ols": None,
        "noninformative": None,
        "conjugate": None,
        "gibbs": None,
        "flat": {"method": "gibbs", "prior": "flat"},
    }
    new = [{"speed": 10, "other": 3, "total": 2, "noise": 1}, {"speed": 10, "other": 3, "total": 9, "noise": 1}]
    result = fit("dist ~ speed + other + total + noise", data, fits=fits, predict=new)
    assert has_no_numbers(rows(result, "ols").loc[["speed", "other", "total"]])
    unique = ["Intercept", "noise"]
    pd.testing.assert_frame_equal(
        rows(result, "ols").loc[unique], ols("dist ~ speed + other + noise", data).loc[unique]
    )
    assert result.predictions.query("fit == 'ols' and kind == 'mean'").estimate.notna().tolist() == [True, False]
    for label in fits:
        assert "total is collinear with speed and other" in notes(result, label)
    for label in ("noninformative", "flat"):
        assert has_no_numbers(result[result["fit"] == label]) and result.fits[label].status == "not_estimable"
    for label in ("conjugate", "gibbs"):
        assert rows(result, label).sd.notna().all()


def test_an_empty_cell_and_a_constant_column_are_not_estimable():
    data = cars().assign(a=["p", "q"] * 25, b=["u"] * 25 + ["v"] * 25, same=0.1).query("not (a == 'q' and b == 'v')")
    result = fit("dist ~ a * b + same", data)
    assert rows(result, "ols").estimate.isna().to_dict() == {
        **dict.fromkeys(["a[q]", "b[v]"], False),
        **dict.fromkeys(["Intercept", "same", "a[q]:b[v]"], True),
    }
    assert "same is collinear with Intercept; a[q]:b[v] is zero in every row" in notes(result, "ols")
    assert rows(result, "conjugate").sd.notna().all()


@pytest.mark.parametrize("n", [3, 6])
def test_conjugate_matches_its_formula_with_no_more_rows_than_columns(n):
    rng = np.random.default_rng(n)
    x, y = np.c_[np.ones(n), rng.normal(size=(n, 5))], rng.normal(size=n)
    stated = {"method": "conjugate", "prior": {"mean": 1, "variance": 2, "a": 3, "b": 4}}
    fits = {"ols": None, "noninformative": None, "conjugate": None, "gibbs": None, "stated": stated}
    result = fit("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), fits=fits)
    covariance = np.linalg.inv(np.eye(6) / 2 + x.T @ x)
    mean = covariance @ (0.5 + x.T @ y)
    b = 4 + np.sum((y - x @ mean) ** 2) + np.sum((mean - 1) ** 2) / 2
    np.testing.assert_allclose(rows(result, "stated").estimate, mean)
    np.testing.assert_allclose(rows(result, "stated").sd, np.sqrt(np.diag(covariance) * b / (3 + n - 2)))
    assert has_no_numbers(rows(result, "noninformative")) and rows(result, "ols").sd.isna().all()
    assert rows(result, "conjugate").lower.notna().all() and result.fits["gibbs"].status == "ok"
    assert (result.fits["conjugate"].prior.a, result.fits["conjugate"].prior.b) == pytest.approx((1, y.var(ddof=1)))


def test_an_exact_fit_has_no_improper_numbers():
    result = fit("y ~ x", {"x": [0.1, 0.2, 0.3, 0.7], "y": [0.4, 0.7, 1.0, 2.2]})
    np.testing.assert_allclose(rows(result, "ols").estimate, [0.1, 3])
    assert rows(result, "ols").p_value.isna().all() and has_no_numbers(rows(result, "noninformative"))
    assert "fits the data exactly" in notes(result, "noninformative")


@pytest.mark.parametrize(("n", "means", "sds"), [(3, 0, 0), (4, 3, 0), (5, 4, 3), (6, 4, 3), (7, 4, 4)])
@pytest.mark.parametrize("options", [{"method": "noninformative"}, {"method": "gibbs", "prior": "flat"}])
def test_moments_that_heavy_tails_lack_are_empty(n, means, sds, options):
    result = fit("dist ~ speed", cars().head(n), fits={"posterior": options})
    assert (result.estimate.count(), result.sd.count(), result.lower.count()) == (means, sds, 4)


@pytest.mark.parametrize("unit", [1.0, 1e12])
def test_complete_separation(unit):
    result = fit("I(speed > 15) ~ x", cars().eval(f"x = speed * {unit}"), family="binomial", fits=GLM_FITS)
    for label in ("mle", "flat"):
        assert has_no_numbers(rows(result, label)) and result.fits[label].status == "not_estimable"
        assert "separation" in notes(result, label) and "Intercept and x" in notes(result, label)
    assert rows(result, "bayes").loc["x", "lower"] > 0


@pytest.mark.parametrize(("family", "response"), [("binomial", "dist > 40"), ("poisson", "dist * 1000000")])
def test_a_level_without_events_leaves_the_other_terms(family, response):
    data = cars().assign(group=list("abc" * 17)[:50])
    data["y"] = data.eval(response) * (data.group != "c") * 1
    new = [{"speed": 10, "group": "b"}, {"speed": 10, "group": "c"}]
    result = fit("y ~ speed + group", data, family=family, fits=GLM_FITS, predict=new)
    others = fit("y ~ speed + group", data.query("group != 'c'"), family=family, fits={"mle": None})
    assert has_no_numbers(rows(result, "mle").loc[["group[c]"]]) and has_no_numbers(rows(result, "flat"))
    np.testing.assert_allclose(rows(result, "mle").drop("group[c]")[NUMBERS], rows(others, "mle")[NUMBERS], rtol=1e-6)
    assert "no maximum in group[c]." in notes(result, "mle")
    assert result.predictions.query("fit == 'mle' and kind == 'mean'").estimate.notna().tolist() == [True, False]
    assert result.fits["bayes"].status == "ok"


def test_a_separated_class():
    data = cars().assign(y=lambda d: np.where(d.speed > 22, "top", np.where(d.dist % 4, "b", "a")))
    result = fit("y ~ speed", data, family="multinomial", fits=GLM_FITS)
    assert has_no_numbers(rows(result, "mle")) and has_no_numbers(rows(result, "flat"))
    assert "no maximum in top: Intercept and top: speed." in notes(result, "mle")


def test_steep_but_overlapping_data_are_not_separated():
    x = np.r_[np.linspace(-100, -1, 40), 0.001, -0.001, np.linspace(1, 100, 40)]
    result = fit("y ~ x", {"x": x, "y": [0] * 41 + [1] * 41}, family="binomial", fits={"mle": None})
    assert rows(result, "mle").sd.notna().all() and not notes(result, "mle")


def test_collinear_columns_in_a_glm():
    result = fit("I(dist > 40) ~ speed + I(2 * speed + 1)", cars(), family="binomial", fits=GLM_FITS)
    plain = fit("I(dist > 40) ~ speed", cars(), family="binomial", fits={"mle": None})
    assert has_no_numbers(rows(result, "mle"))
    assert result.fits["mle"].statistics["deviance"] == pytest.approx(plain.fits["mle"].statistics["deviance"])
    assert has_no_numbers(rows(result, "flat")) and rows(result, "bayes").sd.notna().all()
    assert "I(2 * speed + 1) is collinear with Intercept and speed" in notes(result, "flat")


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@given(seed=st.integers(0, 10**6))
def test_exactly_the_terms_that_can_run_away_are_empty(family, seed):
    """By one linear programme for each coefficient and sign."""
    rng = np.random.default_rng(seed)
    x = np.c_[np.ones(14), rng.integers(-2, 3, 14), rng.random((14, 2)) < 0.25]
    y = np.r_[0, 1, rng.random(12) < 0.4] * 1.0
    x[:4, 1:] = np.eye(4, 3)
    if family == "binomial":
        limits = {"A_ub": (1 - 2 * y)[:, None] * x, "b_ub": np.zeros(14)}
    else:
        limits = {"A_ub": x, "b_ub": np.zeros(14), "A_eq": x[y > 0], "b_eq": 0 * y[y > 0]}
    runaway = [any(linprog(s * axis, bounds=(-1, 1), **limits).fun < -1e-7 for s in (1, -1)) for axis in np.eye(4)]
    result = fit("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), family=family, fits={"mle": None})
    assert result.estimate.isna().tolist() == runaway
