"""The first page of a zero-inflated or hurdle model speaks of the overall mean, and then of each part."""

import pandas as pd
import pytest
import yaml

from bothways.report.answer import table, text
from bothways.report.explanation import disagreement
from support import ROOT
from support.fitting import fit
from support.oracles import REFERENCE
from support.sections import prose

CATCH = pd.read_csv(REFERENCE / "data" / "catch.csv")


def test_the_example_leads_with_the_ratio_of_means():
    folder = ROOT / "examples" / "counts"
    (keys,) = yaml.safe_load((folder / "config.yaml").read_text())["analyses"].values()
    data = pd.read_csv(folder / keys.pop("data"))
    result = fit(data=data, checks=True, fits={"mle": None}, **keys)
    estimates, answer = result.set_index("term").estimate, prose(text.blocks(result._subject))
    overall, counts = estimates["mean_ratio(mined: yes vs no)"], estimates["rate_ratio(mined[yes])"]
    observed = data.groupby("mined")["count"].mean()
    assert overall == pytest.approx(observed["yes"] / observed["no"], rel=0.2) and counts > 1.5 * overall
    assert answer.index(f"zeros included, was {overall:.3f}") < answer.index("In the count part")
    assert f"{counts:.3f}" in answer and "the odds ratio of a structural zero" in answer


def test_a_focus_may_be_in_the_zero_part_alone():
    keys = {"family": "hurdle_poisson", "submodels": {"zero": "~ gear"}, "focus": "gear"}
    result = fit("fish ~ 1", CATCH, checks=True, fits={"mle": None, "bayes": {"ess": 400}}, **keys)
    caught = CATCH.fish.gt(0).groupby(CATCH.gear).mean()
    ratio = result.query("fit == 'mle'").set_index("term").estimate["mean_ratio(gear: net vs line)"]
    assert ratio == pytest.approx(caught["net"] / caught["line"])
    subject = result._subject
    assert "The model leaves gear out of the count part." in prose(text.blocks(subject))
    assert "the prior" in prose(text.blocks(subject))
    assert "In the zero part" in prose(disagreement.blocks(subject))
    (found,) = table.blocks(subject)
    headings = [group[0][0].text for group in found.groups]
    assert headings[0] == "Ratio of means" and "Zero part: odds ratio of a zero" in headings
