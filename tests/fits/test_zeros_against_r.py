"""Zero-inflated and hurdle counts against pscl, glmmTMB and marginaleffects."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

from support import ROOT
from support.fitting import fit, statistic
from support.oracles import REFERENCE, assert_columns, frozen

CATCH = pd.read_csv(REFERENCE / "data" / "catch.csv")
PSCL = frozen("zeros")
GLMMTMB = frozen("zeros_effects")
FULL = {"submodels": {"zero": "~ wind + gear"}, "weights": {"column": "boats", "kind": "frequency"}}


def by_term(result, label="mle"):
    return result[result["fit"] == label].set_index("term")


@pytest.mark.parametrize("name", PSCL)
def test_estimates_match_pscl(name):
    kind, counts, size = name.split()
    formula = "fish ~ depth + gear" if size == "plain" else "fish ~ depth + gear + offset(log(hours))"
    result = fit(formula, CATCH, family=f"{kind}_{counts}", fits={"mle": None}, **({} if size == "plain" else FULL))
    case, found = PSCL[name], by_term(result)
    expected = dict(case["coefficients"])
    terms = expected.pop("term")
    del expected["p_value"]
    for column, values in expected.items():
        assert list(found.loc[terms, column]) == pytest.approx(values, abs=1e-5), column
    if case["theta"]:
        assert found.loc["theta", "estimate"] == pytest.approx(case["theta"], rel=1e-5)
    for figure in ("log_likelihood", "aic"):
        assert statistic(result, "mle", figure) == pytest.approx(case[figure], abs=1e-6)


@pytest.mark.parametrize("kind", ["zero_inflated", "hurdle"])
def test_robust_errors_match_sandwich(kind):
    case = PSCL[f"{kind} poisson plain"]
    result = fit("fish ~ depth + gear", CATCH, family=f"{kind}_poisson", fits={"mle": {"se": {"cluster": "wind"}}})
    assert_columns(by_term(result).loc[case["coefficients"]["term"]], {"sd": case["clustered"]}, 1e-5)


@pytest.mark.parametrize("name", [name for name in PSCL if name.endswith("plain")])
def test_fitted_means_and_residuals_match_pscl(name):
    family = "_".join(name.split()[:2])
    result = fit("fish ~ depth + gear", CATCH, family=family, fits={"mle": None})
    assert list(result.fitted()[:5]) == pytest.approx(PSCL[name]["fitted"], rel=1e-5)
    assert list(result.residuals(kind="pearson")[:5]) == pytest.approx(PSCL[name]["pearson"], rel=1e-5)


@pytest.mark.parametrize("family", GLMMTMB)
def test_effects_on_the_overall_mean_match_marginaleffects(family):
    """Gear is in both parts, depth in the count part alone, and wind in the zero part alone."""
    keys = {"family": family, "submodels": FULL["submodels"], "fits": {"mle": None}, "checks": True}
    found, case = by_term(fit("fish ~ depth + gear", CATCH, **keys)), GLMMTMB[family]
    levels = ["gear: net vs line", "gear: trap vs line"]
    for key, terms in {
        "gear": [f"effect({level})" for level in levels],
        "gear_ratio": [f"mean_ratio({level})" for level in levels],
        "depth": ["effect(depth)"],
        "wind": ["effect(wind)"],
    }.items():
        for column, values in case[key].items():
            assert list(found.loc[terms, column]) == pytest.approx(values, abs=1e-3), (key, column)
    for column in ("estimate", "lower", "upper"):
        assert found.loc["zero_odds_ratio(wind)", column] == pytest.approx(np.exp(found.loc["zero~wind", column]))
    is_count_ratio = found.estimate["mean_ratio(depth)"] == pytest.approx(found.estimate["rate_ratio(depth)"])
    assert is_count_ratio == family.startswith("zero_inflated")


@pytest.mark.parametrize("family", ["zero_inflated_negbinomial", "hurdle_negbinomial"])
def test_group_terms_match_a_dense_integral(family):
    """glmmTMB is no judge of quadrature: Laplace's approximation is up to a tenth of a standard error off."""
    data = pd.read_csv(ROOT / "examples" / "counts" / "salamanders.csv")
    keys = {"family": family, "submodels": {"zero": "~ mined"}, "fits": {"mle": None}}
    result = fit("count ~ mined + (1 | site)", data, **keys)
    terms = ["Intercept", "mined[yes]", "zero~Intercept", "zero~mined[yes]", "theta", "sd(Intercept|site)"]
    found = by_term(result).loc[terms]
    cells = data.groupby(["site", "mined", "count"]).size().reset_index(name="times")
    y, mined = cells["count"].to_numpy(), (cells.mined == "yes").to_numpy()
    by_site, nodes = pd.get_dummies(cells.site).to_numpy() * cells[["times"]].to_numpy(), np.linspace(-7, 7, 141)

    def log_likelihood(point):
        rate = np.exp(point[0] + point[1] * mined + point[5] * nodes[:, None])
        zero, shape = special.expit(point[2] + point[3] * mined), (point[4], point[4] / (point[4] + rate))
        counted, none = stats.nbinom.pmf(y, *shape), stats.nbinom.pmf(0, *shape)
        if family.startswith("hurdle"):
            counted = (y > 0) * counted / (1 - none)
        logs = np.log(zero * (y == 0) + (1 - zero) * counted) @ by_site
        return special.logsumexp(logs, b=0.1 * stats.norm.pdf(nodes)[:, None], axis=0).sum()

    point = found.estimate.to_numpy()
    covariance = np.linalg.inv(-approx_hess3(point, log_likelihood))
    step = covariance @ approx_fprime(point, log_likelihood, centered=True)
    assert np.abs(step / np.sqrt(np.diag(covariance))).max() < 0.01
    assert list(found.sd[:4]) == pytest.approx(np.sqrt(np.diag(covariance))[:4], rel=0.01)
    assert statistic(result, "mle", "log_likelihood") == pytest.approx(log_likelihood(point), abs=0.01)
