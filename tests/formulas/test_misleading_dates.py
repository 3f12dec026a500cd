import numpy as np
import pandas as pd
import pytest

import bothways


def fit(formula, data, **keys):
    result = bothways.fit(formula, data, fits={"ols": {}}, checks=False, **keys)
    return result.set_index("term").estimate


def daily(n=30, seed=1):
    """y is three times the day before's x, with noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = 3 * np.roll(x, 1) + rng.normal(size=n)
    return pd.DataFrame({"day": pd.date_range("2024-01-31", periods=n), "x": x, "y": y})


def test_the_order_of_a_newest_first_file_is_refused_and_the_advice_gives_the_lag():
    data = daily()
    with pytest.raises(bothways.InputError, match="Write `order_by: day`"):
        fit("y ~ lag(x, 1) + day", data[::-1], order_by=".row")
    design = np.c_[np.ones(29), data.x[:-1], np.arange(29)]
    slope = np.linalg.lstsq(design, data.y[1:])[0][1]
    assert fit("y ~ lag(x, 1) + day", data[::-1], order_by="day")["lag(x, 1)"] == pytest.approx(slope)
    assert fit("y ~ lag(x, 1) + day", data, order_by=".row")["lag(x, 1)"] == pytest.approx(slope)


def test_dates_are_followed_within_each_unit():
    panel = pd.concat([daily(seed=1).assign(unit="a"), daily(seed=2).assign(unit="b")])
    keys = {"order_by": ".row", "series_by": "unit"}
    assert fit("y ~ lag(x, 1) + day", panel, **keys)["lag(x, 1)"] == pytest.approx(3, abs=0.5)
    with pytest.raises(bothways.InputError, match="run backwards"):
        fit("y ~ lag(x, 1) + day", panel[::-1], **keys)


@pytest.mark.parametrize("name", ["date", "visit_date", "VisitDate", "DAY"])
def test_serial_numbers_under_the_name_of_a_date_are_refused(name):
    with pytest.raises(bothways.InputError, match=r"'45322', .* the date 2024-01-31\. Write `serial_dates: true`"):
        fit(f"y ~ {name}", {name: 45322 + np.arange(30), "y": daily().y})


def test_serial_dates_give_what_the_dates_give_or_stay_numbers(tmp_path):
    dates = daily().drop(index=[0, 7])
    serials = daily().assign(day=[-99, *range(45323, 45329), None, *range(45330, 45352)])
    serials.to_csv(path := tmp_path / "data.csv", index=False)
    keys = {"fits": {"ols": {}}, "subset": 'day < "2024-02-25"', "predict": [{"day": "2024-03-05"}], "checks": False}
    found = bothways.fit("y ~ day", path, serial_dates=True, missing=[-99], **keys)
    expected = bothways.fit("y ~ day", dates, **keys)
    np.testing.assert_allclose(found.estimate, expected.estimate)
    np.testing.assert_allclose(found.predictions.estimate, expected.predictions.estimate)
    slope, intercept = np.polyfit(45322 + dates.index, dates.y, 1)
    plain = fit("y ~ day", path, serial_dates=False, missing=[-99])
    assert plain[["Intercept", "day"]].tolist() == pytest.approx([intercept, slope])


@pytest.mark.parametrize(("name", "first"), [("salary", 45322), ("updates", 45322), ("day", 1), ("date", 19753)])
@pytest.mark.parametrize("serial_dates", [None, True])
def test_other_numbers_are_not_taken_for_serial_dates(name, first, serial_dates):
    x, y = first + np.arange(30), daily().y
    found = fit(f"y ~ {name}", {name: x, "y": y}, serial_dates=serial_dates)
    assert found["Intercept"] == pytest.approx(np.polyfit(x, y, 1)[1])
