import json
from pathlib import Path

import pytest
import yaml
from audit_helpers import editing_manifest

from bothways.audit.archive import unpack
from bothways.audit.migration import upgraded
from bothways.audit.paths import places
from bothways.cli.project import open_project
from bothways.config.loading import validate_config
from bothways.design.build import build_design

SAMPLE = Path(__file__).parents[1] / "baseline" / "format-1.zip"
FIRST_MARKERS = ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "."]
ROWS = "y,x,land\n1,2,NA\n4,3,NA\n2,5,EU\n8,7,EU\n5,4,?\n7,1,EU\n3,9,NA\n9,6,EU\n6,8,NA\n"


@pytest.mark.parametrize(
    "keys, rows",
    [
        ({"missing": FIRST_MARKERS}, 5),
        ({"missing": ["?"]}, 8),
        ({"missing": []}, 9),
        ({"formula": "y ~ lag(x, 2)"}, 7),
        ({"formula": "y ~ x", "ar": 1}, 9),
    ],
)
def test_a_stored_config_uses_the_rows_that_it_used(tmp_path, keys, rows):
    (tmp_path / "a.csv").write_text(ROWS)
    stored = {"analyses": {"a": {"data": "a.csv", "formula": "y ~ x + land"} | keys}}
    analysis = validate_config(upgraded(stored)).analyses["a"]
    assert build_design(analysis, tmp_path, tmp_path / "design").rows == rows


@pytest.mark.parametrize("formula, listed", [("y ~ x + (1 | g)", True), ("y ~ I(a | b)", False)])
def test_a_stored_mixed_model_still_lists_its_groups(formula, listed):
    stored = {"analyses": {"a": {"data": "a.csv", "formula": formula}}}
    assert validate_config(upgraded(stored)).analyses["a"].group_effects is listed


@pytest.mark.parametrize(
    "written",
    [
        {"missing": []},
        {"missing": [], "data": "external/0123456789ab/cars.csv"},
        {"keep": FIRST_MARKERS, "order_by": ".row"},
    ],
    ids=["as it was", "as a bundle had it", "upgraded by its author"],
)
def test_the_config_beside_an_old_report_is_still_its_config(tmp_path, written):
    unpack(SAMPLE, tmp_path)
    far = str(tmp_path / "cars.csv")
    changes = {"data": far, "formula": "dist ~ lag(speed)"}
    with editing_manifest(tmp_path / "reports") as manifest:
        manifest["config"]["analyses"]["cars"] |= changes | {"missing": []}
        manifest["data"] = {far: manifest["data"]["cars.csv"]}
    config = yaml.safe_load((tmp_path / "config.yaml").read_bytes())
    config["analyses"]["cars"] |= changes | written
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    project = open_project(tmp_path, None, [Path(far)])
    assert validate_config(project.config) == validate_config(project.published.manifest["config"])
    assert project.data == {"external/cars.csv": Path(far)}


def test_files_from_outside_lose_their_paths_and_stay_apart():
    names = ["/home/a/d.csv", "../d.csv", "external/d.csv", "data/d.csv"]
    found = places({"analyses": {name: {"data": name} for name in names}})
    assert list(found.values()) == ["external/2/d.csv", "external/3/d.csv", "external/d.csv", "data/d.csv"]
