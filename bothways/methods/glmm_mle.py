"""Maximum likelihood for group terms in any family, with Wald intervals from the observed information."""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS, Floats, Mask
from bothways.inference import existence, integration
from bothways.inference.anova import wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.group_estimates import GroupEstimates
from bothways.inference.integration import Integrated
from bothways.inference.request import Request
from bothways.inference.sandwich import Robust
from bothways.inference.separation import find_separation, null_space
from bothways.inference.solution import Rest, Wald
from bothways.inference.thresholds import parting, with_thresholds
from bothways.inference.two_parts import Summit, WaldAtInfinity
from bothways.inference.variance_intervals import singular_note, unbounded_note, undetermined_note, with_limits
from bothways.methods import glm_mle, two_part_mle
from bothways.model import groups
from bothways.model.grouped import GroupedLikelihood
from bothways.model.likelihood import Likelihood
from bothways.model.marginal.integrand import Integrand, free_entries
from bothways.model.marginal.quadrature import Quadrature
from bothways.model.model import Model
from bothways.model.posterior import Mode, Posterior, find_mode
from bothways.results import Estimate, Fit, Integration, finite

_FAILED = (
    "Maximum likelihood did not converge, so there are no estimates. Simplify the group terms, or use the Bayesian fit."
)
_UNSETTLED = (
    "The estimates did not settle as the quadrature was refined, so there are none. The Bayesian fit needs no "
    "quadrature."
)
_SEPARATED_WITHIN = (
    "Not estimable: the data show separation within groups. Given an effect for each group, every row is predicted "
    "correctly, as when no group's response ever varies. A group sd can then run to infinity, and the coefficients "
    f"with it, so no finite estimate can be trusted. {existence.USE_A_PROPER_PRIOR}"
)
_VAST = (
    "Not estimable: a group sd runs to infinity, as when an effect for each group separates some of the responses. "
    f"{existence.USE_A_PROPER_PRIOR}"
)
_STRETCHED_SD = 200.0
_DRIFT = 0.01
_MOST_BIAS = 0.25  # in standard errors
_LEAST_INFORMATION = 1.25  # of a level: that of five even binary rows


def fit(request: Request) -> Fit:
    model, design = request.model, request.design
    if shortage := existence.too_few_rows(request):
        return shortage
    if design.outline.linear and not request.reduction.rss:
        return existence.without_numbers(request, f"Not estimable: {existence.EXACT_FIT}.")
    notes = existence.aliasing_notes(model)
    grouped = GroupedLikelihood.of(model)
    held = replace(grouped.likelihood, free=())
    rough = find_mode(Posterior.flat(held))

    # What separates the rows without group effects does so with them. The other rows still determine the rest.
    rows = np.argsort(grouped.groupings[0].codes, kind="stable")
    inside = np.eye(held.dimension)
    separation = None if design.outline.has("two parts") else find_separation(held, rough)
    if separation:
        notes += (f"Not estimable: {separation.clause(model, held)}. {existence.USE_A_PROPER_PRIOR}",)
        rows, inside = rows[~separation.rows[rows]], null_space(separation.directions.T)
        if not inside.shape[1]:
            return existence.without_numbers(request, " ".join(notes))
    likelihood = grouped.likelihood.restricted(rows, inside)
    integrand = Integrand(likelihood, tuple(own.restricted(rows) for own in grouped.groupings), free_entries(design))
    start = likelihood.start()
    if rough.settled:
        start[: held.dimension] = rough.point

    with np.errstate(all="ignore"):
        found = integration.maximise(integrand, integrand.start(start))
        summit = _summit(found) if design.outline.has("two parts") else None
        lost = summit.lost if summit else np.zeros((found.integrand.likelihood.dimension, 0))
        estimates = GroupEstimates(model, found, lost, request.level)
        if failure := _failure(request, held, estimates):
            return failure
    all_to_working, to_working = held.to_working, found.integrand.likelihood.to_working

    def known(x: Floats) -> Mask:
        estimable = request.reduction.estimable(x)
        if summit:
            return estimable & ~summit.affects(x @ to_working)
        return estimable & ~separation.affects(x @ all_to_working) if separation else estimable

    wald, further = _solution(request, estimates, known)
    if summit:
        wald, further = _without_lost(wald, further, summit)
        notes += tuple(two_part_mle.limit_notes(model, summit, two_part_mle.lost_terms(model, summit)))
    elif model.family.limit is not None and len(found.integrand.likelihood.free) < len(likelihood.free):
        notes += (model.family.limit.note,)
    return _finished(request, estimates, wald, further, notes)


