"""`submodels` gives a parameter of the family a formula of its own. The answers are glmmTMB's and quadrature's."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bothways import InputError
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, assert_within_monte_carlo_error, frozen, stacked, weighted_summary

AIR = REFERENCE / "data/airquality.csv"
MLE = {"mle": None}


def two_groups():
    group = np.repeat(["a", "b"], 10)
    return {"g": group, "y": np.random.default_rng(1).normal(5, np.where(group == "a", 1, 3))}


@pytest.mark.parametrize(
    ("family", "parameter", "in_r"),
    [("gaussian", "sigma", "gaussian"), ("negbinomial", "theta", "nbinom2"), ("gamma", "shape", "Gamma")],
)
def test_maximum_likelihood_matches_the_dispformula_of_glmmtmb(family, parameter, in_r):
    result = fit("Ozone ~ Temp", AIR, family=family, submodels={parameter: "~ I(Wind - 10)"}, fits=MLE)
    found = pd.concat([rows(result, "mle"), rows(result, "mle", "auxiliary")])
    expected = frozen("families")[f"submodel {in_r}"]
    assert list(result.term[2:4]) == [f"{parameter}~Intercept", f"{parameter}~I(Wind - 10)"]
    np.testing.assert_allclose(found.estimate, expected["estimate"], rtol=1e-4)
    np.testing.assert_allclose(found.sd, expected["sd"], rtol=1e-5)


def test_each_group_has_its_own_prediction_interval():
    data = two_groups()
    result = fit("y ~ g", data, submodels={"sigma": "~ g"}, fits=MLE, predict=[{"g": "a"}, {"g": "b"}])
    new = result.predictions.query("kind == 'new'")
    y = data["y"].reshape(2, 10)
    upper = y.mean(axis=1) + stats.norm.ppf(0.975) * y.std(axis=1) * np.sqrt(1 + 1 / 10)
    np.testing.assert_allclose(new.upper, upper, rtol=1e-3)


def test_the_posterior_matches_quadrature():
    data = two_groups()
    options = {"bayes": {"prior": {"mean": 4, "sd": 3}}}
    result = fit("y ~ 1", data, checks=True, submodels={"sigma": "~ g"}, fits=options)
    mean, log_a, gap = np.meshgrid(np.linspace(2, 8, 161), *[np.linspace(-3, 3.5, 161)] * 2, indexing="ij")
    logs = stats.norm.logpdf(mean, 4, 3) + stats.norm.logpdf(log_a + gap / 2, np.log(data["y"].std()), 3)
    logs += stats.norm.logpdf(gap / 2, 0, 3)  # the indicator's sd is 1/2
    for group, y in zip(data["g"], data["y"], strict=True):
        logs += stats.norm.logpdf(y, mean, np.exp(log_a + gap * (group == "b")))
    weights = np.exp(logs - logs.max())
    margins = [(log_a[0, :, 0], weights.sum(axis=(0, 2))), (gap[0, 0], weights.sum(axis=(0, 1)))]
    expected = stacked([weighted_summary(*margin) for margin in margins])
    assert_within_monte_carlo_error(rows(result, "bayes", "auxiliary"), expected)


def test_a_group_that_is_fitted_exactly_has_no_maximum():
    data = {"g": [*"aaaaabbbbb", "c"], "y": [1, 3, 2, 5, 4, 7, 9, 4, 8, 12, 6]}
    result = fit("y ~ g", data, submodels={"sigma": "~ g"}, fits={"mle": None, "bayes": None})
    assert result.fits["mle"].status != "ok" and notes(result, "mle")
    assert rows(result, "mle").sd.isna().all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"submodels": {"theta": "~ g"}}, "It has sigma"),
        ({"submodels": {"sigma": "g"}}, "must begin with ~"),
        ({"submodels": {"sigma": "~ I(y^2)"}}, "cannot depend on the response"),
        ({"submodels": {"sigma": "~ 0 + g"}}, "needs an intercept"),
        ({"submodels": {"sigma": "~ (1 | g)"}}, "group terms"),
        ({"submodels": {"sigma": "~ g + I(g == 'a')"}}, "collinear"),
        ({"submodels": {"sigma": "~ g"}, "ar": 1, "order_by": ".row"}, "not available"),
        ({"submodels": {"sigma": "~ g"}, "fits": {"ols": None}}, "mle"),
    ],
)
def test_what_cannot_be_fitted_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        fit("y ~ 1", two_groups(), **keys)
