"""Group terms in any family by maximum likelihood, against glmmTMB, lme4, ordinal and sums over a fine grid."""

from functools import cache

import numpy as np
import pytest

from support.fitting import fit
from support.oracles import REFERENCE, frozen

WARDS = REFERENCE / "data/wards.csv"
CASES = frozen("groups")


def mle(formula, data, **keys):
    return fit(formula, data, fits={"mle": None}, **keys)


@cache
def fitted(name):
    return mle(CASES[name]["formula"], WARDS, group_effects=True, **CASES[name]["keys"])


@pytest.mark.parametrize("name", CASES)
def test_estimates_match_r_by_name_of_term(name):
    result, expected = fitted(name), CASES[name]
    found, coefficients = result.set_index("term"), expected["coefficients"]
    gaps = (found.estimate[coefficients["term"]] - coefficients["estimate"]) / coefficients["sd"]
    np.testing.assert_allclose(gaps, 0, atol=2e-3)
    np.testing.assert_allclose(found.sd[coefficients["term"]], coefficients["sd"], rtol=1e-3)
    auxiliary = expected["auxiliary"]
    np.testing.assert_allclose(found.estimate[list(auxiliary)], list(auxiliary.values()), rtol=1e-3, atol=2e-4)
    assert (found.lower[list(auxiliary)] < found.upper[list(auxiliary)]).all()
    for statistic in ("log_likelihood", "aic"):
        assert result.fits["mle"].statistics[statistic] == pytest.approx(expected[statistic], abs=5e-3)
    assert (result.fits["mle"].integration.method == "quadrature") == name.endswith("quadrature")
