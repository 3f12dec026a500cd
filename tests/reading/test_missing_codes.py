"""`missing` and `keep`, codes such as -99 that neither settles, and thousands points."""

import numpy as np
import pytest

from bothways.errors import InputError
from bothways.reading.codes import suspect_codes
from support.fitting import fit, ols

AGES = list(range(18, 80))
LINE = "x,y\n" + "".join(f"{x},{2 * x + (-1) ** (x // 2)}\n" for x in (1, 2, 3, 4, 5, 6, 7, 8))
CODED = LINE + "-99,5\n-99.0,7\n"


@pytest.mark.parametrize("blocks", [False, True])
def test_markers_can_differ_by_column(read, request, blocks):
    if blocks:
        request.getfixturevalue("small_blocks")
    text = "x,y,g,h\n" + "1,1,a,a\n" * 20 + "9,9,NA,NA\nNA,2,?,?\n" + "1,1,a,a\n" * 20
    found = read(text, "x", "y", "g", "h", missing={"x": [9], "g": ["?"]}, keep={"h": ["NA"]})
    expected = {"x": [None, None], "y": [9, 2], "g": [None, None], "h": ["NA", "?"]}
    assert {name: cells[20:22] for name, cells in found.items()} == expected


def test_a_list_for_one_column_outranks_a_list_for_all(read):
    assert read("x,y\n9,9\n1,1\n", missing=[9], keep={"y": [9]}) == {"x": [None, 1], "y": [9, 1]}
    assert read("x,y\n9,9\n1,1\n", missing={"x": [9]}, keep=[9]) == {"x": [None, 1], "y": [9, 1]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"missing": []}, "`keep`"),
        ({"missing": {"x": []}}, "`keep`"),
        ({"missing": [9], "keep": [9]}, "both"),
        ({"missing": {"X": [9]}}, "`missing`.*Did you mean 'x'"),
        ({"keep": {"X": [9]}}, "`keep`.*Did you mean 'x'"),
    ],
)
def test_mistakes_in_the_keys(save, keys, message):
    with pytest.raises(InputError, match=message):
        ols("y ~ x", save(LINE), **keys)


@pytest.mark.parametrize(
    ("others", "codes"),
    [
        (AGES, [999]),
        (AGES, [-99, 998, 999]),
        (AGES, [-1, -1]),
        ([0, 1] * 4, [9, 9]),
        ([1, 2, 3, 4, 5] * 2, [9, 9]),
        (list(range(1, 10)), [77, 88, 99]),
        ([0, 900, 2500, 40_000, 85_000], [-99]),
        ([-3.2, -1, 0.4, 2, 11.5], [-999.9]),
    ],
)
def test_codes_far_outside_the_other_values(others, codes):
    assert suspect_codes(np.array([*others, np.nan, *codes], float), {}, []) == sorted(set(codes))


@pytest.mark.parametrize(
    "values",
    [[*AGES, 99], [*AGES, 1234], [1, 3, 9] * 4, [11, 33, 99] * 4, [-1, 0, 1] * 4, [-1, 1] * 5, [-3, -1, 1, 3] * 4],
)
def test_ordinary_values(values):
    assert suspect_codes(np.array(values, float), {}, []) == []


def test_rounding_does_not_turn_a_computed_contrast_into_codes():
    assert suspect_codes(np.array([-1, -1, 1 - 2e-16, 1 + 2e-16] * 6), {}, []) == []


def test_a_label_for_no_answer_needs_no_gap():
    labels = {1: "Never", 7: "Always", 8: "Don't know"}
    assert suspect_codes(np.arange(1.0, 9), labels, []) == [8]
    assert suspect_codes(np.arange(1.0, 9), labels, [8]) == []


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y", "y ~ I(x^2)"])
def test_a_code_is_refused_with_its_lines_and_keys(save, formula):
    with pytest.raises(InputError, match=r"line 10 .*line 11 .*`missing: \{x: \[-99\]\}`.*`keep: \{x: \[-99\]\}`"):
        ols(formula, save(CODED))


def test_what_settles_a_code(save):
    x, y = np.loadtxt(path := save(CODED), delimiter=",", skiprows=1).T
    for keys, rows in (({"missing": {"x": [-99]}}, 8), ({"subset": "x > 0"}, 8), ({"keep": {"x": [-99]}}, 10)):
        assert ols("y ~ x", path, **keys)["estimate"]["x"] == pytest.approx(np.polyfit(x[:rows], y[:rows], 1)[0])
    assert ols("y ~ factor(x)", path)["estimate"]["Intercept"] == pytest.approx(6)


def test_rows_to_predict_for_may_hold_any_number(save):
    new = [1, 2, 3, 4, 5, 6.125, 999]
    x, y = np.loadtxt(path := save(LINE), delimiter=",", skiprows=1).T
    found = fit("y ~ x", path, fits={"ols": None}, predict=[{"x": value} for value in new]).predictions
    assert found.query("kind == 'mean'")["estimate"].tolist() == pytest.approx(np.polyval(np.polyfit(x, y, 1), new))


def column(cells):
    return "x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells)


@pytest.mark.parametrize("cells", [["810", "2.190"], ["810", "NA", "2.191"], ["12", "45.600"]])
def test_thousands_points_need_the_decimal_key(read, refusal, cells):
    assert "`decimal`" in refusal(column(cells))
    assert read(column(cells), decimal=",")["x"][-1] == int(cells[-1].replace(".", ""))
    assert read(column(cells), decimal=".")["x"][-1] == float(cells[-1])


@pytest.mark.parametrize("order", [1, -1])
def test_thousands_points_in_a_sorted_file_of_many_blocks(refusal, small_blocks, order):
    assert "`decimal`" in refusal(column((["810"] * 35 + ["2.190"] * 35)[::order]))


@pytest.mark.parametrize(
    "cells", [["2.190", "5.000"], ["2.191", "5"], ["810", "2.19", "3.125"], ["810", "0.190"], ["0", "2.190"]]
)
def test_three_decimals_are_not_taken_for_thousands(read, cells):
    assert read(column(cells))["x"] == [float(cell) for cell in cells]
