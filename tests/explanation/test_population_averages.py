"""Means and effects over all groups and in a typical one, against R (reference/population.R) and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import expit, logit, ndtr
from scipy.stats import norm, poisson

from support import ROOT
from support.fitting import fit, rows

Z = norm.ppf(0.975)
ARMS = "(treatment: terbinafine vs itraconazole)"
MLE = {"mle": None}


@pytest.fixture(scope="module")
def toenail():
    data = pd.read_csv(ROOT / "examples/repeated_binary/toenail.csv")
    formula = "separation ~ treatment * month + (1 | patient)"
    hypotheses = {"lower": f"`effect{ARMS}` = 0"}
    return fit(formula, data, True, family="binomial", focus="treatment", fits=MLE, hypotheses=hypotheses)


@pytest.mark.parametrize(
    ("term", "estimate", "sd"), [("effect", -0.03621077, 0.03426308), ("typical_effect", -0.0170574, 0.02926356)]
)
def test_differences_match_r(toenail, term, estimate, sd):
    found = rows(toenail, "mle", "derived").loc[term + ARMS]
    assert [found["estimate"], found["sd"]] == pytest.approx([estimate, sd], rel=1e-3)


def test_the_report_says_which_effect_is_which(toenail):
    page = toenail._repr_html_()
    assert "the odds ratio for treatment, for a given patient, was 0.45" in page
    assert "Averaged over the population, the odds ratio amounts to 3.6 fewer cases in 100" in page
    assert "For a typical patient, whose group effects are zero, the difference is −1.71" in page


def test_a_hypothesis_has_the_same_errors(toenail):
    expected = rows(toenail, "mle", "derived").loc["effect" + ARMS, "p_value"]
    assert toenail.fits["mle"].statistics["p_value(lower)"] == pytest.approx(expected, rel=1e-6)


def test_the_population_s_interval_includes_the_uncertainty_of_the_sd(toenail):
    found = toenail.predict([{"treatment": "terbinafine", "month": 12}]).set_index("kind")
    ends = logit(found.loc["mean", ["lower", "estimate", "upper"]].to_numpy(float))
    assert ends == pytest.approx(-3.39046732 + Z * 0.35931602 * np.array([-1, 0, 1]), abs=1e-3)
    beta = rows(toenail, "mle")["estimate"].to_numpy()
    assert found.loc["typical", "estimate"] == pytest.approx(expit(beta @ [1, 1, 12, 12]))


def test_a_new_group_has_the_population_s_mean_and_its_own_spread(toenail):
    row = {"treatment": "itraconazole", "month": 0}
    with pytest.warns(UserWarning, match="new group"):
        found = toenail.predict([row, row | {"patient": 9999}])
    population, new = (own for _, own in found[found["kind"] == "mean"].iterrows())
    intercept, sd = rows(toenail, "mle").loc["Intercept"], rows(toenail, "mle", "auxiliary")["estimate"].iloc[0]
    assert new["estimate"] == pytest.approx(population["estimate"])
    assert logit(new["upper"]) == pytest.approx(intercept["estimate"] + Z * np.hypot(sd, intercept["sd"]), rel=1e-3)


def test_the_intraclass_correlation_is_on_the_latent_scale(toenail):
    variance = rows(toenail, "mle", "auxiliary")["estimate"].iloc[0] ** 2
    found = rows(toenail, "mle", "derived").loc["icc(patient)", "estimate"]
    assert found == pytest.approx(variance / (variance + np.pi**2 / 3))


def sites(seed, count=40, size=8):
    rng = np.random.default_rng(seed)
    site, x = np.repeat(np.arange(count), size), rng.normal(1, 1, count * size)
    eta = 0.3 * x + rng.normal(0, 0.7, count)[site] + rng.normal(0, 0.4, count)[site] * (x - 1)
    return pd.DataFrame({"site": site, "x": x, "count": rng.poisson(np.exp(eta)), "event": rng.binomial(1, ndtr(eta))})


def test_a_random_slope_moves_the_variance_too():
    data = sites(1)
    result = fit("count ~ x + (x | site)", data, True, family="poisson", fits=MLE)
    (a, b), (s, t, r) = rows(result, "mle")["estimate"], rows(result, "mle", "auxiliary")["estimate"]

    def variance(x):
        return s**2 + 2 * r * s * t * x + (t * x) ** 2

    x = data["x"]
    slopes = np.exp(a + b * x + variance(x) / 2) * (b + r * s * t + t**2 * x)
    derived = rows(result, "mle", "derived")["estimate"]
    assert derived["effect(x)"] == pytest.approx(slopes.mean(), rel=1e-6)
    assert derived["typical_effect(x)"] == pytest.approx(np.mean(b * np.exp(a + b * x)), rel=1e-6)

    found = result.predict([{"x": 2.0}]).set_index("kind")
    assert found.loc["mean", "estimate"] == pytest.approx(np.exp(a + 2 * b + variance(2) / 2), rel=1e-6)
    spread = np.sqrt(variance(2) + np.array([1, 2]) @ result.covariance().to_numpy() @ [1, 2])

    def at_most(count):
        return quad(lambda u: poisson.cdf(count, np.exp(a + 2 * b + spread * u)) * norm.pdf(u), -8, 8)[0]

    upper = found.loc["new", "upper"]
    assert at_most(upper - 1) < 0.975 <= at_most(upper)


def test_a_posterior_averages_over_the_groups_at_every_draw():
    data = sites(2, count=30)
    result = fit("event ~ x + (1 | site)", data, True, family="binomial", link="probit", fits={"bayes": {"ess": 400}})
    a, b, sd = result.draws().to_numpy().T[:, :, None]
    shrunk = 1 / np.sqrt(1 + sd**2)
    expected = np.mean(norm.pdf((a + b * data["x"].to_numpy()) * shrunk) * b * shrunk, axis=1)
    found = rows(result, "bayes", "derived").loc["effect(x)"]
    assert abs(found["estimate"] - expected.mean()) < 4 * found["mcse"]
    assert abs(found["upper"] - np.quantile(expected, 0.975)) < 4 * found["mcse_upper"]
    assert result.fitted().groupby(data["site"]).mean().corr(data.groupby("site")["event"].mean()) > 0.9


def test_under_a_log_link_a_posterior_gives_medians():
    data = sites(3, count=5, size=80)
    options = {"fits": {"bayes": {"ess": 400}}, "predict": [{"x": 1}]}
    result = fit("count ~ x + (1 | site)", data, True, family="poisson", **options)
    a, b, sd = result.draws().to_numpy().T[:, :, None]
    effects = np.mean(b * np.exp(a + b * data["x"].to_numpy() + sd**2 / 2), axis=1)
    found = rows(result, "bayes", "derived").loc["effect(x)"]
    assert abs(found["estimate"] - np.median(effects)) < 4 * found["mcse"]
    assert abs(found["upper"] - np.quantile(effects, 0.975)) < 4 * found["mcse_upper"]
    assert np.isnan(found["sd"])
    mean = result.predictions.set_index("kind").loc["mean"]
    assert abs(mean["estimate"] - np.median(np.exp(a + b + sd**2 / 2))) < 4 * mean["mcse"]


def test_weibull_survival_is_the_population_s_or_the_named_group_s():
    data = sites(4)
    data["time"] = np.exp(0.3 * data["x"] + np.sin(data["site"])) * np.random.default_rng(4).weibull(3, len(data))
    new = [{"x": 1, "time": 1.5}, {"x": 1, "time": 1.5, "site": 2}]
    result = fit(
        "Surv(time, event) ~ x + (1 | site)", data, family="weibull", predict=new, group_effects=True, fits=MLE
    )
    (a, b), (scale, sd) = rows(result, "mle")["estimate"], rows(result, "mle", "auxiliary")["estimate"]

    def survival(effect):
        return np.exp(-np.exp((np.log(1.5) - a - b - effect) / scale))

    population = quad(lambda u: survival(sd * u) * norm.pdf(u), -8, 8)[0]
    own = survival(rows(result, "mle", "group").loc["Intercept|site[2]", "estimate"])
    assert result.predictions["estimate"].tolist() == pytest.approx([population, own], rel=1e-5)
    assert result.fitted().sum() == pytest.approx(data["event"].sum(), rel=0.05)
