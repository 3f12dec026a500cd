"""The algebra of linear mixed models, and the search for their maximum, against the covariance of all the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bothways.inference.mixed_search import Problem, search
from bothways.model.integrated import Coordinates
from bothways.model.mixed import MixedSystem
from bothways.numerics import weighted_gram
from support.fitting import fit


def crossed(rows, first, second, sd=0.7):
    rng = np.random.default_rng(rows)
    g, h, x = rng.integers(0, first, rows), rng.integers(0, second, rows), rng.normal(size=rows)
    y = x + rng.normal(size=first)[g] + sd * rng.normal(size=second)[h] + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": h, "outer": g % 45, "w": rng.lognormal(size=rows)})


def problem_of(formula, data, restricted=True, **keys):
    model = fit(formula, data, fits={"reml": None}, **keys).fits["reml"].solution.model
    return Problem(MixedSystem(Coordinates.of(model)), restricted)


def half_deviance_of_rows(problem, point):
    (block,) = problem.design.blocks()
    covariance = np.diag(1 / block.weights)
    for index, factor in enumerate(problem.factors(point[None])):
        codes, effects = (problem.design.store.read(f"grouping{index}.{name}") for name in ("codes", "effects"))
        covariance += np.equal.outer(codes, codes) * (effects @ factor[0] @ factor[0].T @ effects.T)
    root = np.linalg.cholesky(covariance)
    pivots = np.abs(np.diag(np.linalg.qr(np.linalg.solve(root, np.c_[block.x, block.y]), "r")))
    return (
        np.log(np.diag(root)).sum() + problem.restricted * np.log(pivots[:-1]).sum() + problem.df * np.log(pivots[-1])
    )


@pytest.mark.parametrize("tabulated", [False, True])
@pytest.mark.parametrize("restricted", [False, True])
@pytest.mark.parametrize("terms", ["(1 | g) + (1 | h)", "(x | g) + (x | h)", "(x | g) + (1 | outer) + (1 | h)"])
def test_the_likelihood_and_its_derivatives_are_those_of_all_the_rows(terms, restricted, tabulated, monkeypatch):
    monkeypatch.setattr("bothways.inference.mixed_likelihood._MOST_PROFILED_CELLS", 0)
    problem = problem_of(
        f"y ~ x + {terms}", crossed(300, 50, 42), restricted, weights={"column": "w", "kind": "precision"}
    )
    system = problem.system
    if tabulated:
        system.explained = weighted_gram._Tabulated(sparse.csr_array(system.cross), system.pattern)
    point = np.linspace(2.5, 1.0, len(problem.places))
    point[1] = 0.0  # a variance of zero, or a correlation of one
    value, gradient, hessian = problem.derivatives(point)
    steps = 1e-4 * np.eye(len(point))
    ahead, behind = (np.array([half_deviance_of_rows(problem, point + s * step) for step in steps]) for s in (1, -1))
    centre = half_deviance_of_rows(problem, point)
    assert gradient == pytest.approx((ahead - behind) / 2e-4, abs=1e-6)
    assert np.diag(hessian) == pytest.approx((ahead + behind - 2 * centre) / 1e-8, abs=1e-3)
    elsewhere = problem.value(problem.given(point[None] + 1))[0]
    assert elsewhere - value == pytest.approx(half_deviance_of_rows(problem, point + 1) - centre, abs=1e-9)


@pytest.mark.parametrize(("sd", "most"), [(0.7, 16), (0.0, 20)])
def test_crossed_groups_take_few_factorisations(sd, most, monkeypatch):
    data = crossed(6000, 600, 150, sd)
    if not sd:
        data["y"] -= (
            (data.y - data.x - (data.y - data.x).groupby(data.g).transform("mean")).groupby(data.h).transform("mean")
        )
    problem, given, sizes = problem_of("y ~ x + (1 | g) + (1 | h)", data), Problem.given, []
    monkeypatch.setattr(Problem, "given", lambda self, points: sizes.append(len(points)) or given(self, points))
    best = search(problem)
    assert isinstance(problem.system.explained, weighted_gram._Tabulated)
    assert best.converged
    assert (abs(best.point[1]) < 1e-6) == (not sd)
    assert sum(sizes) <= most


@pytest.mark.parametrize("gap", [2.0, 3.0, 6.0, 12.0])
def test_the_higher_of_two_maxima_is_found(gap):
    """Where the slopes within and between groups disagree, either can be fitted at the other's cost."""
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(300), 3)
    between, within = 4 * rng.normal(size=300)[g], rng.normal(size=900)
    y = between + (1 + gap) * within + 0.5 * rng.normal(size=300)[g] + rng.normal(size=900)
    problem = problem_of("y ~ x + (1 | g)", pd.DataFrame({"y": y, "x": between + within, "g": g}))
    values = problem.value(problem.given(np.linspace(-0.02, 9, 452)[:, None]))
    assert np.sum((values[1:-1] < values[:-2]) & (values[1:-1] < values[2:])) == 2
    assert search(problem).value < values.min() + 1e-9


@pytest.mark.parametrize(("ratio", "status"), [(1e3, "ok"), (1e5, "not_converged")])
def test_there_are_no_estimates_where_rounding_would_spoil_them(ratio, status):
    rng = np.random.default_rng(0)
    g = np.arange(400) % 30
    data = {"y": ratio * rng.normal(size=30)[g] + rng.normal(size=400), "g": g}
    assert fit("y ~ 1 + (1 | g)", data, fits={"reml": None}).fits["reml"].status == status


def test_the_best_maximum_of_a_dozen_rows_is_found():
    y = [-4.41, -0.43, -0.31, -2.09, 1.89, -1.91, -2.4, -5.21, -3.5, -4.08, -3.3, 5.69]
    x = [-10.44, 1.98, 2.75, 2.21, -1.03, -1.55, -1.71, -3.26, -2.41, -2.66, -2.14, 1.1]
    data = pd.DataFrame({"y": y, "x": x, "g": list("abbbcccccccc")})
    problem = problem_of("y ~ x + (x || g)", data, restricted=False)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 7, 36)] * 2), axis=-1).reshape(-1, 2)
    assert search(problem).value < problem.value(problem.given(grid)).min() + 1e-9
