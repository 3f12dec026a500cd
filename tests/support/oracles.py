"""Answers that bothways had no part in: R's frozen output, outside reference data, and quadrature."""

import json

import numpy as np
import pytest
from scipy import optimize, stats

from support import ROOT

REFERENCE = ROOT / "tests" / "reference"
OUTSIDE = ROOT.parent / "shared" / "reference"

# Thousands of comparisons run in all, so each may stray this many Monte Carlo standard errors.
ALLOWED_ERRORS = 4.5
SUMMARIES = {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}


def frozen(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())["cases"]


def outside(path, key):
    """Test parameters from the reference data kept beside the project."""
    if not (OUTSIDE / path).exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"../shared/reference/{path} is absent"))]
    return [pytest.param(case, id=name) for name, case in json.loads((OUTSIDE / path).read_text())[key].items()]


def assert_columns(found, expected, rtol):
    for column, values in expected.items():
        np.testing.assert_allclose(found[column], np.array(values, float), rtol=rtol, atol=1e-300, err_msg=column)


def assert_within_monte_carlo_error(found, expected):
    """Means, sds and interval ends. `expected` may have Monte Carlo errors of its own."""
    compared = [summary for summary in SUMMARIES if summary in expected]
    assert compared
    for summary in compared:
        error = np.hypot(np.array(found[SUMMARIES[summary]]), expected.get(SUMMARIES[summary], 0.0))
        gap = np.abs(np.array(found[summary]) - np.array(expected[summary])) / error
        assert np.all(gap < ALLOWED_ERRORS), f"{summary} is {gap.round(1)} errors off"


def weighted_summary(values, weights):
    """Of a quantity evaluated on a fine grid."""
    values, weights = values.ravel(), weights.ravel() / weights.sum()
    mean, order = weights @ values, np.argsort(values)
    cumulative = np.cumsum(weights[order]) - weights[order] / 2
    lower, upper = np.interp([0.025, 0.975], cumulative, values[order])
    return {"estimate": mean, "sd": np.sqrt(weights @ (values - mean) ** 2), "lower": lower, "upper": upper}


def mixture_summary(means, sds, weights):
    """Of a mixture of normals."""
    mean = weights @ means
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2))
    lower, upper = (
        optimize.brentq(lambda q, p=p: weights @ stats.norm.cdf(q, means, sds) - p, mean - 50 * sd, mean + 50 * sd)
        for p in (0.025, 0.975)
    )
    return {"estimate": mean, "sd": sd, "lower": lower, "upper": upper}


def stacked(summaries):
    return {name: np.array([summary[name] for summary in summaries]) for name in summaries[0]}


def plane_quadrature(log_density, centre, covariance, reach=14, points=601, turn=1.0):
    """Grid points (2, m) and their weights, for a posterior of two parameters."""
    axis = np.linspace(-reach, reach, points)
    # The grid is turned so that no two points share a coordinate.
    turn = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    grid = np.reshape(np.meshgrid(axis, axis), (2, -1))
    grid = np.asarray(centre)[:, None] + np.linalg.cholesky(covariance) @ turn @ grid
    values = np.concatenate([log_density(part) for part in np.array_split(grid, 50, axis=1)])
    weights = np.exp(values - values.max()).reshape(points, points)
    assert weights[[0, -1]].max() < 1e-6 and weights[:, [0, -1]].max() < 1e-6, "the grid misses part of the posterior"
    return grid, weights.ravel() / weights.sum()
