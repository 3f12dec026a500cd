"""The table by arm, against pandas."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.design.extract import load_extract, save_extract
from bothways.report.numbers import Results, write_numbers
from bothways.report.parts import data
from bothways.report.subject import Subject
from bothways.report.view import Table


@pytest.fixture
def visits():
    """Twenty patients have three visits each, and some lack a score or an arm."""
    rng = np.random.default_rng(3)
    patients = pd.DataFrame({"id": [f"person{i}" for i in range(20)], "arm": ["drug"] * 8 + ["placebo"] * 12})
    patients["age"] = rng.integers(20, 70, 20)
    patients["sex"] = list("FMM" * 7)[:20]
    frame = patients.merge(pd.DataFrame({"week": [0, 4, 8]}), how="cross")
    frame["score"] = 1e9 + rng.normal(size=60)
    frame["w"] = rng.integers(1, 5, 60)
    frame.loc[[2, 5, 28, 29, 32], "score"] = np.nan
    frame.loc[59, "arm"] = None
    return frame


def built(folder, frame, **keys):
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / "d.csv", index=False)
    analysis = Analysis(**{"data": "d.csv", "focus": "arm", "reference": {"arm": "placebo"}} | keys)
    keep = partial(save_extract, folder / "extract", analysis=analysis, files={})
    return Subject("a", analysis, build_design(analysis, folder, folder / "store", effects=False, keep=keep), [], 0.95)


def tables(subject):
    found = (block for block in data.blocks(subject) if isinstance(block, Table))
    return {
        table.name: {
            row[0].text: [cell.text for cell in row[1:]] for rows in (table.header[-1:], *table.groups) for row in rows
        }
        for table in found
    }


def test_repeated_measures_count_units_and_missing_values_by_arm_and_time(tmp_path, visits):
    formula = "score ~ arm * factor(week) + age + sex + (1 | id)"
    subject = built(tmp_path, visits, formula=formula, labels={"age": "Age", "id": "Patient"}, units={"age": "years"})
    used = visits.dropna()
    columns = {column.name: column for column in subject.design.profile.arms.columns}
    for name, rows in (("score", used), ("age", used.drop_duplicates("id"))):
        values = rows[name] - 1e9 * (name == "score")
        groups = values.groupby(rows["arm"])
        means = np.array(columns[name].means) - 1e9 * (name == "score")
        assert means == pytest.approx([*groups.mean(), values.mean()], abs=1e-6)
        assert columns[name].sds == pytest.approx([*groups.std(), values.std()], rel=1e-6)
    shown = tables(subject)
    assert shown["descriptive"][""] == ["placebo", "drug", "All"]
    assert shown["descriptive"]["Observations"] == ["32", "22", "54"]
    assert shown["descriptive"]["Patient, number"] == ["12", "8", "20"]
    assert shown["descriptive"]["sex†: F, n (%)"] == ["4 (33.3)", "3 (37.5)", "7 (35.0)"]
    assert "Age (years)†, mean (SD)" in shown["descriptive"]
    assert shown["missing"][""] == ["placebo", "drug", "Unknown", "All"]
    assert shown["missing"]["score missing, n (%)"] == ["3 (8.6)", "2 (8.3)", "0 (0.0)", "5 (8.3)"]
    assert shown["missing-by-time"]["week: 8"] == ["9 (2)", "6 (2)", "0 (1)", "15 (5)"]
    assert b"person" not in b"".join(write_numbers({"a": Results(subject.design, [])}).values())

    extract = load_extract(tmp_path / "extract", subject.analysis)
    again = build_design(subject.analysis, tmp_path, tmp_path / "again", effects=False, extract=extract)
    assert again.profile == subject.design.profile


def test_frequency_weights_give_the_table_of_the_repeated_rows(tmp_path, visits):
    formula = "score ~ arm + age + sex"
    weighted = built(tmp_path / "a", visits, formula=formula, weights={"column": "w", "kind": "frequency"})
    repeated = built(tmp_path / "b", visits.loc[visits.index.repeat(visits["w"])], formula=formula)
    assert tables(weighted) == tables(repeated)
    assert tables(weighted)["descriptive"]["N"][-1] == str(visits.dropna()["w"].sum())


def test_order_by_gives_the_times_and_a_coded_focus_has_arms(tmp_path, visits):
    visits["arm"] = visits["arm"].map({"placebo": 0, "drug": 1})
    subject = built(tmp_path, visits, formula="score ~ arm", reference={}, order_by="week", series_by="id")
    assert tables(subject)["missing-by-time"]["week: 4"] == ["11 (1)", "8 (0)", "0 (0)", "19 (1)"]


def test_an_arm_with_no_complete_row_still_shows(tmp_path, visits):
    visits.loc[[2, 5], "arm"] = "withdrawn"
    shown = tables(built(tmp_path, visits, formula="score ~ arm + age"))
    assert shown["descriptive"]["age, mean (SD)"][2] == "— (—)"
    assert shown["missing"]["score missing, n (%)"][2] == "2 (100.0)"


@pytest.mark.parametrize("keys", [{"focus": "age"}, {"fits": {"ols": {"se": {"cluster": "arm"}}}}])
def test_neither_an_amount_nor_a_cluster_splits_the_table(tmp_path, visits, keys):
    assert built(tmp_path, visits, formula="score ~ arm + age", **keys).design.profile.arms is None
