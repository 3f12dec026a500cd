"""Design-based fits against R's survey package."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from support import ROOT
from support.fitting import fit, rows
from support.oracles import assert_columns, frozen

R = frozen("survey")
PEOPLE, SCHOOLS = (pd.read_csv(ROOT / f"examples/survey/{name}.csv") for name in ("nhanes", "schools"))
DISTRICTS = pd.read_csv(ROOT / "tests/reference/data/districts.csv")
LUNG = pd.read_csv(ROOT / "examples/survival/lung.csv")
LUNG = LUNG.assign(w=1 + (LUNG.index + 1) % 7, s=(LUNG.index + 1) % 4, c=(LUNG.index + 1) % 9)


def design(data, weights, **survey):
    return {"data": data, "weights": {"column": weights, "kind": "sampling"}, "survey": survey or None}


NATIONAL = design(PEOPLE, "weight", strata="stratum", cluster="psu") | {"family": "binomial"}
STRATIFIED = design(SCHOOLS, "pw", strata="stype")
CLUSTERED = design(DISTRICTS, "pw", cluster="dnum")
FOLLOWED = design(LUNG, "w", strata="s", cluster="c") | {"event": "dead"}
CHOLESTEROL = "high_cholesterol ~ sex + age + race"
CASES = {
    "stratified": ("api00 ~ ell + meals + stype", STRATIFIED),
    "weights_alone": ("api00 ~ ell", design(SCHOOLS, "pw")),
    "no_weights": ("api00 ~ ell", CLUSTERED | {"weights": None}),
    "incomplete": ("api00 ~ ell + enroll", CLUSTERED),
    "domain": ("api00 ~ ell", CLUSTERED | {"subset": 'stype == "H"'}),
    "domain_of_rows": ("api00 ~ ell", STRATIFIED | {"subset": 'awards == "No"'}),
    "emptied_clusters": ("high_cholesterol ~ sex", NATIONAL | {"subset": 'race == "Black" & age == "60+"'}),
    "logistic": (CHOLESTEROL, NATIONAL),
    "probit": (CHOLESTEROL, NATIONAL | {"link": "probit"}),
    "poisson": ("enroll ~ ell + stype", CLUSTERED | {"family": "poisson"}),
    "gamma": ("enroll ~ ell + stype", STRATIFIED | {"family": "gamma"}),
    "absorbed": ("api00 ~ ell + meals | stype", CLUSTERED),
    "absorbed_logistic": ("high_cholesterol ~ sex | age + race", NATIONAL),
    "instrumented": ("api00 ~ mobility | meals ~ ell", STRATIFIED),
    "ordinal": ("cut(api00, c(0, 550, 650, 750, 1000)) ~ ell + stype", STRATIFIED | {"family": "ordinal"}),
    "cox": ("Surv(time, status) ~ age + sex", FOLLOWED | {"family": "cox"}),
    "weibull": ("Surv(time, status) ~ age + sex", FOLLOWED | {"family": "weibull"}),
}


@pytest.mark.parametrize("name", CASES)
def test_coefficients_and_tests_of_terms(name):
    formula, keys = CASES[name]
    label = "mle" if "family" in keys else "2sls" if name == "instrumented" else "ols"
    result = fit(formula, fits={label: None}, **keys)
    terms = [term.replace("(Intercept)", "Intercept") for term in R[name]["terms"]]
    found = rows(result, label).rename(index=lambda term: term.replace("[", "").replace("]", ""))
    tolerance = 1e-3 if name == "ordinal" else 1e-5  # svyolr differences its Hessian
    assert_columns(found.loc[terms], R[name]["coefficients"], tolerance)
    tests = {row.term: row.p_value for row in result.fits[label].anova if row.type == 2}
    for term, p_value in dict(R[name]["tests"]).items():
        np.testing.assert_allclose(tests[term], p_value, rtol=10 * tolerance)


def profile(result):
    return result._subject.design.profile


def test_a_difference_in_risk_is_averaged_with_the_weights():
    result = fit(CHOLESTEROL, fits={"mle": None}, focus="sex", checks=True, **NATIONAL)
    (comparison,) = result.fits["mle"].explanation.effects.answers[0].comparisons
    found = rows(result, "mle", "derived").estimate[comparison.difference]
    assert found == pytest.approx(R["margins"]["difference"], rel=1e-5)


def test_the_descriptive_table_is_weighted_and_its_counts_are_not():
    arms = profile(fit("api00 ~ awards + ell + stype", fits={"ols": None}, focus="awards", **STRATIFIED)).arms
    columns = {column.name: column for column in arms.columns}
    np.testing.assert_allclose(columns["ell"].means[:2], R["described"]["means"])
    np.testing.assert_allclose(np.square(columns["ell"].sds[:2]), R["described"]["variances"])
    np.testing.assert_allclose([own.weighted[-1] / 200 for own in columns["stype"].levels], R["described"]["shares"])
    assert [own.counts[-1] for own in columns["stype"].levels] == [100, 50, 50]
    assert arms.n == (*SCHOOLS.awards.value_counts().sort_index(), 200)


def test_the_design_effect_of_a_mean():
    statistics = fit("api00 ~ 1", fits={"ols": None}, **CLUSTERED).fits["ols"].statistics
    assert statistics["design_effect(Intercept)"] == pytest.approx(R["described"]["design_effect"])


def test_the_bootstraps_cox_predictions_follow_the_design():
    new = [{"age": 70, "sex": "Male", "time": time} for time in (180, 365, 730)]
    fits = {"bayes_bootstrap": {"ess": 1000}}
    found = fit("Surv(time, status) ~ sex + age", family="cox", fits=fits, predict=new, **FOLLOWED).predictions
    hazard, sd, df = (np.array(R["cox_hazard"][name]) for name in ("estimate", "sd", "df"))
    logs = np.log(-np.log(found[["lower", "upper"]].to_numpy()))
    # The draws are skewed, and their ends have Monte Carlo errors of a tenth of an sd.
    assert np.all(np.abs(logs.mean(axis=1) - np.log(hazard)) < 0.4 * sd / hazard)
    np.testing.assert_allclose(np.ptp(logs, axis=1), 2 * stats.t.ppf(0.975, df) * sd / hazard, rtol=0.15)


def test_survival_curves():
    times = [180, 365, 730]
    new = [{"age": 70, "sex": "Male", "time": time} for time in times]
    result = fit("Surv(time, status) ~ sex + age", family="cox", fits={"mle": None}, predict=new, **FOLLOWED)
    women = profile(result).follow_up.arms[0]
    steps = np.searchsorted(women.times, times, "right") - 1
    np.testing.assert_allclose(np.array(women.survival)[steps], R["curve"]["survival"])
    np.testing.assert_allclose(np.array(women.log_sd)[steps], R["curve"]["log_sd"], rtol=1e-5)
    assert (women.n, women.events, women.at_risk[0]) == (90, 53, 90)
    hazard, sd, df = (np.array(R["cox_hazard"][name]) for name in ("estimate", "sd", "df"))
    np.testing.assert_allclose(-np.log(result.predictions.estimate), hazard, rtol=1e-5)
    np.testing.assert_allclose(-np.log(result.predictions.lower), hazard + stats.t.ppf(0.975, df) * sd, rtol=1e-5)
