"""Design-based fits against R's survey package."""

import numpy as np
import pandas as pd
import pytest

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
    "ordinal": ("cut(api00, c(0, 550, 650, 750, 1000)) ~ ell + stype", STRATIFIED | {"family": "ordinal"}),
    "cox": ("Surv(time, status) ~ age + sex", FOLLOWED | {"family": "cox"}),
    "weibull": ("Surv(time, status) ~ age + sex", FOLLOWED | {"family": "weibull"}),
}


@pytest.mark.parametrize("name", CASES)
def test_coefficients_and_tests_of_terms(name):
    formula, keys = CASES[name]
    label = "mle" if "family" in keys else "ols"
    result = fit(formula, fits={label: None}, **keys)
    terms = [term.replace("(Intercept)", "Intercept") for term in R[name]["terms"]]
    found = rows(result, label).rename(index=lambda term: term.replace("[", "").replace("]", ""))
    tolerance = 1e-3 if name == "ordinal" else 1e-5  # svyolr differences its Hessian
    assert_columns(found.loc[terms], R[name]["coefficients"], tolerance)
    tests = {row.term: row.p_value for row in result.fits[label].anova if row.type == 2}
    for term, p_value in dict(R[name]["tests"]).items():
        np.testing.assert_allclose(tests[term], p_value, rtol=10 * tolerance)
