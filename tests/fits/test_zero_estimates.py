"""Without a standard error to measure it by, rounding noise must not pass for an estimate."""

import numpy as np
import pytest

import bothways

pytestmark = pytest.mark.filterwarnings("ignore")
X, Z = [0.1, 0.2, 0.3, 0.7] * 4, [0.3] * 8 + [1.1] * 8
Y = [1.3, 2.1, 2.2, 4.7, 1.1, 2.3, 2.9, 4.1] * 2


def estimate(result, term):
    return result.loc[result["term"] == term, "estimate"].item()


@pytest.mark.parametrize("y, fits", [(np.multiply(X, 3), {"ols": {}}), (Y, {"ridge": {"penalty": 1}})])
def test_a_slope_that_balance_makes_zero_is_zero_and_a_tiny_unit_is_not(y, fits):
    result = bothways.fit("y ~ x + z", {"y": y, "x": np.multiply(X, 1e15), "z": Z}, fits=fits)
    assert estimate(result, "z") == 0
    assert 2e-15 < estimate(result, "x") < 6e-15


@pytest.mark.parametrize("family, method", [("gaussian", "ols"), ("poisson", "mle")])
def test_two_clusters_with_equal_means_differ_by_zero(family, method):
    data = {"y": [1, 5, 7, 7, 2, 4, 3, 3, 9], "g": list("aaabbbccc")}
    result = bothways.fit("y ~ g", data, family=family, fits={method: {"se": {"cluster": "g"}}})
    assert estimate(result, "g[b]") == 0
    assert estimate(result, "g[c]") > 0.1
