"""Advice must suit the model, and following it must mend the fault."""

import numpy as np
import pandas as pd
import pytest
from criticism_helpers import checks_of, criticised

from bothways.report import check_wording

OLS = {"fits": {"ols": None}}


def checks(formula, data, **keys):
    subject = criticised(formula, pd.DataFrame(data), **keys)
    return subject, checks_of(subject.fits[0])


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_a_response_of_zeros_and_ones_is_sent_to_the_binomial_family(family):
    rng = np.random.default_rng(1)
    subject, _ = checks("y ~ x", {"x": rng.normal(size=200), "y": rng.integers(0, 2, 200)}, family=family)
    remedy = "".join(span.text for span in check_wording.other_family(subject))
    assert "family: binomial" in remedy and "negbinomial" not in remedy


def test_a_square_is_not_collinear_with_its_own_column():
    rng = np.random.default_rng(2)
    x, z = rng.uniform(50, 60, 100), rng.normal(size=100)
    _, found = checks("y ~ x + I(x^2) + z", {"x": x, "z": z, "y": x + rng.normal(size=100)}, **OLS)
    explained = np.polyval(np.polyfit(x - 55, z, 2), x - 55)
    assert found["collinearity"].value == pytest.approx(1 / (1 - explained.var() / z.var()))
    assert check_wording.result(found["collinearity"]) == "passed"


def test_overlap_with_fixed_effects_is_expected_and_between_two_measures_is_not():
    rng = np.random.default_rng(3)
    firm = np.repeat(np.arange(8), 10)
    x = 10 * firm + rng.normal(size=80)
    data = {"firm": firm, "x": x, "twin": x + rng.normal(size=80), "y": x + rng.normal(size=80)}
    within = checks("y ~ x + factor(firm)", data, **OLS)[1]["collinearity"]
    assert within.value > 100 and check_wording.result(within) == "expected"
    assert "within the levels of factor(firm)" in check_wording.evidence(within)
    assert checks("y ~ x + twin + factor(firm)", data, **OLS)[1]["collinearity"].failed


def test_a_large_dispersion_that_chance_could_explain_is_not_passed():
    subject, found = checks("y ~ 1", {"y": [20, 37, 30]}, family="poisson", fits={"mle": None})
    check = found["overdispersion"]
    assert check.value == pytest.approx(np.var([20, 37, 30], ddof=1) / 29)
    assert check_wording.result(check) == "inconclusive"
    assert check_wording.doubts(subject) == [check] and "2.5 times" in check_wording.doubt(check)


def test_heavy_tails_are_sent_to_the_student_family_which_mends_them():
    rng = np.random.default_rng(4)
    x, errors = rng.normal(size=300), rng.standard_t(2, 150)
    data = {"x": x, "y": x + rng.permutation(np.r_[errors, -errors])}
    subject, found = checks("y ~ x", data, **OLS)
    assert found["normality"].failed
    assert "family: student" in check_wording.plain_advice(subject, found["normality"])
    assert not checks("y ~ x", data, family="student", fits={"mle": None})[1]["normality"].failed
