"""The cubic bound of families with further parameters, and of Cox's model, against their true densities."""

import numpy as np
import pandas as pd
import pytest

import bothways
from bothways.families.beta import Beta
from bothways.families.pieces import PiecedFamily
from bothways.families.student import Student
from bothways.methods import cox_bayes
from bothways.model.approximations import cubic_bound
from bothways.model.likelihood import Likelihood
from bothways.model.posterior import Normal, Posterior, find_mode
from bothways.numerics.independence import IndependenceKernel, Proposal
from bothways.numerics.optimise import jacobian
from bothways.numerics.target import Ellipsoid
from support.families import EVERY_FAMILY

PIECED = [name for name, family in EVERY_FAMILY.items() if isinstance(family, PiecedFamily) and family.parameters]


def random_posterior(name, seed, n=2000):
    """With random parameters, weights, an offset, a prior, and for odd seeds some rows of great leverage."""
    rng = np.random.default_rng([seed, len(name)])
    family = EVERY_FAMILY[name]
    family = family.given(np.exp(rng.uniform(-0.5, 2, len(family.parameters))))
    z, offset = np.c_[np.ones(n), rng.standard_t(2 if seed % 2 else 20, n)], rng.normal(0, 0.1, n)
    truth = np.array([rng.uniform(-1, 3), 3 / np.abs(z).max()])
    y = family.encode(family.simulate((z @ truth + offset)[None], np.ones(n), rng), 1)
    likelihood = Likelihood(family, z, y, offset, rng.uniform(0.5, 2, n), 1, np.zeros(2), np.eye(2), 1.0).freed()
    d = likelihood.dimension
    posterior = Posterior(likelihood, Normal(rng.normal(size=(d, d)) / 3, rng.normal(size=d)))
    mode = find_mode(posterior, truth)
    assert mode.converged
    return posterior, Ellipsoid(mode.point, mode.factor)


def assert_bounded(posterior, shape):
    steps = np.random.default_rng(0).normal(size=(300, len(shape.centre))) * np.repeat([0.3, 1, 5], 100)[:, None]
    values, bounds = cubic_bound(posterior, shape)(shape.points(steps))
    errors = np.abs(values - posterior.log_density(shape.points(steps)))
    assert np.all(errors <= bounds + 1e-9)
    assert np.max(errors / (bounds + 1e-9)) > 1e-4


def assert_exact_chain(posterior, shape, monkeypatch):
    proposal, counted, log_density = Proposal((shape,), 30), [], Posterior.log_density
    exact = IndependenceKernel(posterior, proposal, np.random.default_rng(1)).advance(250)
    approximation = cubic_bound(posterior, shape)
    monkeypatch.setattr(Posterior, "log_density", lambda self, x: counted.append(len(x)) or log_density(self, x))
    shortened = IndependenceKernel(posterior, proposal, np.random.default_rng(1), approximation).advance(250)
    assert np.array_equal(exact, shortened) and sum(counted) < 1000


@pytest.mark.parametrize("name", PIECED)
@pytest.mark.parametrize("seed", range(8))
def test_the_pieces_stay_within_their_bound_which_is_not_idle(name, seed):
    assert_bounded(*random_posterior(name, seed))


@pytest.mark.parametrize("name", PIECED)
def test_the_pieces_give_the_exact_chain_from_few_exact_densities(name, monkeypatch):
    assert_exact_chain(*random_posterior(name, 1, n=8000), monkeypatch)


@pytest.mark.parametrize(
    ("family", "y"),
    [(Student(*values), 0.0) for values in [(1.0, 1.0), (0.2, 3.0), (2.0, 5.0)]]
    + [(Beta(phi), y) for phi in (0.01, 1.0, 8.0, 500.0) for y in (1e-9, 0.4)],
)
def test_the_envelope_bounds_the_fourth_derivative_along_any_step(family, y):
    eta, y = np.linspace(-20, 20, 401)[None], np.array([[y]])
    third = (family.curvature(y, eta + 1e-6) - family.curvature(y, eta - 1e-6)) / 2e-6
    np.testing.assert_allclose(family.third_derivative(y, eta)[0], third, rtol=1e-6, atol=1e-7)
    fourth = ((family.third_derivative(y, eta + 1e-5) - family.third_derivative(y, eta - 1e-5)) / 2e-5).ravel()
    allowed = family.envelope(y, eta).ravel() * np.exp(np.abs(eta - eta.T))
    assert np.all(np.abs(fourth)[:, None] <= allowed * (1 + 1e-6))


@pytest.mark.parametrize("plain", [True, False])
def test_coxs_cubic_is_bounded_with_ties_strata_weights_and_late_entry(plain, monkeypatch):
    rng, n, seen = np.random.default_rng(1), 3000, []
    data = pd.DataFrame({"x": rng.exponential(size=n), "arm": rng.random(n) < 0.3, "site": rng.integers(0, 3, n)})
    time = 20 * np.exp(0.3 * data.x - data.arm) * rng.exponential(size=n)
    data = data.assign(time=time if plain else np.ceil(time), status=rng.random(n) < 0.7, w=rng.integers(1, 4, n))
    data["entry"] = np.floor(data.time * rng.random(n) / 2)
    formula = "Surv(time, status) ~ x + arm" if plain else "Surv(entry, time, status) ~ x + arm + strata(site)"
    keys = {} if plain else {"weights": {"column": "w", "kind": "frequency"}}
    monkeypatch.setattr(cox_bayes, "cubic_bound", lambda *given: seen.extend(given) or cubic_bound(*given))
    bothways.fit(formula, data, family="cox", fits={"bayes": {"ess": 400}}, checks=False, **keys)
    posterior, shape = seen
    slopes = jacobian(lambda points: np.array(list(map(posterior.likelihood.information, points))), shape.centre)
    np.testing.assert_allclose(posterior.likelihood.third_derivative(shape.centre), slopes, rtol=1e-5, atol=1e-4)
    assert_bounded(posterior, shape)
    assert_exact_chain(posterior, shape, monkeypatch)
