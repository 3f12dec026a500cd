"""Student t regression, against glmmTMB and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from bothways import InputError
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, assert_columns, assert_within_monte_carlo_error, frozen, weighted_summary

AIR = REFERENCE / "data/airquality.csv"
MLE = {"mle": None}


def test_maximum_likelihood_matches_glmmtmb():
    result, expected = fit("Ozone ~ Temp + Wind", AIR, family="student", fits=MLE), frozen("families")["student"]
    assert_columns(rows(result, "mle"), expected["coefficient"], 1e-4)
    assert_columns(rows(result, "mle", "auxiliary"), expected["auxiliary"], 1e-4)
    assert_columns(result.fits["mle"].statistics, expected["statistics"], 1e-8)
    np.testing.assert_allclose(result.anova.query("type == 2").sum_sq[:2], expected["type_2"], rtol=1e-6)


def test_the_posterior_and_its_evidence_match_quadrature():
    y = np.r_[np.random.default_rng(1).normal(5, 2, 14), 25.0]
    result = fit("y ~ 1", {"y": y}, checks=True, family="student", fits={"bayes": {"prior": {"mean": 4, "sd": 3}}})
    axes = np.linspace(0, 10, 161), np.linspace(-2, 3, 121), np.linspace(-2, 7, 121)
    mean, log_sigma, log_nu = np.meshgrid(*axes, indexing="ij")
    logs = stats.norm.logpdf(mean, 4, 3) + stats.norm.logpdf(log_sigma, np.log(y.std()), 3)
    logs += stats.norm.logpdf(log_nu, 2.5, 1)
    logs += sum(stats.t.logpdf(value, np.exp(axes[2]), mean, np.exp(log_sigma)) for value in y)
    found, weights = result.set_index("term"), np.exp(logs - logs.max())
    for axis, (term, values) in enumerate(
        {"Intercept": axes[0], "sigma": np.exp(axes[1]), "nu": np.exp(axes[2])}.items()
    ):
        margin = np.moveaxis(weights, axis, 0).sum(axis=(1, 2))
        expected = weighted_summary(values, margin)
        assert_within_monte_carlo_error(
            found.loc[term], {k: v for k, v in expected.items() if (term, k) != ("nu", "sd")}
        )
    evidence = special.logsumexp(logs) + np.log(np.prod([axis[1] - axis[0] for axis in axes]))
    bayes = result.fits["bayes"]
    error = bayes.statistic_errors["log_marginal_likelihood"]
    assert bayes.statistics["log_marginal_likelihood"] == pytest.approx(evidence, abs=4.5 * error)


def test_light_tails_leave_nu_without_an_estimate_and_give_least_squares():
    x = np.arange(40.0)
    data = {"x": x, "y": 2 * x + np.sin(x**2)}
    result, ols = fit("y ~ x", data, checks=True, family="student"), fit("y ~ x", data, fits={"ols": None})
    np.testing.assert_allclose(rows(result, "mle").estimate, rows(ols, "ols").estimate, rtol=1e-6)
    np.testing.assert_allclose(rows(result, "mle").sd, rows(ols, "ols").sd * np.sqrt(38 / 40), rtol=1e-5)
    assert result.fits["mle"].statistics["log_likelihood"] == pytest.approx(
        ols.fits["ols"].statistics["log_likelihood"]
    )
    assert np.isnan(rows(result, "mle", "auxiliary").estimate["nu"]) and "nu is infinite" in notes(result, "mle")
    assert result.fits["bayes"].status == "ok"


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_responses_units_and_origin_change_nothing(unit, origin):
    plain = fit("Ozone ~ Temp", AIR, family="student", fits=MLE, predict=[{"Temp": 60}])
    moved = fit(f"I(Ozone * {unit} + {origin}) ~ Temp", AIR, family="student", fits=MLE, predict=[{"Temp": 60}])
    ends = ["lower", "upper"]
    np.testing.assert_allclose(rows(moved, "mle").loc["Temp", ends] / unit, rows(plain, "mle").loc["Temp", ends], 1e-5)
    np.testing.assert_allclose((moved.predictions[ends] - origin) / unit, plain.predictions[ends], rtol=1e-3)


def test_precision_weights_are_refused():
    with pytest.raises(InputError, match="no precision weights"):
        fit("Ozone ~ Temp", AIR, family="student", weights={"column": "Wind", "kind": "precision"})
