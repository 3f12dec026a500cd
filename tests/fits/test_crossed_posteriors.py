"""Collapsed Gibbs, forced on small models, against the sampler that integrates every effect out."""

import numpy as np
import pandas as pd
import pytest

from bothways.checks import fitted
from bothways.inference.crossed_chains import CrossedKernel
from bothways.methods import mixed_bayes
from bothways.sensitivity.posterior import Refits
from support.calibration import is_calibrated
from support.fitting import fit

GIBBS = CrossedKernel.name
WEIGHTS = {"column": "w", "kind": "precision"}
PRIOR = {"mean": 0.3, "sd": 0.5, "a": 4, "b": 3, "group_sd": 0.7}


def table(g, h, k=0, sds=(1.0, 1.0, 0.0)):
    rng = np.random.default_rng(len(g))
    x, w = rng.normal(size=len(g)), rng.uniform(0.3, 3, len(g))
    effects = [sd * rng.normal(size=1000)[codes] for sd, codes in zip(sds, (g, h, k), strict=True)]
    y = x + sum(effects) + rng.normal(size=len(g)) / np.sqrt(w)
    return pd.DataFrame({"y": y, "x": x, "w": w, "g": g, "h": h, "k": k, "of_h": np.cos(h)})


def codes(levels, rows):
    """Unbalanced, with every level present."""
    return np.r_[:levels, (levels * np.random.default_rng(levels).random(rows - levels) ** 2).astype(int)]


