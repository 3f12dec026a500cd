import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from support.awkward import HOSTILE, WIDE_NAME
from support.projects import bothways, succeeded, write_project


def build_awkward(folder):
    """Sixty coefficients with long names and seven fits, and markup of every kind in every text."""
    rng = np.random.default_rng(1)
    wide = pd.DataFrame(rng.normal(size=(200, 59)) * 10.0 ** rng.integers(-7, 7, 59)).add_prefix(f"{WIDE_NAME}_")
    wide.assign(y=rng.normal(size=200)).to_csv(folder / "wide.csv", index=False)
    levels = np.resize(["=1+1", "@SUM(A1)", HOSTILE, "größe"], 200)
    hostile = {
        HOSTILE: rng.normal(size=200),
        "=cmd": rng.normal(size=200),
        "速度": levels,
        "kind": rng.permutation(levels),
    }
    pd.DataFrame(hostile).to_csv(folder / "hostile.csv", index=False)
    column = "`" + HOSTILE.replace("\\", "\\\\").replace("`", "\\`") + "`"
    many = {
        f"prior_with_a_long_label_{i}": {"method": "conjugate", "prior": {"sd": 10**i}, "ess": 200} for i in range(5)
    }
    analyses = {
        "wide": {"data": "wide.csv", "formula": "y ~ .", "fits": {"ols": None, "gibbs": {"ess": 200}, **many}},
        HOSTILE: {
            "description": HOSTILE,
            "data": "hostile.csv",
            "formula": f"`=cmd` ~ {column} + 速度",
            "predict": [{HOSTILE: 1, "速度": HOSTILE}],
            "fits": {"-ols": {"method": "ols"}, HOSTILE: {"method": "gibbs"}},
        },
        "classes": {"data": "hostile.csv", "formula": "kind ~ 速度", "family": "multinomial", "fits": {"mle": None}},
    }
    succeeded(bothways("run", cwd=write_project(folder, analyses, title=HOSTILE)))


@pytest.fixture(scope="session")
def awkward(built_once):
    return built_once("awkward", build_awkward)


@pytest.fixture(params=["demo", "awkward"])
def reports(request):
    return request.getfixturevalue(request.param) / "reports"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None and not os.environ.get("BOTHWAYS_REQUIRE_BROWSER"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
