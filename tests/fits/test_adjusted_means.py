"""Means and lower ends are those of emmeans 1.8.4 on R's mtcars."""

import numpy as np
import pandas as pd
import pytest

from support import ROOT
from support.fitting import fit, rows

MTCARS = pd.read_csv(ROOT / "tests/reference/data/mtcars.csv")
NESTED = "factor(am) / factor(gear) + factor(cyl)"
EMMEANS = [
    (
        "factor(cyl) + wt + I(wt^2) + log(hp)",
        "cyl",
        [19.260974, 18.296224, 18.892358],
        [16.180888, 16.473138, 16.967636],
    ),
    ("factor(cyl) * am + wt", "cyl", [23.271934, 19.403784, 16.805556], [21.037884, 17.373477, 14.576062]),
    ("factor(cyl) + cyl:wt", "cyl", [25.214367, 19.509236, 17.53317], [23.2758, 17.350648, 15.390319]),
    ("factor(cyl) + poly(wt, 2) * qsec", "cyl", [18.934696, 19.297539, 18.608884], [15.187401, 17.399894, 16.142227]),
    (NESTED, "am", [19.157885, 21.811213], [17.321514, 19.81984]),
    (NESTED, "cyl", [25.903435, 19.852727, 15.697486], [23.719125, 17.381663, 12.953382]),
]


def means(right, prefix="", data=MTCARS, **keys):
    found = rows(fit(f"mpg ~ {right}", data, fits={"ols": None}, **keys), "ols", "derived")
    return found[found.index.str.startswith(f"mean({prefix}")]


@pytest.mark.parametrize(("right", "column", "estimates", "lower"), EMMEANS)
def test_means_match_emmeans(right, column, estimates, lower):
    np.testing.assert_allclose(means(right, f"factor({column})")[["estimate", "lower"]].T, [estimates, lower], 1e-7)


def test_a_banded_number_has_a_mean_for_each_band_unless_it_also_enters_as_a_number():
    np.testing.assert_allclose(means("I(wt > 3)").estimate, MTCARS.groupby(MTCARS.wt > 3).mpg.mean())
    assert means("I(wt > 3) + wt").empty


def test_frequencies_count_in_a_numbers_mean():
    weighted = means("factor(cyl) + log(wt)", weights={"column": "carb", "kind": "frequency"})
    expanded = means("factor(cyl) + log(wt)", data=MTCARS.loc[MTCARS.index.repeat(MTCARS.carb)])
    np.testing.assert_allclose(weighted[["estimate", "upper"]], expanded[["estimate", "upper"]])