def _summit(found: Integrated) -> Summit:
    """With the groups' modes as an offset, it shows which directions of either part have run off."""
    likelihood = found.integrand.likelihood
    point = found.top.point[: likelihood.dimension]
    offset = likelihood.offset + (found.modes.eta - likelihood.eta(point))[0]
    return Summit(replace(likelihood, offset=offset), point, found.top.converged)


def _without_lost(wald: Wald, rows: tuple[Estimate, ...], summit: Summit) -> tuple[Wald, tuple[Estimate, ...]]:
    if not summit.lost.size:
        return wald, rows
    lost, at_infinity = two_part_mle.lost_terms(wald.model, summit), WaldAtInfinity.of(wald, summit)
    further_off = tuple(replace(moved, factors=wald.parameters.factors) for moved in at_infinity.further_off)
    auxiliary = {term: row for term, row in wald.auxiliary.items() if term not in lost}
    return replace(at_infinity, further_off=further_off, auxiliary=auxiliary), _blanked(rows, lost)


def _blanked(rows: tuple[Estimate, ...], terms: Container[str]) -> tuple[Estimate, ...]:
    return tuple(Estimate(row.role, row.outcome, row.term) if row.term in terms else row for row in rows)


def _failure(request: Request, held: Likelihood, estimates: GroupEstimates) -> Fit | None:
    """Under separation within groups a maximum proves nothing: Laplace's approximation always has one, and the
    likelihood itself can rise again beyond one.
    """
    model, found = request.model, estimates.found
    dropped = np.c_[estimates.flat, estimates.lost]
    last_step = found.top.last_step - dropped @ (found.top.last_step @ dropped)
    is_drifting = np.abs(last_step[: found.integrand.likelihood.dimension]).max() > _DRIFT
    runaway = found.runaway
    if estimates.lost.size:  # a part that runs off leaves the rest to be estimated, so it explains no failure
        runaway = {} if found.settled else {name: end for name, end in runaway.items() if name not in held.submodels}
    by_quadrature = isinstance(found.rule, Quadrature)
    is_found = found.settled and not is_drifting and not runaway
    if not is_found and (parted := parting(held)):
        reason = f"Not estimable: {parted.clause(model, held.freed())}. {existence.USE_A_PROPER_PRIOR}"
        return existence.without_numbers(request, reason)
    if _is_separated_within(found):
        return existence.without_numbers(request, _SEPARATED_WITHIN)
    if found.is_vast:
        return existence.without_numbers(request, _VAST)
    if runaway:
        return existence.without_numbers(request, f"Not estimable: {existence.runaway(runaway)}.")
    if by_quadrature and found.top.converged and not found.settled:
        return existence.without_numbers(request, _UNSETTLED, "not_converged")
    if not is_found or not np.isfinite(estimates.factor).all():
        return existence.without_numbers(request, _FAILED, "not_converged")
    return None


def _is_separated_within(found: Integrated) -> bool:
    """Whether the groups' modes make each row's category likelier than not. Where an sd is large that is also asked
    with the latent scale stretched, as the likelihood may be higher at the far end of it.
    """
    integrand, point = found.integrand, found.top.point
    likelihood = integrand.likelihood
    if likelihood.family.latent_variance is None or np.any(likelihood.y % 1):  # a row with both outcomes is not
        return False

    def predicts_every_row(at: Floats, eta: Floats) -> bool:
        return bool(np.all(integrand.family_at(at).log_density(likelihood.y, eta) > np.log(0.5)))

    if predicts_every_row(point, found.modes.eta):
        return True
    sd = np.linalg.norm(integrand.entry_values(point))
    if not np.sqrt(likelihood.family.latent_variance) < sd < _STRETCHED_SD:
        return False
    mean, widths, entries = np.split(point, [likelihood.mean_dimension, likelihood.dimension])
    stretch = _STRETCHED_SD / sd
    stretched = np.r_[mean * stretch, widths + np.log(stretch), np.arcsinh(np.sinh(entries) * stretch)]
    with suppress(*NUMERICAL_ERRORS):
        return predicts_every_row(stretched, integrand.modes(stretched, found.modes).eta)
    return False


