"""How often the bootstrap's 95% interval covers a slope of 1. Run with -s for the figures of docs/validation.md."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.methods import run_fit
from bothways.reading.formats import from_frame

DATA_SETS = 500
BY_G = {"se": {"cluster": "g"}}


def unequal_rows(rng, count):
    x = rng.normal(size=count)
    return "y ~ x", {"x": x, "y": x + (0.3 + np.abs(x)) * rng.normal(size=count)}, {}, {}


def treated_clusters(rng, count, treated):
    """Of 5 to 30 rows, with a third of the variance between them."""
    g = np.repeat(np.arange(count), rng.integers(5, 31, count))
    x, w = 1.0 * (g < treated), rng.normal(size=len(g))
    y = x + w + np.sqrt(0.5) * rng.normal(size=count)[g] + rng.normal(size=len(g))
    return "y ~ x + w", {"x": x, "w": w, "y": y, "g": g}, BY_G, {}


def panel(rng, count):
    """The predictor and the errors are random walks."""
    g, t = np.divmod(np.arange(count * 8), 8)
    x, errors = rng.normal(size=(2, count, 8)).cumsum(axis=2).reshape(2, -1)
    return "y ~ x | g + t", {"x": x, "y": x + errors, "g": g, "t": t}, {}, {}


def logistic_clusters(rng, count):
    """A Gaussian copula ties each cluster's rows together, and leaves the slope of each row alone."""
    g = np.repeat(np.arange(count), 15)
    x = (rng.normal(size=count)[g] + rng.normal(size=len(g))) / 2
    chance = ndtr(0.5 * rng.normal(size=count)[g] + np.sqrt(0.75) * rng.normal(size=len(g)))
    return "y ~ x", {"x": x, "y": 1 * (chance < expit(x)), "g": g}, BY_G, {"family": "binomial"}


def survey(rng):
    """15 strata of 2 clusters, with unequal weights."""
    g = np.repeat(np.arange(30), 12)
    x = rng.normal(size=30)[g] + rng.normal(size=len(g))
    y = x + rng.normal(size=30)[g] + rng.normal(size=len(g))
    data = {"x": x, "y": y, "g": g, "s": g // 2, "w": np.exp(0.5 * rng.normal(size=len(g)))}
    return (
        "y ~ x",
        data,
        {},
        {"weights": {"column": "w", "kind": "sampling"}, "survey": {"strata": "s", "cluster": "g"}},
    )


def instrumented(rng):
    """The first stage's F is near 30."""
    z, v, u = rng.normal(size=(3, 200))
    x = 0.4 * z + v
    return "y ~ 1 | x ~ z", {"x": x, "z": z, "y": x + 0.5 * v + u * np.sqrt(0.25 + z**2 / 2)}, {}, {}


CASES = {
    "30 rows": partial(unequal_rows, count=30),
    "200 rows": partial(unequal_rows, count=200),
    "6 clusters": partial(treated_clusters, count=6, treated=3),
    "12 clusters": partial(treated_clusters, count=12, treated=6),
    "50 clusters": partial(treated_clusters, count=50, treated=25),
    "3 of 50 clusters": partial(treated_clusters, count=50, treated=3),
    "panel of 12": partial(panel, count=12),
    "logistic in 12": partial(logistic_clusters, count=12),
    "survey": survey,
    "2sls": instrumented,
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_interval_covers(case, tmp_path):
    rng, covered = np.random.default_rng(1), []
    for seed in range(DATA_SETS):
        formula, data, options, keys = CASES[case](rng)
        fits = {"bayes_bootstrap": {"ess": 1000, **options}} | ({"2sls": {}} if "~ z" in formula else {})
        analysis = Analysis.model_validate({"data": "data", "formula": formula, "fits": fits, **keys})
        source = from_frame(pd.DataFrame(data), analysis)
        design = build_design(analysis, tmp_path, tmp_path / f"{seed}.bin", source, None, effects=False)
        found = run_fit(design, case, "b", analysis.fits["bayes_bootstrap"], 0.95, seed, frugal=True)
        (slope,) = (row for row in found.estimates if row.term == "x")
        covered.append(slope.lower < 1 < slope.upper)
    print(f"\n{case}: {np.mean(covered):.3f}", flush=True)
    assert np.mean(covered) >= 0.92
    if case != "6 clusters":  # where each arm has three, and a variance of its own, the interval is knowingly wide
        assert np.mean(covered) <= 0.99
