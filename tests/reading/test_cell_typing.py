"""What a column is taken to hold."""

import time
from datetime import date

import polars as pl
import pytest

from bothways.errors import InputError
from support.fitting import fit, ols, rows


def column(*cells, separator="\t"):
    return f"x{separator}y\n" + "".join(f"{cell}{separator}0\n" for cell in cells)


def days(*day):
    return (date(*day) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    "content",
    [
        column("1,234", "567"),
        column('"1,234"', "567", separator=","),
        column("1,234", "567", separator=";"),
        column("1.234", "567", separator=";"),
        'x,y,answers\n1.234,0,"1,3"\n567,0,2\n',
        "x;y;version\n1,234;0;1.2\n567;0;2\n",
    ],
)
def test_a_mark_that_may_group_thousands_needs_the_decimal_key(read, refusal, content):
    mark, other = (",", ".") if "1,234" in content else (".", ",")
    message = refusal(content)
    assert f"row 1 (line 2 of the file) has '1{mark}234', which is ambiguous" in message
    assert "`decimal`" in message
    assert read(content, decimal=mark)["x"] == [1.234, 567]
    assert read(content, decimal=other)["x"] == [1234, 567]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (column("1.234", "5", separator=","), [1.234, 5]),
        (column("1,234", "0,567"), [1.234, 0.567]),
        (column("1,234", "1,234,567"), [1234, 1234567]),
        (column("1.234", "1.234,5"), [1234, 1234.5]),
        (column("1 234,5", "1\u202f000"), [1234.5, 1000]),
        (column("1'234.5", "2"), [1234.5, 2]),
        ("x;y\n1.234;0,5\n5;1\n", [1234, 5]),
        ('x,y\n"1,234",0.5\n5,1\n', [1234, 5]),
    ],
)
def test_other_cells_show_the_decimal_mark(read, content, values):
    assert read(content)["x"] == values


def test_one_slip_does_not_turn_decimals_into_thousands(refusal):
    assert "`decimal`" in refusal(column("1.234", "2.345", "3,5"))
    assert "'3,5'" in refusal(column("1.2", "2.3", "3,5"))


def test_a_cell_against_the_decimal_key_is_refused(refusal):
    assert "'1.5'" in refusal(column("2", "1.5", "3"), decimal=",")


@pytest.mark.parametrize(("cell", "separator"), [("1.6", ","), ("1,6", ";")])
def test_a_late_fraction_in_a_column_of_integers_is_kept(read, monkeypatch, cell, separator):
    monkeypatch.setattr("bothways.reading.delimited.BLOCK_CHARACTERS", 5000)
    assert read(column(*[1] * 3000, cell, separator=separator))["x"] == [1] * 3000 + [1.6]


@pytest.mark.parametrize("stray", ["12 mph", "<5", "?", "-", "#DIV/0!", "none", "1O"])
@pytest.mark.parametrize("numbers", [range(200), [0, 1] * 3, [5] * 4], ids=["many", "two", "one"])
def test_a_stray_cell_is_refused_by_row_and_value(refusal, stray, numbers):
    row = len(numbers) + 1
    assert f"column 'x': row {row} (line {row + 1} of the file) has {stray!r}" in refusal(column(*numbers, stray, 5))


def test_a_stray_cell_in_a_later_block_is_refused(refusal, small_blocks):
    assert "row 31 (line 32 of the file) has '?'" in refusal(column(*range(30), "?", 5))


def test_a_column_that_is_mostly_below_a_detection_limit_is_refused(refusal):
    assert "'<5'" in refusal(column("<5", "<5", "<5", 7))


@pytest.mark.parametrize("pattern", ["{} mph", "${}", "{}%", "{},50 €", "'{}"])
@pytest.mark.parametrize("count", [5, 200])
def test_measurements_with_units_never_become_a_factor(refusal, pattern, count):
    assert f"{pattern.format(0)!r}, a number with a unit" in refusal(column(*map(pattern.format, range(count))))


@pytest.mark.parametrize("labels", [["0", "low", "high"], ["5mg", "10mg", "20mg"], ["None", "some"], ["T", "F"]])
def test_labels_stay_labels(read, labels):
    assert read(column(*labels * 2))["x"] == labels * 2


def test_a_declared_factor_keeps_its_labels_as_typed(read):
    assert read(column("010", "10", "8", "3+"), factors=["x"])["x"] == ["010", "10", "8", "3+"]
    assert read(column("010", "10", "6,0", "6", "1,5"), factors=["x"])["x"] == ["010", "10", "6", "6", "1.5"]


def test_truth_values_in_any_case(read):
    assert read(column("true", "FALSE", "True", "NA"))["x"] == ["TRUE", "FALSE", "TRUE", None]


@pytest.mark.parametrize("marker", ["", " ", "NA", " NA ", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "."])
def test_the_stated_missing_markers(read, marker):
    assert read(column(1, marker, 2))["x"] == [1, None, 2]
    assert read(column("a", marker, "b"))["x"] == ["a", None, "b"]


def test_the_missing_key_adds_to_the_markers(read, refusal):
    assert read(column(1, "?", -99, "-99.0", 2), missing=["?", "-99"])["x"] == [1, None, None, None, 2]
    assert read(column("1,5", "-9,9"), missing=["-9,9"])["x"] == [1.5, None]
    assert read(column(1, "-99.0"), missing=["-99"], factors=["x"])["x"] == ["1", None]
    assert read(column("NA", "EU", ""), keep=["NA"])["x"] == ["NA", "EU", None]
    assert read(column("a", "NA", "?"), missing=["?"])["x"] == ["a", None, None]
    assert "'NaN'" in refusal(column(1, 2, "NaN"), keep=["NaN"])


