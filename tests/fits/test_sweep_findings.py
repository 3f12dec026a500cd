"""One model for each kind of failure that `make sweep` can meet. A RuntimeWarning fails any test."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import sweep
from benchmarks.random_models import random_model
from bothways.inference import effort, group_chains, group_estimates, integration
from bothways.inference.bootstrap import absorbed_ascent
from bothways.model.group_coordinates import rough_mode
from bothways.sensitivity import posterior as sensitivity
from support.fitting import fit, notes, rows


class CheckedError(Exception):
    """Spares the sampling."""


def fitted(seed, described, **fits):
    model = random_model(seed)
    assert model.description.startswith(described)
    keys = model.keys | {"fits": fits}
    return fit(keys.pop("formula"), model.data, **keys)


def test_a_wild_trial_point_does_not_spoil_the_search_for_group_effects(monkeypatch):
    """The data have a scale of 1/3, and slopes with an sd of 0.5 in log rates, which is also in log times."""
    monkeypatch.setattr(group_estimates, "_MOST_PROFILED_CELLS_IN_NEED", 0)  # profiles would take seconds
    result = fitted(114, "weibull (log), slopes", mle=None)
    found = rows(result, "mle", "auxiliary")
    (slope,) = (term for term in found.index if term.startswith("sd(") and "x0" in term)
    assert result.fits["mle"].status == "ok"
    assert found.lower["scale"] < 1 / 3 < found.upper["scale"]
    assert found.estimate[slope] == pytest.approx(0.5, rel=0.25)  # three standard errors, with 73 groups


def test_small_groups_do_not_start_the_chains_at_a_scale_of_zero(monkeypatch):
    """The errors are Student's t on 1.5 degrees of freedom, with a scale of 1."""

    def check(posterior, start):
        mode = rough_mode(posterior, start)
        found = posterior.likelihood.parameters(mode.state[len(posterior.is_sd) :][None, posterior.layout.point])
        assert [found.further["sigma"][0], found.further["nu"][0]] == pytest.approx([1, 1.5], abs=0.15)
        raise CheckedError

    monkeypatch.setattr(group_chains, "rough_mode", check)
    with pytest.raises(CheckedError):
        fitted(117, "student (identity), slopes", bayes=None)


def test_a_flat_prior_is_improper_with_fewer_positive_counts_than_coefficients():
    result = fitted(12, "zero_inflated_poisson (log), intercepts", bayes={"prior": "flat"})
    assert result.fits["bayes"].status == "not_estimable" and "the 7 rows above zero" in notes(result, "bayes")


def test_a_level_that_separation_removes_has_no_comparisons():
    found = rows(fitted(52, "binomial (logit), absorbed", mle=None), "mle", "derived").estimate
    assert np.isnan(found["f[c] - f[a]"]) and np.isfinite(found["f[b] - f[a]"])


def test_slow_chains_are_given_up_and_the_advice_then_works(monkeypatch):
    monkeypatch.setattr(effort, "_SECONDS", 0.01)
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.arange(60) % 30, "y": (rng.normal(size=60) < np.tile(rng.normal(0, 3, 30), 2)) * 1})

    def bayes(**options):
        return fit("y ~ 1 + (1 | g)", data, family="binomial", fits={"bayes": options}).fits["bayes"]

    given_up = bayes()
    assert (given_up.status, given_up.sampler.draws) == ("not_converged", 4000)
    assert "unless max_draws asks" in given_up.notes[0]
    assert bayes(max_draws=100_000).status == "ok"


def test_quadrature_is_not_refined_beyond_the_time_allowed(monkeypatch):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {"g": np.arange(400) % 200, "y": (rng.logistic(size=400) < np.tile(rng.normal(0, 4, 200), 2)) * 1}
    )

    def mle():
        return fit("y ~ 1 + (1 | g)", data, family="binomial", fits={"mle": None}).fits["mle"]

    assert mle().integration.points > 9
    monkeypatch.setattr(effort, "_SECONDS", 1e-6)
    assert mle().status == "not_converged" and "did not settle" in mle().notes[0]


