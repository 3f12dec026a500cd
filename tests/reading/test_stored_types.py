"""Codes, value labels, orders of levels, dates and precision, from files that store them."""

from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from bothways.config.reading import Reading
from bothways.errors import InputError
from bothways.reading.formats import from_frame, open_source
from bothways.reading.table import read_table
from support.fitting import fit, ols

DATA = Path(__file__).parent / "data"
SURVEY = pd.DataFrame(
    {
        "y": [1.0, 3, 4, 6, 10, 12, 20, 22],
        "edu": [1, 1, 2, 2, 3, 3, 9, 9],
        "age": [20, 30, 40, 50, 60, 70, 80, 85],
        "region": [1, 2, 3, 1, 2, 3, 1, 2],
    }
)
LABELS = {
    "edu": {1: "primary", 2: "secondary", 3: "graduate", 9: "Refused"},
    "age": {85: "85 or older"},
    "region": {1: "Other", 2: "North", 3: "Other"},
}


@pytest.fixture
def survey(tmp_path):
    def write(suffix=".dta", **options):
        path = tmp_path / f"survey{suffix}"
        writer = pyreadstat.write_dta if suffix == ".dta" else pyreadstat.write_sav
        writer(SURVEY, path, column_labels={"y": "Income"}, variable_value_labels=LABELS, **options)
        return path

    return write


@pytest.fixture
def levels(tmp_path):
    def present(data, name):
        options = Reading(data="data")
        source = open_source(data, options, [], tmp_path) if isinstance(data, Path) else from_frame(data, options)
        labels = read_table(source, [name], options, tmp_path).values(name)
        return labels[labels.codes >= 0].present()

    return present


@pytest.mark.parametrize(("suffix", "options"), [(".dta", {}), (".sav", {}), (".zsav", {"compress": True})])
def test_the_lowest_code_is_the_baseline(survey, tmp_path, suffix, options):
    path = survey(suffix, **options)
    estimates = ols("y ~ edu", path, missing=[9])["estimate"]
    assert estimates.to_dict() == pytest.approx({"Intercept": 2, "edu[secondary]": 3, "edu[graduate]": 9})
    assert open_source(path, Reading(data="data"), [], tmp_path).variable_labels == {"y": "Income"}


@pytest.mark.parametrize("marker", ["9", "9.0", "Refused"])
def test_missing_matches_codes_and_labels(read, survey, marker):
    assert read(survey(), "edu", missing={"edu": [marker]})["edu"][-3:] == ["graduate", None, None]


@pytest.mark.parametrize(
    ("subset", "mean"),
    [("edu == 2", 5), ('edu == "secondary"', 5), ('edu < "graduate"', 3.5), ('age != "85 or older"', 8)],
)
def test_subset_matches_codes_and_labels(survey, subset, mean):
    assert ols("y ~ 1", survey(), subset=subset)["estimate"]["Intercept"] == pytest.approx(mean)


def test_a_misspelt_label_is_refused(survey):
    with pytest.raises(InputError, match="Did you mean 'graduate'"):
        ols("y ~ 1", survey(), subset='edu != "gradute"')


def test_labelled_numbers_serve_as_numbers(survey):
    kept = SURVEY[:6]
    assert ols("y ~ age", survey())["estimate"]["age"] == pytest.approx(np.polyfit(SURVEY.age, SURVEY.y, 1)[0])
    assert ols("edu ~ y", survey(), missing=[9])["estimate"]["y"] == pytest.approx(np.polyfit(kept.y, kept.edu, 1)[0])


@pytest.mark.parametrize("formula", ["edu ~ y", "y ~ log(edu)", "y ~ I(edu >= 3)"])
def test_a_code_for_no_answer_is_not_computed_with(survey, formula):
    with pytest.raises(InputError, match=r"9 \('Refused'\).*`missing: \{edu: \[9\]\}`"):
        ols(formula, survey())


def test_rows_to_predict_for_give_codes_or_labels(survey):
    rows = [{"edu": "graduate"}, {"edu": 3}, {"edu": "primary"}]
    found = fit("y ~ I(edu == 3)", survey(), missing=[9], fits={"ols": None}, predict=rows).predictions
    assert found.query("kind == 'mean'")["estimate"].tolist() == pytest.approx([11, 11, 3.5])


def test_codes_that_share_a_label_stay_apart(levels, survey):
    assert levels(survey(), "region") == ["Other (1)", "North", "Other (3)"]


def test_spss_user_missing_values_are_missing(read, survey):
    path = survey(".sav", missing_ranges={"edu": [9], "age": [{"lo": 75, "hi": 100}]})
    assert [cells[-3:] for cells in read(path, "edu", "age").values()] == [["graduate", None, None], [70, None, None]]


