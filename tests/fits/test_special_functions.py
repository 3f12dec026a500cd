"""The whole-array special functions, against SciPy's."""

import numpy as np
import pytest
from scipy import special as scipys
from scipy import stats

from bothways.families import special


def test_the_normal_distribution_keeps_its_digits_far_into_the_left_tail():
    x = np.random.default_rng(1).uniform(-36, 12, 50_000)
    below, density = special.normal(x)
    assert np.all(np.abs(below / scipys.ndtr(x) - 1) < 1e-15 * (2 + x**2) + 2e-16 * x**4)
    np.testing.assert_allclose(density, stats.norm.pdf(x), rtol=1e-12)
    for values in (x / 2, x - 10):
        np.testing.assert_allclose(special.log_ndtr(values), scipys.log_ndtr(values), rtol=2e-13, atol=1e-15)
    ends = np.tile([-np.inf, -1e9, np.nan, 1e9, np.inf], 1000)
    np.testing.assert_allclose(special.normal(ends)[0], scipys.ndtr(ends), rtol=0, atol=1e-280)


@pytest.mark.parametrize("greatest", [3, 60, 600])
def test_the_gamma_functions_are_right_from_tiny_to_huge(greatest):
    x = np.exp(np.random.default_rng(1).uniform(-greatest, greatest, 20_000))
    np.testing.assert_allclose(special.gammaln(x), scipys.gammaln(x), rtol=1e-14, atol=2e-14)
    np.testing.assert_allclose(special.digamma(x), scipys.digamma(x), rtol=1e-14, atol=3e-15)
    np.testing.assert_allclose(special.polygamma(1, x), scipys.polygamma(1, x), rtol=1e-14)
    x = x[x > 1e-100]  # below which it overflows
    np.testing.assert_allclose(special.polygamma(2, x), scipys.polygamma(2, x), rtol=1e-13, atol=1e-300)


@pytest.mark.parametrize(("size", "precision", "error"), [(50, "f4", 1e-9), (5000, "f8", 1e-14), (5000, "f4", 3e-6)])
def test_the_rise_of_digamma_is_a_sum_of_reciprocals(size, precision, error):
    rng = np.random.default_rng(1)
    x, count = np.exp(rng.uniform(-25, 25, size)).astype(precision), rng.integers(0, 60, size).astype(precision)
    steps = np.arange(60.0)[:, None]
    rise = special.digamma_rise(count, x)
    np.testing.assert_allclose(rise, np.sum((steps < count) / (x + steps), axis=0), rtol=error)
    assert size == 50 or rise.dtype == precision
