"""Zero-inflated and hurdle counts against pscl, glmmTMB and marginaleffects."""

import pandas as pd
import pytest

from support.fitting import fit, statistic
from support.oracles import REFERENCE, assert_columns, frozen

CATCH = pd.read_csv(REFERENCE / "data" / "catch.csv")
PSCL = frozen("zeros")
FULL = {"submodels": {"zero": "~ wind + gear"}, "weights": {"column": "boats", "kind": "frequency"}}


def by_term(result, label="mle"):
    return result[result["fit"] == label].set_index("term")


@pytest.mark.parametrize("name", PSCL)
def test_estimates_match_pscl(name):
    kind, counts, size = name.split()
    formula = "fish ~ depth + gear" if size == "plain" else "fish ~ depth + gear + offset(log(hours))"
    result = fit(formula, CATCH, family=f"{kind}_{counts}", fits={"mle": None}, **({} if size == "plain" else FULL))
    case, found = PSCL[name], by_term(result)
    expected = dict(case["coefficients"])
    terms = expected.pop("term")
    del expected["p_value"]
    for column, values in expected.items():
        assert list(found.loc[terms, column]) == pytest.approx(values, abs=1e-5), column
    if case["theta"]:
        assert found.loc["theta", "estimate"] == pytest.approx(case["theta"], rel=1e-5)
    for figure in ("log_likelihood", "aic"):
        assert statistic(result, "mle", figure) == pytest.approx(case[figure], abs=1e-6)


@pytest.mark.parametrize("kind", ["zero_inflated", "hurdle"])
def test_robust_errors_match_sandwich(kind):
    case = PSCL[f"{kind} poisson plain"]
    result = fit("fish ~ depth + gear", CATCH, family=f"{kind}_poisson", fits={"mle": {"se": {"cluster": "wind"}}})
    assert_columns(by_term(result).loc[case["coefficients"]["term"]], {"sd": case["clustered"]}, 1e-5)
