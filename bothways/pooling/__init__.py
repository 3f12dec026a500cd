"""An analysis with `impute`: every fit is made on each completed data set, and pooled. See docs/missing.md."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bothways import progress
from bothways.arrays import one_thread
from bothways.assessment import assess
from bothways.design.design import Design
from bothways.effects.hypotheses import Hypotheses
from bothways.inference.request import Case, fit_seed
from bothways.methods import run_fit
from bothways.model.model import Model
from bothways.pooling.complete_cases import with_complete_cases
from bothways.pooling.explanation import explained
from bothways.pooling.fits import pooled_fit
from bothways.pooling.hypotheses import with_hypotheses
from bothways.pooling.imputed import imputed_values
from bothways.results import Fit, Pooling

_LEAST_ESS = 100


def pooled_fits(
    case: Case, completed: Sequence[Design], complete_cases: Design | str, checks: bool = True
) -> list[Fit]:
    """`case` has no fits yet. `complete_cases` is the design without imputation, or else why there is none."""
    members = {label: _members(case, completed, label) for label in case.options}
    with one_thread(), progress.task(case.name):
        testers = [Hypotheses(Model(design)) for design in completed]
        fits = [_pooled(case, own, testers) for own in members.values()]
        if checks:
            first = replace(case, design=completed[0], fits=[own[0] for own in members.values()])
            fits = explained(replace(first, fits=assess(first, for_pooling=True)), fits, members, completed)
        pooling = Pooling(len(completed), tuple(imputed_values(completed)))
        return with_complete_cases(replace(case, fits=fits), pooling, complete_cases)


def _members(case: Case, completed: Sequence[Design], label: str) -> list[Fit]:
    """The first has all the draws asked for, as the checks use it, and its prior serves for all."""
    options = case.options[label]
    seeds = [fit_seed(case.seed, case.name, f"\0fits {number + 1}") for number in range(len(completed))]
    first = run_fit(completed[0], case.name, label, options, case.level, seeds[0])
    prior = first.solution.model.prior if first.solution else None
    if options.ess:
        options = options.model_copy(update={"ess": max(math.ceil(options.ess / len(completed)), _LEAST_ESS)})
    frugal = not case.design.groupings  # a frugal fit has no intraclass correlations
    rest = zip(completed[1:], seeds[1:], strict=True)
    return [first, *(run_fit(own, case.name, label, options, case.level, seed, frugal, prior) for own, seed in rest)]


def _pooled(case: Case, members: Sequence[Fit], testers: Sequence[Hypotheses]) -> Fit:
    label = members[0].label
    fit = pooled_fit(members, case.level, case.options[label].ess)
    if fit.status == "ok" and fit.solution is not None:
        fit = with_hypotheses(fit, members, testers)
    return replace(fit, seed=fit_seed(case.seed, case.name, label))
