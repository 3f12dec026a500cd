"""The mixed, autoregressive, lasso and dispersion samplers against grids over dense textbook densities."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

from support import ROOT
from support.fitting import fit, rows
from support.oracles import (
    assert_within_monte_carlo_error,
    mixture_summary,
    plane_quadrature,
    stacked,
    weighted_summary,
)

ESS = {"ess": 16000}


def example(name):
    return pd.read_csv(ROOT / "examples" / f"{name}.csv")


@pytest.fixture(params=["shortcut", "Hamiltonian"])
def kernel(request, monkeypatch):
    if request.param == "Hamiltonian":
        monkeypatch.setattr("bothways.numerics.independence.LEAST_HEAVY_EFFICIENCY", 2.0)
    return {"shortcut": "Independence", "Hamiltonian": "Hamiltonian"}[request.param]


def conditioned(y, covariances, rows_with_y, own_variances, weights):
    """The summary of a normal quantity with these covariances with y, mixed over a grid."""
    gain = np.linalg.solve(covariances, rows_with_y[:, :, None])[:, :, 0]
    return mixture_summary(gain @ y, np.sqrt(own_variances - np.sum(gain * rows_with_y, axis=1)), weights)


def normal_log_density(y, covariances):
    return -0.5 * (np.linalg.slogdet(covariances)[1] + np.linalg.solve(covariances, y) @ y)


def without_sd(summaries):
    return {name: values for name, values in stacked(summaries).items() if name != "sd"}


def test_a_variance_near_zero(kernel):
    data = example("mixed/dyestuff2")
    new = [{"Batch": "C"}, {"Batch": "unseen"}, {}]
    result = fit(
        "Yield ~ 1 + (1 | Batch)", data, predict=new, group_effects=True, fits={"bayes": {"prior": {"sd": 10}} | ESS}
    )
    assert result.fits["bayes"].sampler.name.startswith(kernel)
    y, z = data.Yield.to_numpy(), pd.get_dummies(data.Batch).to_numpy(float)

    def covariance(grid):
        tau2, sigma2 = np.exp(2 * grid)[:, :, None, None]
        return 100 + tau2 * (z @ z.T) + sigma2 * np.eye(30)

    def log_density(grid):
        return normal_log_density(y, covariance(grid)) + grid[0] - np.exp(grid[0]) / y.std(ddof=1)

    grid, weights = plane_quadrature(log_density, [-6, 1.4], np.diag([1, 0.008]), reach=11, points=161, turn=0.1)
    (tau, sigma), total, ones = np.exp(grid), covariance(grid), np.ones((len(weights), 30))
    own = tau[:, None] ** 2 * z[:, 2]

    def summary(with_y, variance):
        return conditioned(y, total, with_y, variance + 0 * tau, weights)

    expected = [
        summary(100 * ones, 100),
        *(weighted_summary(v, weights) for v in (sigma, sigma**2, tau)),
        summary(own, tau**2),
    ]
    terms = ["Intercept", "sigma", "sigma2", "sd(Intercept|Batch)", "Intercept|Batch[C]"]
    assert_within_monte_carlo_error(result.estimates.set_index("term").loc[terms], stacked(expected))
    cases = [(100 + own, tau**2, tau**2), (100 * ones, tau**2, tau**2), (100 * ones, 0, tau**2)]
    expected = [summary(with_y, 100 + v) for with_y, mean, new in cases for v in (mean, new + sigma**2)]
    assert_within_monte_carlo_error(result.predictions, without_sd(expected))


def test_autoregressive_errors_and_forecasts(kernel):
    y = example("time_series/lake_huron").level.to_numpy()[:30] - 580
    options = {"prior": {"sd": 2, "a": 1, "b": 0.5}} | ESS
    result = fit("y ~ 1", {"y": y}, order_by=".row", ar=1, predict=[{}, {}, {}], fits={"bayes": options})
    assert result.fits["bayes"].sampler.name.startswith(kernel)

    def covariance(grid):
        rho, sigma2 = np.tanh(grid[0])[:, None, None], np.exp(2 * grid[1])[:, None, None]
        return 4 + sigma2 * np.cosh(grid[0])[:, None, None] ** 2 * rho ** linalg.toeplitz(np.arange(33))

    def log_density(grid):
        prior = -2 * np.log(np.cosh(grid[0])) - grid[1] - 0.25 * np.exp(-2 * grid[1])
        return normal_log_density(y, covariance(grid)[:, :30, :30]) + prior

    grid, weights = plane_quadrature(log_density, [3, -0.5], np.diag([0.2, 0.01]), reach=10, points=141, turn=0.1)
    total = covariance(grid)
    intercept = conditioned(y, total[:, :30, :30], np.full((len(weights), 30), 4.0), 4.0, weights)
    rest = (weighted_summary(values, weights) for values in (np.exp(grid[1]), np.exp(2 * grid[1]), np.tanh(grid[0])))
    assert_within_monte_carlo_error(result, stacked([intercept, *rest]))
    ahead = [conditioned(y, total[:, :30, :30], total[:, t, :30], total[:, t, t], weights) for t in (30, 31, 32)]
    assert_within_monte_carlo_error(result.predictions.query("kind == 'new'"), without_sd(ahead))


def test_correlated_slopes_against_importance_sampling():
    """Dense normal densities at draws from a wide proposal, with the prior stated on the standardised effects."""
    data = example("mixed/sleepstudy").query("Subject < 335 and Days % 2 == 0")
    result = fit("Reaction ~ Days + (Days | Subject)", data, fits={"bayes": {"prior": "flat"} | ESS})
    days, y = np.arange(0.0, 10, 2), data.Reaction.to_numpy().reshape(-1, 5)
    x, standard = np.c_[np.ones(5), days], np.array([[1, -4 / days.std()], [0, 1 / days.std()]])
    rng, proposal = np.random.default_rng(1), stats.multivariate_t([3.8, 3.3, 3.4], np.diag([0.2, 0.3, 0.03]), df=4)
    logs, rho = np.clip(proposal.rvs(300_000, rng), -3, 8), rng.uniform(-1, 1, 300_000)
    tau, sigma = np.exp(logs[:, :2]), np.exp(logs[:, 2])
    spread = standard @ (tau[:, :, None] * tau[:, None] * np.where(np.eye(2), 1, rho[:, None, None])) @ standard.T
    precision = np.linalg.inv(x @ spread @ x.T + sigma[:, None, None] ** 2 * np.eye(5))
    covariance = np.linalg.inv(len(y) * x.T @ precision @ x)
    beta = np.matvec(covariance, x.T @ precision @ y.sum(axis=0))
    residuals = y - (beta @ x.T)[:, None]
    twice = len(y) * np.linalg.slogdet(precision)[1] + np.linalg.slogdet(covariance)[1]
    twice -= np.einsum("sgi,sij,sgj->s", residuals, precision, residuals)
    weights = special.softmax(twice / 2 + np.sum(np.log(tau) - tau / y.std(ddof=1), axis=1) - proposal.logpdf(logs))
    sds = np.sqrt(np.diagonal(spread, axis1=1, axis2=2))
    expected = [mixture_summary(beta[:, j], np.sqrt(covariance[:, j, j]), weights) for j in (0, 1)]
    expected += [weighted_summary(v, weights) for v in (sigma, sigma**2, *sds.T, spread[:, 0, 1] / sds.prod(axis=1))]
    assert 1 / np.sum(weights**2) > 60_000  # so its own error is at most half of ours
    found = result.query("role != 'group'")
    errors = {name: found[name].to_numpy() / 2 for name in ("mcse", "mcse_sd", "mcse_lower", "mcse_upper")}
    assert_within_monte_carlo_error(found, stacked(expected) | errors)


def test_bayesian_lasso_with_one_slope():
    data = example("penalised/diabetes").head(25)
    result = fit("progression ~ map", data, fits={"bayes_lasso": ESS})
    x, y = data["map"].to_numpy() - data["map"].mean(), data.progression.to_numpy() - data.progression.mean()
    length = np.linalg.norm(x)

    def log_density(grid):
        """The Laplace prior's rate integrates out in closed form."""
        size, sigma = np.abs(grid[0]) * length / np.exp(grid[1]), np.exp(grid[1])
        half = size / (2 * np.sqrt(1.78))
        prior = np.log(np.sqrt(np.pi) * (1 + 2 * half**2) * special.erfcx(half) - 2 * half) - grid[1]
        return prior - 24 * grid[1] - np.sum((y - grid[0][:, None] * x) ** 2, axis=1) / (2 * sigma**2)

    grid, weights = plane_quadrature(log_density, [0, 4], np.diag([0.7, 0.02]))
    expected = stacked([weighted_summary(grid[0], weights), weighted_summary(np.exp(grid[1]), weights)])
    assert_within_monte_carlo_error(result.estimates.set_index("term").loc[["map", "sigma"]], expected)


