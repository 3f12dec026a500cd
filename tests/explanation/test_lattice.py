"""Means over the groups at many draws and rows, against Gauss-Hermite quadrature row by row."""

import numpy as np
import pytest
from scipy.special import expit

from bothways.design.observations import Observations
from bothways.model import means
from bothways.model.parameters import Parameters
from support.fitting import fit


@pytest.mark.parametrize(
    ("keys", "on_lattice"),
    [
        ({"family": "ordinal", "link": "cloglog"}, True),
        ({"family": "hurdle_negbinomial", "submodels": {"zero": "~ x"}}, True),
        ({"family": "zero_inflated_poisson", "submodels": {"zero": "~ x"}}, False),
    ],
)
def test_means_and_slopes_over_the_groups(keys, on_lattice, monkeypatch):
    rng = np.random.default_rng(1)
    data = {"y": rng.integers(0, 4, 120), "x": rng.normal(size=120), "g": np.arange(120) % 8}
    model = fit("y ~ x + (1 | g)", data, fits={"mle": None}, **keys).fits["mle"].solution.model
    observed = Observations.examined(model.design)
    rows, sds = observed.grouped.with_side(model.design, observed.side), np.array([0.8, 1.0, 1.3])
    further = {
        own.name: rng.normal(size=(3, 2)) if own.name in model.submodels else rng.uniform(1, 2, 3)
        for own in model.family.parameters
    }
    draws = Parameters(rng.normal(0, 0.4, (3, 2)), further, factors=(sds[:, None, None],))
    used, original = [], means.lattice_average
    monkeypatch.setattr(means, "lattice_average", lambda *given: used.append(original(*given)) or used[-1])

    family, eta = model.family_at(draws, rows), model.eta(draws, rows)
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    for ours, function in ((means.Means(model).at, family.mean), (means.Means(model).slopes, family.mean_slopes)):
        exact = np.average([function(eta + node * sds[:, None, None]) for node in nodes], axis=0, weights=weights)
        np.testing.assert_allclose(ours(draws, rows), exact, atol=1e-6)
    assert sum(found is not None for found in used) == 2 * on_lattice


def test_an_outlying_row_takes_its_own_nodes_under_a_random_slope():
    rng = np.random.default_rng(2)
    data = {
        "y": rng.integers(0, 2, 120),
        "x": np.r_[rng.normal(size=60), 20, rng.normal(size=59)],
        "g": np.arange(120) % 8,
    }
    model = fit("y ~ x + (0 + x | g)", data, family="binomial", fits={"mle": None}).fits["mle"].solution.model
    observed = Observations.examined(model.design)
    rows = observed.grouped.with_side(model.design, observed.side)
    draws = Parameters(rng.normal(0, 0.4, (2, 2)), {}, factors=(np.array([2.0, 3.0])[:, None, None],))
    eta, sds = model.eta(draws, rows), draws.factors[0] * np.abs(rows.effects[:, 0])
    assert len(means._by_width(sds[:, 0] ** 2)) == 2
    nodes = np.linspace(-8, 8, 4001)
    exact = np.average([expit(eta + node * sds) for node in nodes], axis=0, weights=np.exp(-(nodes**2) / 2))
    np.testing.assert_allclose(means.Means(model).at(draws, rows), exact, atol=1e-6)


def test_rows_share_a_lattice_even_where_the_nodes_outnumber_them(monkeypatch):
    rng = np.random.default_rng(3)
    data = {"y": rng.integers(0, 4, 120), "x": rng.normal(size=120), "g": np.arange(120) % 8}
    model = fit("y ~ x + (1 | g)", data, family="hurdle_poisson", fits={"mle": None}).fits["mle"].solution.model
    observed = Observations.examined(model.design)
    rows, sds = observed.grouped.with_side(model.design, observed.side), np.array([9.0, 12.0])[:, None, None]
    draws = Parameters(rng.normal(0, 0.4, (2, 2)), {"zero": np.zeros((2, 1))}, factors=(sds,))
    used, original = [], means.lattice_average
    monkeypatch.setattr(means, "lattice_average", lambda *given: used.append(original(*given)) or used[-1])
    lognormal = np.exp(model.eta(draws, rows) + sds**2 / 2)  # truncation adds less than 1 to this
    np.testing.assert_allclose(means.Means(model).at(draws, rows), lognormal / 2, rtol=1e-6)
    assert used[0] is not None
