"""Zero-inflated and hurdle posteriors, against quadrature and by simulation-based calibration."""

import numpy as np
import pytest
from scipy import interpolate, special, stats

from support.calibration import is_calibrated
from support.fitting import fit
from support.oracles import assert_within_monte_carlo_error, stacked, weighted_summary

FAMILIES = [f"{kind}_{counts}" for kind in ("zero_inflated", "hurdle") for counts in ("poisson", "negbinomial")]
SD, ZERO_SD, THETA = 0.8, 2.0, (2.0, 3.0)


def counts_of(family, rate, theta):
    return stats.poisson(rate) if family.endswith("poisson") else stats.nbinom(theta, theta / (theta + rate))


def marginal(axis, density):
    fine = np.linspace(axis[0], axis[-1], 20_000)
    return weighted_summary(fine, np.exp(interpolate.CubicSpline(axis, np.log(density + 1e-300))(fine)))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_posterior_matches_quadrature(family):
    values, times = np.array([0, 1, 2, 3, 5, 8]), np.array([14, 4, 5, 3, 3, 1])
    has_theta = family.endswith("negbinomial")
    axes = [np.linspace(-4, 4, 60), np.linspace(-9.5, 5, 60), np.linspace(-9, 16, 30) if has_theta else [0.0]]
    eta, log_odds, log_theta = np.meshgrid(*axes, indexing="ij")
    counts, zero = counts_of(family, np.exp(eta), np.exp(log_theta)), special.expit(log_odds)
    kept = (1 - zero) / counts.sf(0) if family.startswith("hurdle") else 1 - zero
    of_zero = zero if family.startswith("hurdle") else zero + kept * counts.pmf(0)
    density = times[0] * np.log(of_zero) + stats.norm.logpdf(eta, 0, SD) + stats.norm.logpdf(log_odds, 0, ZERO_SD)
    density += stats.norm.logpdf(log_theta, *THETA)
    for value, count in zip(values[1:], times[1:], strict=True):
        density += count * (np.log(kept) + counts.logpmf(value))
    weights = np.exp(density - density.max())

    options = {"prior": {"sd": SD}, "ess": 4000}
    result = fit("y ~ 1", {"y": np.repeat(values, times)}, family=family, fits={"bayes": options})
    expected = stacked([marginal(axes[0], weights.sum(axis=(1, 2))), marginal(axes[1], weights.sum(axis=(0, 2)))])
    assert_within_monte_carlo_error(result.set_index("term").loc[["Intercept", "zero~Intercept"]], expected)


@pytest.mark.parametrize(
    "family, replications",
    [(FAMILIES[0], 15), *(pytest.param(family, 400, marks=pytest.mark.slow) for family in FAMILIES)],
)
def test_the_draws_are_calibrated(family, replications):
    x = np.tile([-1.0, 1.0], 20)  # standardised, so that the zero part's prior is that of its printed terms

    def experiment(rng, seed):
        while True:  # choosing data by what is observed leaves the posterior as it is
            beta, gamma, theta = SD * rng.normal(size=2), ZERO_SD * rng.normal(size=2), np.exp(rng.normal(*THETA))
            counts = counts_of(family, np.exp(beta[0] + beta[1] * x), theta)
            above = counts.sf(0) if family.startswith("hurdle") else 1.0
            y = counts.isf(above * rng.random(len(x))) * (rng.random(len(x)) > special.expit(gamma[0] + gamma[1] * x))
            if np.ptp(y):
                break
        keys = {"family": family, "submodels": {"zero": "~ x"}, "keep": {"y": [str(int(value)) for value in y]}}
        found = fit("y ~ x", {"x": x, "y": y}, seed=seed, fits={"bayes": {"prior": {"sd": SD}, "ess": 100}}, **keys)
        draws = found.fits["bayes"].draws
        return np.r_[beta, gamma, theta][: len(draws)], draws

    assert is_calibrated(experiment, replications)
