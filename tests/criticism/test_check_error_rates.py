"""Each check fires on data built to violate it, and otherwise no more often than its level allows."""

from collections import Counter

import numpy as np
import pytest
from criticism_helpers import checks_of, only
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

from bothways.results.criticism import SIGNIFICANCE


def classes(rng, *scores):
    return np.array([*"abc"])[
        np.argmax(np.column_stack([0 * scores[0], *scores]) + rng.gumbel(size=(len(scores[0]), 3)), 1)
    ]


def grouped(rng, x):
    return np.repeat(rng.normal(size=len(x) // 4), 4)


GROUPS, TRIALS = "y ~ x + z + (1 | g)", "cbind(y, 10 - y) ~ x + z"
BINARY, POISSON, GAMMA = {"family": "binomial"}, {"family": "poisson"}, {"family": "gamma"}
SOFTMAX, NEGATIVE = {"family": "multinomial"}, {"family": "negbinomial"}

# name: (rows, method, keys, the response given a generator and x)
SOUND = {
    "linear": (50, "ols", {}, lambda r, x: r.normal(x)),
    "small linear": (15, "ols", {}, lambda r, x: r.normal(x)),
    "logistic": (300, "mle", BINARY, lambda r, x: r.binomial(1, expit(x))),
    "rare events": (800, "mle", BINARY, lambda r, x: r.binomial(1, expit(x - 3.5))),
    "binomial": (40, "mle", BINARY | {"formula": TRIALS}, lambda r, x: r.binomial(10, expit(x))),
    "poisson": (60, "mle", POISSON, lambda r, x: r.poisson(np.exp(2 + x / 2))),
    "sparse poisson": (200, "mle", POISSON, lambda r, x: r.poisson(np.exp(x - 2))),
    "negative binomial": (100, "mle", NEGATIVE, lambda r, x: r.poisson(r.gamma(2, np.exp(1 + x / 2)))),
    "gamma": (60, "mle", GAMMA, lambda r, x: r.gamma(3, np.exp(x / 2))),
    "softmax": (200, "mle", SOFTMAX, lambda r, x: classes(r, x, -x)),
    "mixed": (80, "reml", {"formula": GROUPS}, lambda r, x: r.normal(x) + grouped(r, x)),
    "autoregressive": (
        80,
        "mle",
        {"order_by": ".row", "ar": 1},
        lambda r, x: x + lfilter([1], [1, -0.6], r.normal(size=280))[200:],
    ),
    "linear posterior": (50, "noninformative", {}, lambda r, x: r.normal(x)),
}
BROKEN = [
    ("curvature", 100, "ols", {}, lambda r, x: r.normal(x + 0.7 * x**2)),
    ("curvature", 400, "mle", BINARY, lambda r, x: r.binomial(1, expit(x**2 - 1))),
    ("curvature", 400, "mle", SOFTMAX, lambda r, x: classes(r, x, x**2 - 1)),
    ("curvature", 100, "reml", {"formula": GROUPS}, lambda r, x: r.normal(x**2) + grouped(r, x)),
    ("unequal_variance", 200, "ols", {}, lambda r, x: r.normal(x, np.exp(x / 2))),
    ("unequal_variance", 200, "mle", GAMMA, lambda r, x: r.gamma(9 * np.exp(x), np.exp(-x))),
    ("unequal_variance", 200, "mle", {"order_by": ".row", "ar": 1}, lambda r, x: r.normal(x, np.exp(x / 2))),
    ("normality", 100, "ols", {}, lambda r, x: x + r.exponential(size=len(x))),
    ("influence", 30, "ols", {}, lambda r, x: r.normal(x) - 12 * (x == x.max())),
    ("influence", 60, "mle", POISSON, lambda r, x: r.poisson(np.exp(2 + x / 2) * (1 + 4 * (x == x.max())))),
    ("overdispersion", 80, "mle", POISSON, lambda r, x: r.poisson(r.gamma(4, np.exp(1 + x / 2)))),
    ("overdispersion", 600, "mle", POISSON, lambda r, x: r.poisson(r.gamma(0.3, np.exp(x / 2)))),
    ("overdispersion", 80, "mle", BINARY | {"formula": TRIALS}, lambda r, x: r.binomial(10, expit(r.normal(x, 1.2)))),
    ("calibration", 1000, "mle", BINARY, lambda r, x: r.binomial(1, np.where(x > 0, 0.8, 0.2))),
    ("calibration", 1000, "mle", SOFTMAX, lambda r, x: classes(r, 2 * np.sign(x), 0 * x)),
    ("replicates", 200, "noninformative", {}, lambda r, x: r.exponential(size=len(x))),
    ("replicates", 200, "bayes", POISSON, lambda r, x: r.poisson(5, len(x)) * (r.random(len(x)) > 0.3)),
]


def failures(rows, method, keys, response, replications):
    """How often each check that was made failed."""
    counts, keys = Counter(), dict(keys)
    formula = keys.pop("formula", "y ~ x + z")
    for seed in range(replications):
        rng = np.random.default_rng([seed, rows])
        x, z = rng.normal(size=(2, rows))
        fit = only(
            method, formula, {"x": x, "z": z, "y": response(rng, x), "g": np.arange(rows) // 4}, seed=seed, **keys
        )
        counts.update({name: int(check.failed) for name, check in checks_of(fit).items() if not check.skipped})
        if fit.criticism.replication:
            counts["replicates"] += any(feature.failed for feature in fit.criticism.replication.features)
    return counts


@pytest.mark.parametrize("replications", [6, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SOUND)
def test_quiet_on_sound_data(name, replications):
    counts = failures(*SOUND[name], replications)
    print(name, {check: f"{count / replications:.1%}" for check, count in counts.items()})
    assert len(counts) >= 3
    assert max(counts.values()) <= stats.binom.isf(1e-4, replications, SIGNIFICANCE)


@pytest.mark.parametrize("replications", [4, pytest.param(30, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", BROKEN, ids=lambda case: case[0])
def test_fires_on_a_violation(case, replications):
    count = failures(*case[1:], replications)[case[0]]
    print(case[0], case[3], f"{count / replications:.0%}")
    assert count >= 0.7 * replications


def test_collinearity_is_not_confused_with_a_far_origin_or_an_interaction():
    x, z, y = np.random.default_rng(0).normal(size=(3, 100))
    near = checks_of(only("ols", "y ~ x + z", {"x": x, "z": x + z / 10, "y": y}))["collinearity"]
    assert near.failed
    assert near.value == pytest.approx(1 / (1 - np.corrcoef(x, x + z / 10)[0, 1] ** 2))
    assert not checks_of(only("ols", "y ~ x * z", {"x": x + 2015, "z": z, "y": y}))["collinearity"].failed


def test_unequal_variance_is_not_taken_for_curvature():
    assert failures(200, "ols", {}, lambda r, x: r.normal(x, 0.2 + np.abs(x)), 30)["curvature"] <= 3


def test_with_large_counts_the_dispersion_test_is_pearsons():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    found = only("mle", "y ~ x", {"x": x, "y": rng.poisson(1e7 * np.exp(x))}, **POISSON).statistics
    assert found["dispersion_p_value"] == pytest.approx(stats.chi2.sf(38 * found["dispersion"], 38), rel=1e-3)