DENSITIES = {
    "negbinomial": lambda y, mean, theta: stats.nbinom.logpmf(y, theta, theta / (theta + mean)),
    "gamma": lambda y, mean, shape: stats.gamma.logpdf(y, shape, scale=mean / shape),
}


@pytest.mark.parametrize("family", DENSITIES)
@pytest.mark.parametrize("size", [25, 600])
def test_dispersion_families(family, size):
    y = np.resize(example("glm/quine").Days.to_numpy() + 1, size)
    result = fit("y ~ 1", {"y": y}, family=family, predict=[{}], fits={"bayes": {"prior": {"sd": 3}} | ESS})
    values, counts = np.unique(y, return_counts=True)

    def log_density(grid):
        likelihood = DENSITIES[family](values, *np.exp(grid)[:, :, None]) @ counts
        return likelihood + stats.norm.logpdf(grid[0], 0, 3) + stats.norm.logpdf(grid[1], 2, 3)

    grid, weights = plane_quadrature(log_density, [2.9, 0.3], np.diag([1, 2]) / size, points=201)
    expected = [weighted_summary(grid[0], weights), weighted_summary(np.exp(grid[1]), weights)]
    assert_within_monte_carlo_error(result, stacked(expected))
    (mean, shape), new = np.exp(grid), result.predictions.query("kind == 'new'").iloc[0]
    predictive = (
        stats.gamma(shape, scale=mean / shape) if family == "gamma" else stats.nbinom(shape, shape / (shape + mean))
    )
    assert weights @ predictive.cdf(new.upper) == pytest.approx(0.975, abs=0.005)


