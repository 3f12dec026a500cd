"""A posterior under another prior, drawn without a chain."""

import numpy as np
from scipy import special, stats

from bothways.numerics.importance import Sample, batch_error
from bothways.sensitivity.refit import importance_refit
from bothways.sensitivity.variations import power_scaled, variance_priors
from support.fitting import fit
from support.oracles import ALLOWED_ERRORS


def test_the_weighted_draws_of_a_mean_and_a_shape_match_quadrature():
    y = np.random.default_rng(1).gamma(3, 1, 15)
    fits = {"bayes": {"prior": {"mean": 0, "sd": 0.1}, "ess": 100}}
    solution = fit("y ~ 1", {"y": y}, family="gamma", fits=fits).fits["bayes"].solution
    draws, log_weights = importance_refit(solution, power_scaled(solution.model.prior, 0.25), np.random.default_rng(1))
    sample = Sample(draws, 0.95)
    found = sample.summary(log_weights)

    level, shape = np.meshgrid(np.linspace(-0.5, 2, 500), np.exp(np.linspace(-2, 3, 500)), indexing="ij")
    logs = sum(stats.gamma.logpdf(value, shape, scale=np.exp(level) / shape) for value in y)
    shares = special.softmax(logs + stats.norm.logpdf(level, 0, 0.2) + stats.norm.logpdf(np.log(shape), 2, 3))
    for index, (values, own) in enumerate([(level[:, 0], shares.sum(axis=1)), (shape[0], shares.sum(axis=0))]):
        width = np.ptp(np.interp([0.025, 0.975], own.cumsum() - own / 2, values))
        misses = found[:, index, 0] - [own @ values - sample.origin[index], width]
        assert np.all(np.abs(misses) < ALLOWED_ERRORS * batch_error(found[:, index, 1:]))


def test_a_posterior_far_from_normal_is_left_to_a_whole_fit():
    """The counts are Poisson, so log theta has a wall on one side, and only a very wide prior on the other."""
    counts = {"y": np.random.default_rng(1).poisson(4, 400)}
    solution = fit("y ~ 1", counts, family="negbinomial", fits={"bayes": {"ess": 100}}).fits["bayes"].solution
    wide = variance_priors(solution.model)["theta"](1e-3)
    assert importance_refit(solution, wide, np.random.default_rng(1)) is None
