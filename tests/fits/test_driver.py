import logging

import numpy as np

from bothways.numerics.driver import run_chains
from support import cars
from support.fitting import fit, notes


class Autoregressive:
    """Chains with a known effective sample size: a share (1 - rho) / (1 + rho) of the draws."""

    name, chains, dimension, warmup, draws_per_ess, default_cap = "test", 4, 1, 0, 1.0, 400_000
    stride, acceptance, divergences = 64, None, None

    def __init__(self, rho, centres=0.0):
        self.rho, self.centres, self.rng = rho, np.reshape(centres, (-1, 1)), np.random.default_rng(1)
        self.state = self.rng.normal(size=(4, 1))

    def advance(self, steps):
        states = []
        for noise in self.rng.normal(size=(steps, 4, 1)):
            self.state = self.rho * self.state + np.sqrt(1 - self.rho**2) * noise
            states.append(self.state + self.centres)
        return np.array(states)


def test_slow_chains_extend_until_the_target_is_met():
    chains = run_chains(Autoregressive(0.9), lambda states: states, 2000, None)
    assert not chains.failures and chains.diagnostics["ess_bulk"][0] >= 2000 and chains.diagnostics["rhat"][0] < 1.01
    assert 0.8 * 19 * 2000 < chains.reported.size < 2 * 19 * 2000


def test_chains_that_disagree_stop_at_the_cap():
    chains = run_chains(Autoregressive(0.0, [0, 0, 0, 1]), lambda states: states, 100, 8000)
    assert chains.reported.size == 8000 and "R-hat" in chains.failures[0]


def test_slow_chains_stop_at_what_is_affordable():
    def run(affordable):
        return run_chains(Autoregressive(0.9), lambda states: states, 2000, None, affordable=affordable)

    assert run(8000).reported.size == 8000 and "unless max_draws asks" in run(8000).failures[-1]
    assert not run(None).failures


def test_many_divergences_are_a_failure():
    kernel = Autoregressive(0.0)
    kernel.divergences = 100
    assert run_chains(kernel, lambda states: states, 1000, None).failures == ("100 transitions diverged",)


def test_a_fit_past_its_cap_says_so():
    result = fit("dist ~ speed", cars(), fits={"gibbs": {"ess": 5000, "max_draws": 2000}})
    assert result.fits["gibbs"].status == "not_converged" and "did not converge in 2,000 draws" in notes(
        result, "gibbs"
    )


def test_adding_a_fit_changes_no_other_but_the_seed_does():
    alone = fit("dist ~ speed", cars(), fits={"gibbs": None})
    together = fit("dist ~ speed", cars(), fits={"first": {"method": "gibbs"}, "gibbs": None})
    assert together.fits["gibbs"] == alone.fits["gibbs"]
    assert together.fits["first"].estimates != alone.fits["gibbs"].estimates
    assert (
        fit("dist ~ speed", cars(), seed=2, fits={"gibbs": None}).fits["gibbs"].estimates
        != alone.fits["gibbs"].estimates
    )


def test_only_long_fits_report_progress(caplog, monkeypatch):
    with caplog.at_level(logging.INFO, "bothways.progress"):
        monkeypatch.setattr("bothways.progress.QUIET_SECONDS", np.inf)
        fit("dist ~ speed", cars(), fits={"gibbs": None})
        assert not caplog.messages
        monkeypatch.setattr("bothways.progress.QUIET_SECONDS", 0)
        fit("dist ~ speed", cars(), fits={"gibbs": None})
    assert "model, gibbs: draw 20,000 of 20,000" in caplog.messages
