"""Labels, units and tests inside sentences and the main table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from bothways.report.answer import table, words
from support import cars
from support.fitting import fit


@pytest.fixture(scope="module")
def subject():
    keys = {"labels": {"dist": "Depression score", "speed": "Follow-up"}, "units": {"speed": "months"}}
    return fit("dist ~ speed", cars(), fits={"ols": None}, **keys)._subject


def test_one_of_a_unit_is_singular(subject):
    assert words.setting(subject, (("speed", "1"),)) == "at follow-up 1 month"
    assert words.setting(subject, (("speed", "1.5"),)) == "at follow-up 1.5 months"


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("The Beck Depression Inventory was taken.", "depression score"),
        ("We used the Hamilton Depression scale.", "depression score"),
        ("Incomes fell in the Depression years.", "Depression score"),
        ("Incomes fell. The Depression was long.", "Depression score"),
    ],
)
def test_a_word_inside_a_longer_name_loses_its_capital(subject, description, expected):
    described = replace(subject, analysis=subject.analysis.model_copy(update={"description": description}))
    assert words.label(described, "dist") == expected


def test_a_weibull_hazard_ratio_has_the_p_value_of_its_own_interval():
    rng = np.random.default_rng(3)
    x = np.arange(14) % 2
    data = pd.DataFrame({"time": np.exp(0.6 * x) * rng.weibull(2, 14), "status": 1, "x": x})
    found = fit("Surv(time, status) ~ x", data, family="weibull", checks=True, fits={"mle": None})
    hazard = found.set_index("term").loc["hazard_ratio(x)"]
    error = np.log(hazard.upper / hazard.lower) / (2 * norm.ppf(0.975))
    expected = 2 * norm.sf(abs(np.log(hazard.estimate)) / error)
    (main,) = table.blocks(found._subject)
    of_time, of_hazard = (group[1][2].text for group in main.groups[:2])
    assert of_hazard == f"{expected:.3f}" != of_time
