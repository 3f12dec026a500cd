"""Hamiltonian steps take their gradients in single precision, which must stay so and be close."""

import numpy as np
import pytest

from support.families import EVERY_FAMILY, predictors_of, with_parameters


@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_scores_stay_in_single_precision(name):
    family, rng = with_parameters(name), np.random.default_rng(1)
    eta = rng.normal(size=(predictors_of(name), 200))
    y = family.encode(family.simulate(eta, np.ones(200), rng), len(eta))
    single = family.given([np.full((1, 1), value, "f4") for value in family.values])
    score, others = single.scores(y.astype("f4"), eta.astype("f4"))
    exact, exact_others = family.scores(y, eta)
    for found, expected in zip([score, *others], [exact, *exact_others], strict=True):
        assert found.dtype == np.float32
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_scores_hold_far_out_wherever_a_row_is_possible_there(name):
    """A chain cannot go where the gradient is NaN, so that would cut a tail off the posterior."""
    family, rng = with_parameters(name), np.random.default_rng(1)
    eta = rng.normal(size=(predictors_of(name), 400))
    y = family.encode(family.simulate(eta, np.ones(400), rng), len(eta))
    far = np.sign(rng.normal(size=eta.shape)) * 200
    single = family.given([np.full((1, 1), value, "f4") for value in family.values])
    with np.errstate(all="ignore"):
        is_possible = family.log_density(y, far) > -30
        score, others = single.scores(y.astype("f4"), far.astype("f4"))
        exact = family.score(y, far)
    assert score[:, is_possible] == pytest.approx(exact[:, is_possible], abs=1e-4)
    assert all(np.isfinite(own[:, is_possible]).all() for own in others)
