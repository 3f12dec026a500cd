import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

from support import cars
from support.fitting import fit, rows

FAST = {"ess": 400}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.gamma(3, size=150), "z": rng.normal(size=150), "g": rng.choice(list("abc"), 150)})
    eta = 0.8 * np.log(frame.x) - 0.5 * frame.z + 0.6 * (frame.g == "b") - 0.7
    frame["w"], frame["y"] = rng.integers(1, 4, 150), eta + rng.normal(size=150)
    return frame.assign(
        hit=(rng.random(150) < expit(eta)) * 1, n=rng.poisson(np.exp(eta)), k=np.digitize(frame.y, [-0.5, 0.5])
    )


def derived(formula, data, label="mle", options=None, **keys):
    return rows(fit(formula, data, checks=True, fits={label: options}, **keys), label, "derived")


@pytest.mark.parametrize(
    ("response", "model", "keys"),
    [
        ("hit", smf.logit, {"family": "binomial"}),
        ("hit", smf.probit, {"family": "binomial", "link": "probit"}),
        ("n", smf.poisson, {"family": "poisson"}),
        ("k", smf.mnlogit, {"family": "multinomial"}),
    ],
)
def test_marginal_effects_match_statsmodels(data, response, model, keys):
    truth = model(f"{response} ~ x + z", data).fit(disp=0).get_margeff()
    found = derived(f"{response} ~ x + z", data, **keys).loc[["effect(x)", "effect(z)"]]
    np.testing.assert_allclose(found.estimate, truth.margeff.ravel(), rtol=1e-6)
    if "link" not in keys:  # there statsmodels uses the observed information, and R and bothways the expected
        np.testing.assert_allclose(found.sd, truth.margeff_se.ravel(), rtol=1e-5)


def by_hand(data, beta):
    """For hit ~ log(x) * z + g, with `beta` (6, cases)."""

    def eta(g):
        return np.c_[np.ones(len(data)), np.log(data.x), data.z, g == "b", g == "c", np.log(data.x) * data.z] @ beta

    p, at = expit(eta(data.g)), lambda level: expit(eta(np.full(len(data), level)))
    slope = p * (1 - p) * (beta[1] + np.outer(data.z, beta[5])) / data.x.to_numpy()[:, None]
    return {"effect(x)": slope.mean(axis=0), "effect(g: b vs a)": (at("b") - at("a")).mean(axis=0)}


def test_effects_go_through_transforms_interactions_and_factors_both_ways(data):
    result = fit("hit ~ log(x) * z + g", data, checks=True, family="binomial", fits={"mle": None, "bayes": FAST})
    model, draws = smf.logit("hit ~ np.log(x) * z + g", data).fit(disp=0), result.fits["bayes"].draws
    order = [0, 3, 4, 1, 2, 5]
    beta, covariance = model.params.to_numpy()[order, None], model.cov_params().to_numpy()[np.ix_(order, order)]
    for term, values in by_hand(data, draws.reshape(6, -1)).items():
        mle, bayes = (rows(result, label, "derived").loc[term] for label in ("mle", "bayes"))
        gradient = (by_hand(data, beta + 1e-6 * np.eye(6))[term] - by_hand(data, beta - 1e-6 * np.eye(6))[term]) / 2e-6
        expected = by_hand(data, beta)[term][0], np.sqrt(gradient @ covariance @ gradient)
        np.testing.assert_allclose([mle.estimate, mle.sd], expected, rtol=1e-5)
        np.testing.assert_allclose([bayes.estimate, bayes.lower], [values.mean(), np.quantile(values, 0.025)], 1e-6)
        assert 0 < bayes.mcse < bayes.mcse_lower < bayes.sd

    curve = result.fits["mle"].explanation.effects.curves[1]
    held = dict(result.fits["mle"].explanation.effects.held)
    assert held["g"] == data.g.mode()[0] and float(held["x"]) == pytest.approx(np.sort(data.x)[74])
    grid = pd.DataFrame({"z": curve.grid, "x": float(held["x"]), "g": held["g"]})
    band = model.get_prediction(grid).summary_frame()
    np.testing.assert_allclose([curve.estimate, curve.lower], band[["predicted", "ci_lower"]].T, rtol=1e-6)
    sampled = result.fits["bayes"].explanation.effects.curves[1]
    assert np.all((band.ci_lower.to_numpy() < sampled.estimate) & (band.ci_upper.to_numpy() > sampled.estimate))


def test_ratios_are_exponentials_and_exist_only_where_they_mean_something(data):
    result = fit("n ~ z + g", data, checks=True, family="poisson", fits={"mle": None, "bayes": FAST})
    for label in ("mle", "bayes"):
        ratio, slope = rows(result, label, "derived").loc["rate_ratio(z)"], rows(result, label).loc["z"]
        ends = ["estimate", "lower", "upper"]
        np.testing.assert_allclose(ratio[ends].astype(float), np.exp(slope[ends].astype(float)))
    assert ratio.mcse == pytest.approx(ratio.estimate * slope.mcse)

    def ratios(formula, **keys):
        return [term for term in derived(formula, data, family="binomial", **keys).index if "_ratio(" in term]

    comparisons = [f"{log}odds_ratio(g: {level} vs a)" for log in ("log_", "") for level in "bc"]
    assert ratios("hit ~ 0 + g + z") == ["odds_ratio(z)", *comparisons]
    assert ratios("hit ~ z", link="cloglog") == ["hazard_ratio(z)"]
    assert ratios("hit ~ z", link="probit") == []


