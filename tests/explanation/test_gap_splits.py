from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from explanation_oracles import STATED, gibbs_posterior, logistic_grid, logistic_posterior, width

from bothways.report.explanation import disagreement
from bothways.sensitivity.verdicts import judged_gap
from support import ROOT, cars
from support.fitting import fit, rows
from support.oracles import ALLOWED_ERRORS
from support.sections import prose


@pytest.fixture(scope="module")
def stated():
    fits = {"ols": None, "noninformative": None, "conjugate": {"prior": STATED}, "gibbs": {"prior": STATED}}
    return fit("dist ~ speed", cars(), checks=True, fits=fits)


def test_the_stated_gibbs_prior_moves_the_intercept_and_the_conjugate_one_does_not(stated):
    assert (
        "The prior of gibbs moves Intercept from −17.58 to −16.79; the same numbers barely move conjugate, "
        "whose prior variance is scaled by σ²."
    ) in prose(disagreement.blocks(stated._subject))
    gaps = {label: found.explanation.gaps for label, found in stated.fits.items()}
    assert [(gap.verdict, gap.cause) for gap in gaps["gibbs"]] == [("differ slightly", "prior")] * 2
    assert {gap.verdict for gap in gaps["conjugate"] + gaps["noninformative"]} == {"agree"}
    assert stated.fits["conjugate"].statistics["prior_pull(Intercept)"] == pytest.approx(0.003427, abs=1e-6)


@pytest.mark.parametrize("totals", [(1e-15, 0.0), (0.0, -1e-15)])
def test_rounding_does_not_decide_what_a_gap_is_about(stated, totals):
    gap, estimate = stated.fits["noninformative"].explanation.gaps[0], stated.fits["ols"].estimates[0]
    splits = [replace(gap.estimate, total=total, prior=total, monte_carlo=0.0) for total in totals]
    judged = judged_gap(0, "ols", estimate, estimate, *splits)
    assert (judged.verdict, judged.about, judged.cause) == ("agree", "estimate", None)


def test_each_part_of_the_gibbs_gap_matches_quadrature(stated):
    truth, ols, gibbs = gibbs_posterior([0, 1], [1000, 1000], 1, 1), rows(stated, "ols"), rows(stated, "gibbs")
    for j, gap in enumerate(stated.fits["gibbs"].explanation.gaps):
        assert gap.estimate.prior == pytest.approx(truth[j]["estimate"] - ols.estimate.iloc[j], rel=1e-7)
        assert gap.estimate.monte_carlo == pytest.approx(gibbs.estimate.iloc[j] - truth[j]["estimate"], abs=1e-7)
        assert gap.width.prior == pytest.approx(width(truth[j]) - width(ols.iloc[j]), rel=1e-6)
        assert gap.estimate.shape == gap.estimate.error_model == gap.width.shape == 0


@pytest.mark.parametrize("sds", [[30, 3], [2, 0.1]], ids=["weak", "strong"])
def test_prior_and_shape_of_a_logistic_gap_match_quadrature(sds):
    fits = {"mle": None, "bayes": {"prior": {"sd": sds}}}
    result, grid = fit("I(dist > 40) ~ speed", cars(), checks=True, family="binomial", fits=fits), logistic_grid()
    flat, own, mle = logistic_posterior(grid, np.inf), logistic_posterior(grid, sds), rows(result, "mle")
    assert len(result.fits["bayes"].explanation.gaps) == 2
    for j, gap in enumerate(result.fits["bayes"].explanation.gaps):
        for split, of in ((gap.estimate, lambda s: s["estimate"]), (gap.width, width)):
            assert abs(split.prior - (of(own[j]) - of(flat[j]))) < ALLOWED_ERRORS * split.mcse_prior
            assert abs(split.shape - (of(flat[j]) - of(mle.iloc[j]))) < ALLOWED_ERRORS * split.mcse_shape
            assert split.prior + split.shape == pytest.approx(split.total)
        assert (gap.verdict, gap.cause) == ("differ", "shape" if sds[0] == 30 else "prior")


def test_clustering_on_one_side_is_blamed_on_the_error_model_without_a_classical_fit_to_hand():
    data, formula = pd.read_csv(ROOT / "examples/robust/chick_weight.csv"), "weight ~ Time + factor(Diet)"
    result = fit(formula, data, checks=True, fits={"ols": {"se": {"cluster": "Chick"}}, "gibbs": None})
    gaps, classical = result.fits["gibbs"].explanation.gaps, rows(fit(formula, data, fits={"ols": None}), "ols")
    assert {(gap.verdict, gap.about, gap.cause) for gap in gaps} == {("differ", "width", "error_model")}
    np.testing.assert_allclose([gap.width.error_model for gap in gaps], width(classical) - width(rows(result, "ols")))
    assert "takes the rows as independent" in prose(disagreement.blocks(result._subject))


def test_under_separation_no_gap_is_split():
    data = pd.read_csv(ROOT / "examples/glm/endometrial.csv")
    fits = {"firth": None, "bayes": {"ess": 400}}
    bayes = fit("HG ~ NV", data, checks=True, family="binomial", fits=fits).fits["bayes"]
    assert [(gap.estimate.prior, gap.estimate.shape) for gap in bayes.explanation.gaps] == [(None, None)] * 2
    assert "prior_pull(NV)" not in bayes.statistics
    assert bayes.explanation.sensitivities[1].sensitive


def test_a_mixed_models_pull_matches_a_second_fit_with_a_flat_prior():
    data = pd.read_csv(ROOT / "examples/mixed/sleepstudy.csv")
    fits = {"reml": None, "bayes": {"prior": {"sd": {"Days": 3}}}, "flat": {"method": "bayes", "prior": "flat"}}
    result = fit("Reaction ~ Days + (1 | Subject)", data, checks=True, fits=fits)
    own, flat, split = rows(result, "bayes").iloc[1], rows(result, "flat").iloc[1], result.fits["bayes"].explanation
    split = split.gaps[1].estimate
    error = np.linalg.norm([own.mcse, flat.mcse, split.mcse_prior])
    assert abs(split.prior - (own.estimate - flat.estimate)) < ALLOWED_ERRORS * error < abs(split.prior) / 2
