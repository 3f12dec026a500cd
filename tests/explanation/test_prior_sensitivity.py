import numpy as np
import pandas as pd
import pytest
from explanation_oracles import (
    SPEED,
    STATED,
    X,
    gibbs_posterior,
    logistic_grid,
    logistic_posterior,
    tipping_by_grid,
    width,
)
from scipy import stats

from bothways.report.answer import trust
from bothways.report.answer.question import Question
from support import cars
from support.fitting import fit, rows
from support.oracles import ALLOWED_ERRORS


def explain(method, prior, formula="dist ~ speed", data=None, **keys):
    options = {"prior": prior} if prior else None
    result = fit(formula, cars() if data is None else data, checks=True, fits={method: options}, **keys)
    return result, result.fits[method].explanation


def logistic(sds, **keys):
    return explain("bayes", {"sd": sds}, "I(dist > 40) ~ speed", family="binomial", **keys)


def scaled(power):
    return {"mean": [0, 1], "variance": 1000 / power, "a": power, "b": power}


@pytest.mark.parametrize(("power", "name"), [(0.5, "weaker"), (2, "stronger")])
def test_gaussian_power_scaling_is_exact(power, name):
    own, other = (gibbs_posterior([0, 1], [1000 / p] * 2, p, p) for p in (1, power))
    for j, row in enumerate(explain("gibbs", STATED)[1].sensitivities):
        shift = getattr(row, name)
        assert shift.mean == pytest.approx(other[j]["estimate"] - own[j]["estimate"], rel=1e-6)
        assert shift.width == pytest.approx(width(other[j]) - width(own[j]), rel=1e-6)
    result, found = explain("conjugate", STATED)
    own, other = rows(result, "conjugate"), rows(explain("conjugate", scaled(power))[0], "conjugate")
    np.testing.assert_allclose([getattr(row, name).mean for row in found.sensitivities], other.estimate - own.estimate)
    np.testing.assert_allclose([getattr(row, name).width for row in found.sensitivities], width(other) - width(own))


@pytest.mark.parametrize(("sds", "route"), [([30, 3], "reweighted"), ([1, 0.02], "refitted")])
def test_sampled_power_scaling_matches_quadrature_and_refits_when_it_must(sds, route):
    # The grid of the likelihood is too coarse for the tight prior, so that one gets its own.
    grid = logistic_grid() if route == "reweighted" else tight_grid()
    found, own = logistic(sds)[1].sensitivities, logistic_posterior(grid, sds)
    assert [row.weaker.route for row in found] == [route] * 2
    for power, name in ((0.5, "weaker"), (2, "stronger")):
        other = logistic_posterior(grid, np.array(sds) / power**0.5)
        for j, shift in enumerate(getattr(row, name) for row in found):
            assert abs(shift.mean - (other[j]["estimate"] - own[j]["estimate"])) < ALLOWED_ERRORS * shift.mcse
            assert abs(shift.width - (width(other[j]) - width(own[j]))) < ALLOWED_ERRORS * shift.mcse_width
    assert found[1].sensitive == (route == "refitted")


def tight_grid():
    """Near a slope of zero, which falls between two rows of points."""
    intercepts, slopes = np.linspace(-4, 2.5, 261), np.linspace(-0.12, 0.2, 641)[1:] - 0.00025
    points = np.reshape(np.meshgrid(intercepts, slopes), (2, -1))
    points[0] += 0.025 * (np.arange(points.shape[1]) * 0.618 % 1)  # so that intercepts do not tie
    values = (cars().dist > 40).to_numpy() @ X @ points - np.logaddexp(0, X @ points).sum(axis=0)
    return points, np.exp(values - values.max())


def test_at_the_gibbs_tipping_point_the_interval_ends_at_zero():
    (point,) = explain("gibbs", STATED)[1].tipping
    variance = 1 / (1 / 1000 + point.sd**-2)
    assert abs(gibbs_posterior([0, variance / 1000], [1000, variance], 1, 1)[1]["lower"]) < 1e-6


@pytest.mark.parametrize("sign", [1, -1])
def test_the_tipping_point_of_a_t_posterior(sign):
    result, found = explain("noninformative", None, data=cars().assign(dist=sign * cars().dist))
    e, values = rows(result, "noninformative").iloc[1], np.arange(-2, 8, 1e-4) + 5e-5
    weights = stats.t.pdf(values, 48, abs(e.estimate), e.sd * np.sqrt(46 / 48))
    assert found.tipping[0].sd == pytest.approx(tipping_by_grid(values, weights), rel=1e-6)


def test_a_sampled_tipping_point_far_from_the_draws_is_refitted():
    (point,), (points, weights) = logistic([30, 3])[1].tipping, tight_grid()
    truth = tipping_by_grid(points[1], weights * np.exp(-0.5 * np.sum((points.T / [30, 3]) ** 2, axis=1)))
    assert point.route == "refitted"
    assert abs(point.sd - truth) < ALLOWED_ERRORS * point.mcse < truth / 2


