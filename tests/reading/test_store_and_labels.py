"""What a Design keeps: its arrays, and the labels that the data file gives its columns."""

import numpy as np
import pandas as pd
import pytest

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.design.design import Design
from bothways.design.extract import load_extract, save_extract
from bothways.reading.store import Store


@pytest.mark.parametrize("on_disk", [True, False])
@pytest.mark.parametrize("rows", [0, 30, 30_000])
def test_a_store_gives_back_its_own_copy_of_any_rows(tmp_path, on_disk, rows):
    store = Store(tmp_path if on_disk else None)
    expected = np.arange(3.0 * rows).reshape(3, rows).T
    given = expected.copy(order="F")
    store.write("a", np.ones(2))
    store.write("a", given)
    given[:] = -1
    store.read("a")[:] = -1
    np.testing.assert_array_equal(store.read("a"), expected)
    np.testing.assert_array_equal(store.read("a", 7, 20), expected[7:20])
    np.testing.assert_array_equal(store.read("a", 7, rows + 5), expected[7:])
    chosen = np.arange(rows)[::-7]
    np.testing.assert_array_equal(store.pick("a", chosen), expected[chosen])


def test_the_labels_of_used_columns_reach_the_design_also_through_an_extract(tmp_path):
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(20, 4)), columns=["y", "x", "z", "other"])
    data["year"] = np.arange(2000, 2020)
    labels = {"y": "Weight (kg)", "x": "Dose", "year": "Year of survey"}
    data.to_stata(tmp_path / "d.dta", write_index=False, variable_labels=labels | {"other": "Not used"})
    analysis = Analysis.model_validate({"data": "d.dta", "formula": "y ~ lag(x, 1) + z", "order_by": "year"})
    folder = tmp_path / "extract"

    whole = build_design(
        analysis, tmp_path, tmp_path / "whole.bin", keep=lambda extract: save_extract(folder, extract, analysis, {})
    )
    whole.save(tmp_path / "whole.json")
    loaded = Design.load(tmp_path / "whole.json")
    extracted = build_design(analysis, tmp_path, tmp_path / "part.bin", extract=load_extract(folder, analysis))

    assert loaded.profile.labels == extracted.profile.labels == labels
    np.testing.assert_array_equal(loaded.store.read("y"), data["y"][1:])
