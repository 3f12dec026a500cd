"""Cox and Weibull posteriors against quadrature, and their calibration."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

from support.calibration import REPLICATIONS, is_calibrated
from support.fitting import fit, rows
from support.oracles import assert_within_monte_carlo_error, plane_quadrature, stacked, weighted_summary


def trial(rng, count, slope=0.7, intercept=0.0, scale=1.0):
    x = rng.normal(size=count)
    times = np.exp(intercept + slope * x) * rng.standard_exponential(count) ** scale
    ends = rng.uniform(0, 4, count)
    return pd.DataFrame({"time": np.minimum(times, ends), "status": (times <= ends).astype(int), "x": x})


def efron_totals(data, eta):
    """For each event, its time and its risk set's total (point,), one moment at a time."""
    risks = np.exp(eta)
    for time in np.unique(data.time[data.status == 1]):
        tied = ((data.time == time) & (data.status == 1)).to_numpy()
        for count in range(tied.sum()):
            yield time, risks[data.time >= time].sum(axis=0) - count / tied.sum() * risks[tied].sum(axis=0)


def log_partial_likelihood(data, eta):
    return eta[data.status == 1].sum(axis=0) - sum(np.log(total) for _, total in efron_totals(data, eta))


@pytest.mark.parametrize("df", [None, 4])
def test_cox_with_ties_and_a_level_without_events(df):
    data = trial(np.random.default_rng(1), 20).assign(time=lambda d: np.ceil(4 * d.time), u=np.arange(20) < 3)
    data = data.assign(u=data.u.astype(int), status=data.status * ~data.u)
    prior = {"mean": 0.3, "sd": 1} | ({"df": df} if df else {})
    result = fit("Surv(time, status) ~ x + u", data, family="cox", fits={"bayes": {"prior": prior, "ess": 2000}})
    density = stats.t(df, 0.3) if df else stats.norm(0.3)
    axes = np.linspace(-4, 3, 141), 0.3 + np.sinh(np.linspace(-5.5, 3, 401))
    grid = np.reshape(np.meshgrid(*axes), (2, -1))
    logs = log_partial_likelihood(data, data[["x", "u"]].to_numpy() @ grid) + density.logpdf(grid).sum(axis=0)
    weights = (np.exp(logs - logs.max()) * np.hypot(1, grid[1] - 0.3)).reshape(401, 141)
    expected = stacked([weighted_summary(axis, weights.sum(axis=along)) for along, axis in enumerate(axes)])
    if df:  # the error of the sd rests on a fourth moment, which this tail lacks
        del expected["sd"]
    assert_within_monte_carlo_error(rows(result, "bayes"), expected)


def test_cox_survival_has_the_moments_of_exponential_jumps():
    """E exp(-k r H) is the product over events of total / (total + k r)."""
    data = trial(np.random.default_rng(2), 30).assign(time=lambda d: np.ceil(4 * d.time))
    keys = {"predict": [{"x": 0.5, "time": 3}], "fits": {"bayes": {"prior": {"sd": 1}}}}
    found = fit("Surv(time, status) ~ x", data, family="cox", **keys).predictions.iloc[0]
    slopes = np.linspace(-4, 3, 141)
    eta = np.outer(data.x, slopes)
    weights = np.exp(log_partial_likelihood(data, eta) - slopes**2 / 2)
    weights /= weights.sum()
    rates = np.array([total for time, total in efron_totals(data, eta) if time <= 3]) / np.exp(0.5 * slopes)
    assert found.estimate == pytest.approx(weights @ np.prod(rates / (rates + 1), axis=0), abs=4 * found.mcse)

    def hazard_below(hazard):
        """By Gil-Pelaez's inversion of the characteristic function."""
        t = np.linspace(1e-6, 100, 401)
        characteristic = np.prod(rates[..., None] / (rates[..., None] - 1j * t), axis=0).T @ weights
        return 0.5 - integrate.trapezoid((characteristic * np.exp(-1j * t * hazard)).imag / t, t) / np.pi

    for end, tail in (("lower", 0.975), ("upper", 0.025)):
        expected = np.exp(-optimize.brentq(lambda at, tail=tail: hazard_below(at) - tail, 0.01, 3, xtol=1e-4))
        assert found[end] == pytest.approx(expected, abs=4 * found[f"mcse_{end}"])