def _finished(
    request: Request, estimates: GroupEstimates, wald: Wald, further: tuple[Estimate, ...], notes: tuple[str, ...]
) -> Fit:
    model, design = request.model, request.design
    method, limits = estimates.limits()
    keys = [("auxiliary", "", term) for term in groups.component_terms(design)]
    record = _integration(model, estimates)
    components = with_limits(keys, estimates.components, limits)
    notes += tuple(_notes(model, estimates, record))
    unbounded = [row.term for row in components if row.estimate is not None and row.lower is None]
    if unbounded and method == "profile":
        notes += (unbounded_note(unbounded),)
    found = finish(
        request,
        wald,
        coefficients(wald) + further + components,
        statistics=_statistics(model, estimates.found),
        notes=notes,
        integration=record,
    )
    if not request.frugal:
        shares = [("derived", "", term) for term in groups.intraclass_terms(design)]
        listed = found.estimates + with_limits(shares, estimates.components, limits)
        found = replace(found, estimates=listed, anova=wald_tests(wald), variance_intervals=method)
    if design.group_effects:
        found = replace(found, estimates=found.estimates + estimates.group_rows())
    return found


def _solution(
    request: Request, estimates: GroupEstimates, known: Callable[[Floats], Mask]
) -> tuple[Wald, tuple[Estimate, ...]]:
    """With the rows of the family's own parameters."""
    integrand, likelihood = estimates.integrand, estimates.integrand.likelihood
    point, factor = estimates.point[: likelihood.dimension], estimates.factor[: likelihood.dimension]
    mode, errors = Mode(point, factor, True, True, {}), Robust(factor, np.inf)
    wald = glm_mle.wald_of(request, likelihood, mode, glm_mle.Maximum(likelihood, point, factor), errors)
    parameters = replace(wald.parameters, factors=integrand.factors(estimates.point[None]), effects=estimates.effects)
    rest = Rest(integrand.parameters, estimates.point, estimates.factor)
    wald = replace(wald, parameters=parameters, known=known, rest=rest, eta_variance=estimates.eta_variance)
    wald = replace(wald, for_predictions=None)
    if request.model.threshold_terms:
        wald, rows = with_thresholds(wald, likelihood, point, factor)
    else:
        rows = glm_mle.parameter_estimates(request, likelihood, mode, errors)
    rows = tuple(row for row in rows if row.term not in estimates.components)
    return wald, _blanked(rows, estimates.undetermined)


def _integration(model: Model, estimates: GroupEstimates) -> Integration:
    """Laplace's approximation is in doubt where the term that it leaves out would move an estimate, or where levels
    say so little that the term itself is no guide.
    """
    found = estimates.found
    if isinstance(found.rule, Quadrature):
        return Integration("quadrature", found.rule.points)
    assert found.omitted_slope is not None
    if not found.omitted_slope.any():
        return Integration("exact")
    is_biased = found.bias(estimates.factor) > _MOST_BIAS
    by_level = (np.median(own.sums(found.modes.weights)) / own.size for own in found.integrand.groupings)
    is_sparse = model.design.discrete and bool(min(by_level) < _LEAST_INFORMATION)
    return Integration("Laplace", doubtful=is_biased or is_sparse)


def _notes(model: Model, estimates: GroupEstimates, record: Integration) -> Iterator[str]:
    if record.doubtful:
        yield (
            "These group terms need Laplace's approximation, and each group's rows say too little for it to be "
            "accurate. The estimates may be biased, the group SDs most of all. Rely on the Bayesian fit, which makes "
            "no such approximation."
        )
    if singular := estimates.singular():
        yield singular_note(singular)
    if loose := [term for _, _, term in model.auxiliary_keys if term in estimates.undetermined]:
        yield undetermined_note(loose)


def _statistics(model: Model, found: Integrated) -> dict[str, float | None]:
    """Separated rows add nothing to the log-likelihood, as their probability tends to 1."""
    design, family = model.design, found.integrand.likelihood.family
    y = family.encode(design.store.read("y"), model.predictors)
    log_likelihood = found.top.value + design.vector("weights", 1.0) @ family.constant(y, design.vector("trials", 1.0))
    size = model.reduction.rank + len(model.auxiliary_keys) - bool(model.threshold_terms)  # one is the intercept
    return {"log_likelihood": finite(log_likelihood), "aic": finite(2 * size - 2 * log_likelihood)}
