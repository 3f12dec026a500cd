"""Simulation-based calibration (Talts and others, 2018): the truth's rank among the draws is uniform."""

import numpy as np
import pytest
from scipy import stats

REPLICATIONS = [60, pytest.param(1000, marks=pytest.mark.slow)]
_FALSE_ALARM = 1e-4


def calibration_p_value(experiment, replications):
    """`experiment(rng, seed)` gives true values (p,) drawn from the prior, and posterior draws (p, ...)."""
    rng, shares = np.random.default_rng(replications), []
    for seed in range(replications):
        truth, draws = experiment(rng, seed)
        draws = draws.reshape(len(truth), -1)
        shares.append((np.sum(draws < truth[:, None], axis=1) + rng.random(len(truth))) / (draws.shape[1] + 1))
    # Normal scores show a shift in their sum, and a wrong width in their sum of squares.
    scores = stats.norm.ppf(shares)
    shift = 2 * stats.norm.sf(np.abs(scores.sum(axis=0)) / np.sqrt(replications))
    width = stats.chi2(replications).cdf((scores**2).sum(axis=0))
    p_values = np.r_[shift, 2 * np.minimum(width, 1 - width), stats.kstest(shares, "uniform", axis=0).pvalue]
    return p_values.min() * len(p_values)


def is_calibrated(experiment, replications):
    return calibration_p_value(experiment, replications) > _FALSE_ALARM
