"""Type III tests, Wald tests with robust errors and F tests of mixed models, against car and lmerTest."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from bothways.report.parts import anova
from support.fitting import fit, rows
from support.oracles import REFERENCE, assert_columns, frozen

CASES = frozen("terms")
VISITS = pd.read_csv(REFERENCE / "data" / "visits.csv")


def of_type(result, kind):
    return result.anova.query(f"type == {kind} and term != 'Residuals'").set_index("term")


def captions(result):
    return ["".join(span.text for span in block.caption) for block in list(anova.blocks(result._subject))[1:]]


@pytest.mark.parametrize("name", CASES)
def test_terms_are_tested_as_in_r(name):
    case = CASES[name]
    result = fit(case["formula"], REFERENCE / case["data"], **case["keys"])
    for kind, expected in case["tables"].items():
        assert_columns(of_type(result, kind), expected, 1e-4 if name.startswith("mixed") else 1e-6)


@pytest.mark.parametrize(
    "formula, keys",
    [
        ("y ~ arm * dose + sex", {"fits": {"ols": None}}),
        ("y ~ arm * dose + sex", {"fits": {"ols": {"se": "hc3"}}}),
        ("y ~ arm * dose + sex + (1 | id)", {"fits": {"reml": None}}),
        ("count ~ arm * dose + sex", {"family": "poisson", "fits": {"mle": None}}),
    ],
)
def test_an_empty_cell_leaves_no_average_over_it_to_test(formula, keys):
    result = fit(formula, VISITS.query("arm != 'b' or dose != 'low'"), **keys)
    second, third = of_type(result, 2), of_type(result, 3)
    assert third.p_value.isna().to_dict() == {"arm": True, "dose": True, "sex": False, "arm:dose": False}
    assert list(second.df) == [2, 2, 1, 3]
    np.testing.assert_allclose(third.p_value[2:], second.p_value[2:], rtol=1e-2)


def test_a_factor_in_which_another_is_nested_is_tested_over_all_its_levels():
    """lmerTest tests it at the inner factor's baseline, so the crossed model is the reference."""
    nested, crossed = (fit(f"y ~ sex {sign} dose + (1 | id)", VISITS, fits={"reml": None}) for sign in "/*")
    assert of_type(nested, 3).p_value["sex"] == pytest.approx(of_type(crossed, 3).p_value["sex"])


def test_too_few_clusters_give_no_joint_test():
    result = fit("y ~ site + visit", VISITS, fits={"ols": {"se": {"cluster": "arm"}}})
    found = of_type(result, 2)
    assert np.isnan(found.p_value["site"])
    assert found.p_value["visit"] == pytest.approx(rows(result, "ols").p_value["visit"])


def test_each_fit_has_tests_that_agree_with_its_own_intervals():
    result = fit("y ~ sex + visit", VISITS, fits={"robust": {"method": "ols", "se": "hc3"}, "ols": None})
    assert set(result.anova.test) - {""} == {"F"}
    for label in ("robust", "ols"):
        row = anova.omnibus(result._subject, ["sex"], result.fits[label])
        assert row.p_value == pytest.approx(rows(result, label).p_value["sex[m]"])
    assert [caption.split(":")[0] for caption in captions(result)] == [
        "Type II Wald tests with robust errors, from robust",
        "Type II F tests, from ols",
    ]


def test_the_report_has_type_3_only_where_it_differs_and_says_where_a_covariate_is_held():
    assert len(captions(fit("y ~ arm + visit", VISITS, fits={"ols": None}))) == 1
    second, third = captions(fit("y ~ arm * visit", VISITS, fits={"ols": None}))
    assert "zero" not in second
    assert "interacts with visit is tested where that is zero" in third


def test_firth_tests_a_factor_by_its_penalised_likelihood():
    data = VISITS.assign(high=(VISITS.y > 14).astype(int))
    x = np.c_[np.ones(len(data)), data.visit, data.arm == "b", data.arm == "c"]

    def loss(beta):
        p = special.expit(x[:, : len(beta)] @ beta)
        return -stats.bernoulli.logpmf(data.high, p).sum() - np.linalg.slogdet(x.T * (p * (1 - p)) @ x)[1] / 2

    smaller, full = (optimize.minimize(loss, np.zeros(size)).fun for size in (2, 4))
    found = of_type(fit("high ~ visit + arm", data, family="binomial", fits={"firth": None}), 2)
    assert found.sum_sq["arm"] == pytest.approx(2 * (smaller - full), rel=1e-6)
