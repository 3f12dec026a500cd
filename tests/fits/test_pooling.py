"""Pooling, on completed data sets that are given: against mice, and against closed forms."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bothways.effects.hypotheses import Hypotheses
from bothways.effects.rows import estimates
from bothways.pooling.explanation import pooled_terms
from bothways.pooling.fits import pooled_fit
from bothways.pooling.hypotheses import with_hypotheses
from bothways.pooling.mixing import mixed_shares, mixed_summary
from bothways.pooling.rules import d1, from_limits, rubin, with_errors
from support.fitting import fit
from support.oracles import REFERENCE

MICE = json.loads((REFERENCE / "pooling.json").read_text())
SETS = [own for _, own in pd.read_csv(REFERENCE / "data" / "pooling.csv").groupby("set")]
MODELS = {
    "linear": ("y ~ x + g", "gaussian", "ols"),
    "logistic": ("event ~ x + g", "binomial", "mle"),
    "cox": ("Surv(time, event) ~ x + g", "cox", "mle"),
}
HYPOTHESES = {"joint": "g[b] = 0, g[c] = 0", "single": "x = 0", "positive": "x > 0"}


@cache
def members(name):
    formula, family, label = MODELS[name]
    keys = {"family": family, "fits": {label: None}, "hypotheses": HYPOTHESES}
    if name == "linear":
        keys["predict"] = [{"x": 1, "g": "b"}]
    return [fit(formula, data, **keys).fits[label] for data in SETS]


@cache
def pooled(name):
    testers = [Hypotheses(member.solution.model) for member in members(name)]
    return with_hypotheses(pooled_fit(members(name), 0.95, None), members(name), testers)


@pytest.mark.parametrize("name", MODELS)
def test_coefficients_are_those_of_mice(name):
    rows = [row for row in pooled(name).estimates if row.role == "coefficient"]
    for column, expected in MICE[name].items():
        np.testing.assert_allclose([getattr(row, column) for row in rows], expected, rtol=1e-6, err_msg=column)


@pytest.mark.parametrize(("name", "term"), [("linear", "g"), ("linear", "x"), ("logistic", "g")])
def test_terms_are_tested_by_d1(name, term):
    (row,) = (row for row in pooled(name).anova if (row.type, row.term) == (2, term))
    expected = MICE[f"{name}_{term}"]
    assert {key: getattr(row, key) for key in expected} == pytest.approx(expected, rel=1e-6)


def test_hypotheses_are_pooled():
    found, p_value = pooled("linear").statistics, MICE["linear"]["p_value"][1]
    assert found["p_value(joint)"] == pytest.approx(MICE["linear_g"]["p_value"], rel=1e-6)
    assert found["p_value(single)"] == pytest.approx(p_value, rel=1e-6)
    assert found["p_value(positive)"] == pytest.approx(p_value / 2, rel=1e-6)


def test_a_marginal_effect_is_averaged_over_each_imputations_own_rows():
    terms = pooled_terms([member.solution.model.design for member in members("logistic")])
    (row,) = estimates(terms, [("", "effect(x)")], pooled("logistic").solution, {})
    assert [row.estimate, row.lower, row.upper] == pytest.approx(MICE["slope"], rel=1e-5)


def test_predictions_are_pooled():
    mean, new = pooled("linear").predictions
    assert [mean.estimate, mean.lower, mean.upper] == pytest.approx(MICE["mean_at"], rel=1e-6)
    widths = [member.predictions[1].upper - member.predictions[1].lower for member in members("linear")]
    assert np.mean(widths) < new.upper - new.lower < 1.1 * np.mean(widths)


def test_only_statistics_that_can_be_pooled_are_kept():
    found = pooled("linear").statistics
    assert found["r_squared"] == pytest.approx(MICE["r_squared"], rel=1e-9)
    assert found["n"] == 60
    assert not {"aic", "log_likelihood", "deviance", "f"} & set(found)


def test_sigma_is_pooled_on_the_log_scale():
    assert pooled("linear").sigma == pytest.approx(stats.gmean([member.sigma for member in members("linear")]))


def test_an_estimate_that_one_imputation_lacks_has_no_number():
    separated = SETS[0].assign(event=np.where(SETS[0].g == "c", 1, SETS[0].event))
    odd = fit("event ~ x + g", separated, family="binomial", fits={"mle": None}).fits["mle"]
    found = pooled_fit([*members("logistic")[1:], odd], 0.95, None)
    rows = {row.term: row for row in found.estimates}
    assert (rows["g[c]"].estimate, rows["g[c]"].lower) == (None, None)
    assert rows["x"].lower is not None
    assert found.notes[0].startswith("In 1 of the 6 imputations: Not estimable")


def test_limits_alone_give_rubins_interval():
    rng = np.random.default_rng(1)
    centres, sds = rng.normal(size=(8, 3)), rng.uniform(1, 2, (8, 3))
    reach = stats.norm.ppf(0.95) * sds
    total = np.mean(sds**2, axis=0) + 9 / 8 * centres.var(axis=0, ddof=1)
    df = 7 / (1 - np.mean(sds**2, axis=0) / total) ** 2
    found = from_limits(centres, centres - reach, centres + reach, 0.9)
    np.testing.assert_allclose(found["upper"], centres.mean(axis=0) + stats.t.ppf(0.95, df) * np.sqrt(total))


def test_a_joint_test_with_few_degrees_of_freedom_claims_no_more_than_complete_data():
    values = np.random.default_rng(2).normal(size=(5, 2))
    assert 0 < d1(values, np.tile(np.eye(2), (5, 1, 1)), np.full(5, 5.0)).den_df < 5


def imperfect(rng, imputations, count):
    """Half of the information is missing, and the truth is 0: each imputation's centre, with a posterior sd of 1."""
    return rng.normal(0, np.sqrt(2), count) + rng.normal(size=(imputations, count))


def test_mixed_draws_cover_with_five_imputations():
    rng = np.random.default_rng(3)
    centres = imperfect(rng, 5, 3000)
    draws = centres.T[:, :, None] + stats.norm.ppf((np.arange(200) + 0.5) / 200)
    found = mixed_summary(draws, centres, np.ones_like(centres), 0.95, errors=False)
    plain = np.quantile(draws.reshape(3000, -1), [0.025, 0.975], axis=1)
    assert np.mean((plain[0] < 0) & (plain[1] > 0)) < 0.92
    assert np.mean((found["lower"] < 0) & (found["upper"] > 0)) == pytest.approx(0.95, abs=0.02)
    shares, _ = mixed_shares(draws[:300])
    assert np.mean((shares > 0.975) == (found["lower"][:300] > 0)) > 0.99


def test_monte_carlo_errors_are_the_spread_over_other_imputations():
    rng = np.random.default_rng(4)
    centres = 4 + rng.normal(size=(20, 300))
    ones = np.ones_like(centres)
    frequentist = with_errors(lambda kept: rubin(centres[kept], ones[kept], 100 * ones[kept], 0.95), 20)
    bayesian = mixed_summary(centres.T[:, :, None] + rng.normal(size=(300, 20, 100)), centres, ones, 0.95)
    for found in (frequentist, bayesian):
        for name, error in {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}.items():
            assert np.sqrt(np.mean(found[error] ** 2)) == pytest.approx(found[name].std(), rel=0.2)
