"""The posteriors of errors correlated within units, against quadrature, exact draws and calibration."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from support.calibration import is_calibrated
from support.fitting import fit, rows, statistic
from support.oracles import assert_within_monte_carlo_error, mixture_summary, stacked, weighted_summary

WITHIN = {"series_by": "id", "order_by": "visit"}
FREE = {"covariance": "unstructured", **WITHIN}
PRIOR = {"mean": 0, "sd": 2, "a": 6, "b": 3}


def long(y):
    units, visits = np.indices(y.shape)
    return pd.DataFrame({"id": units.ravel(), "visit": visits.ravel(), "y": y.ravel()})


def log_sd_prior(sd):
    """The density of log sd, when the precision is gamma."""
    return stats.gamma.logpdf(sd**-2.0, PRIOR["a"] / 2, scale=2 / PRIOR["b"]) + np.log(2 / sd**2)


def with_a_common_mean(y, covariances):
    """For each covariance, the log density of the rows with their mean integrated out, and that mean's posterior."""
    precision, score, log_density = PRIOR["sd"] ** -2.0, 0.0, 0.0
    for seen in np.unique(np.isfinite(y), axis=0):
        own = y[(np.isfinite(y) == seen).all(axis=1)][:, seen]
        part = covariances[:, seen][:, :, seen]
        inverse = np.linalg.inv(part)
        precision += len(own) * inverse.sum(axis=(1, 2))
        score += inverse.sum(axis=1) @ own.sum(axis=0)
        log_density -= (len(own) * np.linalg.slogdet(2 * np.pi * part)[1] + np.tensordot(inverse, own.T @ own)) / 2
    return log_density + (score**2 / precision - np.log(precision * PRIOR["sd"] ** 2)) / 2, score / precision, precision


def turned_grid(centre, reach, points):
    """No two points share a coordinate, so that quantiles are smooth. It comes with the log of a cell's volume."""
    axis, step = np.linspace(-1, 1, points, retstep=True)
    turn = stats.special_ortho_group.rvs(len(centre), random_state=1)
    grid = turn @ np.reshape(np.meshgrid(*[axis] * len(centre)), (len(centre), -1))
    return np.c_[centre] + np.c_[reach] * grid, np.log(np.prod(reach) * step ** len(centre))


def assert_matches_quadrature(result, y, covariances, log_prior, terms):
    log_density, mean, precision = with_a_common_mean(y, covariances)
    evidence = logsumexp(log_density + log_prior)
    weights = np.exp(log_density + log_prior - evidence)
    expected = [mixture_summary(mean, precision**-0.5, weights)]
    expected += [weighted_summary(values, weights) for values in terms.values()]
    found = pd.concat([rows(result, "bayes"), rows(result, "bayes", "auxiliary").loc[list(terms)]])
    assert_within_monte_carlo_error(found, stacked(expected))
    errors = result.fits["bayes"].statistic_errors
    assert (
        abs(statistic(result, "bayes", "log_marginal_likelihood") - evidence) < 4.5 * errors["log_marginal_likelihood"]
    )
    return evidence


def test_two_visits_with_drop_out_match_quadrature():
    y = np.random.default_rng(1).multivariate_normal([1, 1], [[0.6, 0.5], [0.5, 1.0]], 24)
    y[:7, 1] = y[-2:, 0] = np.nan
    result = fit("y ~ 1", long(y), checks=True, fits={"bayes": {"prior": PRIOR}}, **FREE)
    (log_first, log_second, z), volume = turned_grid([-0.4, -0.2, 0.6], [0.9, 1.0, 1.7], 41)
    first, second, rho = np.exp(log_first), np.exp(log_second), np.tanh(z)
    covariances = np.array([[first**2, rho * first * second], [rho * first * second, second**2]]).T
    log_prior = log_sd_prior(first) + log_sd_prior(second) + np.log((1 - rho**2) / 2) + volume
    terms = {"sigma[0]": first, "sigma[1]": second, "cor[0,1]": rho}
    evidence = assert_matches_quadrature(result, y, covariances, log_prior, terms)

    # Leaving out a unit exactly is a ratio of marginal likelihoods.
    without = [logsumexp(with_a_common_mean(np.delete(y, unit, 0), covariances)[0] + log_prior) for unit in (0, 9, 23)]
    pointwise = np.array(result.fits["bayes"].criticism.loo.pointwise)
    assert len(pointwise) == len(y)
    assert_allclose(pointwise[[0, 9, 23]], evidence - np.array(without), atol=0.03)


def test_autoregression_with_gaps_matches_quadrature():
    lags = np.abs(np.subtract.outer(range(5), range(5)))
    rng = np.random.default_rng(2)
    y = rng.multivariate_normal(np.ones(5), 0.6**lags, 12)
    y[:, 1:][rng.random((12, 4)) < 0.3] = np.nan
    result = fit("y ~ 1", long(y), checks=True, ar=1, fits={"bayes": {"prior": PRIOR}}, **WITHIN)
    (log_sigma, z), volume = turned_grid([-0.25, 0.6], [0.8, 1.6], 121)
    sigma, phi = np.exp(log_sigma), np.tanh(z)
    covariances = (sigma**2 / (1 - phi**2))[:, None, None] * phi[:, None, None] ** lags
    log_prior = log_sd_prior(sigma) + np.log((1 - phi**2) / 2) + volume
    assert_matches_quadrature(result, y, covariances, log_prior, {"sigma": sigma, "ar1": phi})


