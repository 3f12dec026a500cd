"""Against densities written out here with SciPy, and integrated on a grid or in closed form."""

import numpy as np
import pandas as pd
import pytest
from criticism_helpers import PROPER, only, within_error
from scipy import stats
from scipy.linalg import toeplitz
from scipy.special import expit, logsumexp, softmax

from bothways.design import observations
from support import cars, fitting

EVIDENCE = "log_marginal_likelihood"
STATED = {"mean": [0, 1], "variance": 1000, "a": 1, "b": 1}


def grid(*axes):
    """Each axis is (low, high, points). Gives the columns, and the log volume of a cell."""
    points = np.meshgrid(*(np.linspace(*axis) for axis in axes))
    return [p.reshape(-1, 1) for p in points], sum(np.log((high - low) / (n - 1)) for low, high, n in axes)


def assert_matches(fit, logs, log_prior):
    """`logs` is (grid point, row). Leaving a row out is integrating again without it."""
    joint = logs.sum(axis=1) + log_prior.ravel()
    assert within_error(fit, EVIDENCE, logsumexp(joint))
    assert fit.statistic_errors[EVIDENCE] < 0.03
    # A Pareto k above 1/2 widens the stated error, which must not widen this test.
    elpd = np.sum(logsumexp(joint) - logsumexp(joint[:, None] - logs, axis=0))
    assert abs(fit.statistics["elpd_loo"] - elpd) <= 4 * min(fit.statistic_errors["elpd_loo"], 0.15)


def sigma_prior(log_sigma, a, b):
    return stats.gamma.logpdf(np.exp(-2 * log_sigma), a / 2, scale=2 / b) + np.log(2) - 2 * log_sigma


def normal_evidence(y, mean, covariances, log_weights):
    """The log integral over a grid of covariances, and the sum of the same with each row left out."""
    precisions = np.linalg.inv(covariances)
    pulls, diagonals = precisions @ (y - mean), np.diagonal(precisions, axis1=1, axis2=2)
    joint = log_weights.ravel() - (np.linalg.slogdet(2 * np.pi * covariances)[1] + pulls @ (y - mean)) / 2
    given_rest = stats.norm.logpdf(pulls / diagonals, 0, diagonals**-0.5)
    return logsumexp(joint), np.sum(logsumexp(joint) - logsumexp(joint[:, None] - given_rest, axis=0))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", ["conjugate", "gibbs"])
def test_cars(method, weighted):
    data = cars().assign(w=lambda d: 10 / d.speed if weighted else 1.0)
    keys = {"weights": {"column": "w", "kind": "precision"}} if weighted else {}
    fit, x = only(method, "dist ~ speed", data, {"prior": STATED}, **keys), np.c_[np.ones(50), data.speed]
    (log_sigma,), cell = grid((1.5, 4, 200))
    variance = np.exp(2 * log_sigma)[:, :, None]
    covariances = variance * np.diag(1 / data.w) + 1000 * x @ x.T * (variance if method == "conjugate" else 1)
    evidence, elpd = normal_evidence(data.dist.to_numpy(), x[:, 1], covariances, sigma_prior(log_sigma, 1, 1) + cell)
    assert fit.statistics[EVIDENCE] == pytest.approx(evidence, abs=1e-6)
    assert EVIDENCE not in fit.statistic_errors
    assert within_error(fit, "elpd_loo", elpd)


