import numpy as np
import pandas as pd
import pytest

import bothways
from bothways import InputError
from support.fitting import fit, ols, rows

KEYS = {"order_by": "year", "series_by": "firm"}
OLS = {"ols": None}


def panel():
    """Firms that start in different years, and one with a gap."""
    rng = np.random.default_rng(3)
    cells = [(f"firm {i}", year) for i in range(6) for year in range(2000 + i, 2010 + i % 2) if (i, year) != (1, 2005)]
    data = pd.DataFrame(cells, columns=["firm", "year"])
    return data.assign(x=rng.normal(size=len(data)), y=rng.normal(size=len(data)))


def with_earlier(data):
    earlier = data.assign(year=data.year + 1).rename(columns={"x": "x1", "y": "y1"})
    return data.merge(earlier, how="left", on=["firm", "year"])


@pytest.mark.parametrize("dated", [False, True])
def test_a_lag_stays_within_its_unit_in_any_order_of_rows(dated):
    data = panel().sample(frac=1, random_state=1)
    expected = ols("y ~ x1 + firm", with_earlier(data))
    if dated:
        data["year"] = [f"{year}-0{int(firm[-1]) + 1}-15" for year, firm in zip(data.year, data.firm, strict=True)]
    found = ols("y ~ lag(x) + firm", data, **KEYS)
    np.testing.assert_allclose(found[["estimate", "lower", "upper"]], expected[["estimate", "lower", "upper"]])


def test_the_files_order_counts_within_units_and_a_subset_leaves_gaps():
    data = panel().query("firm != 'firm 1'").sort_values(["year", "firm"])
    found = ols("y ~ lag(x)", data, order_by=".row", series_by="firm", subset="year != 2006")
    np.testing.assert_allclose(found.estimate, ols("y ~ x1", with_earlier(data.query("year != 2006"))).estimate)


@pytest.mark.parametrize("timed", [False, True])
def test_each_unit_is_forecast_from_its_own_past(timed):
    data = panel()
    new = pd.DataFrame({"firm": ["firm 3", "firm 0", "firm 3", "firm 0"], "year": [2011, 2010, 2012, 2011]})
    result = fit("y ~ lag(y)", data, predict=new if timed else new[["firm"]], fits=OLS, **KEYS)
    a, b = rows(result, "ols").estimate
    first = a + b * data.groupby("firm").y.last()[["firm 3", "firm 0"]].to_numpy()
    found = result.predictions.query("kind == 'new'")
    np.testing.assert_allclose(found.estimate, [*first, *(a + b * first)])
    alone = fit("y ~ lag(y)", data, predict=[{"firm": "firm 0"}] * 2, fits=OLS, **KEYS).predictions
    np.testing.assert_allclose(found.upper[1::2], alone.query("kind == 'new'").upper)


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("y ~ lag(x)", {}, r"lag\(\) needs `order_by`"),
        ("y ~ x", {"ar": 1}, "`ar` needs `order_by`"),
        ("y ~ x", {"series_by": "firm"}, "`series_by` needs `order_by`"),
        ("y ~ x + (1 | firm)", {"ar": 1, **KEYS}, "not available with `ar`"),
        ("y ~ lag(x)", {"order_by": "year"}, "the same time, 2001. .*`series_by`"),
        ("y ~ lag(x) + (1 | firm)", {"order_by": ".row"}, "series_by: firm"),
        ("y ~ lag(x) + firm", {"order_by": ".row"}, "series_by: firm"),
        ("y ~ x + firm", {"order_by": ".row", "ar": 1}, "series_by: firm"),
        ("y ~ lag(x)", {"predict": [{"year": 2010}], **KEYS}, "need a value for the column 'firm'"),
        ("y ~ lag(x)", {"predict": [{"firm": "other", "year": 2010}], **KEYS}, r"needs 'lag\(x, 1\)'"),
    ],
)
def test_an_unknown_order_is_refused(formula, keys, message):
    with pytest.raises(InputError, match=message):
        fit(formula, panel(), **keys)


def test_a_factor_that_may_be_a_unit_or_a_season_is_pointed_out():
    with pytest.warns(UserWarning, match="If firm names units"):
        bothways.fit("y ~ lag(x) + firm", panel().sort_values("year"), order_by=".row", fits=OLS, checks=False)


def test_a_new_group_is_named_with_the_nearest_known_one():
    new = [{"firm": name, "x": 0} for name in ("firm 2", "Firm 3", "other")]
    with pytest.warns(UserWarning) as caught:
        bothways.fit("y ~ x + (1 | firm)", panel(), predict=new, fits={"reml": None}, checks=False)
    assert any("has 'Firm 3' (did you mean 'firm 3'?) and 'other', which" in str(one.message) for one in caught)
