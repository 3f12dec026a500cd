"""Samplers against numerical integration, written here from the models' definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from support import cars
from support.fitting import fit, notes, rows
from support.oracles import (
    assert_within_monte_carlo_error,
    mixture_summary,
    plane_quadrature,
    stacked,
    weighted_summary,
)


def gibbs_truth(x, y, mean, variance, a, b, new):
    """Given phi, y is normal with beta integrated out. That leaves one integral, over log phi."""
    phi = np.exp(np.linspace(-22, 8, 12001))
    spread, axes = np.linalg.eigh(x @ variance @ x.T)
    total = np.maximum(spread, 0) + 1 / phi[:, None]
    log_weight = a / 2 * np.log(phi) - b / 2 * phi - 0.5 * (np.log(total) + ((y - x @ mean) @ axes) ** 2 / total).sum(1)
    weight = special.softmax(log_weight)
    covariance = np.linalg.inv(np.linalg.inv(variance) + phi[:, None, None] * (x.T @ x))
    centre = np.einsum("gij,gj->gi", covariance, np.linalg.solve(variance, mean) + phi[:, None] * (x.T @ y))

    def linear(row, noise=0.0):
        return mixture_summary(centre @ row, np.sqrt(covariance @ row @ row + noise / phi), weight)

    sigma = [weighted_summary(phi**power, weight) for power in (-0.5, -1)]
    predictions = stacked([linear(new), linear(new, noise=1.0)])
    del predictions["sd"]
    return stacked([*map(linear, np.eye(len(mean))), *sigma]), predictions


@pytest.mark.parametrize(
    ("mean", "variance", "a", "b"),
    [
        ([0, 1], [[1000, 0], [0, 1000]], 1, 1),
        ([10, 0], [[4, -0.3], [-0.3, 0.05]], 0, 0),
        ([0, 0], [[1e6, 0], [0, 1e-4]], 30, 300),
    ],
)
def test_gibbs_on_cars(mean, variance, a, b):
    data, prior = cars(), {"mean": mean, "variance": variance, "a": a, "b": b}
    result = fit("dist ~ speed", data, predict=[{"speed": 20}], fits={"gibbs": {"prior": prior, "ess": 20000}})
    x = np.c_[np.ones(50), data.speed]
    estimates, predictions = gibbs_truth(x, data.dist.to_numpy(), np.array(mean), np.array(variance), a, b, [1, 20])
    assert_within_monte_carlo_error(result, estimates)
    assert_within_monte_carlo_error(result.predictions, predictions)


def test_gibbs_weighs_both_modes_when_the_prior_conflicts_with_the_data():
    y = 17.2 + stats.norm.ppf((np.arange(30) + 0.5) / 30) * 0.25
    result = fit("y ~ 1", {"y": y}, fits={"gibbs": {"prior": {"mean": 0, "sd": 1.1}}})
    estimates, _ = gibbs_truth(np.ones((30, 1)), y, np.zeros(1), np.array([[1.1**2]]), 0, 0, [1])
    assert estimates["lower"][0] < 4 and estimates["upper"][0] > 17  # both modes carry weight
    assert "one mode near each" in notes(result, "gibbs")
    assert_within_monte_carlo_error(result, estimates)


def test_gibbs_with_more_columns_than_rows():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(5, 8)), rng.normal(size=5)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    result = fit("y ~ 0 + .", data, fits={"gibbs": {"prior": {"sd": 1, "a": 8, "b": 4}}})
    assert_within_monte_carlo_error(result, gibbs_truth(x, y, np.zeros(8), np.eye(8), 8, 4, np.ones(8))[0])


LOG_DENSITIES = {
    "binomial": lambda y, eta: y * eta - np.logaddexp(0, eta),
    "poisson": lambda y, eta: y * eta - np.exp(np.minimum(eta, 700)),
}


def rare_level(events, size=10):
    return pd.DataFrame({"x": [0] * 200 + [1] * size, "y": [0, 1] * 100 + [1] * events + [0] * (size - events)})


def glm_truth(data, family, sd, found):
    """`found` only places the grid, which must then cover the posterior."""
    cells = data.value_counts(["x", "y"]).reset_index()

    def log_density(beta):
        eta = beta[0][:, None] + beta[1][:, None] * cells.x.to_numpy()
        return (
            LOG_DENSITIES[family](cells.y.to_numpy(), eta) @ cells["count"].to_numpy() - 0.5 * (beta**2).sum(0) / sd**2
        )

    draws = found.draws.reshape(2, -1)
    return plane_quadrature(log_density, draws.mean(axis=1), np.cov(draws), reach=18)


GLMS = {
    "cars, logistic": (cars().eval("x = speed\ny = (dist > 40) * 1"), "binomial", 10, "Hamiltonian"),
    "cars, Poisson": (cars().eval("x = speed\ny = dist"), "poisson", 1, "Independence"),
    "one event in ten rows": (rare_level(1), "binomial", 10, "Hamiltonian"),
    "one event in ten rows, flat": (rare_level(1), "binomial", np.inf, "Hamiltonian"),
    "no event in ten rows": (rare_level(0), "binomial", 10, "Hamiltonian"),
    "no count in ten rows": (rare_level(0), "poisson", 10, "Hamiltonian"),
    "five events in 400 rows": (rare_level(5, 400), "binomial", 10, "Hamiltonian"),
    "half of 400 rows": (rare_level(200, 400), "binomial", 10, "Independence"),
    "complete separation": (pd.DataFrame({"x": range(-6, 6), "y": [0] * 6 + [1] * 6}), "binomial", 5, "Hamiltonian"),
}


@pytest.mark.parametrize("name", GLMS)
def test_two_parameter_glm(name):
    data, family, sd, sampler = GLMS[name]
    options = {"prior": "flat" if sd == np.inf else {"sd": sd}, "ess": 16000}
    result = fit("y ~ x", data, family=family, predict=[{"x": 0}], fits={"bayes": options})
    found = result.fits["bayes"]
    assert (found.status, found.sampler.name.split()[0]) == ("ok", sampler)
    grid, weights = glm_truth(data, family, sd, found)
    assert_within_monte_carlo_error(rows(result, "bayes"), stacked([weighted_summary(axis, weights) for axis in grid]))
    mean = weighted_summary((np.exp if family == "poisson" else special.expit)(grid[0]), weights)
    del mean["sd"]
    assert_within_monte_carlo_error(result.predictions.query("kind == 'mean'"), mean)


def test_softmax_under_a_flat_prior_is_dirichlet():
    counts = np.array([3, 9, 20])
    data = {"y": np.repeat(["a", "b", "c"], counts)}
    result = fit("y ~ 1", data, family="multinomial", predict=[{}], fits={"bayes": {"prior": "flat", "ess": 16000}})
    odds = stats.betaprime(counts[1:], counts[0])
    expected = {
        "estimate": special.digamma(counts[1:]) - special.digamma(counts[0]),
        "sd": np.sqrt(special.polygamma(1, counts[1:]) + special.polygamma(1, counts[0])),
        "lower": np.log(odds.ppf(0.025)),
        "upper": np.log(odds.ppf(0.975)),
    }
    assert_within_monte_carlo_error(result, expected)
    share = stats.beta(counts, counts.sum() - counts)
    expected = {"estimate": share.mean(), "lower": share.ppf(0.025), "upper": share.ppf(0.975)}
    assert_within_monte_carlo_error(result.predictions.query("kind == 'mean'"), expected)


def test_a_new_count_is_negative_binomial():
    """Exactly so under a flat prior, and nearly so for maximum likelihood with this many events."""
    y = [980, 1010, 1030]
    fits = {"mle": None, "bayes": {"prior": "flat", "ess": 50000}}
    found = fit("y ~ 1", {"y": y}, family="poisson", predict=[{}], fits=fits).predictions.query("kind == 'new'")
    lower, upper = stats.nbinom(sum(y), 3 / 4).ppf([0.025, 0.975])
    assert np.all(np.abs(found.lower - lower) <= 1) and np.all(np.abs(found.upper - upper) <= 1)


@pytest.mark.slow
@pytest.mark.parametrize("family", LOG_DENSITIES)
@pytest.mark.parametrize("events", [1, 2, 3, 5, 7, 9, 12, 16, 24, 40])
def test_the_shortcut_is_right_wherever_it_is_taken(family, events):
    """Levels with more and more events cross the efficiency threshold, where a wrong tail is likeliest."""
    data, options = rare_level(events, 400), {"family": family, "fits": {"bayes": {"prior": {"sd": 10}}}}
    results = [fit("y ~ x", data, seed=seed, **options) for seed in range(40)]
    grid, weights = glm_truth(data, family, 10, results[0].fits["bayes"])
    truth = stacked([weighted_summary(axis, weights) for axis in grid])
    taken = ["Independence" in result.fits["bayes"].sampler.name for result in results]
    if events <= 5:
        assert not any(taken)
    if events >= 12:
        assert all(taken)
    for summary, expected in truth.items():
        values = np.array([result[summary] for result in results])
        assert np.all(np.abs(values.mean(axis=0) - expected) < 4.5 * stats.sem(values)), summary
        assert np.all(np.abs(values - expected) < 0.4 * truth["sd"]), summary
