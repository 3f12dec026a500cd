"""The checks of models with group terms under a curved link."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from criticism_helpers import checks_of, only
from scipy.special import expit, logsumexp
from scipy.stats import kstest, poisson

from bothways.checks.fitted import fitted
from bothways.checks.group_effects import middle_results, with_drawn_effects
from bothways.design.observations import Observations
from bothways.methods import run_fit
from bothways.results.criticism import Check


def study(seed, groups, size, sd=1.0, effects=None):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    effects = rng.normal(size=groups) if effects is None else effects(rng, groups)
    return rng, {"g": g, "x": x}, 0.5 * x + sd * effects[g]


def checked(data, y, family, seed=1):
    return checks_of(only("mle", "y ~ x + (1 | g)", data | {"y": y}, family=family, seed=seed))


def failed(checks):
    return {name for name, check in checks.items() if check.failed}


def test_drawn_effects_follow_their_exact_conditional_distribution():
    rng, data, eta = study(1, 1500, 3, sd=3)
    y = rng.binomial(1, expit(eta))
    found = only("mle", "y ~ x + (1 | g)", data | {"y": y}, family="binomial")
    estimate = found.solution.parameters
    start = replace(estimate, effects=(0 * estimate.effects[0],))
    drawn = with_drawn_effects(fitted(found.solution.model, start), rng).parameters.effects[0][0, :, 0]
    drawn = drawn * found.solution.model.design.store.read("grouping0.to_printed")[0, 0]
    a, b, sd = (e.estimate for e in found.estimates[:3])
    grid = np.linspace(-7, 7, 701) * sd
    chances = expit((2 * y - 1)[:, None] * ((a + b * data["x"])[:, None] + grid))
    density = chances.reshape(1500, 3, -1).prod(axis=1) * np.exp(-((grid / sd) ** 2) / 2)
    ranks = np.sum(density * (grid < drawn[:, None]), axis=1) / density.sum(axis=1)
    assert kstest(ranks, "uniform").pvalue > 0.001


@pytest.mark.parametrize("size", [1, 4])
def test_a_row_is_left_out_as_a_fine_grid_has_it(size):
    rng, data, eta = study(4, 30, size)
    y = rng.poisson(np.exp(eta + 3))
    found = only("bayes", "y ~ x + (1 | g)", data | {"y": y}, {"ess": 400}, family="poisson")
    model, draws = found.solution.model, found.solution.with_effects.thinned(5)
    rows = Observations.examined(model.design)
    grid = np.linspace(-8, 8, 8001)
    shifts = np.abs(draws.factors[0]) * grid
    logs = poisson.logpmf(y[:, None], np.exp(model.eta(draws, rows)[:, 0, :, None] + shifts))
    joint = np.repeat(logs.reshape(len(draws), 30, size, -1).sum(axis=2), size, axis=1) - grid**2 / 2
    expected = logsumexp(joint, axis=2) - logsumexp(joint - logs, axis=2)
    np.testing.assert_allclose(np.hstack(list(fitted(model, draws).held_out(rows))), expected, atol=0.01)


def test_each_fault_is_found():
    rng, data, eta = study(2, 100, 10, sd=0.6)
    assert "overdispersion" in failed(checked(data, rng.poisson(np.exp(eta + 1) * rng.gamma(2, 0.5, 1000)), "poisson"))
    assert "curvature" in failed(checked(data, rng.binomial(1, expit(eta + 0.6 * data["x"] ** 2 - 1)), "binomial"))
    rng, data, eta = study(3, 100, 10, effects=lambda rng, count: rng.choice([-1, 1], count))
    assert failed(checked(data, rng.poisson(np.exp(eta + 1)), "poisson")) == {"group_normality"}


def test_a_check_is_that_of_its_median_draw():
    def draw(calibration, curvature):
        return [Check("calibration", calibration < 0.01, p_value=calibration), Check("curvature", p_value=curvature)]

    found = middle_results([draw(0.002, 0.5), draw(0.24, 0.9), draw(0.05, 0.1)])
    assert [(check.failed, check.p_value) for check in found] == [(False, 0.05), (False, 0.5)]


def test_a_p_value_varies_less_with_the_seed_than_that_of_one_draw():
    """Groups of two binary rows say little of their effects, so one draw's p-value is nearly uniform: sd 0.29."""
    rng, data, eta = study(5, 100, 2)
    y = rng.binomial(1, expit(eta))
    assert np.std([checked(data, y, "binomial", seed)["group_normality"].p_value for seed in range(6)]) < 0.15


TRUE_MODELS = {
    "pairs": ((300, 2, 2.0), "binomial", lambda rng, eta: rng.binomial(1, expit(eta))),
    "visits": ((150, 7, 4.0), "binomial", lambda rng, eta: rng.binomial(1, expit(eta - 2))),
    "sparse": ((100, 4, 1.0), "poisson", lambda rng, eta: rng.poisson(np.exp(eta - 1))),
    "few sites": ((10, 30, 0.7), "poisson", lambda rng, eta: rng.poisson(np.exp(eta + 2))),
    "amounts": ((60, 4, 0.7), "gamma", lambda rng, eta: rng.gamma(3, np.exp(eta) / 3)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUE_MODELS)
def test_true_models_seldom_fail(name, monkeypatch):
    monkeypatch.setattr("criticism_helpers.run_fit", partial(run_fit, frugal=True))
    sizes, family, draw = TRUE_MODELS[name]
    alarms = []
    for seed in range(100):
        rng, data, eta = study(seed, *sizes)
        alarms += failed(checked(data, draw(rng, eta), family, seed))  # each with a draw of its own
    print(name, alarms)
    assert max(map(alarms.count, alarms), default=0) <= 5
