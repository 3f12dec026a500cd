"""On few rows Firth's penalised likelihood has several maxima. Estimates, ends and tests use the highest."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from bothways.inference import firth_branches
from support.fitting import fit, notes, rows

CUT = stats.chi2.ppf(0.95, 1)


def tiny(seed):
    """8 to 40 rows and 2 to 5 coefficients, with strong effects. Some have a dummy, and some skewed columns."""
    rng = np.random.default_rng(seed)
    n, k = rng.integers(8, 41), rng.integers(2, 6)
    x = rng.standard_normal((n, k - 1))
    if seed % 3 == 1:
        x[:, 0] = x[:, 0] > 0
    x = (np.exp(x) - 1 if seed % 3 == 2 else x).round(2)
    y = (rng.random(n) < special.expit(x @ rng.normal(0, 3, k - 1))).astype(int)
    return np.c_[np.ones(n), x], y


def firth(x, y):
    return fit("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), family="binomial", fits={"firth": None})


def coefficients(result):
    return rows(result, "firth").query("role == 'coefficient'")


def loss(beta, x, y):
    eta = x @ beta
    p, variance = special.expit(eta), special.expit(eta) * special.expit(-eta)
    q, r = np.linalg.qr(np.sqrt(variance)[:, None] * x)
    penalty = np.log(np.abs(np.diag(r)) + 1e-300).sum()
    return np.logaddexp(0, eta).sum() - y @ eta - penalty, (p - y + (q**2).sum(axis=1) * (p - 0.5)) @ x


def least_loss(x, y, near, held=None, value=0.0):
    """By brute force."""
    rng, free = np.random.default_rng(0), np.arange(len(near)) != held

    def in_free(own):
        beta = np.full(len(near), value)
        beta[free] = own
        found, gradient = loss(beta, x, y)
        return found, gradient[free]

    starts = near[free] * rng.uniform(0, 4, (20, 1)) + rng.normal(0, 2, (20, free.sum()))
    return min(optimize.minimize(in_free, start, jac=True).fun for start in starts)


@pytest.mark.parametrize("seed", [5, 17, 35])
def test_the_estimate_is_the_highest_maximum(seed):
    x, y = tiny(seed)
    result = firth(x, y)
    estimate = coefficients(result).estimate.to_numpy()
    assert loss(estimate, x, y)[0] == pytest.approx(least_loss(x, y, estimate), abs=1e-7)
    assert "several maxima" in notes(result, "firth")


@pytest.mark.parametrize(("seed", "column"), [(0, 3), (6, 1), (9, 1), (14, 2), (23, 3), (203, 0)])
def test_ends_and_p_values_are_on_the_highest_branch(seed, column):
    x, y = tiny(seed)
    found = coefficients(firth(x, y))
    estimate, row = found.estimate.to_numpy(), found.iloc[column]
    drops = [least_loss(x, y, estimate, column, at) - loss(estimate, x, y)[0] for at in (row.lower, row.upper, 0.0)]
    assert 2 * np.array(drops) == pytest.approx([CUT, CUT, stats.chi2.isf(row.p_value, 1)], abs=1e-5)


@pytest.mark.parametrize("size", [1, pytest.param(10**6, marks=pytest.mark.slow)])
def test_a_saturated_table_has_the_profile_of_its_first_cell_with_half_added(size):
    yes = size * np.array([3, 1, 0, 3, 0, 0])
    data = {"g": list("abcabc"), "h": list("uuuvvv"), "yes": yes, "no": 3 * size - yes}
    row = coefficients(fit("cbind(yes, no) ~ g * h", data, family="binomial", fits={"firth": None})).iloc[0]
    eta = np.array([np.log(6 * size + 1), row.lower, row.upper])
    values = (3 * size + 0.5) * special.log_expit(eta) + 0.5 * special.log_expit(-eta)
    assert 2 * (values[0] - values[1:]) == pytest.approx([CUT, CUT], abs=1e-6)


def test_data_that_settle_every_predictor_are_not_searched(monkeypatch):
    monkeypatch.delattr(firth_branches.Branches, "_around")
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(300), rng.normal(size=(300, 2))]
    assert coefficients(firth(x, (rng.random(300) < special.expit(x[:, 1])).astype(int))).lower.notna().all()
