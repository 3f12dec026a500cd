"""The checks that suggest a part for zeros or a formula for the spread, and where their advice leads."""

import re

import numpy as np
import pytest
import yaml
from scipy import special

from bothways.report import check_wording
from support.fitting import fit

MLE = {"fits": {"mle": None}, "checks": True}


def failed(result):
    return {
        check.name: check_wording.plain_advice(result._subject, check)
        for check in check_wording.failures(result._subject)
    }


def suggested(advice, key):
    return [yaml.safe_load(text) for text in re.findall(f"`({key}: .*?)`", advice)]


def assert_recovers(result, truth):
    found = result.query("fit == 'mle'").set_index("term").loc[list(truth)]
    assert (np.abs(found.estimate - list(truth.values())) < 3 * found.sd).all()


def counts(rng, rows, theta=None, zero=0.0, level=1.5):
    x = rng.normal(size=rows)
    rate = np.exp(level + 0.4 * x) * (rng.gamma(theta, 1 / theta, rows) if theta else 1)
    y = rng.poisson(rate) * (rng.random(rows) >= zero)
    return {"data": {"x": x, "y": y}, "keep": {"y": [str(value) for value in set(y)]}}


@pytest.mark.parametrize("family", ["poisson", "negbinomial"])
def test_the_advice_on_excess_zeros_leads_to_the_truth(family):
    data = counts(np.random.default_rng(1), 800, theta=5, zero=0.3)
    inflated, hurdle = suggested(failed(fit("y ~ x", family=family, **data, **MLE))["excess_zeros"], "family")
    result = fit("y ~ x", **inflated, **data, **MLE)
    assert_recovers(result, {"Intercept": 1.5, "x": 0.4, "zero~Intercept": special.logit(0.3), "theta": 5})
    assert not failed(result)
    assert_recovers(fit("y ~ x", **hurdle, **data, **MLE), {"Intercept": 1.5, "x": 0.4, "theta": 5})


@pytest.mark.parametrize("kind", ["zero_inflated", "hurdle"])
def test_an_overdispersed_count_part_suggests_the_negative_binomial_kind(kind):
    data = counts(np.random.default_rng(2), 400, theta=3, zero=0.3)
    advice = failed(fit("y ~ x", family=f"{kind}_poisson", **data, **MLE))["count_dispersion"]
    assert suggested(advice, "family") == [{"family": f"{kind}_negbinomial"}]


def test_the_advice_on_unequal_variance_leads_to_the_truth():
    rng = np.random.default_rng(3)
    x, is_b = rng.normal(size=400), np.arange(400) % 2
    data = {"x": x, "g": np.where(is_b, "b", "a"), "y": 2 * x + np.exp(is_b) * rng.normal(size=400)}
    (keys,) = suggested(
        failed(fit("y ~ x + g", data, fits={"ols": None}, checks=True))["unequal_variance"], "submodels"
    )
    result = fit("y ~ x + g", data, **keys, **MLE)
    assert_recovers(result, {"x": 2, "sigma~Intercept": 0, "sigma~x": 0, "sigma~g[b]": 1})
    assert not failed(result)


@pytest.mark.slow
@pytest.mark.parametrize("level", [-1.0, 0.5, 2.0])
@pytest.mark.parametrize(
    "family, check, shape",
    [
        ("poisson", "excess_zeros", {}),
        ("negbinomial", "excess_zeros", {"theta": 1.5}),
        ("zero_inflated_poisson", "count_dispersion", {"zero": 0.3}),
    ],
)
def test_a_right_model_seldom_fails(family, check, shape, level):
    rng = np.random.default_rng(4)
    results = (fit("y ~ x", family=family, **counts(rng, 200, level=level, **shape), **MLE) for _ in range(100))
    alarms = sum(check in failed(result) for result in results)
    assert alarms <= 4  # 1 is expected, and more than 4 has a chance of 0.003