def test_a_sampled_tipping_point_near_the_draws_is_reweighted():
    """With a flat prior, a ratio of two Poisson rates is a beta distribution's odds."""
    data = pd.DataFrame({"y": [30, 51], "x": [0, 1]})
    (point,), values = explain("bayes", "flat", "y ~ x", data, family="poisson")[1].tipping, np.arange(-2, 3, 1e-4)
    truth = tipping_by_grid(values, np.exp(51 * values - 81 * np.logaddexp(0, values) + 50))
    assert point.route == "reweighted"
    assert abs(point.sd - truth) < ALLOWED_ERRORS * point.mcse < truth


def test_conflict_is_told_from_a_strong_prior_that_agrees():
    against, agreeing = (explain("gibbs", {"mean": {"speed": m}, "sd": {"speed": 0.3}}) for m in (-1, 4))
    assert "the prior conflicts with the data" in next(trust.priors(Question(against[0]._subject)))
    assert (agreeing[1].sensitivities[1].sensitive, agreeing[1].sensitivities[1].conflict) == (True, False)
    assert not any(row.sensitive or row.conflict for row in explain("gibbs", "auto")[1].sensitivities)


def test_the_prior_predictive_mean_is_the_normal_that_the_prior_implies():
    result, found = explain("gibbs", {"mean": [0, 1], "sd": [2, 0.5]})
    check, sigma = found.predictive.checks[0], rows(result, "gibbs", "auxiliary").estimate["sigma"]
    truth = stats.norm(SPEED.mean(), np.sqrt(4 + (0.5 * SPEED.mean()) ** 2 + sigma**2 / 50))
    assert found.predictive.sigma_fixed and check.observed == pytest.approx(42.98)
    assert abs(check.lower - truth.ppf(0.025)) < ALLOWED_ERRORS * check.mcse_lower
    assert abs(check.upper - truth.ppf(0.975)) < ALLOWED_ERRORS * check.mcse_upper
    assert abs(check.p_value - 2 * truth.sf(42.98)) < ALLOWED_ERRORS * check.mcse


def test_the_conjugate_prior_predictive_mean_is_a_t():
    check = explain("conjugate", {"mean": [0, 1], "sd": [2, 0.5], "a": 6, "b": 24})[1].predictive.checks[0]
    truth = stats.t(6, SPEED.mean(), np.sqrt(24 / 6 * (4 + (0.5 * SPEED.mean()) ** 2 + 1 / 50)))
    assert abs(check.upper - truth.ppf(0.975)) < ALLOWED_ERRORS * check.mcse_upper


@pytest.mark.parametrize(("mean", "surprising"), [(0.0, True), (3.76, False)])
def test_the_prior_predictive_check_fires_on_counts_that_the_prior_rules_out(mean, surprising):
    found = explain("bayes", {"mean": mean, "sd": 0.2}, "dist ~ 1", family="poisson")[1]
    assert found.predictive.checks[0].surprising == surprising


@pytest.mark.slow
def test_false_alarms_are_as_rare_as_stated_when_the_data_come_from_the_prior():
    rng, conflicts, surprises, runs = np.random.default_rng(0), 0, 0, 500
    for seed in range(runs):
        y = X @ rng.normal([0, 1], [5, 0.3]) + np.sqrt(2000 / rng.chisquare(20)) * rng.standard_normal(50)
        options = {"prior": {"mean": [0, 1], "sd": [5, 0.3], "a": 20, "b": 2000}, "ess": 100}
        found = fit("dist ~ speed", cars().assign(dist=y), checks=True, seed=seed, fits={"gibbs": options}).fits[
            "gibbs"
        ]
        conflicts += any(row.conflict for row in found.explanation.sensitivities)
        surprises += any(check.surprising for check in found.explanation.predictive.checks)
    print(f"Of {runs}: {conflicts} conflicts and {surprises} surprises")
    assert max(conflicts, surprises) <= stats.binom.ppf(0.999, runs, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("route", "sds"), [("refitted", [8, 0.5]), ("reweighted", [22, 1.4])])
def test_monte_carlo_errors_of_pulls_and_tipping_points_are_honest(route, sds):
    (points, weights), grid, misses, routes = tight_grid(), logistic_grid(), [], []
    tipping = tipping_by_grid(points[1], weights * np.exp(-0.5 * np.sum((points.T / sds) ** 2, axis=1)))
    pull = logistic_posterior(grid, sds)[1]["estimate"] - logistic_posterior(grid, np.inf)[1]["estimate"]
    for seed in range(100):
        result, found = logistic(sds, seed=seed)
        bayes, name = result.fits["bayes"], "prior_pull(speed)"
        point = found.tipping[0]
        routes.append(found.sensitivities[1].flat.route)
        misses.append(
            [(bayes.statistics[name] - pull) / bayes.statistic_errors[name], (point.sd - tipping) / point.mcse]
        )
    spread = np.sqrt(np.mean(np.square(misses), axis=0))
    print(f"Root mean square error, in stated errors: {spread}; {routes.count(route)} {route}")
    assert routes.count(route) > 50
    assert np.all((spread > 0.75) & (spread < 1.3))


def test_a_slope_dragged_by_a_pinned_intercept_is_sensitive_though_no_power_moves_it():
    slope = explain("gibbs", {"sd": [0.01, 100]})[1].sensitivities[1]
    assert abs(slope.weaker.mean) < 1e-4 and slope.sensitive
    assert slope.flat.mean == pytest.approx(3.932409 - SPEED @ cars().dist / (SPEED @ SPEED), abs=1e-4)
