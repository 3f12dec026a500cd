"""Model checks, and the measures by which models are compared. docs/checks.md states the rules."""

import hashlib
from dataclasses import replace

import numpy as np

from bothways.assessment.case import Case
from bothways.assessment.criticism.diagnosis import NOT_A_DISTRIBUTION, diagnose, reference_fit
from bothways.assessment.criticism.evidence import log_marginal_likelihood
from bothways.assessment.criticism.fitted import fitted
from bothways.assessment.criticism.loo import Measured, leave_one_out
from bothways.assessment.criticism.replicates import replicate
from bothways.assessment.criticism.unavailable import attempt
from bothways.data.observations import Observations
from bothways.records import Fit
from bothways.records.criticism import Criticism, Outcome

_READ_ROWS = 1 << 16
_DISTINCTIVE_VALUES = 20


def assess(case: Case) -> list[Fit]:
    rows, reference = Observations.examined(case.design), reference_fit(case)
    blank = Criticism(outcome_of(rows) if case.model.is_distribution else None, len(rows))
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
    if fit.status != "ok" or fit.draws is None:
        return blank, {}
    if blank.outcome is None:
        reason = NOT_A_DISTRIBUTION
        return replace(blank, no_replication=reason, no_loo=reason, no_evidence=reason), {}
    draws = fitted(fit.solution.model, fit.solution.parameters)
    replication, no_replication = attempt(lambda: replicate(draws, rows, case.level, case.rng(fit, "replicates")))
    accuracy, no_loo = attempt(lambda: leave_one_out(draws, rows))
    evidence, no_evidence = attempt(lambda: log_marginal_likelihood(fit.solution, case.rng(fit, "evidence")))
    loo, measured = accuracy or (None, {})
    if evidence:
        measured["log_marginal_likelihood"] = evidence
    for feature in replication.features if replication else ():
        measured[f"replicates_above[{feature.name}]"] = feature.share_above, feature.share_error
    return Criticism(blank.outcome, len(rows), None, replication, loo, no_replication, no_loo, no_evidence), measured


def outcome_of(examined: Observations) -> Outcome:
    design, found = examined.design, hashlib.sha256()
    ranks = np.argsort(np.argsort(design.response.classes))  # the same whichever class is the baseline
    for start in range(0, design.rows, _READ_ROWS):
        y, trials, weights = (
            design.vector(name, 1.0, start, start + _READ_ROWS) for name in ("y", "trials", "weights")
        )
        frequency = weights / trials if design.weighting == "frequency" else np.ones(len(y))
        for column in (ranks[y.astype(int)] if len(ranks) else y, trials, frequency):
            found.update(np.asarray(column, float).tobytes())
    incomplete = tuple(sorted(column.name for column in design.profile.columns if column.missing))
    distinctive = not design.discrete and len(np.unique(examined.y)) >= _DISTINCTIVE_VALUES
    return Outcome(design.response.label, found.hexdigest(), design.discrete, distinctive, incomplete)
