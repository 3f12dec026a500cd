"""The projection of absorbed effects, on graphs whose residuals are known exactly."""

import numpy as np
import pytest

from bothways.design import level_equations
from bothways.design.level_equations import NotConvergedError
from bothways.design.projection import Projection


def graph(shape, workers=6000):
    """Each worker has two rows at each of two firms. In a chain, only that worker joins those two."""
    rng = np.random.default_rng(1)
    worker, spell = np.indices((workers, 2)).reshape(2, -1)
    in_core = rng.integers(0, workers // 5, len(worker))
    firm = {
        "chain": worker + spell,
        "two chains": worker + spell + (worker > workers // 2),
        "random": in_core,
        "core and tail": np.where(worker < workers - 500, in_core, worker + spell - (workers - 500)),
    }[shape]
    if shape == "core and tail":
        firm = np.where((worker >= workers - 500) & (firm > 0), firm + workers, firm)
    codes = [worker, np.unique(firm, return_inverse=True)[1]]
    return [own.repeat(2) for own in codes]


def column_on(codes):
    """Weights, residuals that cancel within each pair of rows, and effects that drift along the graph."""
    rng = np.random.default_rng(2)
    weights = np.exp(rng.normal(size=len(codes[0])))
    residuals = np.outer(rng.normal(size=len(weights) // 2), [1, -1]).ravel() / weights
    effects = sum(rng.normal(size=own.max() + 1).cumsum()[own] for own in codes)
    return weights, residuals, effects


@pytest.mark.parametrize(
    ("shape", "years"), [("chain", False), ("two chains", True), ("random", True), ("core and tail", False)]
)
def test_it_is_exact_however_weakly_the_levels_are_connected(shape, years):
    codes = graph(shape)
    if years:
        codes.append(np.random.default_rng(3).integers(0, 8, len(codes[0]) // 2).repeat(2))
    weights, residuals, effects = column_on(codes)
    found = Projection(codes, weights).residuals(np.c_[residuals + effects, effects])
    np.testing.assert_allclose(found[:, 0], residuals, rtol=0, atol=1e-8)
    assert not found[:, 1].any()


def test_without_room_to_factorise_it_converges_or_says_that_it_has_not(monkeypatch):
    codes = graph("chain", workers=800)
    weights, residuals, effects = column_on(codes)
    monkeypatch.setattr(level_equations, "_MOST_OPERATIONS", 0)
    np.testing.assert_allclose(Projection(codes, weights).residuals(residuals + effects), residuals, rtol=0, atol=1e-8)
    monkeypatch.setattr(level_equations, "_MOST_STEPS", 200)
    with pytest.raises(NotConvergedError):
        Projection(codes, weights).residuals(residuals + effects)