@pytest.mark.parametrize(("link", "inverse"), [("probit", stats.norm), ("cloglog", stats.gumbel_l)])
def test_binomial_counts_under_other_links(link, inverse):
    data = pd.DataFrame({"x": [-1, 0, 1, 2], "yes": [0, 1, 4, 5], "no": [6, 5, 2, 0]})
    result = fit("cbind(yes, no) ~ x", data, family="binomial", link=link, fits={"bayes": {"prior": {"sd": 3}} | ESS})

    def log_density(beta):
        eta = beta[0][:, None] + beta[1][:, None] * data.x.to_numpy()
        return inverse.logcdf(eta) @ data.yes + inverse.logsf(eta) @ data.no - (beta**2).sum(axis=0) / 18

    grid, weights = plane_quadrature(log_density, [-1.5, 2], np.diag([0.7, 0.7]), points=401)
    assert_within_monte_carlo_error(rows(result, "bayes"), stacked([weighted_summary(axis, weights) for axis in grid]))


def test_errors_of_group_effects_too_many_to_diagnose_cover_the_scatter_between_seeds():
    rng = np.random.default_rng(5)
    group = np.repeat(np.arange(1100), 3)
    data = {"g": group, "y": rng.normal(size=1100)[group] + rng.normal(size=3300)}
    found = [fit("y ~ (1 | g)", data, seed=seed, group_effects=True, fits={"bayes": {"ess": 1000}}) for seed in (1, 2)]
    first, second = (rows(result, "bayes", "group") for result in found)
    assert len(first) == 1100 and first["rhat"].isna().all()
    for value, error in {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}.items():
        z = (first[value] - second[value]) / np.hypot(first[error], second[error])
        # The errors assume the slowest term's effective size, so they may be up to twice too wide, but not too narrow.
        assert 0.5 < np.sqrt(np.mean(z**2)) < 1.1, value
