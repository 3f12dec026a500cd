"""The check of serial correlation: its error rates, and whether its advice can be followed."""

import subprocess
import sys

import numpy as np
import pytest
from criticism_helpers import checks_of, criticised, only
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

from bothways.report.answer import trust
from bothways.report.check_wording import failure_sentences
from bothways.results.criticism import SIGNIFICANCE


def noise(rng, rows, *weights):
    return lfilter([1], [1, *-np.array(weights)], rng.normal(size=rows + 100))[100:]


def table(rows, seed, response):
    """The predictors drift, as they do in time. Units have four rows."""
    rng = np.random.default_rng([seed, rows])
    x, index = noise(rng, rows, 0.7), np.arange(rows)
    times = np.cumsum(rng.uniform(0.5, 3, rows))
    return {"x": x, "t": index, "uneven": times, "g": index // 4, "run": index // 10, "y": response(rng, x)}


def levels(rng, x):
    return x + np.repeat(rng.normal(size=len(x) // 4), 4)


PANEL = {"series_by": "g"}
# name: (rows, method, formula, keys, the response given a generator and x)
SOUND = {
    "linear": (20, "ols", "y ~ x + t", {"order_by": "uneven"}, lambda r, x: r.normal(x)),
    "unequal variance": (200, "ols", "y ~ x", {}, lambda r, x: r.normal(x, np.exp(x / 2))),
    "lagged response": (80, "ols", "y ~ lag(y) + t", {}, lambda r, x: noise(r, len(x), 0.5)),
    "needless lag": (80, "ols", "y ~ lag(y)", {}, lambda r, x: r.normal(size=len(x))),
    "lagged panel": (200, "ols", "y ~ lag(y)", {"series_by": "run"}, lambda r, x: noise(r, len(x), 0.5)),
    "AR(1)": (80, "mle", "y ~ x", {"ar": 1}, lambda r, x: x + noise(r, len(x), 0.6)),
    "logistic": (200, "mle", "y ~ x", {"family": "binomial"}, lambda r, x: r.binomial(1, expit(x))),
    "sparse poisson": (200, "mle", "y ~ x", {"family": "poisson"}, lambda r, x: r.poisson(np.exp(x / 2 - 2))),
    "multinomial": (200, "mle", "y ~ x", {"family": "multinomial"}, lambda r, x: r.binomial(2, expit(x / 2))),
    "fixed levels": (120, "ols", "y ~ x + factor(g)", PANEL, lambda r, x: r.normal(levels(r, x))),
    "mixed": (120, "reml", "y ~ x + (1 | g)", PANEL, lambda r, x: r.normal(levels(r, x))),
}
BROKEN = {
    "linear": (100, "ols", "y ~ x", {}, lambda r, x: x + noise(r, len(x), 0.6)),
    "long": (8000, "ols", "y ~ x", {}, lambda r, x: x + noise(r, len(x), -0.2)),
    "AR(2) as AR(1)": (200, "mle", "y ~ x", {"ar": 1}, lambda r, x: x + noise(r, len(x), 0.3, 0.4)),
    "poisson": (
        200,
        "mle",
        "y ~ x",
        {"family": "poisson"},
        lambda r, x: r.poisson(np.exp(2 + noise(r, len(x), 0.8) / 4)),
    ),
    "mixed": (800, "reml", "y ~ x + (1 | g)", PANEL, lambda r, x: levels(r, x) + noise(r, len(x), 0.8)),
}


def failure_count(rows, method, formula, keys, response, replications):
    fits = (
        only(method, formula, table(rows, seed, response), **{"order_by": "t"} | keys) for seed in range(replications)
    )
    checks = [checks_of(fit)["serial_correlation"] for fit in fits]
    assert not any(check.skipped for check in checks)
    return sum(check.failed for check in checks)


@pytest.mark.parametrize("replications", [3, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SOUND)
def test_quiet_on_independent_errors(name, replications):
    count = failure_count(*SOUND[name], replications)
    print(name, f"{count / replications:.1%}")
    assert count <= stats.binom.isf(1e-3, replications, SIGNIFICANCE)


@pytest.mark.parametrize("replications", [2, pytest.param(30, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", BROKEN)
def test_fires_on_dependent_errors(name, replications):
    count = failure_count(*BROKEN[name], replications)
    print(name, f"{count / replications:.0%}")
    assert count >= 0.7 * replications


def test_the_value_is_the_autocorrelation_and_the_advice_mends_it():
    data = table(200, 0, lambda r, x: noise(r, len(x), 0.95))
    residuals = data["y"] - np.polyval(np.polyfit(data["t"], data["y"], 1), data["t"])
    subject = criticised("y ~ t", data, order_by="t", fits={"ols": None})
    expected = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    assert checks_of(subject.fits[0])["serial_correlation"].value == pytest.approx(expected)
    assert "`ar: 1`" in failure_sentences(subject)[0]
    assert "the intervals and p-values above cannot be relied on" in " ".join(trust.checks(subject))
    assert not checks_of(only("mle", "y ~ t", data, order_by="t", ar=1))["serial_correlation"].failed


def test_advice_on_a_bend_waits_for_that_on_serial_correlation():
    data = table(200, 0, lambda r, x: noise(r, len(x), 0.8) + 5 * np.linspace(-1, 1, len(x)) ** 2)
    first, second, *_ = failure_sentences(criticised("y ~ t", data, order_by="t", fits={"ols": None}))
    assert "`ar: 1`" in first
    assert "curvature" in second
    assert "I(t^2)" not in second


@pytest.mark.parametrize(
    ("formula", "keys", "advice"),
    [
        ("y ~ x", {"series_by": "run"}, "`ar: 1` or, if the units share a few scheduled visits"),
        ("y ~ x", {"series_by": "run", "order_by": "uneven"}, "ols: {se: {cluster: run}}"),
        ("y ~ x", {"order_by": "uneven"}, "cluster: stretch"),
        ("y ~ x", {"subset": "t != 50"}, "ar: 1"),
        ("y ~ lag(y)", {"series_by": "run"}, "lag(y, 2)"),
        ("y ~ x", {"ar": 1, "fits": {"mle": None}}, "ar: 2"),
    ],
)
def test_the_advice_suits_the_model(formula, keys, advice):
    data = table(400, 0, lambda r, x: noise(r, len(x), 0.4, 0.5))
    subject = criticised(formula, data, **{"order_by": "t", "fits": {"ols": None}} | keys)
    assert advice in failure_sentences(subject)[0]


def test_two_rows_beside_a_level_of_their_own_cannot_be_tested():
    data = table(80, 0, lambda r, x: r.normal(x)) | {"g": np.arange(80) // 2}
    found = checks_of(only("ols", "y ~ factor(g)", data, order_by="t", series_by="g"))
    assert "too short" in found["serial_correlation"].skipped


def test_the_sentences_need_no_plotting_library():
    code = "import sys, bothways.report.check_wording; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
