"""The studies in examples/ give the numbers of emmeans, marginaleffects, car and lmerTest."""

import json

import pytest

from bothways.config.loading import read_yaml
from support import ROOT
from support.fitting import fit, rows

CASES, EFFECTS = (
    json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())["cases"]
    for name in ("examples", "examples_effects")
)
FREQUENTIST = {"factorial/teeth": "ols", "factorial/oats": "reml"}


@pytest.mark.parametrize("case", CASES)
def test_the_headline_numbers_are_those_of_r(case):
    example, name = case.split("/")
    folder, label, expected = ROOT / "examples" / example, FREQUENTIST.get(case, "mle"), CASES[case]
    keys = read_yaml(folder / "config.yaml")["analyses"][name]
    result = fit(**keys | {"data": folder / keys["data"], "fits": {label: None}}, checks=True)
    derived = rows(result, label, "derived")
    for table in [*expected["estimates"], *([EFFECTS[case]] if case in EFFECTS else [])]:
        for column in ("estimate", "lower", "upper"):
            assert derived.loc[table["term"], column].tolist() == pytest.approx(table[column], rel=1e-5)
    if tests := expected.get("tests"):
        found = result.anova.query("type == 2").set_index("term").loc[tests["term"], "p_value"]
        assert found.tolist() == pytest.approx(tests["p_value"], rel=1e-4, abs=0)
    for statistic, value in expected.get("statistics", {}).items():
        assert result.fits[label].statistics[statistic] == pytest.approx(value, rel=1e-5)