def test_weibull_with_few_events():
    data = trial(np.random.default_rng(3), 14, slope=0, intercept=1.0, scale=0.6)
    keys = {"predict": [{"time": 2}], "fits": {"bayes": {"prior": {"sd": 1}}}}
    result = fit("Surv(time, status) ~ 1", data, family="weibull", **keys)

    def log_density(points):
        weibull = stats.weibull_min(np.exp(-points[1]), scale=np.exp(points[0]))
        times, status = data.time.to_numpy()[:, None], data.status.to_numpy()[:, None]
        with np.errstate(all="ignore"):
            logs = np.where(status, weibull.logpdf(times), weibull.logsf(times)).sum(axis=0)
        return np.nan_to_num(logs, nan=-np.inf) - np.sum(points**2, axis=0) / 2

    (intercept, log_scale), weights = plane_quadrature(log_density, [1, -0.5], 0.16 * np.eye(2), points=301)
    expected = stacked([weighted_summary(values, weights) for values in (intercept, np.exp(log_scale))])
    assert_within_monte_carlo_error(result.query("role in ('coefficient', 'auxiliary')"), expected)
    survival = weighted_summary(stats.weibull_min.sf(2, np.exp(-log_scale), scale=np.exp(intercept)), weights)
    assert_within_monte_carlo_error(result.predictions, {k: [v] for k, v in survival.items() if k != "sd"})


def test_weibull_with_groups_has_the_maximum_of_the_integrated_likelihood():
    rng, group = np.random.default_rng(5), np.arange(120) % 20
    data = trial(rng, 120, intercept=rng.normal(0, 0.7, 20)[group], scale=0.7).assign(g=group)
    result = fit("Surv(time, status) ~ x + (1 | g)", data, family="weibull", fits={"mle": None})
    nodes, (times, status, x) = np.linspace(-7, 7, 141), data[["time", "status", "x"]].to_numpy().T[..., None]

    def deviance(point):
        weibull = stats.weibull_min(np.exp(-point[2]), scale=np.exp(point[0] + point[1] * x + np.exp(point[3]) * nodes))
        logs = np.where(status, weibull.logpdf(times), weibull.logsf(times)).reshape(6, 20, -1).sum(axis=0)
        return -np.log(np.exp(logs) @ stats.norm.pdf(nodes) * 0.1).sum()

    best = optimize.minimize(deviance, [0, 0.7, -0.3, -0.3])
    found = result.query("role in ('coefficient', 'auxiliary')").estimate
    np.testing.assert_allclose(found, np.r_[best.x[:2], np.exp(best.x[2:])], atol=1e-3)
    assert result.fits["mle"].statistics["log_likelihood"] == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("replications", [10, *REPLICATIONS[1:]])
def test_weibull_is_calibrated(replications):
    def experiment(rng, seed):
        while True:  # leaving out data sets by what they hold keeps the ranks uniform
            intercept, slope, log_scale = rng.normal(size=3)
            data = trial(rng, 25, slope, intercept, np.exp(log_scale))
            if data.status.any() and data.time.min() > 1e-90:
                break
        fits = {"bayes": {"prior": {"sd": 1}, "ess": 200}}
        result = fit("Surv(time, status) ~ x", data, family="weibull", fits=fits, seed=seed)
        return np.array([intercept, slope, np.exp(log_scale)]), result.fits["bayes"].draws

    assert is_calibrated(experiment, replications)


@pytest.mark.slow
def test_cox_intervals_cover_the_hazard_ratio_and_survival():
    rng, count, hits = np.random.default_rng(4), 600, []
    for seed in range(count):
        keys = {"predict": [{"x": 0, "time": 1}], "fits": {"mle": None, "bayes": {"ess": 400}}, "seed": seed}
        result = fit("Surv(time, status) ~ x", trial(rng, 80), family="cox", **keys)
        pairs = (result.query("term == 'x'"), -0.7), (result.predictions, np.exp(-1))
        hits.append([((table.lower < truth) & (truth < table.upper)).to_numpy() for table, truth in pairs])
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.95, atol=3.5 * np.sqrt(0.95 * 0.05 / count))