def test_an_infinite_cell_is_refused_by_row(save):
    with pytest.raises(InputError, match="'x' is infinite in row 2"):
        ols("y ~ x", save("x,y\n1,1\n-Inf,2\n3,5\n4,4\n"))


def test_duplicate_headers_are_refused(refusal):
    assert "duplicate columns named 'x'" in refusal("x,y, x\n1,2,3\n")


@pytest.mark.parametrize(("typed", "meant"), [("sped", "speed"), ("Speed", "speed")])
def test_a_misspelt_column_gets_a_suggestion(refusal, typed, meant):
    assert f"Did you mean {meant!r}?" in refusal("Cars, 1920s\nspeed,dist\n1,2\n3,4\n", typed)


@pytest.mark.parametrize("name", ["body mass", "Sepal.Length", "größe", "体重", "class", "C", "line", "2019", "^a.*$"])
def test_any_header_names_its_term(save, name):
    estimates = ols(f"y ~ `{name}`", save(f"{name},y\n0,1\n1,2\n2,6\n"))["estimate"]
    assert [term.strip("`") for term in estimates.index] == ["Intercept", name]
    assert estimates.tolist() == pytest.approx([0.5, 2.5])


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%B %d, %Y"),
        *("%Y-%m-%d 00:00:00", "%Y-%m-%dT01:00:00+01:00", "%Y-%m-%dT00:00Z", "%m/%d/%Y 12:00 AM", "%Y年%m月%d日"),
    ],
)
def test_dates_are_days_since_1970(read, pattern):
    cells = [day.strftime(pattern) for day in (date(2024, 2, 1), date(1969, 12, 31))]
    assert read(column(*cells))["x"] == [days(2024, 2, 1), -1]


def test_a_time_is_a_fraction_of_a_day(read):
    assert read(column("1970-01-02 06:00", "1970-01-03"))["x"] == [1.25, 2]


@pytest.mark.parametrize(
    ("cell", "date_format", "day"),
    [
        ("01/02/2024", "%d/%m/%Y", (2024, 2, 1)),
        ("01/02/2024", "%m/%d/%Y", (2024, 1, 2)),
        ("13/02/24", "%d/%m/%y", (2024, 2, 13)),
    ],
)
def test_ambiguous_dates_need_the_date_format_key(read, refusal, cell, date_format, day):
    message = refusal(column(cell))
    assert repr(cell) in message and "`date_format`" in message
    assert read(column(cell), date_format=date_format)["x"] == [days(*day)]


@pytest.mark.parametrize(("cell", "date_format"), [("20240201", "%Y%m%d"), ("2024-02", "%Y-%m"), ("Feb 2024", "%b %Y")])
def test_the_date_format_key_makes_dates_of_other_forms(read, cell, date_format):
    assert read(column(cell, "NA"), date_format=date_format) == {"x": [days(2024, 2, 1), None], "y": [0, 0]}


def test_a_wrong_date_format_is_refused(refusal):
    assert "`date_format`" in refusal(column("01/02/24"), date_format="%d/%m/%Y")
    assert "`date_format`" in refusal(column("01/02/2024"), date_format="dd/mm/yyyy")
    assert "`date_format`" in refusal(column("01/02/2024"), date_format="%Q")
    assert "`date_format`" in refusal(column("01/02/2024", "03/02/2024"), date_format="%Y%m%d")


@pytest.mark.parametrize("stray", ["2024-02-30", "soon"])
def test_a_stray_date_is_refused(refusal, stray):
    assert f"row 3 (line 4 of the file) has {stray!r}" in refusal(column("2024-01-01", "2024-01-02", stray))


def test_a_slope_on_dates_is_per_day(save):
    estimates = ols("y ~ x", save("x,y\n2024-02-27,1\n2024-02-29,2\n2024-03-02,6\n"))["estimate"]
    assert estimates["x"] == pytest.approx(1.25)


def test_dates_as_a_factor_are_in_time_order(save):
    data = save("x,y\n01/02/2024,1\n31/01/2024,2\n01/02/2024,4\n31/01/2024,3\n")
    terms = rows(fit("y ~ factor(x)", data, fits={"noninformative": None}), "noninformative").index
    assert list(terms) == ["Intercept", "factor(x)[01/02/2024]"]


def test_rows_to_predict_are_not_taken_for_a_footer(save):
    data = save("g,y\ntotal,1\ntotal,3\npartial,5\npartial,7\n")
    predictions = fit(
        "y ~ g", data, fits={"noninformative": None}, predict=[{"g": "partial"}, {"g": "total"}]
    ).predictions
    assert predictions.query("kind == 'mean'")["estimate"].tolist() == pytest.approx([6, 2])


def test_a_million_ids_are_refused_within_seconds(tmp_path):
    numbers = pl.int_range(1_000_000)
    pl.select(y=numbers % 7, id=pl.format("P{}x", numbers)).write_csv(tmp_path / "ids.csv")
    start = time.process_time()
    with pytest.raises(InputError, match="1,000,000 levels"):
        ols("y ~ id", tmp_path / "ids.csv")
    assert time.process_time() - start < 10
