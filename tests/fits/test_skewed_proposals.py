"""A proposal that is moved to a skewed posterior's mean, against the logarithms of gamma variables."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from bothways.numerics.driver import run_chains
from bothways.numerics.independence import sample_near_normal
from bothways.numerics.target import Ellipsoid


@dataclass
class LogGammas:
    shape: float

    def log_density(self, points):
        return np.sum(self.shape * points - np.exp(points), axis=1)

    def gradient(self, points):
        return self.shape - np.exp(points)


@pytest.mark.parametrize(("shape", "kernel"), [(22.0, "Independence Metropolis"), (2.0, "Hamiltonian Monte Carlo")])
def test_mild_skew_keeps_the_quick_kernel_and_its_tails(shape, kernel):
    laplace = Ellipsoid(np.full(4, np.log(shape)), np.eye(4) / np.sqrt(shape))
    chains = sample_near_normal(
        LogGammas(shape), laplace, lambda own: run_chains(own, np.asarray, 8000, None, 4), np.random.default_rng(1), 16
    )
    assert chains.kernel.name == kernel
    shares = np.array([0.005, 0.025, 0.5, 0.975, 0.995])
    found = np.mean(chains.reported.reshape(-1, 1) < stats.loggamma.ppf(shares, shape), axis=0)
    assert np.all(np.abs(found - shares) < 4 * np.sqrt(shares * (1 - shares) / (4 * 4000)))
