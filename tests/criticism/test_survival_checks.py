"""The checks of survival models find what they should, and their advice mends it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bothways.report import check_wording
from support.fitting import fit, rows

MLE = {"checks": True, "fits": {"mle": None}}


def censored(times, rng, **columns):
    ends = rng.uniform(0, 2 * np.quantile(times, 0.9), len(times))
    return pd.DataFrame({"time": np.minimum(times, ends), "status": 1 + (times <= ends), **columns})


def checks(result):
    return {check.name: check for check in result.fits["mle"].criticism.diagnosis.checks}


def advised(result, name):
    """The pieces of config that the advice has."""
    return [span.text for span in check_wording.advice(result._subject, checks(result)[name]) if span.style == "code"]


def waning(count=800):
    """Arm b has three times the hazard until time 0.4, and then the same."""
    rng = np.random.default_rng(1)
    arm, x = rng.choice(["a", "b"], count), rng.normal(size=count)
    hazards, early = rng.standard_exponential(count) * np.exp(-0.5 * x), np.where(arm == "b", 3, 1)
    times = np.where(hazards < 0.4 * early, hazards / early, hazards - 0.4 * early + 0.4)
    return censored(times, rng, arm=arm, x=x, start=0)


def test_a_covariate_whose_ratio_wanes_is_mended_by_strata():
    result = fit("Surv(time, status) ~ x + arm", waning(), family="cox", focus="x", **MLE)
    assert checks(result)["proportional_hazards"].failed and checks(result).keys() == {
        "proportional_hazards",
        "collinearity",
    }
    new, old = advised(result, "proportional_hazards")
    assert old == "arm"
    assert not checks(fit(f"Surv(time, status) ~ x + {new}", waning(), family="cox", **MLE))[
        "proportional_hazards"
    ].failed


@pytest.mark.parametrize("response", ["Surv(time, status)", "Surv(start, time, status == 2)"])
def test_a_focus_whose_ratio_wanes_gets_one_for_each_period(response):
    result = fit(f"{response} ~ x + arm", waning(), family="cox", focus="arm", **MLE)
    early, *early_subset, late, late_subset = advised(result, "proportional_hazards")
    for left, subsets, ratio in ((early, early_subset, 3), (late, [late_subset], 1)):
        keys = dict(subset.split(": ") for subset in subsets)
        own = rows(fit(f"{left} ~ x + arm", waning(), family="cox", **keys, **MLE), "mle").loc["arm[b]"]
        assert abs(own.estimate - np.log(ratio)) < 3 * own.sd


def test_a_hazard_that_rises_and_falls_is_not_weibull():
    rng = np.random.default_rng(2)
    x = rng.normal(size=600)
    result = fit("Surv(time, status) ~ x", censored(rng.lognormal(0.3 * x), rng, x=x), family="weibull", **MLE)
    assert checks(result)["weibull_shape"].failed and advised(result, "weibull_shape") == ["family: cox"]


@pytest.mark.parametrize("count", [10, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_shape_test_is_uniform_when_the_model_is_right(count):
    rng, found = np.random.default_rng(count), []
    for _ in range(count):
        x = rng.normal(size=150)
        data = censored(np.exp(0.5 * x) * rng.weibull(1.5, 150), rng, x=x)
        found.append(checks(fit("Surv(time, status) ~ x", data, family="weibull", **MLE))["weibull_shape"].p_value)
    assert stats.kstest(found, "uniform").pvalue > 1e-3
    assert stats.binom.sf(np.sum(np.less(found, 0.01)) - 1, count, 0.01) > 1e-3


def test_a_weibull_offset_is_put_on_the_hazard_scale_for_the_check():
    """The offset is a strong cause of the time, which with the wrong sign would make any ratio wane."""
    rng = np.random.default_rng(3)
    x, known = rng.normal(size=(2, 500))
    data = censored(np.exp(x + known) * rng.weibull(2, 500), rng, x=x, known=known)
    weibull = fit("Surv(time, status) ~ x + offset(known)", data, family="weibull", **MLE)
    data["known"] /= -rows(weibull, "mle", "auxiliary").estimate["scale"]
    cox = fit("Surv(time, status) ~ x + offset(known)", data, family="cox", **MLE)
    assert checks(weibull)["proportional_hazards"].value == pytest.approx(checks(cox)["proportional_hazards"].value)
    assert not checks(weibull)["proportional_hazards"].failed


def test_the_overall_test_of_proportional_hazards_is_not_diluted_by_the_terms():
    rng, data = np.random.default_rng(4), waning(200)
    data[["u", "v"]] = rng.normal(size=(200, 2))
    result = fit("Surv(time, status) ~ x + arm + u + v", data, family="cox", **MLE)
    *terms, overall = (test.p_value for test in result.fits["mle"].criticism.diagnosis.time_tests)
    assert checks(result)["proportional_hazards"].p_value == pytest.approx(min(overall, 4 * min(terms)))