@pytest.mark.slow
def test_a_hopeless_refit_is_given_up_and_leaves_time_for_the_others(monkeypatch):
    """Under a flat prior each draw of this model takes hundreds of gradients."""
    refits, run_fit = [], sensitivity.run_fit
    monkeypatch.setattr(sensitivity, "run_fit", lambda *a, **keys: refits.append(run_fit(*a, **keys)) or refits[-1])
    monkeypatch.setattr(sweep, "_SECONDS", 0)
    assert sweep.attempt(466).kind == "ok"
    assert refits[0].status == "not_converged" and refits[1].status == "ok"
    assert sum(refit.solution.seconds for refit in refits) < effort._SECONDS


def test_wild_bootstrap_draws_leave_survival_curves_finite(monkeypatch):
    """In one draw the rows' hazards differ by more than a float can hold."""
    monkeypatch.setattr(sweep, "_SECONDS", 0)
    assert sweep.attempt(430)[:3:2] == (
        "ok",
        "cox (log), survey, auto prior, 2090 rows, collinearity, outliers, far from zero",
    )


def test_an_infinite_theta_beside_a_flat_direction_is_fitted_quietly():
    assert "theta is infinite" in notes(fitted(659, "hurdle_negbinomial (log), slopes", mle=None), "mle")


def test_weakly_linked_absorbed_effects_need_no_search_for_each_draw(monkeypatch):
    monkeypatch.setattr(absorbed_ascent, "maximise", None)
    result = fitted(642, "binomial (probit), absorbed", bayes_bootstrap={"ess": 400})
    assert result.fits["bayes_bootstrap"].status == "ok"


def test_a_hurdles_curvature_is_finite_at_a_wild_trial_point():
    assert fitted(892, "hurdle_poisson (log), plain", bayes=None).fits["bayes"].status == "ok"


def test_no_chain_starts_up_the_wall_that_separation_makes(monkeypatch):
    """A normal draw lies half a unit below the mode for each dimension. One sd from this mode is 1e19 below."""

    def check(kernel, steps):
        assert kernel.values.min() > kernel.values.max() - 2 * kernel.points.shape[1]
        assert len(set(kernel.values)) == kernel.chains
        raise CheckedError

    monkeypatch.setattr(group_chains.GroupKernel, "_window", check)
    with pytest.raises(CheckedError):
        fitted(887, "weibull (log), nested", bayes=None)


def test_a_vanishing_zero_part_is_not_blamed_for_unsettled_quadrature(monkeypatch):
    rng, g = np.random.default_rng(1), np.arange(200) % 20
    data = pd.DataFrame({"g": g, "y": 1 + rng.poisson(np.exp(rng.normal(1, 0.5, 20))[g])})
    data.loc[0, "y"] = 0
    keys = {"family": "zero_inflated_poisson", "fits": {"mle": None}}
    settled = fit("y ~ 1 + (1 | g)", data, **keys)
    assert np.isnan(rows(settled, "mle", "auxiliary").estimate["zero~Intercept"])
    assert np.isfinite(rows(settled, "mle", "coefficient").estimate["Intercept"])
    monkeypatch.setattr(integration, "_SETTLED", 0)
    monkeypatch.setattr(integration, "_NEARLY_SETTLED", 0)
    unsettled = fit("y ~ 1 + (1 | g)", data, **keys)
    assert unsettled.fits["mle"].status == "not_converged"
    assert "did not settle" in notes(unsettled, "mle")


def test_the_sweep_notices_a_stall(monkeypatch):
    monkeypatch.setattr(sweep, "_SECONDS", 0.001)
    assert sweep.attempt(1).kind == "stalled"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "kind"),
    [
        pytest.param(6, "ok", id="effects of a two-part model with groups"),
        pytest.param(9, "ok", id="nested groups with a variance of zero"),
        pytest.param(79, "ok", id="a chain that starts on an outlier's wall"),
        pytest.param(122, "ok", id="a ridge between theta and the intercept"),
        pytest.param(149, "ok", id="a start that scattered effects would spoil"),
        pytest.param(236, "not_converged", id="two modes"),
        pytest.param(327, "ok", id="means over groups at an outlying value of a random slope"),
        pytest.param(382, "ok", id="many variances under a t prior"),
        pytest.param(424, "ok", id="many nested groups under a t prior"),
        pytest.param(459, "ok", id="a search for the mode that fails unless its parts are taken apart"),
    ],
)
def test_a_hard_model_ends_as_it_should(seed, kind, monkeypatch):
    monkeypatch.setattr(sweep, "_SECONDS", 0)  # no clock: `make sweep` has that
    assert sweep.attempt(seed).kind == kind
