"""Simulation-based calibration of the samplers for scale mixtures.

In the quick tests each chain has a data set of its own, so that one run makes all the replications.
"""

import numpy as np
import pytest
from scipy import special

from bothways.numerics.collapsed import CollapsedKernel, FromData
from bothways.numerics.scaled_prior import ScaledPrior
from bothways.numerics.scales import HorseshoeScales, StudentScales
from bothways.numerics.shrinkage import GuidedKernel
from bothways.numerics.target import Ellipsoid
from support.calibration import is_calibrated
from support.fitting import fit

SLOPES = np.arange(1, 4)
PRIORS = {"t": StudentScales(SLOPES, np.full(3, 4.0)), "horseshoe": HorseshoeScales(SLOPES, 0.3, 4.0)}
SIZES = [(150, 60), pytest.param(2000, 400, marks=pytest.mark.slow)]
X = np.c_[np.ones(6), np.random.default_rng(0).normal(size=(6, 3))]


def coefficients(prior, sigma, rng):
    beta = rng.normal(size=(len(sigma), 4))
    if prior == "t":
        beta[:, 1:] = rng.standard_t(4, (len(sigma), 3))
        return beta
    tau = 0.3 * sigma[:, None] * rng.standard_cauchy((len(sigma), 1))
    local, slab = (tau * rng.standard_cauchy((len(sigma), 3))) ** 2, 4 / rng.chisquare(4, (len(sigma), 1))
    beta[:, 1:] *= np.sqrt(slab * local / (slab + local))
    return beta


def ranks_are_uniform(truth, draws):
    """`draws` is (step, chain, parameter). Absolute values show how much is shrunk."""
    truth, draws = (np.concatenate([values, np.abs(values)], axis=-1) for values in (truth, draws))
    return is_calibrated(lambda _, chain: (truth[chain], draws[::3, chain].T), len(truth))


@pytest.mark.parametrize(("chains", "steps"), SIZES)
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("hamiltonian", [False, True])
def test_the_collapsed_kernel_is_calibrated(prior, hamiltonian, chains, steps):
    rng = np.random.default_rng(chains)
    sigma = np.exp(0.5 * rng.normal(size=chains))
    beta = coefficients(prior, sigma, rng)
    y = beta @ X.T + sigma[:, None] * rng.normal(size=(chains, len(X)))
    columns = np.concatenate([np.tile(X, (chains, 1, 1)), y[..., None]], axis=2)

    def from_data(points):
        return FromData(-2 * points[:, 0] - (points[:, 0] / 0.5) ** 2 / 2, columns.mT @ columns)

    def rough_gradient(points, form):
        return -4 * points

    scaled, shape = ScaledPrior(np.eye(4, 5), PRIORS[prior]), Ellipsoid(np.zeros(1), np.eye(1))
    kernel = CollapsedKernel(from_data, scaled, shape, chains, rng, rough_gradient if hamiltonian else None)
    assert ranks_are_uniform(np.c_[beta, np.log(sigma)], kernel.advance(steps)[..., :5])


class Binomials:
    """Five trials in each row."""

    def __init__(self, y):
        self.y = y

    def log_density(self, points):
        return np.sum(self.y * (points @ X.T) - 5 * np.logaddexp(0, points @ X.T), axis=1)

    def gradient(self, points):
        return (np.resize(self.y, (len(points), len(X))) - 5 * special.expit(points @ X.T)) @ X

    def information(self, point):
        chance = special.expit(X @ point)
        return X.T * 5 * chance * (1 - chance) @ X


@pytest.mark.parametrize(("chains", "steps"), SIZES)
@pytest.mark.parametrize("prior", PRIORS)
def test_the_guided_kernel_is_calibrated(prior, chains, steps):
    rng = np.random.default_rng(chains)
    beta = coefficients(prior, np.ones(chains), rng)
    likelihood = Binomials(rng.binomial(5, special.expit(beta @ X.T)))
    starts, level = rng.normal(size=beta.shape), np.eye(4)[:, 1:2]
    kernel = GuidedKernel(
        likelihood, likelihood.gradient, Ellipsoid(np.zeros(4), np.eye(4)), PRIORS[prior], starts, rng, level
    )
    assert ranks_are_uniform(beta, kernel.advance(steps)[..., :4])


@pytest.mark.slow
@pytest.mark.parametrize("dependence", ["groups", "ar"])
def test_dependent_rows_under_a_t_prior_are_calibrated(dependence):
    def experiment(rng, seed):
        x, group = rng.normal(size=16), np.arange(16) % 4
        beta, sigma = 0.5 * rng.standard_t(4, 2), np.sqrt(3 / rng.chisquare(6))
        errors, prior = sigma * rng.normal(size=16), {"df": 4, "sd": 0.5, "a": 6, "b": 3}
        if dependence == "groups":
            own = rng.exponential(0.7)
            errors += own * rng.normal(size=4)[group]
            formula, keys, prior = "y ~ x + (1 | g)", {}, prior | {"group_sd": 0.7}
        else:
            own = rng.uniform(-1, 1)
            errors[0] /= np.sqrt(1 - own**2)
            for time in range(1, 16):
                errors[time] += own * errors[time - 1]
            formula, keys = "y ~ x", {"ar": 1, "order_by": ".row"}
        data = {"x": x, "g": [f"g{code}" for code in group], "y": beta[0] + beta[1] * x + errors}
        found = fit(formula, data, seed=seed, fits={"bayes": {"prior": prior, "ess": 100}}, **keys)
        return np.r_[beta, sigma, sigma**2, own], found.fits["bayes"].draws

    assert is_calibrated(experiment, 200)
