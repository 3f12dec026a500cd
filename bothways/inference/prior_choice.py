"""The prior of a generalised model, with or without group terms, and whether it leaves a posterior.

Group effects have a proper prior, so only what the fixed terms separate is left without bounds.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats
from bothways.inference import existence
from bothways.inference.request import Request
from bothways.inference.separation import Separation, find_separation, unbounded_by_zeros
from bothways.inference.thresholds import parting
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode, Normal, Posterior, find_mode, flat_mode
from bothways.model.priors import normal_prior, unseen_directions
from bothways.model.priors.auto import AutoPrior, RoughFit
from bothways.model.priors.horseshoe import InterceptOnly
from bothways.results import Fit, Learnt

_PILOT_WIDTH = 3.0  # times the shared prior's; any wider, and many slopes together come near to separating the data
_STRETCH = 0.01


class Chosen(NamedTuple):
    model: Model
    """Under the prior."""
    likelihood: Likelihood
    maximum: Mode
    separation: Separation | None
    notes: tuple[str, ...]

    def posterior(self) -> Posterior:
        unseen = unseen_directions(self.model.reduction, self.model.normal_prior.root)
        return Posterior.of(self.model, self.likelihood.padded(unseen).freed())


def choose_prior(request: Request) -> Chosen | Fit:
    """A fit without numbers, if there is no posterior."""
    design, reduction = request.design, request.reduction
    if design.outline.linear and not reduction.rss:
        return existence.without_numbers(request, f"Not estimable: {existence.EXACT_FIT}.")
    likelihood = Likelihood.of(request.model)
    maximum = flat_mode(request.model, likelihood)
    learn = partial(_learn_from, likelihood, maximum)
    level = partial(_intercept_only, likelihood, design.outline.has("thresholds"))
    prior = request.model.prior or normal_prior(design, reduction, request.options.prior, learn, level=level)
    model = request.model.under(prior)
    if prior.flat and len(reduction.aliased):
        return existence.improper(request, model, existence.collinearity(model))

    notes = existence.prior_dependence_notes(model)
    if separation := find_separation(likelihood, maximum):
        clause = separation.clause(model, likelihood)
        if prior.flat:
            return existence.improper(request, model, clause)
        if not existence.rests_on_sparsity(model):
            notes += (f"Here {clause}. How far these terms go depends on the prior alone.",)
    elif prior.flat and (clause := unbounded_by_zeros(likelihood)):
        return existence.improper(request, model, clause)
    elif separation := parting(likelihood):
        notes += (f"Here {separation.clause(model, likelihood.freed())}. How far these go depends on the prior alone.",)
    return Chosen(model, likelihood, maximum, separation, notes)


def _intercept_only(likelihood: Likelihood, has_gaps: bool) -> InterceptOnly:
    level = likelihood.intercept_only()
    if has_gaps:
        level = level.freed()
    point = find_mode(Posterior.flat(level)).point
    information = np.diag(level.information(point, expected=True))[: level.mean_dimension].mean() / level.unit**2
    return InterceptOnly(level.working(point), float(information))


def _learn_from(likelihood: Likelihood, maximum: Mode, auto: AutoPrior) -> Learnt:
    """`maximum` is the likelihood's, in which the family's parameters are held at their starting values."""
    aliased = len(auto.reduction.aliased)
    guess = maximum.point if maximum.settled and not aliased else None
    padded = likelihood.padded(unseen_directions(auto.reduction, auto.root({}))) if aliased else likelihood

    # The gaps between thresholds set the scale of the coefficients, so starting values will not do for them.
    has_gaps = auto.design.outline.has("thresholds")

    def pilot(root: Floats, mean: Floats) -> RoughFit:
        held = padded
        if has_gaps:
            free = padded.freed()
            held = free.held(find_mode(Posterior(free, Normal.on_coefficients(free, root / _PILOT_WIDTH, mean))).point)
        posterior = Posterior(held, Normal.on_coefficients(held, root / _PILOT_WIDTH, mean))
        mode = find_mode(posterior, guess)
        working = padded.working(mode.point)
        slopes = np.linalg.solve(padded.to_working, working - mean)
        return RoughFit(working, padded.to_working @ mode.factor, *_inflation(posterior, mode, slopes))

    return auto.learn(_intercept_only(likelihood, has_gaps).centres, pilot)


def _inflation(posterior: Posterior, mode: Mode, slopes: Floats) -> tuple[float, float]:
    """The relative bias of the posterior mean along `slopes`, to first order, and the push behind it.

    Where larger slopes leave less information, the mode is biased outwards by half the fall in its log determinant over
    the curvature (Firth, 1993), and the mean lies as far again beyond the mode.
    """
    curvature = np.sum(np.linalg.solve(mode.factor, slopes) ** 2)
    prior_rows = posterior.prior.curvature_rows(mode.point)
    stretched = posterior.likelihood.information(mode.point + _STRETCH * slopes) + prior_rows.T @ prior_rows
    fall = (len(slopes) - np.sum(stretched @ mode.factor * mode.factor)) / _STRETCH
    return float(fall / max(curvature, 1.0)), float(fall / len(slopes))