@pytest.mark.parametrize("method", ["conjugate", "gibbs"])
def test_more_columns_than_rows(method):
    x = np.random.default_rng(0).normal(size=(4, 7))
    data = pd.DataFrame(x, columns=[*"abcdef", "y"])
    fit, design = only(method, "y ~ .", data, {"prior": PROPER}), np.c_[np.ones(4), x[:, :6]]
    (log_sigma,), cell = grid((-4, 9, 900))
    variance = np.exp(2 * log_sigma)[:, :, None]
    covariances = variance * np.eye(4) + 9 * design @ design.T * (variance if method == "conjugate" else 1)
    evidence, _ = normal_evidence(x[:, 6], 0, covariances, sigma_prior(log_sigma, 3, 2) + cell)
    assert fit.statistics[EVIDENCE] == pytest.approx(evidence, abs=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_counts(family):
    rng = np.random.default_rng(1)
    x, trials = rng.normal(size=25), rng.integers(2, 9, 25)
    y = rng.binomial(trials, expit(x))
    formula = "cbind(y, t - y) ~ x" if family == "binomial" else "y ~ x + offset(log(t))"
    fit = only("bayes", formula, {"x": x, "y": y, "t": trials}, {"prior": {"mean": 0, "sd": 3}}, family=family)
    (a, b), cell = grid((-2.5, 2, 100), (-1.5, 3.5, 100))
    model = stats.binom(trials, expit(a + b * x)) if family == "binomial" else stats.poisson(trials * np.exp(a + b * x))
    assert_matches(fit, model.logpmf(y), stats.norm.logpdf(a, 0, 3) + stats.norm.logpdf(b, 0, 3) + cell)


@pytest.mark.parametrize("family", ["negbinomial", "gamma"])
def test_a_dispersion_parameter(family):
    y = cars().dist.to_numpy()
    fit = only("bayes", "dist ~ 1", cars(), {"prior": {"mean": 0, "sd": 3}}, family=family)
    (a, log_size), cell = grid((3, 4.5, 80), (-1, 3, 80))
    size, mean = np.exp(log_size), np.exp(a)
    logs = stats.nbinom.logpmf(y, size, size / (size + mean))
    logs = stats.gamma.logpdf(y, size, scale=mean / size) if family == "gamma" else logs
    assert_matches(fit, logs, stats.norm.logpdf(a, 0, 3) + stats.norm.logpdf(log_size, 2, 3) + cell)


@pytest.mark.parametrize("method", ["conjugate", "gibbs"])
def test_a_predictor_near_1e14(method):
    """The prior then pins the slope at zero, and leaves a level whose sd is 1e14 times the slope's."""
    far = only(method, "dist ~ I(speed + 1e14)", cars(), {"prior": PROPER})
    level = only(method, "dist ~ 1", cars(), {"prior": PROPER | {"sd": 3e14}})
    assert far.statistics[EVIDENCE] == pytest.approx(level.statistics[EVIDENCE], abs=1e-6)


def test_three_classes():
    y = np.repeat([0, 1, 2], [12, 7, 20])
    data = {"y": np.array([*"abc"])[y]}
    fit = only("bayes", "y ~ 1", data, {"prior": {"mean": 0, "sd": 3}}, family="multinomial")
    (b, c), cell = grid((-4, 3, 80), (-3, 3, 80))
    logs = np.log(softmax(np.c_[0 * b, b, c], axis=1))[:, y]
    assert_matches(fit, logs, stats.norm.logpdf(b, 0, 3) + stats.norm.logpdf(c, 0, 3) + cell)


def test_autoregressive_errors():
    y = np.linalg.cholesky(toeplitz(0.5 ** np.arange(30))) @ np.random.default_rng(2).normal(size=30)
    fit = only("bayes", "y ~ 1", {"y": y}, {"prior": PROPER}, order_by=".row", ar=1)
    (mean, free, log_sigma), cell = grid((-9, 9, 121), (-1.5, 4, 45), (-1.2, 1, 25))
    rho, sigma = np.tanh(free), np.exp(log_sigma)
    logs = np.c_[
        stats.norm.logpdf(y[0], mean, sigma / np.sqrt(1 - rho**2)),
        stats.norm.logpdf(y[1:], mean + rho * (y[:-1] - mean), sigma),
    ]
    log_prior = stats.norm.logpdf(mean, 0, 3) + np.log((1 - rho**2) / 2) + sigma_prior(log_sigma, 3, 2)
    assert_matches(fit, logs, log_prior + cell)


@pytest.mark.parametrize("outlier", [False, True])
def test_a_mixed_model(outlier):
    """Bounded errors keep every Pareto k low. These normal ones have a row with k near 1, where PSIS is biased."""
    rng, group = np.random.default_rng(3), np.repeat(np.arange(6), 4)
    y = rng.normal(size=6)[group] + (rng.normal(size=24) if outlier else rng.uniform(-1.7, 1.7, 24))
    fit = only("bayes", "y ~ 1 + (1 | g)", {"y": y, "g": group}, {"prior": PROPER})
    (log_sd, log_sigma), cell = grid((-9, 3, 70), (-1.5, 1.5, 40))
    sd, sigma = np.exp(log_sd)[:, :, None], np.exp(log_sigma)[:, :, None]
    covariances = 9 + sd**2 * (group[:, None] == group) + sigma**2 * np.eye(24)
    log_prior = stats.expon.logpdf(np.exp(log_sd), scale=y.std(ddof=1)) + log_sd + sigma_prior(log_sigma, 3, 2)
    evidence, elpd = normal_evidence(y, 0, covariances, log_prior + cell)
    assert within_error(fit, "elpd_loo", elpd)
    assert within_error(fit, EVIDENCE, evidence)
    assert (fit.statistic_errors["elpd_loo"] > 0.3) == outlier


def test_a_mixed_model_whose_t_prior_gives_way():
    """The slope's prior is normal given a gamma precision. A normal prior of that scale would hold it near zero."""
    rng, group, x = np.random.default_rng(3), np.repeat(np.arange(6), 6), np.resize(np.linspace(-1, 1, 7), 36)
    y = 3 * x + rng.normal(size=6)[group] + rng.uniform(-1.7, 1.7, 36)
    prior = PROPER | {"sd": 0.1, "df": 3}
    model = ("y ~ 0 + x + (1 | g)", {"y": y, "x": x, "g": group})
    (log_sd, log_sigma, log_precision), cell = grid((-7, 3, 26), (-0.7, 1.5, 20), (-13, 3, 24))
    sd, sigma, precision = (np.exp(v)[:, :, None] for v in (log_sd, log_sigma, log_precision))
    covariances = 0.01 / precision * np.outer(x, x) + sd**2 * (group[:, None] == group) + sigma**2 * np.eye(36)
    log_prior = stats.expon.logpdf(np.exp(log_sd), scale=y.std(ddof=1)) + log_sd + sigma_prior(log_sigma, 3, 2)
    log_prior += stats.gamma.logpdf(np.exp(log_precision), 1.5, scale=1 / 1.5) + log_precision
    assert within_error(
        only("bayes", *model, {"prior": prior}), "elpd_loo", normal_evidence(y, 0, covariances, log_prior + cell)[1]
    )

    pulls = np.linalg.solve(covariances, y)
    weights = softmax(log_prior.ravel() - (np.linalg.slogdet(covariances)[1] + pulls @ y) / 2)
    residuals = fitting.fit(*model, fits={"bayes": {"prior": prior}}).residuals(fit="bayes", kind="response")
    np.testing.assert_allclose(residuals, weights @ (sigma[:, 0] ** 2 * pulls), atol=0.03)


def test_correlated_group_effects():
    """The columns are orthonormal already, so the priors apply to the effects as they are."""
    rng, group, x = np.random.default_rng(5), np.repeat(np.arange(4), 4), np.resize([-1.0, 1.0], 16)
    y = rng.normal(size=4)[group] * (1 + x) + rng.normal(size=16)
    fit = only("bayes", "y ~ 1 + (x | g)", {"y": y, "x": x, "g": group}, {"prior": PROPER})
    (first, second, free, log_sigma), cell = grid((-7, 3, 17), (-7, 3, 17), (-4.2, 4.2, 11), (-1.2, 1.2, 11))
    a, b, rho, sigma = (v[:, :, None] for v in (np.exp(first), np.exp(second), np.tanh(free), np.exp(log_sigma)))
    shared = a**2 + b**2 * np.outer(x, x) + rho * a * b * np.add.outer(x, x)
    log_prior = sum(stats.expon.logpdf(np.exp(v), scale=y.std(ddof=1)) + v for v in (first, second))
    log_prior += np.log((1 - np.tanh(free) ** 2) / 2) + sigma_prior(log_sigma, 3, 2) + cell
    evidence, elpd = normal_evidence(y, 0, 9 + shared * (group[:, None] == group) + sigma**2 * np.eye(16), log_prior)
    assert within_error(fit, "elpd_loo", elpd)
    assert within_error(fit, EVIDENCE, evidence)


def test_a_subsample_estimates_the_whole(monkeypatch):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(3000, 2))
    data = {"x": x[:, 0], "y": x.sum(axis=1), "f": rng.integers(1, 3, 3000)}
    keys = {"weights": {"column": "f", "kind": "frequency"}}
    whole = only("noninformative", "y ~ x", data, **keys)
    monkeypatch.setattr(observations, "MOST_EXAMINED", 500)
    part = only("noninformative", "y ~ x", data, **keys)
    assert (whole.criticism.examined, part.criticism.examined) == (data["f"].sum(), 500)
    assert part.statistic_errors["elpd_loo"] < 1
    assert all(within_error(part, name, whole.statistics[name]) for name in ("elpd_loo", "p_loo", "elpd_loo_se"))
    influence = [fit.criticism.diagnosis.checks[-1] for fit in (whole, part)]
    assert influence[0].about == influence[1].about
    assert influence[0].value == pytest.approx(influence[1].value)


