"""Simulation-based calibration of each sampler. `make calibrate` runs the long version."""

import numpy as np
import pytest
from scipy import special

from support.calibration import REPLICATIONS, is_calibrated
from support.fitting import fit

SD = 0.8


def gaussian(method, claimed_sd=SD):
    def experiment(rng, seed):
        x, sigma2 = rng.normal(size=8) + 1, 3 / rng.chisquare(6)
        beta = [1, -1] + SD * rng.normal(size=2) * (np.sqrt(sigma2) if method == "conjugate" else 1)
        y = beta[0] + beta[1] * x + np.sqrt(sigma2) * rng.normal(size=8)
        options = {"prior": {"mean": [1, -1], "sd": claimed_sd, "a": 6, "b": 3}, "ess": 100}
        draws = fit("y ~ x", {"x": x, "y": y}, seed=seed, fits={method: options}).fits[method].draws
        return np.r_[beta, np.sqrt(sigma2), sigma2], draws

    return experiment


def glm(family, n, samplers):
    def experiment(rng, seed):
        classes = 3 if family == "multinomial" else 2
        while True:  # choosing data by what is observed leaves the posterior as it is
            x, beta = rng.normal(size=n), SD * rng.normal(size=(classes - 1, 2))
            eta = beta @ [np.ones(n), x]
            chances = special.softmax(np.r_[np.zeros((1, n)), eta], axis=0)
            y = rng.poisson(np.exp(eta[0])) if family == "poisson" else rng.multinomial(1, chances.T).argmax(axis=1)
            if len(set(y)) >= classes:
                break
        options = {"prior": {"sd": SD}, "ess": 100}
        found = fit("y ~ x", {"x": x, "y": y}, family=family, seed=seed, fits={"bayes": options}).fits["bayes"]
        samplers.append(found.sampler.name)
        return beta.ravel(), found.draws

    return experiment


@pytest.mark.parametrize("replications", REPLICATIONS)
@pytest.mark.parametrize("method", ["gibbs", "conjugate"])
def test_gaussian_draws_are_calibrated(method, replications):
    assert is_calibrated(gaussian(method), replications)


@pytest.mark.parametrize("replications", REPLICATIONS)
@pytest.mark.parametrize(("family", "n"), [("binomial", 12), ("poisson", 6), ("multinomial", 15)])
def test_hamiltonian_draws_are_calibrated(family, n, replications, monkeypatch):
    monkeypatch.setattr("bothways.sampling.choose.LEAST_EFFICIENCY", 2.0)
    samplers = []
    assert is_calibrated(glm(family, n, samplers), replications)
    assert set(samplers) == {"Hamiltonian Monte Carlo"}


@pytest.mark.parametrize("replications", REPLICATIONS)
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_independence_draws_are_calibrated(family, replications):
    samplers = []
    assert is_calibrated(glm(family, 200, samplers), replications)
    assert samplers.count("Independence Metropolis") > 0.9 * replications


def test_calibration_notices_a_wrong_prior():
    assert not is_calibrated(gaussian("gibbs", claimed_sd=SD / 3), 60)


@pytest.mark.parametrize(("family", "method"), [("gaussian", "gibbs"), ("binomial", "bayes"), ("poisson", "bayes")])
def test_monte_carlo_errors_match_the_scatter_between_seeds(family, method):
    data = {"x": np.linspace(-1, 1, 24), "y": [0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 0, 1, 1, 1, 1, 0, 1]}
    results = [fit("y ~ x", data, family=family, seed=seed, fits={method: {"ess": 1000}}) for seed in range(25)]
    for summary, error in {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}.items():
        scatter = np.var([result[summary] for result in results], axis=0, ddof=1)
        claimed = np.mean([result[error] ** 2 for result in results], axis=0)
        assert 0.6 < np.sqrt(np.mean(scatter / claimed)) < 1.45, summary