def test_statas_dates_and_counts_of_periods(read, tmp_path):
    units = ["td", "tc", "ty", "tq", "tm"]
    frame = pd.DataFrame({unit: pd.to_datetime(["1970-01-02 06:00", None]) for unit in units})
    frame.to_stata(
        path := tmp_path / "dates.dta", write_index=False, convert_dates=dict(zip(units, units, strict=True))
    )
    assert [cells[0] for cells in read(path, *units).values()] == [1, 1.25, 1970, 40, 120]


@pytest.mark.parametrize(("suffix", "write"), [(".sav", pyreadstat.write_sav), (".xpt", pyreadstat.write_xport)])
def test_spss_and_sas_dates_and_durations(read, tmp_path, suffix, write):
    frame = pl.DataFrame({"day": [date(1970, 1, 2)], "moment": [datetime(1970, 1, 2, 6)], "wait": [time(1, 30)]})
    write(frame, path := tmp_path / f"dates{suffix}")
    assert read(path, *frame.columns) == {"day": [1], "moment": [1.25], "wait": [5400]}


def test_a_sas_data_set(read):
    expected = {"y": [1.5, None, 3, 4], "town": ["Köln", None, "Bonn", "Bonn"], "day": [1, None, -1, 10957]}
    assert read(DATA / "trial.sas7bdat", *expected) == expected


def test_an_r_data_frame(read, refusal, levels, tmp_path):
    path = DATA / "trial.rds"
    expected = {
        "y": [1.5, None, 3, 4],
        "count": [1, None, 3, 4],
        "ok": ["TRUE", None, "FALSE", "TRUE"],
        "town": ["Köln", None, "Bonn", "Bonn"],
        "dose": ["high", None, "low", "mid"],
        "day": [1, None, -1, 10957],
        "moment": [1.25, None, 0, 0.5],
        "wait": [90, None, 30, 30],
        "id": [1, 2, 3, 4],
        "z": [-1, 0, 1, None],
        "q": ["good", "poor", None, None],
        "big": [5, None, -1, 2**40],
    }
    assert read(path, *expected) == expected
    assert levels(path, "dose") == ["low", "mid", "high"]
    assert open_source(path, Reading(data="data"), [], tmp_path).variable_labels == {"y": "Yield"}
    assert "'nested' is of the type" in refusal(path, "nested")
    assert "'pair' is of the type" in refusal(path, "pair")
    assert "does not hold a data frame" in refusal(DATA / "list.rds", "y")


def test_a_stored_order_of_levels_is_kept(levels, tmp_path):
    order, cells = ["low", "mid", "high"], ["high", "low", "mid"]
    enum = pl.DataFrame({"dose": pl.Series(cells, dtype=pl.Enum(order))})
    enum.write_parquet(tmp_path / "enum.parquet")
    frame = pd.DataFrame({"dose": pd.Categorical(cells, order)})
    for data in (frame, enum, tmp_path / "enum.parquet", DATA / "pandas.parquet"):
        assert levels(data, "dose") == order
    assert levels(DATA / "pandas.parquet", "arm") == ["mid", "high", "low"]
    assert levels(DATA / "pandas.parquet", "site") == ["4", "30", "200"]


def test_a_polars_categorical_has_no_order(levels, tmp_path):
    pl.DataFrame({"g": pl.Series(["b", "c", "a"], dtype=pl.Categorical)}).write_parquet(path := tmp_path / "g.parquet")
    assert levels(path, "g") == ["a", "b", "c"]


def test_single_precision_gives_the_number_that_was_typed(read, tmp_path):
    frame = pd.DataFrame({"x": np.float32([0.2, 9.99e-4, np.nan])})
    frame.to_stata(tmp_path / "x.dta", write_index=False)
    pl.DataFrame({"x": frame.x.to_numpy()}).write_parquet(tmp_path / "x.parquet")
    for data in (frame, frame.astype("Float32"), tmp_path / "x.dta", tmp_path / "x.parquet"):
        assert read(data, "x") == {"x": [0.2, 9.99e-4, None]}
        assert read(data, "x", factors=["x"]) == {"x": ["0.2", "0.000999", None]}


def test_a_sheets_duration_is_never_a_factor(refusal, tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], *([timedelta(hours=hours), 1] for hours in [1.5, 26, 50] * 3)]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert "a duration" in refusal(tmp_path / "book.xlsx")


def test_an_unused_column_never_blocks_a_file(read, refusal, tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 2], "note": ["aéb", "c"]}), path := tmp_path / "data.sav")
    path.write_bytes(path.read_bytes().replace("aéb".encode(), b"a\xff\xffb"))
    assert read(path, "x") == {"x": [1, 2]}
    assert "`encoding`" in refusal(path, "note")
    assert "'period' is of the type" in refusal(DATA / "pandas.parquet", "period")


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".sas7bdat", ".xpt", ".rds"])
def test_a_file_of_another_format_is_refused(refusal, save, suffix):
    assert "cannot be read" in refusal(save("x,y\n1,2\n", f"data{suffix}"))
