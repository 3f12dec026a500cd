"""Totals, descriptions and skipped lines."""

import re

import numpy as np
import polars as pl
import pytest

import bothways
from bothways.errors import InputError
from bothways.reading.sums import find_summaries


def grouped(sizes, statistic=np.sum, above=False, grand=True, decimals=2):
    """A file with a summary for each group, their lines, and the observations."""
    generator = np.random.default_rng(5)
    groups = [generator.uniform(1, [9, 70], (size, 2)).round(2) for size in sizes]
    rows, observed = [], np.concatenate(groups)
    for number, group in enumerate(groups):
        members = [(f"ward {number}", *row) for row in group]
        summary = [("both sexes", *statistic(group, axis=0).round(decimals))]
        rows += summary + members if above else members + summary
    if grand:
        rows.append(("hospital", *statistic(observed, axis=0).round(decimals)))
    lines = [line for line, row in enumerate(rows, 2) if not row[0].startswith("ward")]
    return "g,x,y\n" + "".join(f"{g},{x},{y}\n" for g, x, y in rows), lines, observed


def advised(message):
    return [int(line) for line in re.search(r"skip_rows: \[(.*?)\]", message)[1].split(",")]


@pytest.mark.parametrize(
    "layout",
    [
        {"sizes": [12, 7, 20]},
        {"sizes": [12, 7, 20], "above": True},
        {"sizes": [12, 7, 20], "decimals": 0},
        {"sizes": [12, 7, 20], "statistic": np.mean},
        {"sizes": [25], "statistic": np.mean, "grand": False},
        {"sizes": [2] * 15, "grand": False},
        {"sizes": [6, 1, 5, 8]},
        {"sizes": [9] * 70},
        {"sizes": [1500, 900, 2000]},
    ],
)
def test_summaries_under_any_label_are_named_and_the_advice_leaves_the_observations(read, refusal, layout):
    content, lines, observed = grouped(**layout)
    assert advised(refusal(content)) == lines
    assert read(content, skip_rows=lines) == {"x": observed[:, 0].tolist(), "y": observed[:, 1].tolist()}


def test_skipping_some_summaries_does_not_hide_the_others(refusal):
    content, lines, _ = grouped([12, 7, 20])
    for line in lines:
        assert advised(refusal(content, skip_rows=[line])) == lines


def test_one_numeric_column_shows_subtotals(refusal):
    content, lines, _ = grouped([12, 7, 20])
    assert advised(refusal(content, "y", "g")) == lines


def test_a_total_beside_a_rate_that_does_not_add_up(refusal):
    rows = "".join(f"{n * 7 % 23 + 5},{n % 5 + 0.5}\n" for n in range(23))
    assert advised(refusal(f"x,y\n{rows}368,2.71\n")) == [25]


def test_an_imputed_mean_is_data(read):
    x, y = np.random.default_rng(2).normal(size=(2, 30))
    assert len(read({"x": [*x, x.mean()], "y": [*y, 0.4]})["x"]) == 31


def test_statistics_beside_a_labelled_mean_are_named_too(refusal):
    assert advised(refusal("g,x,y\na,1,3\nb,2,4\nMean,1.5,3.5\nSD,0.7,0.7\nMax,2,4\n")) == [4, 5, 6]


@pytest.mark.parametrize("label", ["{} Average", "Subtotal"])
def test_a_spreadsheets_own_labels_show_summaries_that_do_not_add_up(refusal, label):
    groups = [f"{g},1,3\n{g},2,4\n{label.format(g)},9,9\n" for g in "abcde"]
    assert advised(refusal("g,x,y\n" + "".join(groups))) == [4, 7, 10, 13, 16]


def test_only_a_subset_that_leaves_the_summaries_out_settles_them(save):
    content, lines, observed = grouped([12, 7, 20])
    path, fits = save(content), {"ols": None}
    with pytest.raises(InputError, match=rf"lines {lines[0]}, {lines[1]} and {lines[2]} of the file"):
        bothways.fit("y ~ x", path, fits=fits, subset='g != "hospital"')
    by_subset = bothways.fit("y ~ x", path, fits=fits, subset='g != "hospital" & g != "both sexes"')
    assert by_subset.fits == bothways.fit("y ~ x", {"x": observed[:, 0], "y": observed[:, 1]}, fits=fits).fits


def test_keep_rows_settles_a_suspect_and_a_note(read):
    content, lines, _ = grouped([25], grand=False)
    assert len(read(content, keep_rows=lines)["x"]) == 26
    assert read("g,y\na,1\nNew South Wales,\n", "g", keep_rows=[3])["g"] == ["a", "New South Wales"]


