"""From a frequentist fit to the problem that it solved."""

import numpy as np

from bothways.design.stages import Stages
from bothways.inference.anova import maximum_likelihood
from bothways.inference.bootstrap import absorbed
from bothways.inference.bootstrap.least_squares import instrument_basis, least_squares, with_instruments
from bothways.inference.bootstrap.likelihoods import likelihood_problem, partial_problem
from bothways.inference.bootstrap.problem import Problem
from bothways.inference.bootstrap.weights import Units
from bothways.inference.separation import find_separation, null_space
from bothways.inference.solution import Wald
from bothways.inference.two_parts import highest_summit
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.partial_likelihood import PartialLikelihood, PartialMaximum
from bothways.model.posterior import Posterior, find_mode


def problem_of(wald: Wald, units: Units) -> Problem | None:
    """None if the estimate lies at a limit from which no draw can start."""
    model = wald.model
    if model.outline.least_squares:
        return _linear(wald, units)
    if model.outline.absorbed:
        return absorbed.generalised_problem(wald, units)
    if model.outline.has("baseline hazard"):
        maximum = PartialMaximum.of(PartialLikelihood.of(model))
        if maximum.runaway.size:
            return None
        return partial_problem(maximum.likelihood, maximum.mode.point, maximum.factor, units)
    return _likelihood(model, units)


def _linear(wald: Wald, units: Units) -> Problem:
    design = wald.model.design
    basis = wald.model.reduction.basis[:, int(design.outline.absorbed) :]
    equations = least_squares(wald, units, basis)
    if design.outline.instrumented:
        equations = with_instruments(equations, Stages(design))
    if not design.outline.absorbed:
        return equations.problem(wald, basis)
    if not design.outline.instrumented:
        return absorbed.linear_problem(wald, equations, basis, absorbed.raw_columns(design, basis))
    stages = Stages(design)
    raw = [np.c_[block.x[:, stages.controls], stages.raw_instruments(block.rows)] for block in design.raw_blocks()]
    return absorbed.linear_problem(wald, equations, basis, np.concatenate(raw) @ instrument_basis(stages))


def _likelihood(model: Model, units: Units) -> Problem | None:
    """Rows that are separated stay so under any positive weights, and are left out."""
    likelihood, rows = Likelihood.of(model), np.arange(model.design.rows)
    if model.outline.has("two parts"):
        summit = highest_summit(likelihood.freed())
        if summit.lost.size or summit.factor is None:
            return None
        likelihood, point, factor = summit.likelihood, summit.point, summit.factor
    else:
        mode = find_mode(Posterior.flat(likelihood))
        if separation := find_separation(likelihood, mode):
            likelihood = likelihood.restricted(~separation.rows, null_space(separation.directions.T))
            rows = rows[~separation.rows]
            mode = find_mode(Posterior.flat(likelihood))
        if model.family.parameters:
            likelihood, mode = maximum_likelihood(likelihood.freed(), mode.point)
        point, factor = mode.point, mode.factor
    infinite = {parameter.name: np.inf for parameter in model.family.parameters[len(likelihood.free) :]}
    if infinite.keys() & model.submodels.keys():
        return None
    return likelihood_problem(likelihood, point, factor, units, rows, infinite)
