"""The config's hypotheses, against car, lmerTest and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bothways.errors import InputError
from bothways.report.parts import hypotheses
from support.fitting import fit, rows, statistic
from support.oracles import ALLOWED_ERRORS, REFERENCE, frozen

CASES = frozen("hypotheses")
VISITS = pd.read_csv(REFERENCE / "data" / "visits.csv")


def cells(result):
    _, table = hypotheses.blocks(result._subject)
    return [[cell.text for cell in row] for group in table.groups for row in group]


@pytest.mark.parametrize("name", CASES)
def test_p_value_matches_r(name):
    case = CASES[name]
    result = fit(case["formula"], VISITS, **case["keys"])
    assert statistic(result, "it", "p_value(h)") == pytest.approx(case["p_value"], rel=1e-4)


def test_under_a_flat_prior_the_probability_is_one_less_the_one_sided_p_value():
    stated = {"up": "arm[b] > arm[c] + 0.5", "noise": "sigma < 2.8", "same": "arm[b] = 0"}
    result = fit("y ~ arm + visit", VISITS, fits={"ols": None, "noninformative": None}, hypotheses=stated)
    bayes = result.fits["noninformative"]
    df = statistic(result, "ols", "df_residual")
    expected = {
        "probability(up)": 1 - statistic(result, "ols", "p_value(up)"),
        "probability(noise)": stats.chi2.sf(statistic(result, "ols", "deviance") / 2.8**2, df),
    }
    for name, value in expected.items():
        assert 0.01 < value < 0.99
        assert abs(bayes.statistics[name] - value) < ALLOWED_ERRORS * bayes.statistic_errors[name] < 0.03
    assert "probability(same)" not in bayes.statistics
    assert statistic(result, "ols", "p_value(noise)") is None


@pytest.mark.parametrize(
    "formula, term, keys",
    [
        ("y ~ visit", "sigma~sex[m]", {"submodels": {"sigma": "~ sex"}, "fits": {"it": {"method": "mle"}}}),
        ("y ~ visit", "ar1", {"ar": 1, "order_by": ".row", "fits": {"it": {"method": "mle"}}}),
        ("I(y > 14) ~ sex + visit", "visit", {"family": "binomial", "fits": {"it": {"method": "firth"}}}),
        ("y ~ sex + visit", "sex[m]", {"fits": {"it": {"method": "ols", "se": {"cluster": "id"}}}}),
        ("dose ~ visit", "mid: visit", {"family": "multinomial", "fits": {"it": {"method": "mle"}}}),
    ],
)
def test_a_term_against_zero_has_the_p_value_of_its_own_row(formula, term, keys):
    found = fit(formula, VISITS, hypotheses={"h": f"`{term}` = 0"}, **keys).fits["it"]
    (row,) = (estimate for estimate in found.estimates if estimate.label == term)
    assert found.statistics["p_value(h)"] == pytest.approx(row.p_value, rel=1e-6)


def test_what_cannot_be_tested_has_no_number_and_a_reason():
    stated = {"aliased": "visit > 0", "sum": "visit + 2 * twice = 0", "absurd": "sex = 0, sex = 1"}
    result = fit(
        "y ~ sex + visit + twice", VISITS.assign(twice=2 * VISITS.visit), fits={"ols": None}, hypotheses=stated
    )
    plain = rows(fit("y ~ sex + visit", VISITS, fits={"ols": None}), "ols")
    found = [statistic(result, "ols", f"p_value({name})") for name in stated]
    np.testing.assert_allclose(np.array(found, float), [np.nan, plain.p_value["visit"], np.nan], rtol=1e-6)
    assert "cannot be estimated" in cells(result)[0][-1]
    assert "contradict" in cells(result)[2][-1]


def test_the_report_states_a_hypothesis_in_the_users_words():
    stated = {"rises": "2 * visit - 1 > sex", "none": "arm[b] = 0, arm[c] = 0"}
    result = fit("y ~ arm + sex + visit", VISITS, labels={"sex": "Sex"}, fits={"ols": None}, hypotheses=stated)
    rises, none = cells(result)
    assert rises[1] == "2 × visit − 1 > Sex: m"
    assert rises[3].startswith("one-sided p")
    assert none[3].startswith("F(2, 95) = ")


@pytest.mark.parametrize(
    "text, message",
    [
        ("visti > 0", "hypotheses.h: .*Did you mean 'visit'"),
        ("sx > 0", "Did you mean 'sex'"),
        ("arm > 0", r"Did you mean 'arm\[[bc]\]'"),
        ("visit", "something is missing"),
        ("arm[b > 0", "something is missing"),
        ("visit != 0", "unexpected '!='"),
        ("visit > 0, arm[b] = 0", "mixes equalities"),
        ("visit * arm[b] > 0", "not a sum of terms"),
        ("visit / 0 > 0", "not a sum of terms"),
        ("visit > visit", "does not depend on any term"),
        ("visit < Inf", "finite"),
    ],
)
def test_a_bad_hypothesis_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        fit("y ~ arm + sex + visit", VISITS, fits={"ols": None}, hypotheses={"h": text})