def test_frequency_weights_and_binomial_counts_equal_the_expanded_data(data):
    keys, formula = {"family": "binomial"}, "hit ~ x + g"
    expanded = derived(formula, data.loc[data.index.repeat(data.w)], **keys)
    weighted = derived(formula, data, weights={"column": "w", "kind": "frequency"}, **keys)
    counted = derived("cbind(hit * w, w - hit * w) ~ x + g", data, **keys)
    terms = [term for term in expanded.index if term.startswith("effect")]
    assert len(terms) == 3
    for found in (weighted, counted):
        np.testing.assert_allclose(*(f.loc[terms, ["estimate", "sd"]] for f in (found, expanded)), rtol=1e-6)


def test_an_offset_stays_at_each_rows_own_value(data):
    result = fit("n ~ z + offset(log(w))", data, checks=True, family="poisson", fits={"mle": None})
    expected = rows(result, "mle").estimate["z"] * data.n.mean()  # the fitted counts add up to the observed
    assert rows(result, "mle", "derived").estimate["effect(z)"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("formula", "shift"), [("I(speed + 1e14)", 0), ("speed", 1e14), ("scale(speed)", 0)])
def test_a_far_origin_or_other_units_change_no_effect(formula, shift):
    found = derived(f"dist ~ {formula}", cars().assign(speed=cars().speed + shift), "ols")
    assert found.estimate["effect(speed)"] == pytest.approx(3.932409, rel=1e-6)


def test_a_polynomials_effect_is_its_mean_slope():
    slope = np.polyval(np.polyder(np.polyfit(cars().speed, cars().dist, 3)), cars().speed).mean()
    assert derived("dist ~ poly(speed, 3)", cars(), "ols").estimate["effect(speed)"] == pytest.approx(slope, rel=1e-7)


def test_a_step_has_no_derivative_so_quartiles_are_compared():
    step = cars().groupby(cars().speed > 15).dist.mean().diff().iloc[1]
    found = derived("dist ~ I(speed > 15)", cars(), "ols")
    assert found.estimate["effect(speed: 19 vs 12)"] == pytest.approx(step)


def test_levels_are_compared_with_the_chosen_baseline(data):
    found = derived("y ~ g", data, "ols", reference={"g": "c"})
    means = data.groupby("g").y.mean()
    assert found.estimate["effect(g: a vs c)"] == pytest.approx(means["a"] - means["c"])


def test_a_linear_models_effects_average_over_every_row():
    rng = np.random.default_rng(0)
    x, a = rng.lognormal(0, 1.5, 20_000), rng.integers(0, 2, 20_000)
    y = 3 * a * (x - x.mean()) + x**2 + rng.normal(size=len(x))
    columns = np.c_[np.ones(len(x)), a, x, x**2, a * x]
    model = sm.OLS(y, columns).fit()
    truth = model.t_test([[0, 1, 0, 0, x.mean()], [0, 0, 1, 2 * x.mean(), a.mean()]])
    found = derived("y ~ a * x + I(x^2)", {"x": x, "a": a, "y": y}, "ols").loc[["effect(a: 1 vs 0)", "effect(x)"]]
    np.testing.assert_allclose(found[["lower", "upper"]], truth.conf_int(), rtol=1e-6)


def test_a_logistic_models_effects_average_over_every_row_both_ways():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.gamma(1, size=6000), "z": rng.normal(size=6000), "g": rng.choice(list("abc"), 6000)})
    data["hit"] = 1 * (rng.random(6000) < expit(np.log(data.x) * (1 + data.z) + (data.g == "b")))
    result = fit("hit ~ log(x) * z + g", data, checks=True, family="binomial", fits={"mle": None, "bayes": FAST})
    estimate = rows(result, "mle").estimate.to_numpy()[:, None]
    for term, values in by_hand(data, result.fits["bayes"].draws.reshape(6, -1)).items():
        mle, bayes = (rows(result, label, "derived").loc[term] for label in ("mle", "bayes"))
        assert mle.estimate == pytest.approx(by_hand(data, estimate)[term][0], rel=1e-6)
        ends = np.quantile(values, [0.025, 0.975])
        np.testing.assert_allclose([bayes.lower, bayes.upper], ends, atol=bayes.mcse_lower)


def test_effects_that_do_not_exist_have_no_number(data):
    aliased = derived("y ~ z + twice", data.assign(twice=2 * data.z), "ols")
    separated = derived("hit ~ z + g", data.assign(hit=data.hit.where(data.g != "b", 1)), family="binomial")
    assert aliased.estimate[["effect(z)", "effect(twice)"]].isna().all()
    assert separated.estimate[["effect(g: b vs a)", "odds_ratio(g[b])"]].isna().all()
