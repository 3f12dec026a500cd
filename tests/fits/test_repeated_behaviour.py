"""Errors correlated within units: times, refusals, predictions, residuals and what does not exist."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bothways.design.observations import Observations
from bothways.errors import InputError
from bothways.model.visits import VisitPosterior
from bothways.numerics.optimise import jacobian
from support.fitting import fit, notes, rows
from support.oracles import REFERENCE, assert_within_monte_carlo_error

PANEL = pd.read_csv(REFERENCE / "data" / "panel.csv")
WITHIN = {"series_by": "id", "order_by": "week"}
FREE = {"covariance": "unstructured", **WITHIN}
NAMES = ["start", "early", "middle", "late", "end", "after"]
NAMED = PANEL.assign(week=np.array(NAMES)[PANEL.week - 1])
STRUCTURES = [FREE, {"ar": 2, **WITHIN}]


def reml(data=PANEL, formula="y ~ arm + x", **keys):
    return fit(formula, data, fits={"reml": None}, **keys)


def covariance(result, weeks=6):
    """From the printed parameters."""
    values = rows(result, "reml", "auxiliary")["estimate"]
    if "ar1" not in values:
        upper = np.zeros((weeks, weeks))
        upper[np.triu_indices(weeks, 1)] = values[weeks:]
        return (upper + upper.T + np.eye(weeks)) * np.outer(values[:weeks], values[:weeks])
    responses = [0.0, 1.0]
    for _ in range(500):
        responses.append(values["ar1"] * responses[-1] + values["ar2"] * responses[-2])
    by_lag = values["sigma2"] * np.correlate(responses, responses, "full")[len(responses) - 1 :]
    return by_lag[np.abs(np.subtract.outer(range(weeks), range(weeks)))]


def errors(result):
    beta, data = rows(result, "reml")["estimate"], PANEL.dropna()
    mean = beta["Intercept"] + beta["x"] * data.x + data.arm.map(lambda arm: beta.get(f"arm[{arm}]", 0.0))
    return data.assign(error=data.y - mean)


@pytest.mark.parametrize("keys", STRUCTURES, ids=["free", "ar"])
def test_visits_may_be_numbers_names_or_dates(keys):
    dated = PANEL.assign(week=pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * PANEL.week, "D"))
    expected = reml(**keys)[["estimate", "lower", "upper"]]
    for found in (reml(NAMED, levels={"week": NAMES}, **keys), reml(dated, **keys)):
        assert_allclose(found[expected.columns], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (pd.concat([PANEL, PANEL[:1]]), FREE, "have the same time, .* the same 'id'"),
        (PANEL.assign(week=PANEL.week + PANEL.id / 100), FREE, "different times, past the limit of 20"),
        (PANEL[PANEL.week != 1 + 5 * (PANEL.id % 2)], FREE, "no unit has a row at both '1' and '6'"),
        (PANEL[PANEL.week == 1], FREE, "nothing is repeated"),
        (NAMED, FREE, "list them in time order"),
        (NAMED, FREE | {"levels": {"week": NAMES[1:]}}, "'start', which `levels` does not list"),
        (PANEL, FREE | {"series_by": None}, "`covariance` needs `series_by`"),
        (PANEL, FREE | {"ar": 1}, "`covariance` is not available with `ar`"),
        (PANEL, FREE | {"formula": "y ~ x + (1 | id)"}, "`covariance` is not available with group terms"),
        (PANEL, FREE | {"family": "gamma"}, "`covariance` needs `family: gaussian`"),
        (PANEL, FREE | {"submodels": {"sigma": "~ arm"}}, "without `weights` or `submodels`"),
        (PANEL, FREE | {"weights": {"column": "id", "kind": "frequency"}}, "without `weights`"),
        (PANEL[PANEL.week < 4], WITHIN | {"ar": 3}, "3 periods apart, but there are none. Use `ar: 2`"),
        (PANEL.assign(y=PANEL.y.mask(PANEL.week % 2 == 0)), WITHIN | {"ar": 1}, "rows in consecutive periods"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(data, keys, message):
    with pytest.raises(InputError, match=message):
        reml(data, **keys)


def test_a_visit_that_the_terms_fit_exactly_gives_no_numbers():
    change = PANEL.assign(y=PANEL.y.mask(PANEL.week == 1, 0.0))
    result = fit("y ~ arm * factor(week)", change, **FREE)
    assert result["estimate"].isna().all()
    assert all("every row at the time 1 exactly" in notes(result, label) for label in ("reml", "bayes"))
    assert reml(change, "y ~ arm * factor(week)", subset="week != 1", **FREE).fits["reml"].status == "ok"


def test_a_visit_that_copies_another_gives_no_numbers():
    first = PANEL[PANEL.week == 1]
    result = fit("y ~ factor(week)", pd.concat([PANEL[PANEL.week < 3], first.assign(week=3)]), **FREE)
    assert result["estimate"].isna().all()
    assert all("times out with `subset`" in notes(result, label) for label in ("reml", "bayes"))


@pytest.mark.parametrize("keys", STRUCTURES, ids=["free", "ar"])
def test_residuals_are_normalised_and_simulated_errors_have_the_covariance(keys):
    result = reml(**keys)
    solution, expected = result.fits["reml"].solution, covariance(result)
    model, data = solution.model, errors(result)
    every = Observations(model.design, np.arange(len(data)))
    family, eta = model.given_past(solution.parameters, every)
    normalised = [
        np.linalg.solve(np.linalg.cholesky(expected[np.ix_(own.week - 1, own.week - 1)]), own.error)
        for _, own in data.groupby("id")
    ]
    assert_allclose(stats.norm.ppf(family.cdf(every.y, eta[0], 1.0)), np.concatenate(normalised), atol=1e-7)

    draws = solution.parameters.part(np.zeros(4000, int))
    drawn = model.simulate(draws, np.zeros((4000, 1, len(data))), every, np.random.default_rng(1))
    joint = expected[np.ix_(data.week - 1, data.week - 1)] * np.equal.outer(*[data.id.to_numpy()] * 2)
    assert np.max(np.abs(np.cov(drawn.T) - joint) / np.sqrt(np.outer(*[np.diag(joint)] * 2))) < 0.1


def predictions(result, kind, label="reml"):
    own = [(p.estimate, p.lower, p.upper) for p in result.fits[label].predictions if p.kind == kind]
    return np.array(own, float)


def test_a_forecast_continues_its_own_unit_and_no_other():
    new = pd.DataFrame({"id": [*range(1, 21), 99], "week": 8, "arm": "control", "x": 0.0})
    result = reml(ar=2, predict=new, **WITHIN)
    joint, intercept = covariance(result, 8), rows(result, "reml").loc["Intercept", "estimate"]
    expected = [
        joint[7, own.week - 1] @ np.linalg.solve(joint[np.ix_(own.week - 1, own.week - 1)], own.error)
        for _, own in errors(result).query("id <= 20").groupby("id")
    ]
    assert_allclose(predictions(result, "mean")[:, 0], intercept + np.r_[expected, 0.0], rtol=1e-9)
    assert predictions(reml(ar=2, predict=new.drop(columns="id"), **WITHIN), "mean")[:, 0] == pytest.approx(intercept)


def test_a_new_observation_has_the_sd_of_its_visit():
    new = pd.DataFrame({"week": [1, 3, 9], "arm": "low", "x": 0.0})
    data = PANEL[PANEL.week < 4].assign(y=lambda own: own.y + (own.y - 10 - own.x) * (own.week - 1))
    result = fit("y ~ arm + x", data, predict=new, fits={"reml": None, "bayes": {"ess": 1000}}, **FREE)
    for label in ("reml", "bayes"):
        sds = rows(result, label, "auxiliary").loc[["sigma[1]", "sigma[3]"], "estimate"]
        _, lower, upper = predictions(result, "new", label).T
        assert_allclose((upper - lower)[:2] / 2, 2.04 * sds, rtol=0.08)
        assert np.isnan(upper[2])


def test_the_advice_on_serial_correlation_leads_to_a_model_that_passes():
    def has_failed(method, **keys):
        checks = (
            fit("y ~ arm + x", PANEL, checks=True, fits={method: None}, **keys).fits[method].criticism.diagnosis.checks
        )
        return any(check.failed for check in checks)

    assert has_failed("ols", **WITHIN)
    assert not has_failed("reml", **FREE)


def test_a_t_prior_with_many_degrees_of_freedom_is_the_normal_one():
    fits = {
        name: {"method": "bayes", "prior": {"sd": 0.3} | df, "ess": 400}
        for name, df in (("t", {"df": 1e4}), ("normal", {}))
    }
    result = fit("I(y - 10) ~ x", PANEL.query("week < 3"), fits=fits, **FREE)
    for role in ("coefficient", "auxiliary"):
        assert_within_monte_carlo_error(rows(result, "t", role), rows(result, "normal", role))


def test_the_posterior_s_gradient_is_that_of_its_density():
    result = fit(
        "y ~ arm + x", PANEL.query("week < 4"), fits={"bayes": {"prior": {"a": 3, "b": 2}, "ess": 100}}, **FREE
    )
    posterior = VisitPosterior.of(result.fits["bayes"].solution.model)
    point = posterior.start + np.random.default_rng(1).normal(0, 0.4, 6)
    assert_allclose(posterior.gradient(point[None])[0], jacobian(posterior.log_density, point), rtol=1e-5, atol=1e-5)
