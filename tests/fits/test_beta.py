"""Beta regression, against betareg, sandwich, marginaleffects and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from bothways import InputError
from support.fitting import fit, rows
from support.oracles import REFERENCE, assert_columns, assert_within_monte_carlo_error, frozen, weighted_summary

MTCARS = REFERENCE / "data/mtcars.csv"


def test_maximum_likelihood_matches_betareg():
    fits = {"mle": None, "clustered": {"method": "mle", "se": {"cluster": "carb"}}}
    result = fit("I(mpg / 40) ~ wt + qsec", MTCARS, checks=True, family="beta", fits=fits)
    expected = frozen("families")["beta"]
    del expected["coefficient"]["p_value"]  # far tails magnify R's error in the standard errors
    assert_columns(rows(result, "mle"), expected["coefficient"], 1e-3)
    assert_columns(rows(result, "mle", "auxiliary"), expected["auxiliary"], 1e-4)
    assert_columns(result.fits["mle"].statistics, expected["statistics"], 1e-8)
    assert_columns(rows(result, "mle", "derived").loc[["effect(wt)", "effect(qsec)"]], expected["effects"], 1e-3)
    np.testing.assert_allclose(result.anova.query("type == 2").sum_sq[:2], expected["type_2"], rtol=1e-6)
    np.testing.assert_allclose(rows(result, "clustered").sd, expected["clustered"], rtol=1e-3)


def test_the_posterior_and_its_evidence_match_quadrature():
    y = np.random.default_rng(1).beta(2, 5, 12)
    result = fit("y ~ 1", {"y": y}, checks=True, family="beta", fits={"bayes": {"prior": {"sd": 2}}})
    axes = np.linspace(-3, 1.5, 601), np.linspace(-2, 6, 601)
    eta, log_phi = np.meshgrid(*axes, indexing="ij")
    a, b = np.exp(log_phi) * special.expit([eta, -eta])
    logs = stats.norm.logpdf(eta, 0, 2) + stats.norm.logpdf(log_phi, 2, 3) + sum(stats.beta.logpdf(v, a, b) for v in y)
    found, weights = result.set_index("term"), np.exp(logs - logs.max())
    assert_within_monte_carlo_error(found.loc["Intercept"], weighted_summary(axes[0], weights.sum(axis=1)))
    assert_within_monte_carlo_error(found.loc["phi"], weighted_summary(np.exp(axes[1]), weights.sum(axis=0)))
    evidence = special.logsumexp(logs) + np.log(np.prod([axis[1] - axis[0] for axis in axes]))
    bayes = result.fits["bayes"]
    error = bayes.statistic_errors["log_marginal_likelihood"]
    assert bayes.statistics["log_marginal_likelihood"] == pytest.approx(evidence, abs=4.5 * error)


def test_a_share_of_zero_or_one_is_refused_with_advice_that_works():
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [0.2, 0.1, 0.5, 0.4, 0.8, 1.0]}
    with pytest.raises(InputError, match=r"1 in row 6.*strictly between 0 and 1"):
        fit("y ~ x", data, family="beta")
    assert rows(fit("y ~ x", data, family="binomial", fits={"mle": {"se": "hc3"}}), "mle").sd.notna().all()
