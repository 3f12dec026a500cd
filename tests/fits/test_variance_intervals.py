"""Intervals for the variance components and intraclass correlations of mixed models."""

import numpy as np
import pytest

from bothways.inference import mixed_likelihood
from support.fitting import fit
from support.oracles import REFERENCE, assert_columns, frozen

CASES = frozen("variances")
VISITS = REFERENCE / "data" / "visits.csv"


def fitted(case):
    return fit(case["formula"], REFERENCE / case["data"], fits={case["method"]: None}).set_index("term")


@pytest.mark.parametrize("name", [name for name in CASES if name != "wald"])
def test_profile_intervals_match_lme4(name):
    case = CASES[name]
    assert_columns(fitted(case).loc[case["terms"]], case["limits"], 1e-4)


def test_a_costly_model_has_wald_intervals_and_none_at_a_boundary(monkeypatch):
    monkeypatch.setattr(mixed_likelihood, "_MOST_PROFILED_CELLS", 0)
    case = CASES["wald"]
    assert_columns(fitted(case).loc[case["terms"]], case["limits"], 1e-4)
    singular = fitted(CASES["at_zero"])
    assert singular.estimate["sd(Intercept|sex)"] == 0
    assert singular.upper[["sd(Intercept|sex)", "icc(sex)", "sigma"]].isna().tolist() == [True, True, False]


def test_the_posterior_intraclass_correlation_is_the_share_of_each_draw():
    result = fit("y ~ visit + (1 | id) + (1 | site)", VISITS, fits={"bayes": {"ess": 400}})
    draws = dict(zip(result.term, result.fits["bayes"].draws, strict=False))
    share = draws["sd(Intercept|site)"] ** 2
    share /= share + draws["sd(Intercept|id)"] ** 2 + draws["sigma2"]
    found = result.set_index("term").loc["icc(site)"]
    expected = [share.mean(), *np.quantile(share, [0.025, 0.975])]
    assert [found.estimate, found.lower, found.upper] == pytest.approx(expected)


def test_random_slopes_have_no_single_intraclass_correlation():
    assert not fit("y ~ visit + (visit | id)", VISITS, fits={"reml": None}).term.str.startswith("icc").any()
