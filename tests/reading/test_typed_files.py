"""Excel, Parquet, Stata and data frames."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

ROWS = [["x", "y"], [1, 2], [3, 4]]


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_a_sheet_with_a_title_a_margin_and_a_note(read, workbook):
    rows = [["y by x"], [], [None, "x", "y", "g"], [None, 1, 2, "a; b"], [], [None, " 3 ", 4, 'c"'], [], ["Draft"]]
    assert read(workbook(data=rows), "x", "y", "g") == {"x": [1, 3], "y": [2, 4], "g": ["a; b", 'c"']}


def test_cells_keep_their_type_and_precision(read, workbook):
    rows = [
        ["x", "day", "ok", 2019],
        [0.1234567890123456, date(1970, 1, 2), True, 1.234],
        [1e-300, datetime(1970, 1, 3, 12), False, 1e22],
    ]
    expected = {"x": [0.1234567890123456, 1e-300], "day": [1, 2.5], "ok": ["TRUE", "FALSE"], "2019": [1.234, 1e22]}
    assert read(workbook(data=rows), *expected) == expected


def test_the_sheet_key(read, refusal, workbook, save):
    path = workbook(first=ROWS, second=[["x", "y"], [5, 6]])
    assert "'first' and 'second'. Choose one with the `sheet` key" in refusal(path)
    assert read(path, sheet="second") == {"x": [5], "y": [6]}
    assert "Did you mean 'second'?" in refusal(path, sheet="secnd")
    assert "only to Excel" in refusal(save("x,y\n1,2\n"), sheet="first")


def test_the_one_sheet_that_has_the_columns_needs_no_key(read, refusal, workbook):
    path = workbook(notes=[["About x"]], blank=[], data=ROWS)
    assert read(path) == {"x": [1, 3], "y": [2, 4]}
    assert "'blank' is empty" in refusal(path, sheet="blank")


def test_an_error_cell_is_a_stray_cell(read, refusal, workbook):
    margin = [None] * 27
    path = workbook(other=[["a"]], data=[[], *([*margin, *row] for row in [*ROWS, [5, "#DIV/0!"], ["#N/A", 6]])])
    assert "row 3 (row 5 of the sheet) has '#DIV/0!'" in refusal(path)
    assert read(path, missing=["#DIV/0!", "#N/A"]) == {"x": [1, 3, 5, None], "y": [2, 4, None, 6]}


def test_the_decimal_key_concerns_only_a_sheets_text_cells(read, refusal, workbook):
    path = workbook(data=[["x", "y"], ["1,234", 1.234], [5, 0.5]])
    assert "`decimal`" in refusal(path)
    assert read(path, decimal=",") == {"x": [1.234, 5], "y": [1.234, 0.5]}
    assert read(path, decimal=".") == {"x": [1234, 5], "y": [1.234, 0.5]}


@pytest.mark.parametrize("true_dates", [1, 3])
def test_true_dates_among_typed_ones(read, workbook, true_dates):
    rows = [["x"], ["02/01/1970"], *([date(1970, 1, 5 + n)] for n in range(true_dates))]
    assert read(workbook(data=rows), "x", date_format="%d/%m/%Y")["x"] == [1, 4, 5, 6][: true_dates + 1]


TYPED = {
    "float": (pl.Series([0.1 + 0.2, float("nan"), None]), [0.1 + 0.2, None, None]),
    "integer": (pl.Series([1, 2**40, None]), [1, 2**40, None]),
    "decimal": (pl.Series([Decimal("1.234"), Decimal("0.07"), None]), [1.234, 0.07, None]),
    "boolean": (pl.Series([True, False, None]), ["TRUE", "FALSE", None]),
    "text": (pl.Series([" a", "None", "NA"]), ["a", "None", None]),
    "digits": (pl.Series(["1.5", "2", None]), [1.5, 2, None]),
    "categorical": (pl.Series(["010", "2", None], dtype=pl.Categorical), ["010", "2", None]),
    "enum": (pl.Series(["b", "a", None], dtype=pl.Enum(["b", "a"])), ["b", "a", None]),
    "date": (pl.Series([date(1970, 1, 2), date(1969, 12, 31), None]), [1, -1, None]),
    "zoned": (
        pl.Series([datetime(1970, 1, 2, 6, tzinfo=UTC), None, None]).dt.convert_time_zone("Asia/Tokyo"),
        [1.25, None, None],
    ),
    "null": (pl.Series([None] * 3), [None] * 3),
}


@pytest.mark.parametrize("as_file", [True, False], ids=["parquet", "polars"])
def test_typed_columns(read, tmp_path, as_file):
    frame = pl.DataFrame({name: cells for name, (cells, _) in TYPED.items()}).with_columns(unused=pl.lit([1]))
    frame.write_parquet(path := tmp_path / "data[1].parquet")
    assert read(path if as_file else frame, *TYPED) == {name: values for name, (_, values) in TYPED.items()}


def test_typed_numbers_as_a_factor_ignore_the_decimal_key(read):
    frame = pl.DataFrame({"x": [1.234, 6.0, float("nan")]})
    assert read(frame, "x", factors=["x"], decimal=",", keep=["NaN"]) == {"x": ["1.234", "6", None]}


@pytest.mark.parametrize("cells", [[[1], [2]], [b"a", b"b"], [timedelta(1), timedelta(2)]])
def test_a_column_of_another_type_is_refused(refusal, cells):
    assert "the column 'x' is of the type" in refusal(pl.DataFrame({"x": cells}), "x")


def test_pandas_columns(read):
    columns = {
        "float": ([0.1 + 0.2, np.nan], [0.1 + 0.2, None]),
        "nullable": (pd.array([1, None], "Int64"), [1, None]),
        "truth": (pd.array([True, None], "boolean"), ["TRUE", None]),
        "category": (pd.Categorical([4, None]), ["4", None]),
        "objects": (np.array([1, "2.5"], object), [1, 2.5]),
        "day": (pd.to_datetime(["1970-01-02 06:00", None]), [1.25, None]),
        "zoned": (pd.to_datetime(["1970-01-02 15:00+09:00", None]), [1.25, None]),
    }
    frame = pd.DataFrame({name: cells for name, (cells, _) in columns.items()}, index=[7, 7])
    assert read(frame, *columns) == {name: values for name, (_, values) in columns.items()}


def test_a_mapping_of_columns(read, refusal):
    assert read({"x": np.array([1, 2]), "y": [0.5, None]}) == {"x": [1, 2], "y": [0.5, None]}
    assert "row 3 has '?'" in refusal({"x": [1, 2, "?"]}, "x")
    assert "'x' has 2 and 'y' has 1" in refusal({"x": [1, 2], "y": [1]})


@pytest.mark.parametrize("version", [114, 118])
def test_stata(read, tmp_path, version):
    frame = pd.DataFrame(
        {
            "x": [0.1, np.nan, 3],
            "arm": [1, 2, 1],
            "age": [30, 40, 99],
            "town": ["Köln", "", "Bonn"],
            "day": pd.to_datetime(["1970-01-02", None, "1960-01-01"]),
        }
    )
    labels = {"arm": {1: "placebo", 2: "drug"}, "age": {99: "refused"}}
    path = tmp_path / "data.dta"
    frame.to_stata(path, write_index=False, convert_dates={"day": "td"}, value_labels=labels, version=version)
    assert read(path, "x", "arm", "town", "day") == {
        "x": [0.1, None, 3],
        "arm": ["placebo", "drug", "placebo"],
        "town": ["Köln", None, "Bonn"],
        "day": [1, None, -3653],
    }
    assert read(path, "age") == {"age": [30, 40, 99]}
    assert read(path, "age", missing=["refused"]) == {"age": [30, 40, None]}
