"""Maximum likelihood under many sets of weights at once, in any family and in Cox's model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.inference.bootstrap.least_squares import Equations
from bothways.inference.bootstrap.problem import Problem, Run, Solver
from bothways.inference.bootstrap.weights import Units, summing
from bothways.model.likelihood import Likelihood
from bothways.model.parameters import Parameters
from bothways.model.partial_likelihood import PartialLikelihood
from bothways.numerics.many_maxima import maximise_each

Weighted = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""Points (draw, coordinate) and weights (draw, row) -> the log-likelihoods and their gradients."""

_COST_OF_A_ROW = 150  # over all the steps of one search, for each linear predictor


def likelihood_problem(
    likelihood: Likelihood, point: Floats, factor: Floats, units: Units, rows: Integers, held: dict[str, float]
) -> Problem:
    """The likelihood is of these `rows` of the design. `factor` is the root of the inverse observed information at
    its maximum, and `held` has the family's parameters that it lacks.
    """
    size, count = likelihood.z.shape[1], len(units.of_rows)
    of_rows = units.of_rows[rows]

    def in_every_row(values: Floats) -> Floats:
        if len(rows) == count and len(values) == count:
            return values
        padded = np.zeros((count, *values.shape[1:]))
        padded[rows] = values
        return padded

    def unpack(moves: Floats) -> Parameters:
        found = likelihood.parameters(point + moves)
        return replace(
            found, further={name: np.full(len(moves), value) for name, value in held.items()} | found.further
        )

    scores = np.concatenate([likelihood.row_scores(point, some) for some in likelihood.row_blocks()])
    family, eta = likelihood.family_at(point), likelihood.eta(point)
    information = np.broadcast_to(family.information(eta), (likelihood.predictors,) * 2 + (len(rows),))
    z = in_every_row(likelihood.z)
    runs = [
        Run(slice(own * size, (own + 1) * size), z, in_every_row(information[own, own] * likelihood.weights))
        for own in range(likelihood.predictors)
    ]
    for span, columns in zip(likelihood.spans, likelihood.free, strict=True):
        runs.append(Run(span, in_every_row(columns), in_every_row(likelihood.weights)))

    solvers = []
    if likelihood.dimension == size:
        curvature = in_every_row(family.curvature(likelihood.y, eta)[0, 0] * likelihood.weights)
        score = in_every_row(family.score(likelihood.y, eta)[0] * likelihood.weights)
        solvers.append(Equations(units, z, None, curvature, score).solver("one step"))
    solve = partial(_solve, partial(_of_rows, likelihood), likelihood.weights, of_rows, point, factor)
    cells = len(rows) * (likelihood.predictors + len(likelihood.free))
    solvers.append(Solver("exact", cells * (_COST_OF_A_ROW + size), cells + len(point) ** 2, solve))
    influence = summing(units.of_rows) @ in_every_row(scores) @ factor @ factor.T
    return Problem(unpack, likelihood.to_working, influence, runs, solvers)


def partial_problem(likelihood: PartialLikelihood, point: Floats, factor: Floats, units: Units) -> Problem:
    """The baseline hazard is fitted too, which a constant column stands for in the leverages."""
    rows, size = likelihood.z.shape
    expected = likelihood.expected(point[None])[:, 0]
    centred = likelihood.z - expected @ likelihood.z / expected.sum()
    solve = partial(_solve, partial(_of_risk_sets, likelihood), likelihood.weights, units.of_rows, point, factor)
    return Problem(
        lambda moves: Parameters(likelihood.working(point + moves)),
        likelihood.to_working,
        summing(units.of_rows) @ likelihood.row_scores(point, slice(None)) @ factor @ factor.T,
        [Run(slice(0, size), np.c_[np.ones(rows), centred], expected)],
        [Solver("exact", rows * (2 * _COST_OF_A_ROW + size), rows + size**2, solve)],
    )


def _solve(
    weighted: Weighted, weights: Floats, of_rows: Integers, point: Floats, factor: Floats, multipliers: Floats
) -> Floats:
    by_row = multipliers[:, of_rows] * weights

    def standardised(steps: Floats, draws: Integers) -> tuple[Floats, Floats]:
        values, gradients = weighted(point + steps @ factor.T, by_row[draws])
        return values, gradients @ factor

    return maximise_each(standardised, len(by_row), factor.shape[1]) @ factor.T


def _of_rows(likelihood: Likelihood, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    family, y, eta = likelihood.family_at(points), likelihood.y, likelihood.eta(points)
    values = np.vecdot(family.log_density(y, eta), weights)
    score, others = family.scores(y, eta) if likelihood.free else (family.score(y, eta), ())
    in_mean = (score * weights[:, None]).reshape(-1, len(likelihood.z)) @ likelihood.z
    parts = [in_mean.reshape(len(points), -1)]
    for own, columns in zip(others, likelihood.free, strict=True):
        by_row = own[:, 0] * weights
        parts.append(by_row @ columns if len(columns) > 1 else by_row.sum(axis=1, keepdims=True) @ columns)
    return values, np.hstack(parts)


def _of_risk_sets(likelihood: PartialLikelihood, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Tied events share their mean weight, as in R's coxph."""
    sets, weights = likelihood.risk_sets, np.ascontiguousarray(weights.T)
    eta, _ = likelihood.log_risks(points)
    events = weights * likelihood.y[1][:, None]
    of_events = (sets.of_failures(weights) / sets.counts[:, None])[sets.moments]
    risks = np.exp(eta) * weights
    totals = sets.sums(risks)
    values = np.sum(events * eta, axis=0) - np.sum(of_events * np.log(totals), axis=0)
    return values, (events - risks * sets.spread(of_events / totals)).T @ likelihood.z