@pytest.mark.parametrize("prior", ["flat", "auto"])
def test_an_improper_prior_has_no_marginal_likelihood(prior):
    fit = only("gibbs", "dist ~ speed", cars(), {"prior": prior})
    assert EVIDENCE not in fit.statistics
    assert "improper" in fit.criticism.no_evidence


@pytest.mark.parametrize("seeds", [8, pytest.param(100, marks=pytest.mark.slow)])
def test_monte_carlo_errors_match_the_spread_over_seeds(seeds):
    fits = [only("bayes", "dist ~ speed", cars(), family="poisson", seed=seed) for seed in range(seeds)]
    low, high = np.sqrt(stats.chi2.ppf([1e-4, 1 - 1e-4], seeds - 1) / (seeds - 1))
    # Beyond k = 0.5 the error is widened on purpose, so only the other runs must not overstate it.
    unwidened = [f for f in fits if f.statistics["pareto_k"] <= 0.5]
    for name in fits[0].statistic_errors:
        spread = np.std([f.statistics[name] for f in fits], ddof=1)
        ratio, plain = (spread / np.mean([f.statistic_errors[name] for f in some]) for some in (fits, unwidened))
        print(f"{name}: spread over stated error {ratio:.2f}, and {plain:.2f} where it is not widened")
        assert ratio < high, name
        assert plain > low or name not in ("elpd_loo", EVIDENCE), name