G, H = codes(60, 240), codes(12, 240)[::-1]
MODELS = {
    "a variance near zero": ("y ~ x + (1 | g) + (1 | h)", table(G, H, sds=(0, 1, 0)), "auto"),
    "slopes": ("y ~ x + of_h + (x | g) + (1 | h)", table(G // 3, H % 4), PRIOR),
    "nested and crossed": ("y ~ x + (1 | g) + (1 | h) + (1 | k)", table(G, H, G // 6, (1, 1, 1)), "flat"),
    "disconnected": ("y ~ x + (1 | g) + (1 | h)", table(G, G // 15 * 3 + H % 3, sds=(8, 8, 0)), "auto"),
    "nearly nested": ("y ~ x + (1 | g) + (1 | h)", table(G, np.r_[H[:6], G[6:] // 5], sds=(3, 0, 0)), "auto"),
    "nested slopes": ("y ~ x + (x | g) + (x || k) + (1 | h)", table(G // 2, H, G // 8, (1, 1, 1)), PRIOR),
    "two parents": ("y ~ x + (1 | g:h) + (1 | g) + (1 | h)", table(G % 6, H % 5), PRIOR),
}
NOISY = table(G, H).assign(**{f"z{j}": np.sin(j * np.arange(240.0)) for j in range(1, 5)})
MIXTURES = {
    "t": ("y ~ x + of_h + (1 | g) + (1 | h)", table(G, G // 15 * 3 + H % 3, sds=(4, 4, 0)), {"df": 2, "sd": 0.2}),
    "horseshoe": ("y ~ x + of_h + z1 + z2 + z3 + z4 + (1 | g) + (1 | h)", NOISY, "horseshoe"),
}


@pytest.fixture
def sampled(monkeypatch):
    def run(gibbs, formula, data, prior, ess, **keys):
        monkeypatch.setattr(mixed_bayes, "_integrated_cost", lambda system: np.inf if gibbs else 0.0)
        found = fit(formula, data, fits={"bayes": {"prior": prior, "ess": ess}}, **keys).fits["bayes"]
        assert found.status == "ok" and (found.sampler.name == GIBBS) == gibbs
        return found

    return run


def gaps(ours, theirs):
    """In Monte Carlo errors, for every mean, sd and interval end."""
    for one, other in zip(ours, theirs, strict=True):
        for name, error in (("estimate", "mcse"), ("sd", "mcse_sd"), ("lower", "mcse_lower"), ("upper", "mcse_upper")):
            if getattr(one, name, None) is not None:
                yield (getattr(one, name) - getattr(other, name)) / np.hypot(getattr(one, error), getattr(other, error))


@pytest.mark.parametrize(
    ("name", "ess"),
    [
        *((name, 1000) for name in [*list(MODELS)[:5], *MIXTURES]),
        *(pytest.param(name, 20_000, marks=pytest.mark.slow) for name in MODELS | MIXTURES),
    ],
)
def test_the_posterior_is_that_of_the_integrated_sampler(sampled, monkeypatch, name, ess):
    monkeypatch.setattr(CrossedKernel, "rescales", name in ("nearly nested", "slopes"))
    ours, theirs = (
        sampled(gibbs, *(MODELS | MIXTURES)[name], ess, weights=WEIGHTS, group_effects=True) for gibbs in (True, False)
    )
    found = np.array(list(gaps(ours.estimates, theirs.estimates)))
    assert len(found) > 100 and np.abs(found).max() < 5 and found.std() < 1.4
    assert ours.sampler.draws < 20 * ess


def test_checks_and_predictions_are_those_of_the_integrated_sampler(sampled, monkeypatch):
    monkeypatch.setattr(Refits, "allowance", 0)  # as in any model large enough for Gibbs
    rows = [{"x": 1, "of_h": 1, "g": g, "h": 0} for g in (2, 99)]
    theirs = sampled(False, *MODELS["slopes"], 1000, checks=True, weights=WEIGHTS, predict=rows)
    monkeypatch.setattr(fitted, "_MOST_GROUPED_CELLS", 0)
    ours = sampled(True, *MODELS["slopes"], 1000, checks=True, weights=WEIGHTS, predict=rows)
    assert not ours.explanation.failed
    assert len(ours.predictions) == 4 and max(map(abs, gaps(ours.predictions, theirs.predictions))) < 4.5
    for name in ("elpd_loo", "log_marginal_likelihood", "replicates_above[sd]"):
        error = np.hypot(ours.statistic_errors[name], theirs.statistic_errors[name])
        assert abs(ours.statistics[name] - theirs.statistics[name]) < 4.5 * error
    assert [check.name for check in ours.criticism.diagnosis.checks] == [
        check.name for check in theirs.criticism.diagnosis.checks
    ]


def sampler_of(formula, data):
    return fit(formula, data, fits={"bayes": {"ess": 100}}).fits["bayes"].sampler.name


def test_only_large_crossed_models_leave_the_integrated_sampler():
    large = table(codes(300, 3000), codes(200, 3000)[::-1])
    assert sampler_of("y ~ x + (1 | g) + (1 | h)", large) == GIBBS
    assert sampler_of("y ~ x + (1 | g)", large) != GIBBS
    assert sampler_of("y ~ x + (1 | g) + (1 | h)", large.assign(h=large.h % 20)) != GIBBS


def test_chains_that_mix_too_slowly_hand_over(monkeypatch):
    """An effective draw takes more than one sweep."""
    monkeypatch.setattr(mixed_bayes, "_integrated_cost", mixed_bayes.sweep_cost)
    monkeypatch.setattr(mixed_bayes, "_MARGIN", 1)
    assert sampler_of(*MODELS["a variance near zero"][:2]) == "Independence Metropolis"


@pytest.mark.slow
def test_draws_are_calibrated(sampled):
    def experiment(rng, seed):
        x = rng.normal(size=len(G))
        beta, sds = rng.normal(PRIOR["mean"], PRIOR["sd"], 2), rng.exponential(PRIOR["group_sd"], 3)
        sigma = np.sqrt(PRIOR["b"] / rng.chisquare(PRIOR["a"]))
        levels = {"g": G, "h": H, "k": G // 15}
        y = beta[0] + beta[1] * x + sigma * rng.normal(size=len(G))
        y += sum(sd * rng.normal(size=60)[own] for sd, own in zip(sds, levels.values(), strict=True))
        found = sampled(True, "y ~ x + (1 | g) + (1 | h) + (1 | k)", {"x": x, "y": y, **levels}, PRIOR, 100, seed=seed)
        return np.r_[beta, sigma, sigma**2, sds], found.draws

    assert is_calibrated(experiment, 200)
