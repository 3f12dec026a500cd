"""In a zero-inflated or hurdle model, what has no estimate has no number, and the rest is as in the limiting model."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from support.fitting import fit, notes, statistic

RNG = np.random.default_rng(1)
G, X = np.repeat(list("abc"), 80), RNG.normal(size=240)
INFLATED = RNG.poisson(3, 240) * (RNG.random(240) > 0.35)
FEW_ZEROS = RNG.binomial(5, 0.4, 240)
NUMBERS = ["estimate", "sd", "lower", "upper"]


def fitted(y, family, formula="y ~ g", zero=None, rows=slice(None), **keys):
    data = pd.DataFrame({"y": y, "g": G, "x": X})[rows]
    keys = {"fits": {"mle": None}, "submodels": {"zero": zero} if zero else {}} | keys
    result = fit(formula, data, family=family, **keys)
    return result, result.set_index("term")[NUMBERS]


def lacking(result):
    return list(result.query("role in ('coefficient', 'auxiliary') and estimate.isna()").term)


def assert_same(found, expected, terms):
    np.testing.assert_allclose(found.loc[terms], expected.loc[terms], atol=1e-5)


@pytest.mark.parametrize(
    "family, zero, lost",
    [
        ("zero_inflated_poisson", None, ["zero~Intercept"]),
        ("zero_inflated_negbinomial", "~ g", ["zero~Intercept", "zero~g[b]", "zero~g[c]", "theta"]),
    ],
)
def test_without_excess_zeros_it_is_the_poisson_fit(family, zero, lost):
    result, found = fitted(FEW_ZEROS, family, zero=zero, checks=True)
    plain, expected = fitted(FEW_ZEROS, "poisson", checks=True)
    assert lacking(result) == lost and "no more zeros" in notes(result, "mle")
    assert_same(found, expected, ["Intercept", "g[b]", "effect(g: b vs a)"])
    assert statistic(result, "mle", "log_likelihood") == pytest.approx(statistic(plain, "mle", "log_likelihood"))


def test_one_level_may_lack_excess_zeros():
    y = np.where(G == "b", FEW_ZEROS, INFLATED)
    result, found = fitted(y, "zero_inflated_poisson", zero="~ g", checks=True)
    _, without = fitted(y, "zero_inflated_poisson", zero="~ g", rows=G != "b")
    assert lacking(result) == ["zero~g[b]"] and "In 80 rows there are no more zeros" in notes(result, "mle")
    assert_same(found, without, ["Intercept", "g[c]", "zero~Intercept", "zero~g[c]"])
    assert found.estimate["mean_ratio(g: b vs a)"] == pytest.approx(y[G == "b"].mean() / y[G == "a"].mean())
    assert found.loc["zero_odds_ratio(g: b vs a)"].isna().all()


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "hurdle_poisson"])
def test_a_level_of_zeros_has_no_estimate_in_either_part(family):
    y = np.where(G == "c", 0, INFLATED)
    result, found = fitted(y, family, zero="~ g", checks=True)
    _, without = fitted(y, family, zero="~ g", rows=G != "c", checks=True)
    assert lacking(result) == ["g[c]", "zero~g[c]"]
    assert_same(found, without, ["Intercept", "g[b]", "zero~Intercept", "zero~g[b]", "log_mean_ratio(g: b vs a)"])
    assert found.loc[["mean_ratio(g: c vs a)", "effect(g: c vs a)", "cell_mean(g[c])"]].isna().all(axis=None)


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "hurdle_poisson"])
def test_a_flat_prior_is_improper_with_a_level_of_zeros(family):
    result, _ = fitted(np.where(G == "c", 0, INFLATED), family, fits={"bayes": {"prior": "flat"}})
    assert result.estimate.isna().all() and "improper" in notes(result, "bayes")


def test_a_number_that_separates_the_zeros_leaves_the_count_part():
    y = np.where(X > 0.3, 0, INFLATED + 1)
    result, found = fitted(y, "hurdle_poisson", zero="~ x")
    assert lacking(result) == ["zero~Intercept", "zero~x"] and "separation" in notes(result, "mle")
    assert_same(found, fitted(y, "hurdle_poisson")[1], ["Intercept", "g[b]", "g[c]"])


@pytest.mark.parametrize("family", ["hurdle_poisson", "hurdle_negbinomial"])
def test_with_only_ones_above_zero_a_hurdle_is_a_logistic_regression(family):
    y = np.minimum(INFLATED, 1)
    result, found = fitted(y, family, zero="~ g", checks=True)
    _, logistic = fitted(1 - y, "binomial", checks=True)
    assert lacking(result)[:3] == ["Intercept", "g[b]", "g[c]"] and "certain to be 1" in notes(result, "mle")
    np.testing.assert_allclose(found.loc[["zero~Intercept", "zero~g[b]"]], logistic.iloc[:2], atol=1e-5)
    effect = "effect(g: b vs a)"
    assert found.loc[effect, ["estimate", "sd"]].to_list() == pytest.approx(
        [-logistic.estimate[effect], logistic.sd[effect]], abs=1e-5
    )


@pytest.mark.parametrize("kind", ["zero_inflated", "hurdle"])
def test_theta_at_infinity_leaves_the_poisson_kind(kind):
    y = FEW_ZEROS * (INFLATED > 0)
    result, found = fitted(y, f"{kind}_negbinomial")
    assert lacking(result) == ["theta"] and "theta is infinite" in notes(result, "mle")
    assert_same(found, fitted(y, f"{kind}_poisson")[1], ["Intercept", "g[b]", "zero~Intercept"])


def test_theta_at_zero_leaves_the_means_of_the_logarithmic_series():
    y = np.minimum(np.random.default_rng(2).zipf(2.0, 240), 60) * (INFLATED > 0)
    result, found = fitted(y, "hurdle_negbinomial", zero="~ g", checks=True)
    assert lacking(result) == ["Intercept", "theta"] and "logarithmic series" in notes(result, "mle")
    assert found.estimate["cell_mean(g[b])"] == pytest.approx(y[G == "b"].mean(), rel=1e-5)


@pytest.mark.parametrize("seed", [6, 15, 26, 41])
def test_no_other_start_finds_a_higher_finite_maximum(seed):
    """Each of these data sets has several summits. A higher one at infinity is told of."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60).round(2)
    y = rng.poisson(np.exp(rng.normal(0, 0.5) + rng.normal() * 0.8 * x))
    y *= rng.random(60) > special.expit(rng.normal(-1.5, 1) + rng.normal() * x)

    def depth(point):
        eta, log_odds = point[0] + point[1] * x, point[2] + point[3] * x
        count = y * eta - np.exp(eta) - special.gammaln(y + 1)
        return -np.sum(np.where(y == 0, np.logaddexp(log_odds, count), count) - np.logaddexp(0, log_odds))

    with np.errstate(all="ignore"):
        ends = [optimize.minimize(depth, rng.normal(size=4) * [0.5, 0.5, 3, 3]) for _ in range(6)]
    keys = {"family": "zero_inflated_poisson", "submodels": {"zero": "~ x"}, "fits": {"mle": None}}
    result = fit("y ~ x", {"x": x, "y": y}, **keys)
    height = statistic(result, "mle", "log_likelihood")
    assert np.ptp([end.fun for end in ends]) > 0.2
    assert height > max(-end.fun for end in ends if np.abs(end.x).max() < 20) - 1e-4
    assert height > max(-end.fun for end in ends) - 1e-4 or "weakly determined" in notes(result, "mle")
