import numpy as np
import pandas as pd
import pytest

import bothways
from bothways import InputError
from support import cars
from support.fitting import fit, ols, rows


def with_cell(column, value, row=4):
    data = cars().astype(float)
    data.loc[row - 1, column] = value
    return data


def test_one_mask_over_the_columns_in_use_serves_every_fit():
    data = cars().astype(float).assign(unused=np.nan)
    data.loc[[1, 2], "speed"] = data.loc[[2, 3, 4], "dist"] = np.nan
    result = fit("dist ~ scale(speed)", data)
    pd.testing.assert_frame_equal(result.estimates, fit("dist ~ scale(speed)", cars().drop([1, 2, 3, 4])).estimates)
    assert {found.statistics["n"] for found in result.fits.values()} == {46}


@pytest.mark.parametrize(
    ("subset", "query"),
    [
        ('speed >= 10 & arm != "pilot"', "speed >= 10 and arm != 'pilot'"),
        ("speed < 8 | !(arm == 'a')", "speed < 8 or arm != 'a'"),
        ('arm %in% c("a", "b")', "arm != 'pilot'"),
        ("gap > 0 | speed > 20", "gap > 0 or speed > 20"),
        ("!is.na(gap)", "gap == gap"),
        ('day >= "2024-01-20"', "day >= '2024-01-20'"),
        ("flag", "flag"),
    ],
)
def test_subset_keeps_the_same_rows_as_filtering_first(subset, query):
    data = cars().assign(arm=["a", "b", "pilot", "b", "a"] * 10, gap=[1, np.nan] * 25, flag=[True, False] * 25)
    data["day"] = pd.date_range("2024-01-01", periods=50)
    pd.testing.assert_frame_equal(ols("dist ~ speed", data, subset=subset), ols("dist ~ speed", data.query(query)))


def test_a_label_that_no_row_has_is_flagged():
    with pytest.warns(UserWarning, match="no row has the label 'Pilot'"):
        bothways.fit(
            "dist ~ speed", cars().assign(arm=["a", "pilot"] * 25), subset='arm != "Pilot"', fits={"ols": None}
        )


def test_rows_outside_the_subset_cannot_spoil_a_transform():
    assert ols("dist ~ log(speed)", with_cell("speed", 0), subset="speed > 0").sd.notna().all()


@pytest.mark.parametrize(
    ("formula", "data", "keys", "message"),
    [
        ("dist ~ speed", with_cell("speed", np.inf), {}, "'speed' is infinite in row 4"),
        ("log(dist) ~ speed", with_cell("dist", 0), {}, r"'log\(dist\)' is infinite in row 4, where dist is 0"),
        ("dist ~ scale(sqrt(speed))", with_cell("speed", -1), {}, "undefined in row 4, where speed is -1"),
        ("dist ~ speed", with_cell("speed", 1e200), {}, "Rescale"),
        ("dist ~ speed", cars().assign(dist=5), {}, "'dist' is constant"),
        ("I(dist > 0) ~ speed", cars(), {"family": "binomial"}, "is constant"),
        ("dist ~ speed", cars().assign(dist=0), {"family": "poisson"}, "is constant"),
        ("dist ~ speed", with_cell("dist", -2), {"family": "poisson"}, "-2 in row 4, but a count cannot be negative"),
        ("dist ~ speed", with_cell("dist", 2.5), {"family": "poisson"}, "2.5 in row 4, which is fractional"),
        ("I(dist %% 3) ~ speed", cars(), {"family": "binomial"}, "has 3: '0', '1' and '2'"),
        ("y ~ speed", cars().assign(y=["u", "v"] * 25), {}, "Set `family: binomial`"),
        ("y ~ speed", cars().assign(y=["case", "control"] * 25), {"family": "binomial"}, "`event` key"),
        ("y ~ speed", cars().assign(y=[1, 2] * 25), {"family": "binomial"}, "`event` key"),
        (
            "y ~ speed",
            cars().assign(y=["case", "control"] * 25),
            {"family": "binomial", "event": "Case"},
            "mean 'case'",
        ),
        ("cbind(dist, speed) ~ 1", cars(), {}, "needs `family: binomial`"),
        ("dist ~ speed", cars(), {"subset": "speed > 99"}, "no row satisfies"),
        ("dist ~ speed", cars(), {"subset": "speed"}, "not a condition"),
        ("dist ~ speed", cars(), {"subset": "speed = 4"}, "write =="),
        ("dist ~ speed + gap", cars().assign(gap=np.nan), {}, "'gap' lacks 50"),
        ("dist ~ 1", with_cell("speed", -1), {"weights": {"column": "speed", "kind": "precision"}}, "negative"),
        ("dist ~ 1", with_cell("speed", 0.5), {"weights": {"column": "speed", "kind": "frequency"}}, "whole number"),
    ],
)
def test_bad_data_get_a_message_that_names_the_cause(formula, data, keys, message):
    with pytest.raises(InputError, match=message):
        fit(formula, data, **keys)


@pytest.mark.parametrize(
    ("no", "yes", "event", "sign"),
    [
        ([0], [1], None, 1),
        ([False], [True], None, 1),
        (["no", "NO"], ["Yes", "yes"], None, 1),
        (["False", "FALSE"], ["true"], None, 1),
        (["No"], ["Yes"], "no", -1),
        (["control"], ["case"], "case", 1),
        ([2], [1], 2, -1),
    ],
)
def test_the_event_is_the_one_asked_for(no, yes, event, sign):
    data = cars()
    data["y"] = [(yes if far else no)[row % len(yes if far else no)] for row, far in enumerate(data.dist > 40)]
    result = fit("y ~ speed", data, family="binomial", event=event, fits={"mle": None})
    assert rows(result, "mle").loc["speed", "estimate"] == pytest.approx(sign * 0.520979, rel=1e-5)
