"""Simulation-based calibration of the sampler for group terms. `make calibrate` runs the long version."""

import numpy as np
import pytest
from scipy.special import expit

from support.calibration import is_calibrated
from support.fitting import fit

SD = 0.8


def grouped(terms, family, levels, group_sd=1.0):
    """`levels` has each grouping's codes, the one with the most effects first. With `x |`, that one has a slope."""
    rows = len(levels["g"])

    def experiment(rng, seed):
        while True:  # choosing data by what is observed leaves the posterior as it is
            x = rng.normal(size=rows)
            x = (x - x.mean()) / x.std()  # so that the standardised effects are the printed ones
            beta = SD * rng.normal(size=2)
            eta, spreads = beta[0] + beta[1] * x, []
            for name, codes in levels.items():
                sd, slope_sd = rng.exponential(group_sd, 2)
                first, second = rng.normal(size=(2, codes.max() + 1))[:, codes]
                eta += sd * first
                spreads.append(sd)
                if f"x | {name}" in terms:
                    correlation = rng.uniform(-1, 1)
                    eta += slope_sd * (correlation * first + np.sqrt(1 - correlation**2) * second) * x
                    spreads += [slope_sd, correlation]
            y = rng.poisson(np.exp(eta)) if family == "poisson" else (rng.random(rows) < expit(eta)).astype(int)
            if len(set(y)) > 1:
                break
        options = {"prior": {"sd": SD, "group_sd": group_sd}, "ess": 100, "max_draws": 1000}
        keep = {"y": [str(value) for value in set(y)]}  # a drawn count of 99 is data
        found = fit(
            f"y ~ x + {terms}", {"x": x, "y": y, **levels}, family=family, keep=keep, seed=seed, fits={"bayes": options}
        )
        return np.r_[beta, spreads], found.fits["bayes"].draws

    return experiment


EXPERIMENTS = {
    "two binary rows": grouped("(1 | g)", "binomial", {"g": np.arange(120) // 2}),
    "variance near zero": grouped("(1 | g)", "poisson", {"g": np.arange(60) // 6}, group_sd=0.02),
    "nested": grouped("(1 | g) + (1 | h)", "poisson", {"g": np.arange(160) // 2, "h": np.arange(160) // 4}, 0.5),
    "slope, crossed": grouped("(x | g) + (1 | h)", "binomial", {"g": np.arange(200) // 5, "h": np.arange(200) % 5}),
}


@pytest.mark.parametrize("replications", [6, pytest.param(500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_draws_with_group_terms_are_calibrated(name, replications):
    assert is_calibrated(EXPERIMENTS[name], replications)
