"""Student t and horseshoe priors, against quadrature and long nutpie runs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bothways.errors import InputError
from support import ROOT
from support.fitting import fit, notes, rows
from support.sparse import sparse

NUTPIE = json.loads((ROOT / "tests" / "reference" / "horseshoe.json").read_text())
ERRORS = {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}
X = np.array([-1.5, -1, -0.6, -0.2, 0.1, 0.3, 0.8, 1.1, 1.6, 2.0])
Y = np.array([-3.1, -0.4, -1.9, 0.9, 0.2, 2.4, 1.1, 3.9, 3.0, 5.6])
AXIS = np.sinh(np.linspace(-12, 12, 900))  # fine near zero, and long enough for a Cauchy tail


def assert_matches(found, expected, summaries=tuple(ERRORS)):
    for summary in summaries:
        error = np.hypot(found[ERRORS[summary]], expected.get(ERRORS[summary], 0))
        assert np.all(np.abs(found[summary] - expected[summary]) < 4.5 * error), summary


def slope_by_quadrature(log_density):
    """Of a density in the intercept and the slope."""
    logs = log_density(AXIS[:, None], AXIS) + np.log(np.outer(np.gradient(AXIS), np.gradient(AXIS)))
    mass = special.softmax(logs).sum(axis=0)
    lower, upper = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, AXIS)
    mean = mass @ AXIS
    return {"estimate": mean, "sd": (mass @ (AXIS - mean) ** 2) ** 0.5, "lower": lower, "upper": upper}


def test_a_t_prior_in_conflict_with_normal_data():
    def log_density(a, b):
        squares = sum((y - a - b * x) ** 2 for x, y in zip(X, Y, strict=True))
        return -5 * np.log(squares) + stats.norm.logpdf(a, 1, 2) + stats.t.logpdf(b, 3, 0, 0.15)

    prior = {"df": {"x": 3}, "mean": [1, 0], "sd": [2, 0.15]}
    found = rows(fit("y ~ x", {"x": X, "y": Y}, fits={"gibbs": {"prior": prior}}), "gibbs")
    assert_matches(found.loc["x"], slope_by_quadrature(log_density))


@pytest.mark.parametrize(("df", "summaries"), [(7, tuple(ERRORS)), (1, ("lower", "upper"))])
def test_a_t_prior_under_separation(df, summaries):
    y = (X > 0).astype(int)

    def log_density(a, b):
        fits = sum(special.log_expit((2 * one - 1) * (a + b * x)) for x, one in zip(X, y, strict=True))
        return fits + stats.t.logpdf(a, df, 0, 2.5) + stats.t.logpdf(b, df, 0, 2.5)

    result = fit("y ~ x", {"x": X, "y": y}, family="binomial", fits={"bayes": {"prior": {"df": df, "sd": 2.5}}})
    found = rows(result, "bayes")
    assert_matches(found.loc["x"], slope_by_quadrature(log_density), summaries)
    # The slope separates the rows alone, and the intercept only with it.
    assert found.estimate.isna().tolist() == [False, df == 1]
    assert found.sd.isna().tolist() == [df == 1] * 2
    assert ("No posterior mean or SD is given for x" in notes(result, "bayes")) == (df == 1)


def test_a_t_prior_with_a_monotone_partial_likelihood():
    """Every event of the first five rows comes before those of the others."""
    x = np.repeat([1, 0], 5)
    fits = {"bayes": {"prior": {"df": 5, "sd": 1}, "ess": 1000}}
    found = rows(
        fit("Surv(t, d) ~ x", {"t": np.arange(1, 11), "d": [1] * 10, "x": x}, family="cox", fits=fits), "bayes"
    )

    def log_density(a, b):
        return -sum(np.logaddexp(np.log(left), np.log(5) - b) for left in range(1, 6)) + stats.t.logpdf(b, 5) - a**2

    assert_matches(found.loc["x"], slope_by_quadrature(log_density))


def test_heavy_tails_with_group_terms_get_no_numbers_and_a_remedy():
    data = {"x": X, "y": (X > 0).astype(int), "g": list("abcabcabca")}
    result = fit("y ~ x + (1 | g)", data, family="binomial", fits={"bayes": {"prior": {"df": 1, "sd": 2.5}}})
    assert result.fits["bayes"].status == "not_estimable"
    assert "Use `df: 3` or more" in notes(result, "bayes")


def diabetes():
    return pd.read_csv(ROOT / "examples" / "penalised" / "diabetes.csv").rename(columns={"progression": "y"})


@pytest.mark.parametrize(
    ("case", "data", "family", "method"),
    [
        ("diabetes", diabetes, "gaussian", "gibbs"),
        ("logistic", lambda: sparse(100, 10, binary=True), "binomial", "bayes"),
        ("wide", lambda: sparse(20, 24), "gaussian", "gibbs"),
    ],
)
def test_the_horseshoe_matches_nutpie(case, data, family, method):
    options = {"prior": "horseshoe", "ess": 500 if case == "wide" else 4000}
    found = fit("y ~ .", data(), family=family, fits={method: options})
    assert found.fits[method].status == "ok"
    assert_matches(found.iloc[: len(NUTPIE[case]["sd"])], NUTPIE[case])


def test_the_horseshoe_ignores_the_units_of_columns_and_response():
    data, fits = sparse(30, 3), {"gibbs": {"prior": {"horseshoe": {"expected": 1}}, "ess": 100}}
    first = rows(fit("y ~ .", data, fits=fits), "gibbs")
    second = rows(fit("y ~ .", data.assign(x0=data.x0 * 1e6 + 1e9, y=data.y / 50), fits=fits), "gibbs")
    scaled = second[list(ERRORS) + list(ERRORS.values())].mul(50 * np.array([1, 1e6, 1, 1]), axis=0)
    assert_matches(scaled.iloc[1:], first.iloc[1:])


@pytest.mark.parametrize(
    ("method", "prior", "message"),
    [
        ("conjugate", "horseshoe", "conjugate cannot take a horseshoe prior. Use `method: gibbs`"),
        ("conjugate", {"df": 3, "sd": 1}, "conjugate cannot take a Student t prior"),
        ("gibbs", {"df": 3, "variance": 1}, "`df` needs `sd`"),
        ("gibbs", {"df": {"z": 3}, "sd": 1}, "'z'|\"z\"|“z”"),
        ("gibbs", {"horseshoe": {}, "sd": 1}, "`horseshoe` sets the prior of every coefficient"),
        ("gibbs", {"horseshoe": {"expected": 1}}, "the model has 1 slope"),
        ("gibbs", {"group_sd": 1}, "`group_sd` is for group terms"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(method, prior, message):
    with pytest.raises(InputError, match=message):
        fit("y ~ x", {"x": X, "y": Y}, fits={method: {"prior": prior}})
