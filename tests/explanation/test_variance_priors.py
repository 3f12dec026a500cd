"""Sensitivity to the priors of variances, against quadrature."""

import numpy as np
import pytest
from scipy import special

from support.fitting import fit, rows

GROUP = np.repeat(np.arange(3), 6)
Y = np.array([-2.0, 0.5, 2.5])[GROUP] + np.random.default_rng(3).normal(size=18)
DATA = {"y": Y, "g": [f"g{code}" for code in GROUP]}
SD = "sd(Intercept|g)"


def mean_group_sd(prior_mean):
    """Under a N(0, 10^2) intercept and a prior proportional to 1 / sigma."""
    tau, sigma = np.linspace(0.005, 60, 6000)[:, None], np.exp(np.linspace(-2, 2, 200))
    means = Y.reshape(3, 6).mean(axis=1)
    between = tau**2 + sigma**2 / 6
    overall = between + 3 * 10**2
    logs = -15 * np.log(sigma) - np.sum((Y - means[GROUP]) ** 2) / (2 * sigma**2) - tau / prior_mean
    logs -= np.log(between) + 3 * means.var() / (2 * between) + (np.log(overall) + 3 * means.mean() ** 2 / overall) / 2
    return special.softmax(logs).sum(axis=1) @ tau[:, 0]


def test_three_groups_lean_on_the_stated_group_sd():
    result = fit("y ~ 1 + (1 | g)", DATA, checks=True, fits={"bayes": {"prior": {"sd": 10, "group_sd": 1}}})
    found, estimate = result.fits["bayes"], rows(result, "bayes", "auxiliary").loc[SD]
    assert estimate.estimate == pytest.approx(mean_group_sd(1), abs=4 * estimate.mcse)
    by_term = {found.estimates[row.index].term: row for row in found.explanation.variance_sensitivities}
    for shift, prior_mean in ((by_term[SD].weaker, 2), (by_term[SD].stronger, 0.5)):
        assert shift.mean == pytest.approx(mean_group_sd(prior_mean) - mean_group_sd(1), abs=4 * shift.mcse)
    assert {term: row.sensitive for term, row in by_term.items()} == {"Intercept": True, "sigma": False, SD: True}
    page = result._repr_html_()
    assert "the answer is sensitive to the prior of the group SDs" in page
    assert "hardly depends on the prior" not in page


def test_group_sd_alone_leaves_the_coefficients_automatic():
    fits = {"bayes": {"ess": 100}, "stated": {"method": "bayes", "prior": {"group_sd": 7}, "ess": 100}}
    auto, stated = (found.prior for found in fit("y ~ 1 + (1 | g)", DATA, fits=fits).fits.values())
    assert (stated.kind, stated.sds, stated.group_scale) == ("auto", auto.sds, 7)


def test_a_dispersion_that_the_data_do_not_bound_leans_on_its_prior():
    counts = {"y": np.random.default_rng(1).poisson(4, 40)}
    found = fit("y ~ 1", counts, family="negbinomial", checks=True, fits={"bayes": {"ess": 1000}}).fits["bayes"]
    verdicts = {found.estimates[row.index].term: row.sensitive for row in found.explanation.variance_sensitivities}
    assert verdicts["theta"] is True
