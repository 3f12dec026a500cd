"""Expressions and keys that could be read as something else: each has R's meaning, or is refused."""

import numpy as np
import pandas as pd
import pytest

from bothways import InputError
from support.fitting import fit, ols, statistic
from support.oracles import REFERENCE

DATA = pd.read_csv(REFERENCE / "data" / "mixed_types.csv")
DATA["day"] = pd.date_range("2017-10-01", periods=len(DATA)).strftime("%Y-%m-%d")


def measure(name, formula, data=DATA, method="ols", **keys):
    return statistic(fit(formula, data, fits={method: None}, **keys), method, name)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("2 <= x <= 5", "2 <= x & x <= 5"),
        ("k == 2 | 10", "whole comparison"),
        ("day >= 2018-01-01", 'day >= "2018-01-01"'),
        ("day < 2018", 'day < "2018-01-01"'),
        ('day >= "2018"', "whole date in quotes"),
        ("day + 1 > x", "compares the date"),
        ("day %in% c(2017, 2018)", "compares the date"),
        ('k >= "2018-01-01"', "numbers with numbers"),
    ],
)
def test_conditions_that_would_keep_other_rows(subset, message):
    with pytest.raises(InputError, match=message):
        ols("y ~ x", DATA, subset=subset)


@pytest.mark.parametrize(
    "subset", ['day >= "2018-01-01"', 'as.Date(day) >= as.Date("2018-01-01")', "day - min(day) >= 92"]
)
def test_dates_compare_with_dates(subset):
    assert measure("n", "y ~ x", subset=subset) == 58


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(day > 2018)", "compares the date"),
        ("y ~ I(x - mean(x, 0.1))", r"mean\(\) takes \(x, na.rm =\)"),
        ("y ~ poly(x, 2, TRUE)", r"takes \(x, degree, raw =\)"),
        ("y ~ as.numeric(factor(k))", "positions"),
        ("y ~ relevel(factor(k), 2)", "in quotes"),
        ("y ~ ifelse(is.na(x), 0, x)", "only in `subset`"),
        ("y ~ ifelse(x > 4, log(x - 5), 0)", "undefined in row"),
        ("y ~ stats::lag(x, 1)", "not an allowed function"),
        ("y ~ sinh(x)", "Compute it as a column"),
        ("y ~ expm1(x)", "Compute it as a column"),
    ],
)
def test_calls_that_would_be_another_calculation(formula, message):
    with pytest.raises(InputError, match=message):
        ols(formula, DATA)


def test_a_multinomial_group_term_is_not_sent_to_another_model():
    with pytest.raises(InputError, match="not available with `family: multinomial`") as caught:
        fit("t ~ x + (1 | a)", DATA, family="multinomial")
    assert "factor" not in str(caught.value)


def test_a_column_comes_before_a_constant():
    found = ols("y ~ T + log(pi)", DATA.rename(columns={"x": "T", "z": "pi"}))
    np.testing.assert_allclose(found.estimate, ols("y ~ x + log(z)", DATA).estimate)


@pytest.mark.parametrize(
    ("formula", "reference", "term"),
    [
        ("y ~ factor(k) + k:x", {"k": 10}, "factor(k)[2]"),
        ('y ~ a + x + I(a == "r"):x', {"a": "q"}, "a[p]"),
        ("y ~ a * x + a:b", {"a": "r"}, "a[p]:x"),
    ],
)
def test_a_baseline_changes_no_fitted_value(formula, reference, term):
    assert term in ols(formula, DATA, reference=reference).index
    assert measure("deviance", formula, reference=reference) == pytest.approx(measure("deviance", formula))


@pytest.mark.parametrize(
    ("formula", "message"), [("y ~ x:z + x:a", "add the term x"), ("y ~ ordered(a)", "no baseline")]
)
def test_a_baseline_that_cannot_be_chosen_freely_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        ols(formula, DATA, reference={"a": "q"})


def test_natural_splines_are_straight_beyond_the_data():
    new = [{"x": x} for x in (-3, 0, 12, 20)]
    found = fit("y ~ ns(x, 4)", DATA, predict=new, fits={"ols": None}).predictions.query("kind == 'mean'")
    np.testing.assert_allclose(
        found.estimate, [-3.21096146, -1.32744315, -0.529306453, -1.79949498], rtol=1e-7
    )  # R's predict()


def test_a_factor_before_a_double_bar_has_lme4s_fit():
    data = DATA.assign(g=np.arange(len(DATA)) % 10).eval("y = y + sin(g) + (b == 'no') * cos(3 * g)")
    for keys in ({}, {"reference": {"b": "Yes"}}):
        found = fit("y ~ b + (b || g)", data, fits={"reml": None}, **keys).query("term.str.startswith('b[')").iloc[0]
        assert [abs(found.estimate), found.sd] == pytest.approx([0.118421, 0.337126], rel=1e-4)