def test_a_frame_numbers_its_rows_from_one(read, refusal):
    frame = pl.DataFrame({"x": ["weight", *map(str, range(1, 13)), "78"], "y": ["age", *["0.5", "1.5"] * 6, "12"]})
    assert "row 1 seems to describe" in refusal(frame)
    assert advised(refusal(frame, skip_rows=[1])) == [1, 14]
    assert read(frame, skip_rows=[1, 14])["x"] == list(range(1, 13))
    assert "`skip_rows` has 15, but the last row is row 14" in refusal(frame, skip_rows=[15])


SURVEY = 'x,y,arm,again\n"How old\nare you?",Score,Which arm?,Again?\nQID1,QID2,QID3,QID4\n' + "".join(
    f"{20 + n},{n * n % 7},{'ab'[n % 2]},{'yn'[n % 3 > 0]}\n" for n in range(20)
)


@pytest.mark.parametrize("names", [("x", "y"), ("arm", "again")])
def test_descriptions_below_the_header(read, refusal, small_blocks, names):
    assert "lines 2 and 4 of the file seem to describe the columns" in refusal(SURVEY, *names)
    assert [len(values) for values in read(SURVEY, *names, skip_rows=[2, 4]).values()] == [20, 20]


def test_a_first_row_of_markers_is_no_description(read):
    content = "x,y\nNA,refused\n" + "1,2\n3,5\n"
    assert read(content, missing=["refused"]) == {"x": [None, 1, 3], "y": [None, 2, 5]}


@pytest.mark.parametrize("junk", ["1,2,3,4", "7", '"open,2', "x,y"])
def test_a_skipped_line_may_hold_anything(read, small_blocks, junk):
    content = "Title\nx,y\n" + '1,"2"\n' * 9 + f"{junk}\n\n3,4\n"
    assert read(content, skip_rows=[12, 13]) == {"x": [1] * 9 + [3], "y": [2] * 9 + [4]}


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"skip_rows": [25]}, "`skip_rows` has 25, but the last row is line 24 of the file"),
        ({"keep_rows": [25]}, "`keep_rows` has 25"),
        ({"skip_rows": [3]}, "inside the row that starts on line 2"),
        ({"skip_rows": [4], "keep_rows": [4]}, "4 is in both"),
        ({"skip_rows": list(range(2, 25))}, "no rows of data beyond `skip_rows`"),
    ],
)
def test_numbers_that_name_no_row_are_refused(refusal, keys, complaint):
    assert complaint in refusal(SURVEY, **keys)


def test_skip_rows_does_not_reach_the_rows_to_predict_for(save):
    path, new = save(SURVEY), save("x\n1\n2\n3\n4\n", "new.csv")
    keys = {"fits": {"ols": None}, "skip_rows": [2, 4, 24]}
    listed = bothways.fit("y ~ x", path, predict=[{"x": x} for x in (1, 2, 3, 4)], **keys)
    assert bothways.fit("y ~ x", path, predict=new, **keys).fits == listed.fits


def observations(generator):
    """Columns in which no row is a summary, of the kinds most likely to look like one."""
    rows, width = generator.choice([6, 12, 25, 50, 100]), generator.integers(1, 5)
    counts, terms = generator.poisson(3, rows), np.arange(min(rows, 40))
    fibonacci = np.round(1.618033988749895 ** (terms + 1) / 5**0.5)
    sequences = [terms, terms**2, 2.0**terms, fibonacci, 2.0 ** (terms // 3), np.resize([0, 1, 2, 3, 6], len(terms))]
    sequence = sequences[generator.integers(len(sequences))]
    factorial = [[a, b, c] for a in (100, 200) for b in (1, 3) for c in (-1, 1)]
    design = np.tile([*factorial, [150, 2, 0]], (rows // 9 + 1, 1))
    yield generator.integers(1, 6, (width, rows))
    yield generator.poisson(generator.choice([0.2, 1, 5]), (width, rows))
    yield generator.lognormal(1, 2, (width, rows)).round()
    yield generator.normal(10, 3, (width, rows)).round(generator.integers(1, 4))
    yield (generator.normal(50, 10, rows) + generator.normal(0, 0.3, (width, rows))).round(1)
    yield generator.normal(size=(width, rows)).cumsum(axis=1).round(1)
    yield [counts.cumsum(), counts, np.arange(rows)][:width]
    yield [sequence, generator.normal(np.log1p(sequence)).round(1)][:width]
    yield [generator.normal(design @ [0.1, 2, 1]).round(generator.integers(2)), *design.T]


@pytest.mark.parametrize(("repeats", "most"), [(20, 1), pytest.param(2000, 9, marks=pytest.mark.slow)])
def test_observations_are_seldom_taken_for_summaries(repeats, most):
    """The long run allows one false alarm in 2,000 tables."""
    generator, alarms = np.random.default_rng(11), 0
    for _ in range(repeats):
        for columns in observations(generator):
            loaders = [np.asarray(column, float).take for column in columns]
            alarms += bool(len(find_summaries(loaders, np.arange(len(columns[0])), np.ones_like)))
    print(f"{alarms} false alarms in {9 * repeats} tables")
    assert alarms <= most
