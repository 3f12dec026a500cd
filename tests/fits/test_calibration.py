"""Simulation-based calibration of each sampler. `make calibrate` runs the long version."""

import numpy as np
import pytest
from scipy import special

from bothways.numerics.gibbs import LaplaceKernel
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


def fit_as_drawn(x, y, family, seed, options):
    """A drawn count of 99 is data, however far it lies from the others, and so is one that happens to be their sum."""
    kept = {"keep": {"y": [str(value) for value in y]}, "keep_rows": list(range(1, len(y) + 1))}
    return fit("y ~ x", {"x": x, "y": y}, family=family, seed=seed, fits={"bayes": options}, **kept).fits["bayes"]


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
        found = fit_as_drawn(x, y, family, seed, options)
        samplers.append(found.sampler.name)
        return beta.ravel(), found.draws

    return experiment


@pytest.mark.parametrize("replications", REPLICATIONS)
@pytest.mark.parametrize("method", ["gibbs", "conjugate"])
def test_gaussian_draws_are_calibrated(method, replications):
    assert is_calibrated(gaussian(method), replications)


@pytest.mark.parametrize("replications", REPLICATIONS)
@pytest.mark.parametrize(
    ("family", "n"), [("binomial", 12), ("poisson", 6), pytest.param("multinomial", 15, marks=pytest.mark.slow)]
)
def test_hamiltonian_draws_are_calibrated(family, n, replications, monkeypatch):
    monkeypatch.setattr("bothways.numerics.independence.LEAST_EFFICIENCY", 2.0)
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


NOISE_PRIOR = {"sd": SD, "a": 6, "b": 3}


def mixed(p):
    """Crossed groups, one with p correlated effects. Their columns are standardised already."""
    z = np.tile(np.linalg.qr(np.vander(np.arange(4.0), 3, increasing=True))[0] * [-2, 2, 2], (6, 1))
    formula, g, above = (
        f"y ~ u + ({' + '.join('uv'[: p - 1])} | g) + (1 | h)",
        np.repeat(range(6), 4),
        np.triu_indices(p, 1),
    )

    def experiment(rng, seed):
        beta, sigma, tau = SD * rng.normal(size=2), np.sqrt(3 / rng.chisquare(6)), rng.exponential(size=p + 1)
        correlation, h = -np.eye(p), rng.permutation(24) % 3
        while np.linalg.eigvalsh(correlation)[0] < 0:  # LKJ(1) is uniform over correlation matrices
            upper = np.triu(rng.uniform(-1, 1, (p, p)), 1)
            correlation = np.eye(p) + upper + upper.T
        effects = rng.normal(size=(6, p)) @ np.linalg.cholesky(correlation).T * tau[:p]
        y = z[:, :2] @ beta + np.sum(z[:, :p] * effects[g], axis=1) + tau[p] * rng.normal(size=3)[h]
        data = {"y": y + sigma * rng.normal(size=24), "u": z[:, 1], "v": z[:, 2], "g": g, "h": h}
        found = fit(formula, data, seed=seed, fits={"bayes": {"prior": NOISE_PRIOR, "ess": 100}})
        return np.r_[beta, sigma, sigma**2, tau[:p], correlation[above], tau[p]], found.fits["bayes"].draws

    return experiment


def autoregressive(rng, seed):
    beta, sigma, partial = SD * rng.normal(size=2), np.sqrt(3 / rng.chisquare(6)), rng.uniform(-1, 1, 2)
    phi, x = [partial[0] * (1 - partial[1]), partial[1]], rng.normal(size=20)
    errors = [rng.normal() / np.sqrt(np.prod(1 - partial**2))]
    errors.append(partial[0] * errors[0] + rng.normal() / np.sqrt(1 - partial[1] ** 2))
    for _ in range(18):
        errors.append(phi[0] * errors[-1] + phi[1] * errors[-2] + rng.normal())
    data = {"x": x, "y": beta[0] + beta[1] * x + sigma * np.array(errors)}
    found = fit("y ~ x", data, order_by=".row", ar=2, seed=seed, fits={"bayes": {"prior": NOISE_PRIOR, "ess": 100}})
    return np.r_[beta, sigma, sigma**2, phi], found.fits["bayes"].draws


def dispersed(family):
    def experiment(rng, seed):
        while True:
            x, beta, size = rng.normal(size=15), [2, 0] + SD * rng.normal(size=2), np.exp(rng.normal(2, 3))
            y = rng.gamma(size, np.exp(beta[0] + beta[1] * x) / size)
            y = rng.poisson(y) if family == "negbinomial" else y
            if len(set(y)) > 1 and (family == "negbinomial" or y.min() > 1e-90):
                break
        options = {"prior": {"mean": [2, 0], "sd": SD}, "ess": 100}
        return np.r_[beta, size], fit_as_drawn(x, y, family, seed, options).draws

    return experiment


def bayesian_lasso(rng, seed):
    """On the kernel, with a proper prior on sigma, and more columns than rows."""
    x, sigma, penalty = rng.normal(size=(4, 5)), np.sqrt(3 / rng.chisquare(6)), np.sqrt(rng.exponential(1 / 1.78))
    beta = rng.laplace(0, sigma / penalty, 5)
    y = x @ beta + sigma * rng.normal(size=4)
    kernel = LaplaceKernel(x, y, 3, 4 + 6, (1, 1.78), np.random.default_rng(seed))
    return np.r_[beta, sigma, penalty], kernel.advance(100).T


EXPERIMENTS = {"autoregressive": autoregressive, "bayes_lasso": bayesian_lasso}
EXPERIMENTS |= {family: dispersed(family) for family in ("negbinomial", "gamma")}


@pytest.mark.parametrize("replications", [30, pytest.param(500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_further_samplers_are_calibrated(name, replications):
    assert is_calibrated(EXPERIMENTS[name], replications)


@pytest.mark.parametrize(
    ("p", "replications"), [(2, 15), *(pytest.param(*case, marks=pytest.mark.slow) for case in [(2, 300), (3, 100)])]
)
def test_mixed_draws_are_calibrated(p, replications, monkeypatch):
    # The prior must not depend on the simulated data.
    monkeypatch.setattr("bothways.model.priors.auxiliary.response_sd", lambda *_: 1.0)
    assert is_calibrated(mixed(p), replications)
