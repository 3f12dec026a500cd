"""What makes fits of censored times and of many rows fast must not change their numbers."""

import numpy as np
import pandas as pd
import pytest

import bothways
from bothways.arrays import observed_quantiles
from bothways.families.weibull import Weibull
from bothways.model.approximations import cubic_bound, quick_gradient
from bothways.model.likelihood import Likelihood
from bothways.model.posterior import Normal, Posterior, find_mode
from bothways.numerics.independence import IndependenceKernel, Proposal
from bothways.numerics.optimise import jacobian
from bothways.numerics.target import Ellipsoid, standard_gradient


def weibull_posterior(scale, n=1500):
    """With weights, an offset, a prior, and times far from 1."""
    rng = np.random.default_rng(1)
    z, offset = np.c_[np.ones(n), rng.standard_t(5, n)], rng.normal(0, 0.1, n)
    log_times = z @ [12.0, 0.5] + offset + scale * np.log(rng.standard_exponential(n))
    y = np.array([log_times, rng.random(n) < 0.7])
    likelihood = Likelihood(Weibull(scale), z, y, offset, rng.uniform(0.5, 2, n), 1, np.zeros(2), np.eye(2), 1.0)
    posterior = Posterior(likelihood.freed(), Normal(rng.normal(size=(3, 3)) / 10, rng.normal(size=3)))
    mode = find_mode(posterior, np.array([12.0, 0.5]))
    assert mode.converged
    return posterior, Ellipsoid(mode.point, mode.factor)


@pytest.mark.parametrize("scale", [1e-5, 0.7, 3.0])
def test_the_weibull_cubic_stays_within_its_bound_which_is_not_idle(scale):
    posterior, shape = weibull_posterior(scale)
    points = shape.points(np.random.default_rng(1).normal(size=(900, 3)) * np.repeat([0.3, 1, 5], 300)[:, None])
    values, bounds = cubic_bound(posterior, shape)(points)
    errors = np.abs(values - posterior.log_density(points))
    rounding = 1e-12 / scale
    assert np.all(errors <= bounds + rounding)
    assert np.max(errors / (bounds + rounding)) > 0.002
    assert np.median(bounds[300:600]) < 0.05


def test_the_weibull_cubic_gives_the_exact_chain():
    posterior, shape = weibull_posterior(0.7)
    chains = [
        IndependenceKernel(posterior, Proposal((shape,), 30), np.random.default_rng(1), approximation).advance(400)
        for approximation in (None, cubic_bound(posterior, shape))
    ]
    np.testing.assert_array_equal(*chains)


def test_weibull_derivatives_are_those_of_the_density():
    posterior, shape = weibull_posterior(0.7)
    likelihood, standard = posterior.likelihood, np.array([3.0, -2.0, 4.0])
    point = shape.points(standard)
    slopes = jacobian(posterior.log_density, point, 1e-5)
    np.testing.assert_allclose(posterior.gradient(point[None])[0], slopes, rtol=1e-6)
    np.testing.assert_allclose(standard_gradient(posterior, shape)(standard[None])[0], slopes @ shape.factor, rtol=1e-6)
    single = quick_gradient(posterior, shape)(standard[None])[0]  # in single precision
    np.testing.assert_allclose(single, slopes @ shape.factor, rtol=1e-4)
    np.testing.assert_allclose(likelihood.information(point), -jacobian(likelihood.gradient, point, 1e-5), rtol=1e-6)


@pytest.mark.parametrize(("family", "total"), [("weibull", "log_likelihood"), ("cox", "log_partial_likelihood")])
def test_likelihood_ratios_of_many_rows_are_those_of_separate_fits(family, total):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["strong", "weak", "none"])
    data["time"] = np.ceil(100 * np.exp(data.strong + 0.02 * data.weak) * rng.weibull(1.5, len(data)))
    data["status"] = rng.random(len(data)) < 0.7

    def fitted(terms):
        formula = f"Surv(time, status) ~ {' + '.join(terms)}"
        return bothways.fit(formula, data, family=family, fits={"mle": None}, checks=False).fits["mle"]

    terms = ["strong", "weak", "none"]
    whole = fitted(terms)
    ratios = {row.term: row.sum_sq for row in whole.anova if row.type == 2}
    for term in terms:
        smaller = fitted([other for other in terms if other != term])
        assert ratios[term] == pytest.approx(2 * (whole.statistics[total] - smaller.statistics[total]), abs=1e-8)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 8])
def test_quantiles_under_equal_weights_are_numpys(count):
    values, shares = np.random.default_rng(count).normal(size=count), [0.25, 0.5, 0.75]
    expected = np.quantile(values, shares, method="inverted_cdf")
    np.testing.assert_array_equal(observed_quantiles(values, shares, np.ones(count)), expected)
