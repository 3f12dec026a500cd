"""What makes the samplers fast must not change what they sample."""

import numpy as np
import pytest
from scipy import special

from bothways.families.base import OneParameterFamily
from bothways.model.approximations import cubic_bound, quick_gradient
from bothways.model.likelihood import Likelihood
from bothways.model.posterior import Normal, Posterior, find_mode
from bothways.numerics.independence import IndependenceKernel, Proposal
from bothways.numerics.target import Ellipsoid, standard_gradient
from support.families import EVERY_FAMILY

FAMILIES = {
    name.removeprefix("binomial-").split("-")[0]: family
    for name, family in EVERY_FAMILY.items()
    if isinstance(family, OneParameterFamily)
}


def posterior_and_shape(name, seed, n=400, intercept=0.0):
    """With weights, an offset, a prior, and a predictor whose tails give some rows high leverage."""
    rng, m = np.random.default_rng(seed), 2 if name == "multinomial" else 1
    z, offset = np.c_[np.ones(n), rng.standard_t(3 + seed, n) / 3], rng.normal(intercept, 0.1, n) * (m == 1)
    eta = rng.normal(size=(m, 2)) @ z.T / 2 + offset
    chances = special.softmax(np.r_[np.zeros((1, n)), eta], axis=0).T
    y = rng.poisson(np.exp(eta[0])) if name == "poisson" else rng.multinomial(1, chances).argmax(axis=1)
    likelihood = Likelihood(
        FAMILIES[name],
        z,
        FAMILIES[name].encode(y * 1.0, m),
        offset,
        rng.uniform(0.5, 2, n),
        m,
        np.zeros(2),
        np.eye(2),
        1.0,
    )
    posterior = Posterior(likelihood, Normal(rng.normal(size=(2 * m, 2 * m)), rng.normal(size=2 * m)))
    mode = find_mode(posterior)
    return posterior, Ellipsoid(mode.point, mode.factor)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_third_derivative_is_the_derivative_of_curvature(name):
    family, m = FAMILIES[name], 3 if name == "multinomial" else 1
    eta, y = np.random.default_rng(1).normal(size=(m, 6)) * 2, family.encode(np.arange(6.0) % (m + 1), m)
    steps = 1e-6 * np.eye(m)[:, :, None]
    slopes = [(family.curvature(y, eta + step) - family.curvature(y, eta - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(family.third_derivative(y, eta), slopes, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ["logit", "probit", "cloglog", "poisson"])
@pytest.mark.parametrize("y", [0.0, 0.3, 1.0])
def test_the_envelope_bounds_the_fourth_derivative(name, y):
    family, eta, y = FAMILIES[name], np.linspace(-12, 12, 4801)[None], np.array([[y]])
    fourth = (family.third_derivative(y, eta + 1e-4) - family.third_derivative(y, eta - 1e-4)) / 2e-4
    assert np.all(np.abs(fourth) <= family.envelope(y, eta) * (1 + 1e-6) + 1e-9)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("intercept", [0, -3])
@pytest.mark.parametrize("seed", range(4))
def test_the_cubic_stays_within_its_bound_which_is_not_idle(name, intercept, seed):
    posterior, shape = posterior_and_shape(name, seed, intercept=intercept)
    steps = np.random.default_rng(seed).normal(size=(900, len(shape.centre))) * np.repeat([0.3, 1, 5], 300)[:, None]
    values, error = cubic_bound(posterior, shape)(shape.points(steps))
    errors = np.abs(values - posterior.log_density(shape.points(steps)))
    assert np.all(errors <= error + 1e-10) and np.max(errors / error) > 0.002


@pytest.mark.parametrize("name", FAMILIES)
def test_the_approximation_gives_the_exact_chain_from_few_exact_densities(name, monkeypatch):
    posterior, shape = posterior_and_shape(name, seed=3, n=1000)
    counted, log_density = [], Posterior.log_density
    exact = IndependenceKernel(posterior, Proposal((shape,), 30), np.random.default_rng(1)).advance(2000)
    approximation = cubic_bound(posterior, shape)
    monkeypatch.setattr(Posterior, "log_density", lambda self, x: counted.append(len(x)) or log_density(self, x))
    shortened = IndependenceKernel(posterior, Proposal((shape,), 30), np.random.default_rng(1), approximation).advance(
        2000
    )
    assert np.array_equal(exact, shortened) and 0 < sum(counted) < 4000


def test_steps_taken_at_once_are_those_taken_in_turn():
    posterior, shape = posterior_and_shape("logit", seed=1)
    kernel = IndependenceKernel(
        posterior, Proposal((Ellipsoid(shape.centre, 3 * shape.factor),), 4), np.random.default_rng(1)
    )
    weights, luck = kernel.pilot.log_weights.reshape(-1, 8), np.random.default_rng(2).exponential(size=(249, 8))
    held = [weights[0]]
    for offered, own_luck in zip(weights[1:], luck, strict=True):
        held.append(np.where(offered + own_luck > held[-1], offered, held[-1]))
    assert np.array_equal(weights.ravel()[kernel._decide(kernel.pilot, luck)], held)
    assert 0.05 < np.mean(np.diff(held, axis=0) != 0) < 0.4


@pytest.mark.parametrize(
    ("name", "intercept", "precision"),
    [("logit", 0, np.float32), ("multinomial", 0, np.float32), ("poisson", 0, np.float32), ("poisson", 28, np.float64)],
)
def test_the_gradient_is_the_gradient_in_single_precision_unless_counts_are_huge(name, intercept, precision):
    posterior, shape = posterior_and_shape(name, seed=2, intercept=intercept)
    standard = np.random.default_rng(1).normal(size=(16, len(shape.centre)))
    force = quick_gradient(posterior, shape)(standard)
    assert force.dtype == precision
    np.testing.assert_allclose(force, standard_gradient(posterior, shape)(standard), atol=1e-3)


@pytest.mark.parametrize("scale", [1, 100, 1000])
def test_the_softmax_total_is_right_on_both_sides_of_overflow(scale):
    family, rng = FAMILIES["multinomial"], np.random.default_rng(1)
    classes, eta, weights = rng.integers(0, 4, 200), scale * rng.normal(size=(5, 3, 200)), rng.random(200)
    logs = special.log_softmax(np.pad(eta, ((0, 0), (1, 0), (0, 0))), axis=1)
    expected = logs[:, classes, np.arange(200)] @ weights
    np.testing.assert_allclose(family.total(family.encode(classes, 3), eta, weights), expected, rtol=1e-11)
