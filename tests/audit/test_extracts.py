import json
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from audit_helpers import cli

from bothways.audit.published import Published
from bothways.cli.extracts import write_extracts
from bothways.cli.project import Project, as_folder, open_project
from bothways.config.loading import validate_config
from support.projects import bothways, succeeded, write_project

SECRET = 7.654321
"""Only rows that are left out have this number, or a label with the word "secret"."""


def visits():
    """Rows 1 to 3 are left out: by consent, for a missing value, and by weight."""
    rng = np.random.default_rng(3)
    x = rng.normal(size=24).round(3)
    y = (x + rng.normal(size=24)).round(3)
    return pl.DataFrame(
        {
            "name": [f"secret {number}" for number in range(24)],
            "y": [SECRET, None, SECRET, *y[3:]],
            "x": [SECRET] * 3 + list(x[3:]),
            "site": ["secret a", "secret b", "secret c", *["north", "south", "west"] * 7],
            "day": [f"2024-03-{day:02}" for day in range(1, 25)],
            "consent": ["no", *["yes"] * 23],
            "w": [1, 1, 0, *[1, 2, 3] * 7],
        }
    )


LEAVING_OUT = {"subset": 'consent == "yes"', "weights": {"column": "w", "kind": "frequency"}}


def extracted(folder, **keys):
    """write_extracts itself refuses an extract that gives another design than its file."""
    config = validate_config({"analyses": {"a": keys}}).model_dump(mode="json", exclude_none=True)
    data = {path.name: path for path in folder.iterdir()}
    (folder / "out").mkdir()
    project = Project(Published(folder, {"data": dict.fromkeys(data, "")}), config, data, None)
    return {path.name: path for path in write_extracts(project, folder / "out").values()}


def as_text(paths):
    return "".join(p.read_text() if p.suffix == ".json" else pl.read_parquet(p).write_csv() for p in paths)


@pytest.mark.parametrize(
    "keys",
    [
        {"formula": "y ~ . - name - consent"},
        {"formula": "y ~ x + (1 | site)", "weights": {"column": "w", "kind": "precision"}},
        {"formula": "y ~ x", "fits": {"ols": {"se": {"cluster": "site"}}}},
        {"formula": "y ~ day + I(x > 0)", "predict": [{"day": "2024-04-01", "x": 1, "name": "someone"}]},
        {"formula": "y ~ x + site", "predict": "new.csv", "reference": {"site": "west"}},
        {"formula": "y ~ x", "subset": 'name != "secret 0"', "missing": {"consent": ["?"]}},
        {"formula": "y ~ x", "weights": {"column": "w", "kind": "sampling"}, "survey": {"cluster": "site"}},
        {"formula": "y ~ x", "weights": {"column": "w", "kind": "sampling"}, "survey": {"strata": "site"}},
        {"formula": "y ~ x", "subset": "x < max(x)", "weights": None},
        {"formula": "y ~ x", "order_by": "day", "ar": 1, "subset": "w > 0 & consent == 'yes'", "weights": None},
    ],
)
def test_an_extract_has_the_rows_used_and_nothing_of_the_others(tmp_path, keys):
    visits().write_csv(tmp_path / "a.csv")
    visits().tail(2).write_csv(tmp_path / "new.csv")
    files = extracted(tmp_path, **{"data": "a.csv"} | LEAVING_OUT | keys)
    rows = pl.read_parquet(files["rows.parquet"])
    assert rows[".line"].to_list() == list(range(5, 26))
    assert rows["y"].to_list() == visits()["y"].to_list()[3:]
    assert "secret" not in as_text(files.values()) and str(SECRET) not in as_text(files.values())


def test_lags_and_forecasts_take_only_the_values_that_they_read(tmp_path):
    """The last day has no response, but a forecast reads its x. The tenth day's y is read by nothing."""
    frame = visits().tail(21).select("day", "x", "y")
    frame[20, "y"], frame[8, "x"], frame[9, "y"], frame[0, "y"] = None, None, SECRET, SECRET
    frame.reverse().write_csv(tmp_path / "a.csv")
    files = extracted(tmp_path, data="a.csv", formula="y ~ lag(x)", order_by="day", predict=[{"day": "2024-03-25"}])
    assert pl.read_parquet(files["rows.parquet"])["lag(x, 1)"][0] == frame[0, "x"]
    assert frame[20, "x"] in pl.read_parquet(files["timeline.parquet"])["x"]
    assert str(SECRET) not in as_text(files.values())


