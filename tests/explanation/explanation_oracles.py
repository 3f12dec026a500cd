"""Posteriors by brute force, written from the models' definitions."""

import numpy as np
from scipy import optimize, stats

from support import cars
from support.oracles import mixture_summary, plane_quadrature, weighted_summary

STATED = {"mean": [0, 1], "variance": 1000, "a": 1, "b": 1}
SPEED, DIST = cars().speed.to_numpy(float), cars().dist.to_numpy(float)
X = np.c_[np.ones(50), SPEED]
LATE = (DIST > 40).astype(float)


def gibbs_posterior(mean, variance, a, b):
    """Of dist ~ speed, from the n-dimensional normal density of y given phi."""
    phis, variance = np.geomspace(2e-4, 2e-2, 300), np.diag(variance)
    values, axes = np.linalg.eigh(X @ variance @ X.T)
    spreads = np.sqrt(np.maximum(values, 0) + 1 / phis[:, None])
    log_mass = stats.norm.logpdf((DIST - X @ mean) @ axes, 0, spreads).sum(axis=1) + a / 2 * np.log(phis) - b * phis / 2
    weights = np.exp(log_mass - log_mass.max())
    covariances = np.linalg.inv(np.linalg.inv(variance) + phis[:, None, None] * (X.T @ X))
    means = np.matvec(covariances, np.linalg.solve(variance, mean) + phis[:, None] * (DIST @ X))
    return [mixture_summary(means[:, j], covariances[:, j, j] ** 0.5, weights / weights.sum()) for j in (0, 1)]


def logistic_grid():
    """Points, and their weights under a flat prior, for I(dist > 40) ~ speed."""

    def log_likelihood(points):
        return LATE @ X @ points - np.logaddexp(0, X @ points).sum(axis=0)

    return plane_quadrature(log_likelihood, [-8.5, 0.52], [[5.3, -0.32], [-0.32, 0.0202]], reach=12, points=401)


def logistic_posterior(grid, sds):
    points, weights = grid
    weights = weights * np.exp(-0.5 * np.sum((points.T / sds) ** 2, axis=1))
    return [weighted_summary(values, weights) for values in points]


def tipping_by_grid(values, weights):
    def excess(sd):
        tilted = weights * np.exp(-0.5 * (values / sd) ** 2)
        return tilted[values < 0].sum() / tilted.sum() - 0.025

    return optimize.brentq(excess, 3e-3, 1e3)


def width(summary):
    return summary["upper"] - summary["lower"]
