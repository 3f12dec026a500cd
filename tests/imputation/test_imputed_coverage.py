"""Bias and coverage under missingness at random. The completed tables are fitted and pooled here, not by bothways."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from support.imputing import Imputer, least_squares, rubin, with_gaps

GROUP_SIZE = 6


def linear(*terms):
    return lambda t: (*least_squares(columns(t, terms), t["y"]), len(t["y"]) - len(terms) - 1)


def columns(table, terms):
    return np.column_stack([np.ones(len(table["y"])), *(np.prod([table[n] for n in term], axis=0) for term in terms)])


def logistic(table):
    x, estimates = columns(table, "zx"), np.zeros(3)
    for _ in range(8):
        p = expit(x @ estimates)
        inverse = np.linalg.inv(x.T * p * (1 - p) @ x)
        estimates = estimates + inverse @ x.T @ (table["y"] - p)
    return estimates, np.diag(inverse), len(x) - 3


def clustered(table):
    x = columns(table, "zx")
    estimates, _ = least_squares(x, table["y"])
    scores = (x * (table["y"] - x @ estimates)[:, None]).reshape(-1, GROUP_SIZE, 3).sum(axis=1)
    influences = scores @ np.linalg.inv(x.T @ x)
    return estimates, np.sum(influences**2, axis=0) * len(scores) / (len(scores) - 3), len(scores) - 1


# The formula, its other keys and its fit. The last coefficient is the one judged, and is 1 in truth.
CASES = {
    "main effect": ("y ~ z + x", {}, linear("z", "x")),
    "binary predictor": ("y ~ z + x", {}, linear("z", "x")),
    "interaction": ("y ~ z * x", {}, linear("z", "x", "xz")),
    "square": ("y ~ z + x + I(x^2)", {}, linear("z", "x", "xx")),
    "skewed interaction": ("y ~ z * x", {}, linear("z", "x", "xz")),
    "logistic": ("y ~ z + x", {"family": "binomial"}, logistic),
    "clustered": ("y ~ z + x", {"fits": {"ols": {"se": {"cluster": "g"}}}}, clustered),
}


def simulated(case, rows, rng):
    z, noise, error = rng.standard_normal((3, rows))
    g = np.arange(rows) // GROUP_SIZE
    x = 0.5 * z + 0.85 * noise
    if case == "binary predictor":
        x = (x > 0).astype(float)
    if case == "skewed interaction":
        x = np.exp(0.7 * x)
    if case == "clustered":
        x = x + rng.standard_normal(rows)[g]
        error = error + rng.standard_normal(rows)[g]
    y = x + 0.5 * z + {"interaction": x * z, "skewed interaction": x * z, "square": x * x}.get(case, 0)
    y = (rng.random(rows) < expit(y)).astype(float) if case == "logistic" else y + error
    return with_gaps(pd.DataFrame({"y": y, "x": x, "z": z, "g": g}), rng, "x")


def pooled(case, rows, datasets, rng, folder):
    formula, keys, fit = CASES[case]
    imputer = Imputer(folder, formula, simulated(case, rows, rng), **keys)
    estimates, variances, df = zip(
        *(fit(imputer.table(seed)) for seed in rng.integers(2**32, size=datasets)), strict=True
    )
    return [found[-1] for found in rubin(np.array(estimates), np.array(variances), df[0])]


@pytest.mark.parametrize("case", CASES)
def test_a_large_sample_recovers_the_coefficient(case, tmp_path):
    estimate, sd, _ = pooled(case, 4200, 3, np.random.default_rng(1), tmp_path)
    assert sd < 0.1
    assert estimate == pytest.approx(1, abs=0.02 + 3 * sd)


def measured(case, folder, replicates=200):
    rng = np.random.default_rng(2)
    estimates, _, reach = np.transpose([pooled(case, 300, 5, rng, folder) for _ in range(replicates)])
    return np.mean(estimates) - 1, np.std(estimates) / np.sqrt(replicates), np.mean(np.abs(estimates - 1) < reach)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_pooled_intervals_cover(case, tmp_path):
    bias, error, coverage = measured(case, tmp_path)
    assert abs(bias) < 0.02 + 3 * error
    assert coverage == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / 200))
