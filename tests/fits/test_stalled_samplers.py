"""A sampler that is getting nowhere hands over, or stops, after a bounded number of steps."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bothways.families import family_of
from bothways.numerics.driver import run_chains
from bothways.numerics.hmc import HamiltonianKernel
from bothways.numerics.independence import IndependenceKernel, Proposal, UnevenWeightsError, sample_few
from bothways.numerics.target import Ellipsoid
from support import cars
from support.fitting import fit

SPHERE = Ellipsoid(np.zeros(2), np.eye(2))


class Normal:
    def log_density(self, points):
        return -np.sum(points**2, axis=1) / 2

    def gradient(self, points):
        return -points


class Banana:
    """The first coordinate is a standard normal, and the second follows its square closely."""

    def log_density(self, points):
        return -(points[:, 0] ** 2 + ((points[:, 1] - points[:, 0] ** 2) / 0.3) ** 2) / 2


def run(kernel):
    return run_chains(kernel, lambda states: states, 2000, None)


def test_a_mixture_takes_over_where_one_t_cannot_follow():
    chains = sample_few(Banana(), SPHERE, run, np.random.default_rng(1))
    assert not chains.failures and len(chains.kernel.proposal.shapes) > 1
    tails = np.array([0.025, 0.5, 0.975])
    shares = np.mean(chains.reported[0].ravel()[:, None] < stats.norm.ppf(tails), axis=0)
    assert np.all(np.abs(shares - tails) < 4 * np.sqrt(tails * (1 - tails) / 1000))


def test_uneven_weights_end_a_run_at_its_first_stride():
    narrow = Proposal((Ellipsoid(np.zeros(2), np.eye(2) / 5),), 30)
    kernel = IndependenceKernel(Normal(), narrow, np.random.default_rng(1), least_efficiency=0.25)
    with pytest.raises(UnevenWeightsError):
        run(kernel)
    assert kernel.proposed == 0


def test_a_gradient_that_collapses_the_step_gives_way_to_the_exact_one():
    rng = np.random.default_rng(1)
    kernel = HamiltonianKernel(Normal(), lambda _: lambda at: at * np.nan, SPHERE, rng.normal(size=(16, 2)), rng)
    assert kernel.step_size > 0.5 and not run(kernel).failures


def test_a_step_that_stays_collapsed_gets_a_short_run():
    class Broken(Normal):
        def gradient(self, points):
            return points * np.nan

    rng = np.random.default_rng(1)
    chains = run(HamiltonianKernel(Broken(), lambda _: Broken().gradient, SPHERE, rng.normal(size=(16, 2)), rng))
    assert chains.failures and chains.reported.shape == (2, 16, 100)


def test_chains_whose_effective_size_does_not_grow_stop_far_short_of_the_cap():
    class Apart:
        chains, dimension, draws_per_ess, default_cap, stride, divergences = 4, 1, 1.0, 4_000_000, 1000, None
        rng = np.random.default_rng(1)

        def advance(self, steps):
            return self.rng.normal(size=(steps, 4, 1)) + 5 * np.arange(4)[:, None]

    chains = run(Apart())
    assert chains.reported.size == 16 * 2000 and "longer chains did not help" in chains.failures


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_certain_outcome_has_a_finite_gradient_in_single_precision(link):
    y, eta = np.array([[1, 0]], np.float32), np.array([[300, -300]], np.float32)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(family_of("binomial", link).score(y, eta), 0, atol=1e-20)


def test_cloglog_converges_under_separation_and_a_wide_prior():
    data = pd.DataFrame({"e": [0, 1], "y": [120, 12], "n": [1000, 12]})
    fits = {"bayes": {"prior": {"sd": 40}, "ess": 400}}
    found = fit("cbind(y, n - y) ~ e", data, family="binomial", link="cloglog", fits=fits).fits["bayes"]
    assert found.status == "ok" and found.sampler.divergences == 0


def test_a_small_model_draws_more_than_its_target_needs():
    sampler = fit("dist ~ speed", cars(), family="poisson", fits={"bayes": {"ess": 1000}}).fits["bayes"].sampler
    assert (sampler.target, sampler.draws) == (1000, 4000)