def test_five_visits_by_hamiltonian_monte_carlo_match_exact_draws():
    """With a mean for each visit and no gaps, the posterior is an inverse Wishart's times a bounded weight."""
    rng, units, visits = np.random.default_rng(3), 30, 5
    y = rng.multivariate_normal(np.arange(visits), np.eye(visits) + 0.4, units) * [1, 2, 1, 3, 5]
    result = fit("y ~ 0 + factor(visit)", long(y), fits={"bayes": {"prior": "flat", "ess": 1500}}, **FREE)
    assert result.fits["bayes"].sampler.name == "Hamiltonian Monte Carlo"
    draws = stats.invwishart.rvs(units - 1, (units - 1) * np.cov(y.T), size=100_000, random_state=rng)
    sds = np.sqrt(np.diagonal(draws, axis1=1, axis2=2))
    correlations = draws / sds[:, :, None] / sds[:, None]
    weights = (np.linalg.det(correlations) * np.linalg.inv(correlations).diagonal(0, 1, 2).prod(axis=1)) ** -3.0
    means = y.mean(axis=0) + sds * rng.normal(size=sds.shape) / np.sqrt(units)
    values = np.c_[means, sds, correlations[:, *np.triu_indices(visits, 1)]]
    found = pd.concat([rows(result, "bayes"), rows(result, "bayes", "auxiliary")])
    assert_within_monte_carlo_error(found, stacked([weighted_summary(own, weights) for own in values.T]))


@pytest.mark.slow
def test_a_t_prior_with_many_degrees_of_freedom_gives_the_normal_priors_posterior():
    """With five visits the variances take Hamiltonian steps between those of the prior's scales."""
    data = drawn_trial(np.random.default_rng(4), [1, 2], np.eye(5) + 0.4, 25)
    priors = {"normal": PRIOR | {"sd": 0.3}, "t": PRIOR | {"sd": 0.3, "df": 100_000}}
    fits = {label: {"method": "bayes", "prior": prior, "ess": 1000} for label, prior in priors.items()}
    result = fit("y ~ x", data, fits=fits, **FREE)
    assert [own.sampler.name for own in result.fits.values()] == ["Hamiltonian Monte Carlo", "Metropolis within Gibbs"]
    normal, t = (pd.concat([rows(result, label), rows(result, label, "auxiliary")]) for label in priors)
    for column, error in (("estimate", "mcse"), ("lower", "mcse_lower"), ("upper", "mcse_upper")):
        assert np.all(np.abs(normal[column] - t[column]) < 4.5 * np.hypot(normal[error], t[error]))


def drawn_trial(rng, beta, covariance, units):
    """A unit with a high first value misses the last visit, and others miss visits by chance."""
    x = rng.normal(size=(units, len(covariance)))
    y = beta[0] + beta[1] * x + rng.multivariate_normal(np.zeros(len(covariance)), covariance, units)
    absent = rng.random(y.shape) < 0.15
    absent[:, -1] |= y[:, 0] > 1
    absent[:3] = absent[:, 0] = False
    return long(np.where(absent, np.nan, y)).assign(x=x.ravel())


def free(visits):
    def experiment(rng, seed):
        beta, sds = 2 * rng.normal(size=2), np.sqrt(3 / rng.chisquare(6, visits))
        wishart = stats.invwishart.rvs(visits + 1, np.eye(visits), random_state=rng)
        correlations = wishart / np.sqrt(np.outer(np.diag(wishart), np.diag(wishart)))
        data = drawn_trial(rng, beta, correlations * np.outer(sds, sds), 7 * visits)
        found = fit("y ~ x", data, seed=seed, fits={"bayes": {"prior": PRIOR, "ess": 100}}, **FREE)
        return np.r_[beta, sds, correlations[np.triu_indices(visits, 1)]], found.fits["bayes"].draws

    return experiment


def autoregressive(rng, seed):
    beta, sigma, partials = 2 * rng.normal(size=2), np.sqrt(3 / rng.chisquare(6)), rng.uniform(-1, 1, 2)
    phi, correlations = [partials[0] * (1 - partials[1]), partials[1]], [1, partials[0]]
    for _ in range(2):
        correlations.append(phi[0] * correlations[-1] + phi[1] * correlations[-2])
    covariance = np.array(correlations)[np.abs(np.subtract.outer(range(4), range(4)))] / np.prod(1 - partials**2)
    data = drawn_trial(rng, beta, sigma**2 * covariance, 8)
    found = fit("y ~ x", data, ar=2, seed=seed, fits={"bayes": {"prior": PRIOR, "ess": 100}}, **WITHIN)
    return np.r_[beta, sigma, sigma**2, phi], found.fits["bayes"].draws


@pytest.mark.parametrize(
    ("experiment", "replications"),
    [
        (free(2), 25),
        (autoregressive, 25),
        pytest.param(free(3), 500, marks=pytest.mark.slow),
        pytest.param(free(5), 100, marks=pytest.mark.slow),
        pytest.param(autoregressive, 500, marks=pytest.mark.slow),
    ],
    ids=["two visits", "ar", "three visits, long", "five visits, long", "ar, long"],
)
def test_the_sampler_is_calibrated(experiment, replications):
    assert is_calibrated(experiment, replications)
