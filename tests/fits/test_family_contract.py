"""What every family promises, checked against differences, sums and simulation."""

import numpy as np
import pytest
from scipy import integrate

from bothways.families import ExponentialFamily
from bothways.families.support import Amounts, Classes, Counts, Events, Ranks
from support.families import EVERY_FAMILY, predictors_of, with_parameters

pytestmark = pytest.mark.parametrize("name", EVERY_FAMILY)
TRIALS = 7.0


def sample(name, rows, spread=1.0):
    """The family, linear predictors, weights and a response drawn from them."""
    family, rng = with_parameters(name), np.random.default_rng(1)
    eta = rng.normal(size=(predictors_of(name), rows)) * spread
    weights = np.full(rows, TRIALS if isinstance(family.support, Events) else 1.0)
    return family, eta, weights, family.simulate(eta, weights, rng)


def differences(function, eta):
    return np.array(
        [(function(eta + step) - function(eta - step)) / 2e-6 for step in 1e-6 * np.eye(len(eta))[:, :, None]]
    )


def test_it_declares_all_that_is_asked_of_it(name):
    family = EVERY_FAMILY[name]
    assert family.title and isinstance(family.ratio, str) and family.equations("x", False)
    assert family.limit is None or family.limit.family.parameters == family.parameters[:-1]
    _, eta, _, response = sample(name, 50)
    ranges = family.search_ranges(family.encode(response, len(eta)), eta)
    assert len(ranges) == len(family.parameters) and all(0 < low < start < high for low, start, high in ranges)


def test_derivatives_match_differences(name):
    family, eta, _, response = sample(name, 12)
    y = family.encode(response, len(eta))
    close = {"rtol": 1e-6, "atol": 1e-7}
    np.testing.assert_allclose(family.score(y, eta), differences(lambda at: family.log_density(y, at), eta), **close)
    np.testing.assert_allclose(family.curvature(y, eta), -differences(lambda at: family.score(y, at), eta), **close)
    slopes = differences(family.mean, eta)
    np.testing.assert_allclose(family.mean_slopes(eta), slopes.swapaxes(0, 1), **close)
    logs = np.log(family.values)[:, None]
    expected = differences(lambda at: family.given(np.exp(at[:, 0])).log_density(y, eta), logs)
    for found, wanted in zip(family.parameter_scores(y, eta), expected, strict=True):
        np.testing.assert_allclose(found[0], wanted, **close)


def test_the_density_sums_to_the_distribution_function_and_to_one(name):
    family, eta, weights, _ = sample(name, 1, spread=0.5)

    def probability(response):
        return np.exp(family.log_probability(family.encode(np.array([response]), len(eta)), eta, weights))[0]

    match family.support:
        case Amounts(lower, upper):
            middle = family.mean(eta)[0, 0]
            below, above = (integrate.quad(probability, *ends)[0] for ends in ((lower, middle), (middle, upper)))
            assert family.cdf(np.array([middle]), eta, weights)[0] == pytest.approx(below)
            assert below + above == pytest.approx(1)
            return
        case Counts():
            values = np.arange(200.0)
        case Events():
            values = np.arange(TRIALS + 1) / TRIALS
        case Classes():
            values = np.arange(len(eta) + 1.0)
        case Ranks():
            values = np.arange(len(family.categories) + 0.0)
    cumulative = np.cumsum([*map(probability, values)])
    np.testing.assert_allclose([family.cdf(np.array([value]), eta, weights)[0] for value in values], cumulative)
    assert cumulative[-1] == pytest.approx(1) and family.cdf(np.array([-1.0]), eta, weights)[0] == 0


def test_simulation_matches_the_distribution_function_the_mean_and_the_information(name):
    family, point, weights, _ = sample(name, 1, spread=0.5)
    count = 40_000
    eta = np.repeat(point, count, axis=1)
    response = family.simulate(eta, np.repeat(weights, count), np.random.default_rng(2))
    for value in np.quantile(response, [0.025, 0.3, 0.7, 0.975], method="inverted_cdf"):
        share = family.cdf(np.array([value]), point, weights)[0]
        assert np.mean(response <= value) == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / count) + 1e-4)

    def assert_mean(values, expected):
        assert np.all(np.abs(values.mean(axis=-1) - expected[..., 0]) <= 4 * values.std(axis=-1) / count**0.5 + 1e-12)

    outcomes = family.outcomes(response, len(eta) + 1)
    assert_mean(outcomes, family.mean(point))
    assert_mean(family.curvature(family.encode(response, len(eta)), eta), family.information(point))
    if isinstance(family, ExponentialFamily):
        assert_mean((outcomes - family.mean(point)) ** 2 * weights, family.variance(point))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_fast_total_is_the_sum_of_the_log_densities(name, weighted):
    family, eta, _, response = sample(name, 1300)
    y, weights = family.encode(response, len(eta)), np.random.default_rng(1).random(1300)
    eta = eta * [[[0.01]], [[1]], [[30]]]
    expected = family.log_density(y, eta) @ (weights if weighted else np.ones(1300))
    np.testing.assert_allclose(family.total(y, eta, weights if weighted else None), expected, rtol=1e-11)


def test_parameters_may_differ_by_draw_and_by_row(name):
    family, eta, _, response = sample(name, 5)
    y = family.encode(response, len(eta))
    factors = np.random.default_rng(3).uniform(0.5, 2, (2, 1, 1 if isinstance(family.support, Ranks) else 5))
    found = family.given([value * factors for value in family.values]).log_density(y, np.array([eta, eta]))
    factors = np.broadcast_to(factors, (2, 1, 5))  # thresholds have no formula, so they differ only by draw
    for draw, row in np.ndindex(2, 5):
        single = family.given([value * factors[draw, 0, row] for value in family.values])
        assert found[draw, row] == pytest.approx(single.log_density(y, eta)[row])
