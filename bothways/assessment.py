"""What is learnt about an analysis once its fits exist: checks, effects and sensitivity. Each step adds to the fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from bothways import progress
from bothways.arrays import NUMERICAL_ERRORS, one_thread
from bothways.checks.diagnosis import NOT_A_DISTRIBUTION, diagnose, reference_fit
from bothways.checks.evidence import log_marginal_likelihood
from bothways.checks.fitted import attempt, fitted, with_group_effects
from bothways.checks.loo import Measured, leave_one_out, outcome_of
from bothways.checks.replicates import prior_predictive, replicate
from bothways.checks.survival import NO_EVIDENCE, NO_LOO
from bothways.design.observations import Observations
from bothways.effects import Correction, Terms, with_effects
from bothways.effects.hypotheses import Hypotheses
from bothways.inference.request import Case
from bothways.inference.solution import Wald
from bothways.methods import run_fit
from bothways.methods.conventions import conventions
from bothways.results import Fit
from bothways.results.criticism import Criticism
from bothways.results.explanation import Explanation, Shift
from bothways.sensitivity.posterior import Refits, posterior_of
from bothways.sensitivity.verdicts import gaps, sensitivities, tipping_points, variance_sensitivities
from bothways.threads import shared

_MOST_STATISTICS = 60
_ONLY_THE_MEAN = "the bootstrap describes the mean, and gives the data no probability"


def assess(case: Case, for_pooling: bool = False) -> list[Fit]:
    """One of several imputations is spared what cannot be pooled: predictive accuracy, evidence and tipping points."""
    with one_thread(), progress.task(case.name):
        case = replace(case, fits=list(map(Hypotheses(case.model).tested, case.fits)))
        criticised = replace(case, fits=criticise(case, for_pooling))
        return [_with_conventions(case, fit) for fit in explain(criticised, for_pooling)]


def _side_by_side(case: Case, work: Callable[[Fit], Fit]) -> list[Fit]:
    """Fits to independent rows share nothing that changes, so a job's threads may take one each."""
    outline = case.design.outline
    with one_thread():  # which would otherwise end with the first to finish
        if outline.least_squares or not (outline.groups or outline.correlated or outline.absorbed):
            return shared(work, case.fits)
        return list(map(work, case.fits))


def _with_conventions(case: Case, fit: Fit) -> Fit:
    if fit.label not in case.published or fit.status != "ok":
        return fit
    return replace(fit, conventions=conventions(case.design, case.options[fit.label]))


def criticise(case: Case, for_pooling: bool = False) -> list[Fit]:
    rows, reference = Observations.examined(case.design), reference_fit(case)
    has_outcome = case.model.is_distribution and not case.design.outline.has("baseline hazard")
    if case.design.instruments:  # whose equation is no model of the response given the predictors
        has_outcome = False
    blank = Criticism(outcome_of(rows) if has_outcome else None, len(rows))

    def criticised(fit: Fit) -> Fit:
        criticism, measured = _from_draws(case, fit, rows, blank, for_pooling)
        if fit is reference:
            diagnosis = diagnose(case, fit, rows)
            criticism = replace(criticism, diagnosis=diagnosis)
            if diagnosis.source == fit.label and fit.draws is None:  # otherwise they would vary with the draws
                measured |= {name: (value, 0.0) for name, value in diagnosis.statistics.items()}
        statistics = fit.statistics | {name: float(value) for name, (value, _) in measured.items()}
        errors = fit.statistic_errors | {name: float(error) for name, (_, error) in measured.items() if error}
        return replace(fit, criticism=criticism, statistics=statistics, statistic_errors=errors)

    return _side_by_side(case, criticised)


def _from_draws(
    case: Case, fit: Fit, rows: Observations, blank: Criticism, for_pooling: bool
) -> tuple[Criticism, Measured]:
    if fit.status != "ok" or fit.draws is None:
        return blank, {}
    if case.method(fit).resamples:
        return replace(blank, no_loo=_ONLY_THE_MEAN, no_evidence=_ONLY_THE_MEAN), {}
    if case.design.outline.has("baseline hazard"):
        return replace(blank, no_loo=NO_LOO, no_evidence=NO_EVIDENCE), {}
    if blank.outcome is None:
        reason = NOT_A_DISTRIBUTION
        return replace(blank, no_replication=reason, no_loo=reason, no_evidence=reason), {}
    draws = fitted(fit.solution.model, with_group_effects(fit.solution))
    replication, no_replication = attempt(lambda: replicate(draws, rows, case.level, case.rng(fit, "replicates")))
    accuracy, no_loo, evidence, no_evidence = None, "", None, ""
    if not for_pooling:
        accuracy, no_loo = attempt(lambda: leave_one_out(draws, rows))
        evidence, no_evidence = attempt(lambda: log_marginal_likelihood(fit.solution, case.rng(fit, "evidence")))
    loo, measured = accuracy or (None, {})
    if evidence:
        measured["log_marginal_likelihood"] = evidence
    for feature in replication.features if replication else ():
        measured[f"replicates_above[{feature.name}]"] = feature.share_above, feature.share_error
    return Criticism(blank.outcome, len(rows), None, replication, loo, no_replication, no_loo, no_evidence), measured


