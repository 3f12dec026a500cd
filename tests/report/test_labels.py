"""Printed terms in the reader's words."""

import numpy as np
import pytest

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.reading.formats import from_frame
from bothways.report.labels import Wording


@pytest.fixture
def wording(tmp_path):
    rng = np.random.default_rng(1)
    data = {name: rng.random(40) for name in ("y", "lwt", "z", "bare")} | {"smoke": ["No", "Yes"] * 20}

    def of(formula, **keys):
        labels = {"y": "Birth weight", "smoke": "Smoking", "lwt": "Weight", "z": "Income"} | keys.pop("labels", {})
        analysis = Analysis(data="d", formula=formula, labels=labels, units={"lwt": "lb", "y": "kg"}, **keys)
        design = build_design(analysis, tmp_path, tmp_path / "store", from_frame(data, analysis), effects=False)
        return Wording(analysis, design)

    return of


def test_terms(wording):
    words = wording("log(y) ~ smoke * lwt + I(lwt^2) + log(z) + bare")
    expected = {
        "smoke[Yes]": "Smoking: Yes",
        "lwt": "Weight (per lb)",
        "I(lwt^2)": "Weight, squared",
        "log(z)": "Income (log)",
        "smoke[Yes]:lwt": "Smoking: Yes × Weight (per lb)",
        "smoke:lwt": "Smoking × Weight",
        "bare": "bare",
    }
    assert {term: words.term(term) for term in expected} == expected
    assert (words.response, words.response_unit) == ("Birth weight (log)", "")


@pytest.mark.parametrize(("labels", "expected"), [({}, "Birth weight > 0.5 kg"), ({"I(y>0.5)": "Heavy"}, "Heavy")])
def test_a_response_that_is_an_expression(wording, labels, expected):
    assert wording("I(y > 0.5) ~ lwt", family="binomial", labels=labels).response == expected