def test_a_series_without_a_row_in_use_is_not_named(tmp_path):
    visits().write_csv(tmp_path / "a.csv")
    predict = [{"site": "west", "day": "2024-03-27"}]
    keys = {"formula": "y ~ lag(x)", "order_by": "day", "series_by": "site", "predict": predict}
    files = extracted(tmp_path, data="a.csv", **keys)
    assert len(pl.read_parquet(files["rows.parquet"])) == 18
    assert "secret" not in as_text(files.values()) and str(SECRET) not in as_text(files.values())


def test_a_stored_order_of_levels_survives(tmp_path):
    order = ["west", "secret a", "south", "secret b", "secret c", "north"]
    visits().cast({"site": pl.Enum(order)}).write_parquet(tmp_path / "a.parquet")
    files = extracted(tmp_path, data="a.parquet", formula="y ~ site", **LEAVING_OUT)
    columns = json.loads(files["extract.json"].read_bytes())["rows"]["columns"]
    assert columns["site"]["levels"] == ["west", "south", "north"]


@pytest.mark.parametrize(
    "names, arm", [({1: "drug", 2: "placebo"}, "placebo"), ({1: "other", 2: "other"}, "2"), ({}, "1.5")]
)
def test_a_row_to_predict_for_still_finds_its_value_label(tmp_path, names, arm):
    frame = pd.DataFrame({"y": visits()["x"].to_list(), "arm": [1.0, 2.0, 3.0] * 8})
    labels = {"arm": names | {3: "secret"}}
    pyreadstat.write_sav(frame, str(tmp_path / "a.sav"), variable_value_labels=labels)
    files = extracted(tmp_path, data="a.sav", formula="y ~ arm", subset="arm != 3", predict=[{"arm": arm}])
    assert "secret" not in as_text(files.values())


@pytest.fixture(scope="module")
def study(built_once):
    """Two analyses of one file, which the config names by its absolute path, and their bundle."""

    def build(folder):
        (folder / "private").mkdir()
        visits().write_csv(folder / "private" / "visits.csv")
        first = {"data": str(folder / "private" / "visits.csv"), "formula": "y ~ x", "fits": {"ols": None}}
        clustered = {"formula": "y ~ day", "fits": {"ols": {"se": {"cluster": "site"}}}}
        write_project(folder / "project", {"a": first | LEAVING_OUT, "b": first | LEAVING_OUT | clustered})
        succeeded(bothways("run", cwd=folder / "project"))
        assert cli("bundle", folder / "project", "-o", folder / "a.zip")[0] == 0

    return built_once("audit-extracts", build)


def test_nothing_in_a_bundle_has_a_path_or_a_cell_that_is_not_used(study):
    with ZipFile(study / "a.zip") as archive:
        for name in archive.namelist():
            content = archive.read(name)
            if name.endswith(".parquet"):
                content = pl.read_parquet(BytesIO(content)).write_csv().encode()
            for word in (study.name, "secret", str(SECRET)):
                assert word.encode() not in content, name
        assert b"north" not in archive.read("reports/manifest.json")
        assert b"cannot show that they come from" in archive.read("README.md")


def test_extracts_verify_every_byte_and_the_verdict_says_what_they_cannot_show(study):
    status, output = cli("verify", study / "a.zip")
    assert status == 0 and "from the bundle's extracts" in output and "byte for byte" in output, output
    assert "--data" in output and "the same data" not in output


def test_an_altered_extract_does_not_verify(study, tmp_path):
    path = as_folder(study / "a.zip", tmp_path) / "extracts" / "1" / "rows.parquet"
    pl.read_parquet(path.read_bytes()).with_columns(pl.col("x") * 1.01).write_parquet(path)
    status, output = cli("verify", tmp_path, "--tables-only")
    assert status == 1 and "numbers changed" in output


def test_the_original_takes_the_place_of_the_extracts(study, tmp_path):
    folder = as_folder(study / "a.zip", tmp_path)
    project = open_project(folder, None, [study / "private"], sealed=True)
    assert project.extracts is None and project.data == {"external/visits.csv": study / "private" / "visits.csv"}
    status, output = cli("verify", study / "a.zip", "--data", study / "project" / "cars.csv")
    assert status == 2 and "is not here" in output
