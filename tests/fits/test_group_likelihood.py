"""Group terms in any family by maximum likelihood, against glmmTMB, lme4, ordinal and sums over a fine grid."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bothways import InputError
from bothways.inference import group_estimates
from support import ROOT
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, frozen

WARDS = REFERENCE / "data/wards.csv"
CASES = frozen("groups")


def mle(formula, data, **keys):
    return fit(formula, data, fits={"mle": None}, **keys)


@pytest.fixture
def wald_intervals(monkeypatch):
    """Profiles take most of a small fit's time."""
    monkeypatch.setattr(group_estimates, "_CELLS_OF_OVERHEAD", np.inf)


def panel(groups, size, seed=1):
    rng, count = np.random.default_rng(seed), groups * size
    data = pd.DataFrame({"g": np.arange(count) // size, "h": rng.integers(0, 6, count), "x": rng.normal(size=count)})
    return data, rng.normal(size=groups)[data.g], rng


@pytest.mark.parametrize("name", CASES)
def test_estimates_match_r_by_name_of_term(name, wald_intervals):
    expected = CASES[name]
    result = mle(expected["formula"], WARDS, **expected["keys"])
    found, coefficients = result.set_index("term"), expected["coefficients"]
    gaps = (found.estimate[coefficients["term"]] - coefficients["estimate"]) / coefficients["sd"]
    np.testing.assert_allclose(gaps, 0, atol=2e-3)
    np.testing.assert_allclose(found.sd[coefficients["term"]], coefficients["sd"], rtol=1e-3)
    auxiliary = expected["auxiliary"]
    np.testing.assert_allclose(found.estimate[list(auxiliary)], list(auxiliary.values()), rtol=1e-3, atol=2e-4)
    for term, ends in expected.get("wald", {}).items():
        np.testing.assert_allclose(found.loc[term, ["lower", "upper"]].astype(float), ends, rtol=2e-3)
    for statistic in ("log_likelihood", "aic"):
        assert result.fits["mle"].statistics[statistic] == pytest.approx(expected[statistic], abs=5e-3)
    assert (result.fits["mle"].integration.method == "quadrature") == name.endswith("quadrature")


def test_the_profile_interval_and_conditional_modes_match_lme4():
    expected = CASES["logit_quadrature"]
    result = mle(expected["formula"], WARDS, family="binomial", group_effects=True)
    sd = rows(result, "mle", "auxiliary").loc["sd(Intercept|ward)"]
    np.testing.assert_allclose([sd.lower, sd.upper], expected["profile"], rtol=1e-3)
    modes = rows(result, "mle", "group").estimate[[f"Intercept|ward[{ward}]" for ward in range(1, 41)]]
    np.testing.assert_allclose(modes, expected["modes"], atol=5e-4)
    share = rows(result, "mle", "derived").loc["icc(ward)"]
    assert share.upper == pytest.approx(sd.upper**2 / (sd.upper**2 + np.pi**2 / 3), rel=1e-3)


def test_quadrature_is_refined_until_it_is_right_for_small_groups_far_apart(wald_intervals):
    """lme4 gives these on 100 points. Its default, Laplace's approximation, gives -2.51 and 4.56."""
    toenail = ROOT / "examples/repeated_binary/toenail.csv"
    found = mle("separation ~ treatment * month + (1 | patient)", toenail, family="binomial", event="yes")
    estimates = found.set_index("term").estimate
    np.testing.assert_allclose(estimates[["Intercept", "sd(Intercept|patient)"]], [-1.618, 4.007], atol=6e-4)


@pytest.mark.parametrize("terms", ["(x | ward) + (1 | rater)", "(1 | hospital/ward)"])
def test_one_sigma_as_a_submodel_gives_the_linear_mixed_model(terms, wald_intervals):
    """That has code of its own. Its errors take the variances as known, so they are a little smaller."""
    new = pd.DataFrame({"x": [1.0, -1.0], "ward": [3, 40], "hospital": [1, 10], "rater": [2, 99]})
    keys = {"formula": f"score ~ x + {terms}", "data": WARDS, "group_effects": True, "predict": new}
    general, linear = mle(**keys, submodels={"sigma": "~ 1"}), mle(**keys)
    assert general.fits["mle"].integration.method == "exact"
    assert general.fits["mle"].statistics["aic"] == pytest.approx(linear.fits["mle"].statistics["aic"], abs=1e-5)
    found, expected = rows(general, "mle", "group"), rows(linear, "mle", "group")
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-3)
    np.testing.assert_allclose(found.sd, expected.sd, rtol=2e-3)
    own, other = ([row.estimate for row in result.fits["mle"].predictions] for result in (general, linear))
    np.testing.assert_allclose(own, other, rtol=1e-5)


def test_frequencies_are_repeated_rows_in_any_order(wald_intervals):
    data = pd.read_csv(WARDS)
    repeated = data.loc[data.index.repeat(data.days)].sample(frac=1, random_state=1)
    for terms in ("(1 | ward)", "(1 | ward) + (1 | rater)"):
        keys = {"formula": f"count ~ x + {terms}", "family": "negbinomial"}
        weighted = mle(data=data, weights={"column": "days", "kind": "frequency"}, **keys)
        columns = ["estimate", "lower", "upper"]
        np.testing.assert_allclose(weighted[columns], mle(data=repeated, **keys)[columns], rtol=1e-3)


def test_a_variance_of_zero_leaves_the_model_without_groups():
    data, _, _ = panel(30, 8)
    data["y"] = data.index % 2
    result = mle("y ~ x + (1 | g)", data, family="binomial")
    sd = rows(result, "mle", "auxiliary").iloc[0]
    assert sd.estimate == sd.lower == 0 < sd.upper
    assert "singular" in notes(result, "mle")
    plain = rows(mle("y ~ x", data, family="binomial"), "mle")
    np.testing.assert_allclose(rows(result, "mle")[["estimate", "sd"]], plain[["estimate", "sd"]], rtol=1e-4)


@pytest.mark.parametrize(
    ("terms", "family", "response"),
    [
        ("(1 | g)", "binomial", lambda x, effect: effect > 0),
        ("(1 | g) + (1 | h)", "binomial", lambda x, effect: effect > 0),
        ("(1 | g)", "binomial", lambda x, effect: x + effect > 0),
        ("(1 | g)", "ordinal", lambda x, effect: np.digitize(effect, [-0.5, 0.5])),
    ],
)
def test_separation_within_groups_has_no_number(terms, family, response):
    data, effect, _ = panel(30, 4)
    result = mle(f"y ~ x + {terms}", data.assign(y=response(data.x, effect).astype(int)), family=family)
    assert result.fits["mle"].status == "not_estimable"
    assert "separation within groups" in notes(result, "mle")
    assert result.estimate.isna().all()


def test_a_local_maximum_does_not_hide_separation_within_groups():
    """The log-likelihood has a peak of -25.46 at an sd of 5.8, and tends to -25.24 as the sd runs to infinity."""
    data = pd.read_csv(REFERENCE / "data/local_maximum.csv")
    assert "separation within groups" in notes(mle("y ~ x + (1 | g)", data, family="binomial"), "mle")


def test_rare_events_out_of_many_trials_are_not_separated(wald_intervals):
    data, effect, rng = panel(30, 4)
    data["y"] = rng.binomial(500, expit(effect / 2 - 4))
    result = mle("cbind(y, 500 - y) ~ x + (1 | g) + (1 | h)", data, family="binomial")
    assert rows(result, "mle").estimate["Intercept"] == pytest.approx(effect.mean() / 2 - 4, abs=0.1)


def test_a_separated_level_leaves_the_rest_to_the_other_rows(wald_intervals):
    data, effect, rng = panel(30, 8)
    data["kind"] = np.where(data.h == 0, "rare", "common")
    data["y"] = ((rng.random(240) < expit(effect + data.x)) & (data.h > 0)).astype(int)
    found = mle("y ~ x + kind + (1 | g)", data, family="binomial").set_index("term")
    expected = mle("y ~ x + (1 | g)", data[data.h > 0], family="binomial").set_index("term")
    assert np.isnan(found.estimate["kind[rare]"])
    terms, columns = ["Intercept", "x", "sd(Intercept|g)"], ["estimate", "lower", "upper"]
    np.testing.assert_allclose(found.loc[terms, columns], expected.loc[terms, columns], rtol=1e-3)


@pytest.mark.parametrize("terms", ["(1 | g)", "(1 | g) + (1 | h)"])
def test_counts_with_no_spare_variance_or_zeros_give_the_poisson_model(terms, wald_intervals):
    data, effect, rng = panel(30, 8)
    data["y"] = rng.binomial(8, expit(effect - 1))
    found = mle(f"y ~ x + {terms}", data, family="zero_inflated_negbinomial").set_index("term")
    expected = mle(f"y ~ x + {terms}", data, family="poisson").set_index("term")
    assert found.estimate[["theta", "zero~Intercept"]].isna().all()
    terms, columns = ["Intercept", "x", "sd(Intercept|g)"], ["estimate", "lower", "upper"]
    np.testing.assert_allclose(found.loc[terms, columns], expected.loc[terms, columns], atol=1e-4)


@pytest.mark.parametrize("terms", ["(1 | g) + (1 | twin)", "(odd | g)"])
def test_variances_that_cannot_be_told_apart_have_no_number(terms, wald_intervals):
    data, effect, rng = panel(30, 8)
    data = data.assign(y=rng.poisson(np.exp(effect)), twin=data.g + 100, odd=data.g % 2)
    result = mle(f"y ~ x + {terms}", data, family="poisson")
    assert "cannot tell apart" in notes(result, "mle")
    assert rows(result, "mle", "auxiliary").estimate.isna().sum() >= 2
    assert rows(result, "mle").sd.notna().all()


def test_counts_in_the_millions_give_each_group_its_own_mean(wald_intervals):
    data, effect, rng = panel(30, 8)
    data["y"] = rng.poisson(np.exp(16 + effect))
    found, logs = mle("y ~ (1 | g)", data, family="poisson").set_index("term"), np.log(data.groupby("g").y.mean())
    np.testing.assert_allclose(found.estimate, [logs.mean(), logs.std(ddof=0)], rtol=1e-3)
    assert found.sd["Intercept"] == pytest.approx(logs.std(ddof=0) / np.sqrt(30), rel=0.01)


@pytest.mark.parametrize(("groups", "size", "doubtful"), [(150, 2, True), (600, 10, True), (20, 40, False)])
def test_laplace_is_in_doubt_for_small_groups(groups, size, doubtful, wald_intervals):
    """With 600 groups of ten the bias is small, but so are the standard errors."""
    data, effect, rng = panel(groups, size)
    data["y"] = (rng.random(len(data)) < expit(effect + data.x / 2)).astype(int)
    result = mle("y ~ x + (1 | g) + (1 | h)", data, family="binomial")
    assert result.fits["mle"].integration.doubtful == doubtful
    assert ("Rely on the Bayesian fit" in notes(result, "mle")) == doubtful


def test_one_effect_for_each_binary_row_is_refused():
    with pytest.raises(InputError, match="480 effects for 480 observations"):
        mle("event ~ x + (1 | row)", WARDS, family="binomial")
