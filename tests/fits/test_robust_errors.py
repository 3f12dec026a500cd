"""HC1, HC2 and one- and two-way clustered errors, against sandwich and fixest."""

import pandas as pd
import pytest

from bothways.errors import InputError
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, assert_columns, frozen

CASES = frozen("errors")
GRUNFELD = pd.read_csv(REFERENCE / "data" / "grunfeld.csv")


@pytest.mark.parametrize("name", CASES)
def test_errors_and_conventional_intervals(name):
    case = CASES[name]
    result = fit(case["formula"], REFERENCE / case["data"], **case["keys"])
    expected = {column: values for column, values in case["expected"].items() if column != "p_value"}
    assert_columns(rows(result, "it"), expected, 1e-5)
    assert ("negative eigenvalues" in notes(result, "it")) == name.endswith("repaired")


@pytest.mark.parametrize("name", ["one_way", "two_way"])
def test_many_like_clusters_give_fixest_s_intervals_by_default(name):
    case = CASES[name]
    se = {"cluster": case["keys"]["fits"]["it"]["se"]["cluster"]}
    result = fit(case["formula"], REFERENCE / case["data"], fits={"ols": {"se": se}})
    assert_columns(rows(result, "ols"), case["expected"], 1e-6)


@pytest.mark.parametrize(
    ("formula", "se", "message"),
    [
        ("inv ~ value", {"cluster": ["firm", "country"]}, "country.* has one value"),
        ("inv ~ value", {"cluster": ["firm", "firm"]}, "two different"),
        ("inv ~ value", {"cluster": ["firm", "year", "value"]}, "two different"),
        ("inv ~ value | firm", "hc2", "hc2.*absorbed effects"),
    ],
)
def test_refusals(formula, se, message):
    with pytest.raises(InputError, match=message):
        fit(formula, GRUNFELD.assign(country="US"), fits={"ols": {"se": se}})
