"""Model checks, and the measures by which models are compared. docs/checks.md states the rules."""

from dataclasses import replace

from bothways.assessment.case import Case
from bothways.assessment.criticism.diagnosis import NOT_A_DISTRIBUTION, diagnose, reference_fit
from bothways.assessment.criticism.evidence import log_marginal_likelihood
from bothways.assessment.criticism.grouped import grouped
from bothways.assessment.criticism.loo import Measured, leave_one_out
from bothways.assessment.criticism.observations import Observations, is_distribution, outcome_of
from bothways.assessment.criticism.parameters import Parameters
from bothways.assessment.criticism.replicates import replicate
from bothways.assessment.criticism.unavailable import attempt
from bothways.inference.integrated import Coordinates
from bothways.inference.mixed import MixedModel
from bothways.inference.request import Request
from bothways.priors import gaussian_prior
from bothways.records import Fit
from bothways.records.criticism import Criticism


def assess(case: Case) -> list[Fit]:
    rows, reference = Observations.examined(case.design), reference_fit(case)
    blank = Criticism(outcome_of(rows) if is_distribution(case.design) else None, len(rows))
    fits = []
    for fit in case.fits:
        criticism, measured = _from_draws(case, fit, rows, blank)
        if fit is reference:
            diagnosis = diagnose(case, fit, rows)
            criticism = replace(criticism, diagnosis=diagnosis)
            if diagnosis.source == fit.label and fit.draws is None:  # otherwise they would vary with the draws
                measured |= {name: (value, 0.0) for name, value in diagnosis.statistics.items()}
        statistics = fit.statistics | {name: float(value) for name, (value, _) in measured.items()}
        errors = fit.statistic_errors | {name: float(error) for name, (_, error) in measured.items() if error}
        fits.append(replace(fit, criticism=criticism, statistics=statistics, statistic_errors=errors))
    return fits


def _from_draws(case: Case, fit: Fit, rows: Observations, blank: Criticism) -> tuple[Criticism, Measured]:
    prior = fit.prior
    if fit.status != "ok" or fit.draws is None or prior is None:
        return blank, {}
    if blank.outcome is None:
        reason = NOT_A_DISTRIBUTION
        return replace(blank, no_replication=reason, no_loo=reason, no_evidence=reason), {}
    design, draws = case.design, Parameters.drawn(case.design, fit)
    request = Request(design, case.options[fit.label], case.level, case.rng(fit, "evidence"))
    if design.groupings:
        coordinates = Coordinates.of(request, gaussian_prior(design, request.reduction, request.options.prior))
        draws = grouped(draws, MixedModel(coordinates))
    replication, no_replication = attempt(lambda: replicate(draws, rows, case.level, case.rng(fit, "replicates")))
    accuracy, no_loo = attempt(lambda: leave_one_out(draws, rows))
    evidence, no_evidence = attempt(lambda: log_marginal_likelihood(request, prior, draws))
    loo, measured = accuracy or (None, {})
    if evidence:
        measured["log_marginal_likelihood"] = evidence
    for feature in replication.features if replication else ():
        measured[f"replicates_above[{feature.name}]"] = feature.share_above, feature.share_error
    return Criticism(blank.outcome, len(rows), None, replication, loo, no_replication, no_loo, no_evidence), measured
