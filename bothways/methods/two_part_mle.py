"""Maximum likelihood for zero-inflated and hurdle counts. Whatever has no estimate is named, and the rest is kept."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.errors import counted, listing
from bothways.families.two_parts import TwoParts
from bothways.inference import existence
from bothways.inference.anova import wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.sandwich import Robust
from bothways.inference.two_parts import Summit, WaldAtInfinity, highest_summit
from bothways.methods import glm_mle
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode
from bothways.results import Estimate, Fit


def fit(request: Request) -> Fit:
    model = request.model
    if shortage := existence.too_few_rows(request):
        return shortage
    summit = highest_summit(Likelihood.of(model).freed())
    likelihood = summit.likelihood
    if not summit.converged or summit.factor is None:
        return existence.without_numbers(request, existence.NO_MAXIMUM, "not_converged")
    lost = lost_terms(model, summit)
    notes = (*existence.aliasing_notes(model), *limit_notes(model, summit, lost))
    if summit.lost.shape[1] == likelihood.dimension:
        return existence.without_numbers(request, " ".join(notes))

    def known(x: Floats) -> Mask:
        return request.reduction.estimable(x) & ~summit.affects(x @ likelihood.to_working)

    mode = Mode(summit.point, summit.factor, converged=True, settled=True, runaway={})
    maximum = glm_mle.Maximum(likelihood, mode.point, mode.factor)
    classical = request.options.se == "classical"
    errors = (
        Robust(mode.factor, np.inf) if classical else glm_mle.robust(request, maximum, np.arange(model.design.rows))
    )
    wald = glm_mle.wald_of(request, likelihood, mode, maximum, errors)
    if summit.lost.size:
        wald = WaldAtInfinity.of(wald, summit)
    wald = replace(wald, known=known, auxiliary={term: row for term, row in wald.auxiliary.items() if term not in lost})
    estimates = coefficients(wald)
    notes += errors.notes or existence.zero_error_notes(estimates)
    for row in glm_mle.parameter_estimates(request, likelihood, mode, errors):
        estimates += (Estimate(row.role, row.outcome, row.term) if row.term in lost else row,)
    return finish(
        request,
        wald,
        estimates,
        statistics=glm_mle.statistics(model, maximum),
        anova=() if request.frugal else wald_tests(wald, robust=not classical),
        notes=notes,
    )


def lost_terms(model: Model, summit: Summit) -> dict[str, int]:
    """The printed terms that have no estimate, each with the number of its linear predictor."""
    likelihood = summit.likelihood
    hit = summit.affects(model.to_printed @ likelihood.to_working)
    found = {term: 0 for term, is_lost in zip(model.design.names, hit, strict=True) if is_lost}
    coordinates = np.eye(likelihood.dimension)
    for part, (parameter, span) in enumerate(zip(likelihood.family.parameters, likelihood.spans, strict=True), 1):
        terms, rows = [parameter.name], coordinates[span]
        if submodel := model.submodels.get(parameter.name):
            terms, rows = submodel.terms, submodel.reduction.to_printed @ likelihood.submodels[parameter.name][1] @ rows
        found |= {term: part for term, is_lost in zip(terms, summit.affects(rows), strict=True) if is_lost}
    return found


def limit_notes(model: Model, summit: Summit, lost: dict[str, int]) -> Iterator[str]:
    family = model.family
    assert isinstance(family, TwoParts)
    advice = existence.USE_A_PROPER_PRIOR
    if in_zero_part := [term for term, part in lost.items() if part == 1]:
        yield f"Not estimable: {listing(in_zero_part, most=None)}. {_zero_part_cause(family, summit)} {advice}"
    if in_count_part := [term for term, part in lost.items() if part != 1]:
        yield f"Not estimable: {listing(in_count_part, most=None)}. {_count_part_cause(summit)} {advice}"
    if summit.below_step:
        yield (
            "The zero part is weakly determined. These estimates are the highest finite maximum, but the "
            f"log-likelihood is {summit.below_step:.1f} higher if the zeros at one end of a predictor are taken as "
            "certain, which chance could explain. Rely on the Bayesian fit, or simplify `submodels`."
        )
    if family.limit is not None and len(summit.likelihood.free) < len(family.parameters):
        yield family.limit.note


def _zero_part_cause(family: TwoParts, summit: Summit) -> str:
    silent, log_odds = ~summit.informative[1], summit.log_parameters[0]
    is_zero = summit.likelihood.y[0] == 0
    never = silent & (log_odds < 0) & (summit.informative[0] | ~is_zero)
    if not family.is_mixture or not never.any():
        return f"The data show separation: a zero is predicted or ruled out with certainty in {_rows(silent)}."
    if never.all():
        return (
            f"There are no more zeros than a {family.counts.title} model allows, so the probability of a structural "
            "zero is 0. The other estimates are that model's."
        )
    cause = (
        f"In {_rows(never)} there are no more zeros than the count part allows, so the probability of a "
        "structural zero is 0 there"
    )
    if (silent & ~never).any():
        cause += f", and in {_rows(silent & ~never)} a zero is certain (separation)"
    return f"{cause}. The other estimates and their intervals take that as known."


def _count_part_cause(summit: Summit) -> str:
    y, silent = summit.likelihood.y[0], ~summit.informative[0]
    if not y.any():
        return "Every count is zero."
    if np.any(silent & (y == 1)):
        return f"In {_rows(silent & (y == 1))} a count above zero is certain to be 1, so the rate runs to zero."
    if summit.theta_vanished:
        return (
            "The counts above zero are so skewed that theta and the rate run to zero together, which leaves the "
            "logarithmic series. Its ratios and means still exist."
        )
    return "The counts above zero do not determine them, as when a level has only zeros (separation)."


def _rows(which: Mask) -> str:
    return counted(int(which.sum()), "row")
