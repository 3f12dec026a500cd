"""Diagnostics of many quantities at once, against ArviZ, which takes them one at a time."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bothways.numerics import diagnostics
from bothways.numerics.pareto import smoothed_weights


def awkward_draws(chains, steps):
    """Antithetic to all but stuck, with ties, heavy tails, counts, and chains that differ in place or in spread."""
    rng = np.random.default_rng([chains, steps])
    noise = rng.normal(size=(10, chains, steps))
    correlated = [lfilter([1], [1, -rho], own) for rho, own in zip((-0.8, 0, 0.5, 0.9, 0.999), noise, strict=False)]
    repeated = noise[5].repeat(3, axis=1)[:, :steps]
    chain = np.arange(chains)[:, None]
    heavy, counts = noise[6] / noise[7], rng.poisson(0.7, (chains, steps))
    return np.array([*correlated, repeated, heavy, counts, noise[8] + chain, noise[9] * (1 + chain)])


@pytest.mark.parametrize(("chains", "steps"), [(2, 4), (4, 9), (3, 26), (64, 31), (1, 500), (4, 4001)])
def test_diagnostics_and_errors_match_arviz(chains, steps):
    draws = awkward_draws(chains, steps)
    found = diagnostics.convergence(draws) | diagnostics.moments(draws) | diagnostics.interval(draws, 0.9)
    with np.errstate(all="ignore"):
        expected = {
            "rhat": array_stats.rhat(draws),
            "ess_bulk": array_stats.ess(draws, method="bulk"),
            "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
            "mcse": array_stats.mcse(draws, method="mean"),
            "lower": np.quantile(draws, 0.05, axis=(1, 2)),
            "upper": np.quantile(draws, 0.95, axis=(1, 2)),
            "mcse_lower": array_stats.mcse(draws, method="quantile", prob=(1 - 0.9) / 2),
            "mcse_upper": array_stats.mcse(draws, method="quantile", prob=(1 + 0.9) / 2),
        }
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, rel=1e-8, nan_ok=True), name
    assert diagnostics.median(draws)["mcse"] == pytest.approx(array_stats.mcse(draws, method="quantile", prob=0.5))
    discrete = diagnostics.interval(draws, 0.5, discrete=True)["upper"]
    assert discrete.tolist() == np.quantile(draws, 0.75, axis=(1, 2), method="inverted_cdf").tolist()


def test_a_constant_or_missing_quantity_leaves_the_others_alone():
    draws = awkward_draws(4, 100)[:3]
    alone = diagnostics.convergence(draws[2:])
    draws[0], draws[1, 2, 3] = 0.1, np.nan
    found = diagnostics.convergence(draws) | diagnostics.moments(draws) | diagnostics.interval(draws, 0.95)
    assert (found["ess_bulk"][0], found["mcse"][0], found["mcse_lower"][0]) == (400, 0, 0)
    assert np.isnan([values[1] for values in found.values()]).all()
    assert {name: found[name][2] for name in alone} == pytest.approx({name: alone[name][0] for name in alone})


def test_no_quantities_give_empty_columns():
    draws = np.empty((0, 4, 100))
    found = diagnostics.convergence(draws) | diagnostics.moments(draws) | diagnostics.interval(draws, 0.95)
    assert [len(values) for values in found.values()] == [0] * 11


@pytest.mark.parametrize("draws", [100, 2000])
def test_smoothed_weights_match_arviz(draws):
    logs = np.random.default_rng(draws).normal(size=(5, draws)) * np.array([[0.01], [0.3], [1], [3], [10]])
    weights, shapes = smoothed_weights(np.exp(logs))
    expected, expected_shapes = array_stats.psislw(-logs, r_eff=1.0)
    assert shapes == pytest.approx(expected_shapes)
    assert np.log(weights / weights.sum(axis=1, keepdims=True)) == pytest.approx(expected)


def test_a_tail_of_ties_is_left_as_it_is():
    weights = np.repeat([[1.0, 2.0]], 100, axis=1)
    smoothed, shapes = smoothed_weights(weights)
    assert np.isnan(shapes).all()
    assert (smoothed == weights).all()
