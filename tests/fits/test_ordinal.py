"""Ordinal models, against R's ordinal 2022.11 and MASS 7.3, and against quadrature."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

from bothways.errors import InputError
from support import ROOT
from support.fitting import fit, notes, rows

WINE = pd.read_csv(ROOT / "examples/ordinal/wine.csv")
FORMULA = "rating ~ temp + contact"
TERMS = ["temp[warm]", "contact[yes]", *(f"threshold[{j}|{j + 1}]" for j in range(1, 5))]
MLE = {"mle": None}
# clm(rating ~ temp + contact, link = ...): estimates, errors, log-likelihood, and nominal_test's statistics
CLM = {
    "logit": (
        [2.503102008, 1.527797658, -1.344383411, 1.250808798, 3.466886926, 5.006404204],
        [0.5286801008, 0.4766226296, 0.5171020453, 0.4378802030, 0.5977604246, 0.7309063437],
        -86.49192337,
        [3.1749770997, 0.5667402684],
    ),
    "probit": (
        [1.4993745784, 0.8677435389, -0.7732627288, 0.7360214898, 2.0446804639, 2.9413449823],
        [0.2917903911, 0.2669070093, 0.2828623571, 0.2499388183, 0.3218210139, 0.3872592804],
        -85.76114836,
        [2.0328458089, 0.8689394516],
    ),
    "cloglog": (
        [1.6057600909, 0.8597136565, -1.7400823673, 0.2963290975, 1.7288553430, 2.5967970488],
        [0.3245662682, 0.2827319148, 0.4628496987, 0.2481134791, 0.3105230963, 0.3793957355],
        -86.63407921,
        [2.307677625, 2.093205668],
    ),
}
LEVELS = ["Low", "Medium", "High"]
HOUSING = pd.DataFrame(
    product(["Low", "High"], ["Tower", "Apartment", "Atrium", "Terrace"], LEVELS, LEVELS),
    columns=["Cont", "Type", "Infl", "Sat"],
)
HOUSING["Freq"] = np.array(
    "21 21 28 34 22 36 10 11 36 61 23 17 43 35 40 26 18 54 13 9 10 8 8 12 6 7 9 18 6 7 15 13 13 7 5 11 14 19 37 17 23 "  # noqa: SIM905
    "40 3 5 23 78 46 43 48 45 86 15 25 62 20 23 20 10 22 24 7 10 21 57 23 13 31 21 13 5 6 13".split(),
    int,
)


def ordinal(formula, data, fits=MLE, **keys):
    return fit(formula, data, family="ordinal", fits=fits, **keys)


def parameters(result, label="mle"):
    return pd.concat([rows(result, label), rows(result, label, "auxiliary")])


def proportional_odds(result):
    checks = next(iter(result.fits.values())).criticism.diagnosis.checks
    return next(check for check in checks if check.name == "proportional_odds")


@pytest.mark.parametrize("link", CLM)
def test_it_matches_clm_and_its_nominal_test(link):
    estimates, errors, log_likelihood, nominal = CLM[link]
    result = ordinal(FORMULA, WINE, link=link, checks=True)
    found, half = parameters(result), norm.ppf(0.975) * np.array(errors)
    assert list(found.index) == TERMS
    expected = np.c_[estimates, errors, estimates - half, estimates + half]
    np.testing.assert_allclose(found[["estimate", "sd", "lower", "upper"]], expected, atol=2e-6)
    statistics = result.fits["mle"].statistics
    assert statistics["log_likelihood"] == pytest.approx(log_likelihood)
    assert statistics["aic"] == pytest.approx(12 - 2 * log_likelihood)
    check = proportional_odds(result)
    assert [part.chi_squared for part in check.parts[1:]] == pytest.approx(nominal, abs=1e-5)
    assert [part.df for part in check.parts] == [6, 3, 3] and not check.failed


def test_frequencies_match_polr():
    keys = {"levels": {"Sat": LEVELS}, "reference": {"Infl": "Low", "Type": "Tower", "Cont": "Low"}}
    weights = {"column": "Freq", "kind": "frequency"}
    result = ordinal("Sat ~ Infl + Type + Cont", HOUSING, weights=weights, checks=True, **keys)
    expected = {
        "Infl[High]": (1.2888191110, 0.12715614769),
        "Type[Terrace]": (-1.0910146587, 0.15148602253),
        "threshold[Low|Medium]": (-0.4961351384, 0.12484724504),
        "threshold[Medium|High]": (0.6907082601, 0.12547193947),
    }
    found = parameters(result).loc[list(expected), ["estimate", "sd"]]
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-6)
    statistics = [part.chi_squared for part in proportional_odds(result).parts]
    assert statistics == pytest.approx([8.570598983, 1.106453012, 5.733737053, 2.444552659], abs=1e-5)


def test_predictions_tests_and_latent_means_match_r():
    result = ordinal(FORMULA, WINE, predict=[{"temp": "warm", "contact": "no"}])
    expected = [
        [0.02088770934, 0.2014157164, 0.5015755428, 0.2004940237, 0.07562700777],
        [0.005989786631, 0.09458858671, 0.3585723573, 0.09886603994, 0.02758599201],
        [0.07022232962, 0.3784608231, 0.6443214319, 0.3643504959, 0.1909064773],
    ]
    found = result.predictions.query("kind == 'mean'")[["estimate", "lower", "upper"]]
    np.testing.assert_allclose(found.T, expected, atol=1e-6)
    ratios = [row.sum_sq for row in result.fits["mle"].anova if row.type == 2]
    assert ratios[:2] == pytest.approx([26.92797513, 11.04300431])  # drop1
    mean = rows(result, "mle", "derived").loc["mean(temp[warm])"]
    assert [mean.estimate, mean.sd] == pytest.approx([1.172, 0.345], abs=1e-3)  # emmeans


def test_clustered_errors_match_sandwich():
    """vcovCL(polr(...), type = "HC1"), whose (n - 1) / (n - k) counts all six parameters."""
    found = parameters(ordinal(FORMULA, WINE, {"mle": {"se": {"cluster": "judge"}}}))
    expected = [0.3670621761, 0.4505518636, 0.7139779354, 0.5709587654, 0.6532107648, 0.7772774414]
    np.testing.assert_allclose(found.sd, expected, rtol=1e-5)


def test_two_categories_are_a_logistic_regression():
    data = WINE.assign(high=(WINE.rating > 3).astype(int))
    logistic = rows(fit("high ~ contact", data, family="binomial", fits=MLE), "mle")
    found = parameters(ordinal("high ~ contact", data, checks=True))
    np.testing.assert_allclose(found.estimate, logistic.estimate[::-1] * [1, -1])
    np.testing.assert_allclose(found.sd, logistic.sd[::-1])


def test_without_predictors_the_thresholds_are_the_cumulative_shares():
    shares = np.cumsum(np.bincount(WINE.rating)[1:-1]) / len(WINE)
    result = ordinal("rating ~ 1", WINE, {"mle": None, "bayes": {"ess": 400}}, checks=True)
    np.testing.assert_allclose(parameters(result).estimate, logit(shares), atol=1e-6)
    np.testing.assert_allclose(parameters(result).sd, (len(WINE) * shares * (1 - shares)) ** -0.5, rtol=1e-5)
    assert result.fits["bayes"].status == "ok"


def test_a_far_origin_moves_only_the_thresholds():
    data = WINE.assign(warm=(WINE.temp == "warm") + 1e6)
    found = parameters(ordinal("rating ~ warm + contact", data)).estimate
    np.testing.assert_allclose(found.iloc[:2], CLM["logit"][0][:2], atol=1e-6)
    np.testing.assert_allclose(found.iloc[2:] - 1e6 * found.warm, CLM["logit"][0][2:], atol=1e-5)


# The order


WORDS = ["none", "slight", "medium", "strong", "extreme"]
AS_WORDS = WINE.assign(rating=np.array(WORDS)[WINE.rating - 1])


@pytest.mark.parametrize("response", ["rating", "factor(rating)", "ordered(rating)"])
def test_text_without_an_order_is_refused(response):
    with pytest.raises(InputError, match="its order is not known"):
        ordinal(f"{response} ~ temp", AS_WORDS)


@pytest.mark.parametrize(
    ("response", "data", "keys"),
    [
        ("rating", AS_WORDS, {"levels": {"rating": WORDS}}),
        ("rating", AS_WORDS.astype({"rating": pd.CategoricalDtype(WORDS, ordered=True)}), {}),
        ('factor(rating, levels = c("none", "slight", "medium", "strong", "extreme"))', AS_WORDS, {}),
        ("rating", WINE.assign(rating=5 * WINE.rating - 12), {}),  # which would sort otherwise as text
        ("factor(rating)", WINE.assign(rating=5 * WINE.rating), {}),
        ("cut(rating, c(0, 1, 2, 3, 4, 5))", WINE, {}),
    ],
)
def test_each_way_to_give_the_order(response, data, keys):
    found = parameters(ordinal(f"{response} ~ temp + contact", data, **keys))
    np.testing.assert_allclose(found.estimate, CLM["logit"][0], atol=1e-6)


def test_the_automatic_prior_is_the_same_from_either_end():
    fits = {"bayes": {"ess": 400}}
    up, down = (ordinal(FORMULA, WINE.assign(rating=sign * WINE.rating), fits).fits["bayes"].prior for sign in (1, -1))
    assert up.sds == pytest.approx(down.sds) and list(up.log_normal.values()) == list(down.log_normal.values())
    assert up.learnt.centres[0] == pytest.approx(-down.learnt.centres[0])


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("rating ~ 0 + temp", {}, "stand for its intercept"),
        (FORMULA, {"reference": {"rating": "3"}}, "has no baseline"),
        (FORMULA, {"submodels": {"sigma": "~ temp"}}, "`submodels` is not available"),
        (FORMULA, {"weights": {"column": "judge", "kind": "precision"}}, "no precision weights"),
        (FORMULA, {"contrasts": {"level": {"Intercept": 1}}}, "not a coefficient"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, keys, message):
    with pytest.raises(InputError, match=message):
        ordinal(formula, WINE, **keys)


# Estimates that do not exist


def test_an_empty_category_has_no_threshold():
    result = ordinal(FORMULA, AS_WORDS.query("rating != 'medium'"), levels={"rating": WORDS})
    assert list(rows(result, "mle", "auxiliary").index) == [
        "threshold[none|slight]",
        "threshold[slight|strong]",
        "threshold[strong|extreme]",
    ]


@pytest.mark.parametrize("link", CLM)
@pytest.mark.parametrize("baseline", ["cold", "hot"])
def test_a_level_with_only_the_top_category_has_no_estimate(link, baseline):
    data = pd.concat([WINE, WINE.head(5).assign(temp="hot", rating=5)])
    result = ordinal(FORMULA, data, link=link, reference={"temp": baseline})
    found = parameters(result).estimate
    assert "separation" in notes(result, "mle")
    assert found["contact[yes]"] == pytest.approx(CLM[link][0][1], abs=1e-6)
    lacking = list(found.index[found.isna()])
    assert lacking == (["temp[hot]"] if baseline == "cold" else ["temp[cold]", "temp[warm]", *TERMS[2:]])


@pytest.mark.parametrize("link", CLM)
@pytest.mark.parametrize("higher", [[2, 3, 3], [3, 4, 4], [3, 3, 3]])
def test_groups_that_share_at_most_one_category_are_separated(link, higher):
    data = pd.DataFrame({"y": [1, 1, 2] * 4 + higher * 4, "arm": ["a"] * 12 + ["b"] * 12})
    result = ordinal("y ~ arm", data, link=link)
    assert result.fits["mle"].status == "not_estimable" and parameters(result).estimate.isna().all()
    assert "separation" in notes(result, "mle")
    if link == "logit":
        result = ordinal("y ~ arm", data, {"bayes": {"ess": 400}})
        assert result.fits["bayes"].status == "ok" and "separation" in notes(result, "bayes")


# The check


def test_an_effect_on_one_threshold_alone_fails_the_check():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=600), "arm": rng.integers(0, 2, 600)})
    latent = data.x + rng.logistic(size=600)
    data["y"] = (latent > -1).astype(int) + (latent > 1.5 - 1.5 * data.arm)
    check = proportional_odds(ordinal("y ~ x + arm", data, checks=True))
    assert check.failed and check.about == "arm" and check.parts[1].p_value > 0.01


def test_where_thresholds_cross_the_score_test_is_pearsons():
    """With one binary term the larger model is saturated."""
    counts = np.array([[12, 0, 9], [5, 11, 14]])
    data = pd.DataFrame([(arm, y) for (arm, y), n in np.ndenumerate(counts) for _ in range(n)], columns=["arm", "y"])
    result = ordinal("y ~ arm", data, checks=True, predict=[{"arm": 0}, {"arm": 1}])
    expected = result.predictions.query("kind == 'mean'").estimate.to_numpy().reshape(2, 3) * counts.sum(1)[:, None]
    (part,) = proportional_odds(result).parts
    assert part.is_score and part.chi_squared == pytest.approx(np.sum((counts - expected) ** 2 / expected), rel=1e-4)


# The posterior


@pytest.mark.parametrize(("link", "cdf"), [("logit", expit), ("cloglog", lambda t: -np.expm1(-np.exp(t)))])
def test_the_posterior_matches_quadrature(link, cdf):
    """Of the two thresholds and the slope, under the prior that docs/ordinal.md states."""
    counts, x = np.array([[5, 3, 1], [1, 2, 4]]), np.array([10.0, 11.0])
    data = pd.DataFrame([(x[arm], y, n) for (arm, y), n in np.ndenumerate(counts)], columns=["x", "y", "n"])
    fits = {"bayes": {"prior": {"mean": 0.5, "sd": 1.5}, "ess": 10_000}}
    result = ordinal("y ~ x", data, fits, link=link, weights={"column": "n", "kind": "frequency"})
    shares, mean_x = np.cumsum(counts.sum(axis=0))[:2] / counts.sum(), np.average(x, weights=counts.sum(axis=1))
    centre = np.mean(logit(shares) if link == "logit" else np.log(-np.log1p(-shares)))
    axes = np.linspace(-3, 6, 151), np.linspace(-3.5, 3.5, 71), np.linspace(-3, 2.5, 61)
    slope, level, log_gap = np.meshgrid(*axes, indexing="ij")
    weights = norm.pdf(slope, 0.5, 1.5) * norm.pdf(level, centre, 2.5) * norm.pdf(log_gap, np.log(2), 1.5)
    low, high = (level + mean_x * slope + side * np.exp(log_gap) / 2 for side in (-1, 1))
    for value, own in zip(x, counts, strict=True):
        first, second = cdf(low - value * slope), cdf(high - value * slope)
        weights *= first ** own[0] * (second - first) ** own[1] * (1 - second) ** own[2]
    weights = weights.ravel() / weights.sum()
    for (_, found), values in zip(parameters(result, "bayes").iterrows(), (slope, low, high), strict=True):
        points, codes = np.unique(values, return_inverse=True)
        mass = np.bincount(codes.ravel(), weights)
        mean = mass @ points
        lower, upper = np.interp([0.025, 0.975], np.cumsum(mass) - mass / 2, points)
        assert abs(found.estimate - mean) < 4 * found.mcse
        assert abs(found.sd - np.sqrt(mass @ (points - mean) ** 2)) < 4 * found.mcse_sd
        assert abs(found.lower - lower) < 4 * found.mcse_lower and abs(found.upper - upper) < 4 * found.mcse_upper
