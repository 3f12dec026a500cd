"""The posterior of group terms outside the Gaussian family, against quadrature and a long run of nutpie."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid

from bothways.inference import group_chains
from bothways.model import group_layout
from bothways.model.group_coordinates import rough_mode
from support.fitting import fit, notes

REFERENCE = Path(__file__).parent.parent / "reference"
STUDY = pd.read_csv(REFERENCE / "data" / "grouped.csv")
ERRORS = {"estimate": "mcse", "sd": "mcse_sd", "lower": "mcse_lower", "upper": "mcse_upper"}


def posterior(formula, data, family, ess=400, keys=None, **options):
    return fit(formula, data, family=family, fits={"bayes": {"ess": ess, **options}}, **keys or {})


def assert_matches(result, expected):
    assert result.fits["bayes"].status == "ok"
    found = result.estimates.set_index("term")
    for term, right in expected.items():
        for summary, error in ERRORS.items():
            allowed = 4.5 * np.hypot(found.loc[term, error], right.get(error, 0))
            assert abs(found.loc[term, summary] - right[summary]) < allowed, (term, summary)


def summaries(grid, density):
    cdf = cumulative_trapezoid(density, grid, initial=0)
    mean = np.trapezoid(grid * density, grid) / cdf[-1]
    sd = np.sqrt(np.trapezoid((grid - mean) ** 2 * density, grid) / cdf[-1])
    lower, upper = np.interp([0.025, 0.975], cdf / cdf[-1], grid)
    return {"estimate": mean, "sd": sd, "lower": lower, "upper": upper}


@pytest.mark.parametrize(
    ("size", "events", "group_sd"),
    [
        pytest.param(2, [0] * 30 + [1] * 12 + [2] * 18, 1, id="pairs"),
        pytest.param(6, [1] * 12 + [2] * 22 + [3] * 16, 1, id="variance near zero"),
        pytest.param(12, [0, 5, 9], 0.5, id="three groups"),
    ],
)
def test_it_matches_quadrature(size, events, group_sd):
    intercepts, sds, nodes = np.linspace(-5, 5, 401), np.linspace(0, 3, 121) ** 2, np.linspace(-5, 5, 61)
    chances = special.expit(intercepts[:, None, None] + sds[:, None] * nodes)
    density = np.outer(stats.norm.pdf(intercepts, 0, 1.5), np.exp(-sds / group_sd))
    for count, groups in zip(*np.unique(events, return_counts=True), strict=True):
        density *= ((chances**count * (1 - chances) ** (size - count)) @ stats.norm.pdf(nodes)) ** groups
    expected = {
        "Intercept": summaries(intercepts, np.trapezoid(density, sds, axis=1)),
        "sd(Intercept|g)": summaries(sds, density.sum(axis=0)),
    }
    y = (np.arange(size) < np.array(events)[:, None]).ravel().astype(int)
    data = {"y": y, "g": np.repeat(range(len(events)), size)}
    prior = {"sd": 1.5, "group_sd": group_sd}
    assert_matches(posterior("y ~ 1 + (1 | g)", data, "binomial", 4000, prior=prior), expected)


@pytest.mark.parametrize(
    ("name", "formula", "family"),
    [
        ("crossed", "event ~ x + (x | person) + (1 | item)", "binomial"),
        ("nested", "count ~ x + (1 | person) + (1 | visit)", "negbinomial"),
    ],
)
def test_it_matches_nutpie_in_every_parameter_and_some_effects(name, formula, family):
    expected = json.loads((REFERENCE / "group_posteriors.json").read_text())[name]
    assert_matches(posterior(formula, STUDY, family, 4000, {"group_effects": True}, prior={"sd": 2}), expected)


class Caught(Exception):
    pass


def coordinates_of(formula, family, monkeypatch, **keys):
    """Those in which the sampler would start."""

    def catch(joint, start):
        raise Caught(rough_mode(joint, start))

    monkeypatch.setattr(group_chains, "rough_mode", catch)
    with pytest.raises(Caught) as caught:
        posterior(formula, STUDY.assign(w=np.cos(STUDY.index), often=1 + STUDY.index % 3), family, keys=keys)
    return caught.value.args[0]


@pytest.mark.parametrize(
    ("formula", "family", "keys"),
    [
        (
            "event ~ x + (x | person) + (1 | visit) + (x + w | item)",
            "binomial",
            {"weights": {"column": "often", "kind": "frequency"}},
        ),
        ("count ~ x + offset(w) + (x || visit) + (1 | person)", "zero_inflated_negbinomial", {}),
        ("x ~ w + (1 | item)", "student", {"submodels": {"sigma": "~ w"}}),
    ],
)
def test_the_change_of_variables_has_the_gradient_and_inverse_that_it_claims(formula, family, keys, monkeypatch):
    found, mode, sds, *_ = coordinates_of(formula, family, monkeypatch, **keys)
    point = (mode + sds * np.random.default_rng(1).normal(size=len(mode)))[:, None]
    shifts = 1e-5 * np.eye(len(point))
    (ahead, higher), (behind, lower) = found.evaluate(point + shifts), found.evaluate(point - shifts)
    np.testing.assert_allclose(found.gradient(point, found.posterior.tiles)[:, 0], (higher - lower) / 2e-5, atol=2e-3)
    state, value = found.evaluate(point)
    np.testing.assert_allclose(found.coordinates(state), point, atol=1e-8)

    joint = found.posterior
    spreads, latent = np.split(state, [len(joint.is_sd)])
    untransformed = joint.log_density(latent) + joint.log_prior(latent, spreads, joint.whitener(spreads))
    constant = np.linalg.slogdet(found.stand_in.factor)[1]
    np.testing.assert_allclose(
        value - untransformed + constant, np.linalg.slogdet((ahead - behind) / 2e-5)[1], atol=1e-5
    )


def test_nested_groups_are_eliminated_together_and_crossed_ones_lead(monkeypatch):
    monkeypatch.setattr(group_layout, "_FEW_LEVELS", 2)
    found, *_ = coordinates_of("event ~ x + (1 | item) + (1 | person) + (1 | visit)", "binomial", monkeypatch)
    layout, groupings = found.posterior.layout, found.posterior.design.groupings
    assert [groupings[layer.grouping].name for layer in layout.nested] == ["visit", "person"]
    assert [groupings[layer.grouping].name for layer in layout.leading] == ["item"]


def test_separation_leaves_a_posterior_only_under_a_proper_prior():
    data = STUDY.assign(event=(STUDY.x > 0).astype(int))
    proper, flat = (posterior("event ~ x + (1 | item)", data, "binomial", prior=prior) for prior in ("auto", "flat"))
    assert proper.fits["bayes"].status == "ok" and "depends on the prior alone" in notes(proper, "bayes")
    assert flat.fits["bayes"].status == "not_estimable" and "improper" in notes(flat, "bayes")


def test_an_effect_that_does_not_mix_fails_the_fit(monkeypatch):
    add = group_chains.ThinnedDraws.add

    def with_last_effect_stuck(kept, state):
        add(kept, np.c_[state[:, :-1], np.arange(len(state))])

    monkeypatch.setattr(group_chains.ThinnedDraws, "add", with_last_effect_stuck)
    result = posterior("event ~ x + (1 | person)", STUDY, "binomial", 100, max_draws=3000)
    assert result.fits["bayes"].status == "not_converged" and result.fits["bayes"].sampler.draws > 2900
    assert "a group effect's R-hat" in notes(result, "bayes")


def test_kept_effects_are_few_and_belong_to_their_draws(monkeypatch):
    monkeypatch.setattr(group_chains, "_STORED_NUMBERS", 20_000)
    solution = posterior("event ~ x + (1 | person)", STUDY, "binomial").fits["bayes"].solution
    kept, every = solution.with_effects, solution.parameters
    assert kept.effects[0].shape == (len(kept), 45, 1) and 5000 < kept.effects[0].size <= 20_000
    assert np.isin(kept.coefficients[:, 1].round(10), every.coefficients[:, 1].round(10)).all()
    assert np.corrcoef(kept.factors[0][:, 0, 0], kept.effects[0].std(axis=(1, 2)))[0, 1] > 0.6


def test_groups_that_never_vary_are_said_to_leave_their_sd_to_the_prior():
    data = STUDY.assign(event=STUDY["item"] % 2)
    found = posterior("event ~ x + (1 | item) + (1 | person)", data, "binomial", 100, max_draws=1000)
    assert "never varies within a level of item, so" in notes(found, "bayes")


def test_a_t_prior_in_conflict_with_the_data_hides_no_mode():
    """By quadrature, the slope's mode near the data has 18% of the posterior at one scale, and 99.9% at the other."""
    rows = np.arange(2000)
    x = np.where(rows % 2, 1, -1)
    data = {"x": x, "y": ((rows // 2 % 5 < 3) == (x > 0)).astype(int), "g": rows // 400}
    both, one = (
        posterior("y ~ x + (1 | g)", data, "binomial", 100, prior={"sd": {"x": scale}, "df": 10})
        for scale in (0.002, 0.005)
    )
    assert both.fits["bayes"].status == "not_converged" and "second mode" in notes(both, "bayes")
    assert one.estimates.set_index("term").lower["x"] > 0.2
