"""Simulation-based calibration of the ordinal posterior, and how often the check of proportional odds cries wolf."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit, ndtri

from bothways.config.options import FitOptions, resolved
from bothways.coverage.simulation import repeated, set_response
from bothways.methods import run_fit
from support.calibration import is_calibrated
from support.fitting import fit

ERRORS = {"logit": logit, "probit": ndtri, "cloglog": lambda u: np.log(-np.log1p(-u))}


def experiment_for(link, rows):
    """The prior is held as one data set set it, so that later ones may lack a category."""
    x = np.linspace(1, 4, rows)
    data = {"x": x, "y": np.arange(rows) % 4}
    options = {"prior": {"mean": 0.3, "sd": 0.8}, "ess": 100}
    model = fit("y ~ x", data, family="ordinal", link=link, fits={"bayes": options}).fits["bayes"].solution.model
    design = repeated(model.design, 1)
    resolved_options = resolved("bayes", FitOptions.model_validate(options), design.outline)
    centre = ERRORS[link](np.array([0.25, 0.5, 0.75])).mean()

    def experiment(rng, seed):
        slope, passed = rng.normal(0.3, 0.8), np.r_[0, np.cumsum(rng.lognormal(np.log(4 / 3), 1.5, 2))]
        thresholds = rng.normal(centre, 2.5) + slope * x.mean() + passed - passed.mean()
        set_response(design, np.digitize(slope * x + ERRORS[link](rng.random(rows)), thresholds).astype(float))
        found = run_fit(design, "study", "bayes", resolved_options, 0.95, seed, frugal=True, prior=model.prior)
        return np.r_[slope, thresholds], found.draws

    return experiment


@pytest.mark.parametrize("replications", [25, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_draws_are_calibrated(replications):
    assert is_calibrated(experiment_for("logit", 20), replications)


@pytest.mark.slow
@pytest.mark.parametrize(("link", "rows"), [("logit", 400), ("probit", 20), ("cloglog", 20)])
def test_other_links_and_sizes_are_calibrated(link, rows):
    assert is_calibrated(experiment_for(link, rows), 500)


def null_p_values(rows, groups, count):
    """Five categories; with groups, their sd is 1.5 and `arm` is constant within them."""
    rng, found = np.random.default_rng([rows, groups]), []
    group = np.arange(rows) % (groups or rows)
    formula = "y ~ x + arm + (1 | g)" if groups else "y ~ x + arm"
    for seed in range(count):
        data = pd.DataFrame({"x": rng.normal(size=rows), "arm": group % 2, "g": group})
        effects = rng.normal(0, 1.5 if groups else 0, rows)[group]
        data["y"] = np.digitize(data.x + data.arm + effects + rng.logistic(size=rows), [-1.5, 0, 1, 2.5])
        result = fit(formula, data, family="ordinal", fits={"mle": None}, checks=True, seed=seed)
        found.append(result.fits["mle"].statistics["proportional_odds_p_value"])
    return np.array(found)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "groups"), [(300, 0), (300, 100)])
def test_the_check_keeps_its_level(rows, groups):
    p_values = null_p_values(rows, groups, 400)
    assert stats.binomtest(int(np.sum(p_values < 0.05)), len(p_values), 0.05).pvalue > 1e-3