def explain(case: Case, for_pooling: bool = False) -> list[Fit]:
    refits = Refits(case)
    terms = Terms(case.model)

    def explained(fit: Fit) -> Fit:
        return _explained(refits, terms, fit, for_pooling) if fit.status == "ok" and fit.solution is not None else fit

    return _side_by_side(case, explained)


def _explained(refits: Refits, terms: Terms, fit: Fit, for_pooling: bool) -> Fit:
    case, found, failed = refits.case, Explanation(), list[str]()
    with _guarded("effects", failed):
        fit, described = with_effects(fit, terms, correction_of(refits, fit))
        found = replace(found, effects=described)
    has_prior = fit.interval == "credible" and not case.method(fit).resamples
    if has_prior and case.model.coefficient_keys:  # thresholds alone leave none
        with _guarded("comparison and sensitivity", failed):
            posterior = posterior_of(refits, fit)
            flat = posterior.scaled(0.0) if refits.flat_is_proper else None
            fit = _with_pulls(fit, flat)
            found = replace(
                found, gaps=gaps(refits, posterior, flat), sensitivities=sensitivities(refits, posterior, flat)
            )
            with _guarded("sensitivity to the priors of variances", failed):
                found = replace(found, variance_sensitivities=variance_sensitivities(posterior))
            with _guarded("tipping points", failed):
                found = replace(found, tipping=() if for_pooling else tipping_points(posterior))
            with _guarded("prior predictive check", failed):
                found = replace(found, predictive=prior_predictive(case, fit))
    return replace(fit, explanation=replace(found, failed=tuple(failed)))


def correction_of(refits: Refits, fit: Fit) -> Correction | None:
    """The fit again, with a covariance that allows for what its checks found, unless the user has such a fit."""
    case, diagnosis = refits.case, fit.criticism.diagnosis if fit.criticism else None
    options = case.options[fit.label]
    if diagnosis is None or "se" not in case.method(fit).options or case.method(fit).resamples:
        return None
    if any(refits.is_robust(other) for other in case.fits if other.interval == "confidence"):
        return None
    doubts = {check.name: check for check in diagnosis.checks if check.failed or check.inconclusive}
    if "serial_correlation" in doubts:  # both corrections take the rows to be independent
        return None
    if "overdispersion" in doubts:
        wald: Wald = fit.solution
        factor = wald.factor * np.sqrt(fit.statistics.get("dispersion") or doubts["overdispersion"].value or np.nan)
        return Correction("dispersion", replace(wald, factor=factor, df=case.model.residual_df))
    if "unequal_variance" in doubts:
        robust = options.model_copy(update={"se": "hc3"})
        wald = run_fit(refits.design, case.name, fit.label, robust, case.level, case.seed, frugal=True).solution
        if wald is not None and np.isfinite(wald.factor).all():
            return Correction("hc3", replace(wald, model=fit.solution.model))
    return None


@contextmanager
def _guarded(step: str, failed: list[str]) -> Iterator[None]:
    """A numerical breakdown costs its own step, which the report names, and never the run."""
    try:
        with np.errstate(all="ignore"):
            yield
    except NUMERICAL_ERRORS:
        failed.append(step)


def _with_pulls(fit: Fit, flat: list[Shift] | None) -> Fit:
    if flat is None or fit.prior is None or fit.prior.kind == "flat":
        return fit
    shifts = {f"prior_pull({e.label})": shift for e, shift in zip(fit.estimates, flat[:_MOST_STATISTICS], strict=False)}
    return replace(
        fit,
        statistics=fit.statistics | {name: 0.0 - shift.mean for name, shift in shifts.items()},
        statistic_errors=fit.statistic_errors | {name: shift.mcse for name, shift in shifts.items() if shift.mcse},
    )
