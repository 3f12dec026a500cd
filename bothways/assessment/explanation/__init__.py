"""Explains the fits: where they disagree, how much the priors matter, and what the coefficients mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS
from bothways.assessment.case import Case
from bothways.assessment.explanation.disagreement import gaps
from bothways.assessment.explanation.effects import effects
from bothways.assessment.explanation.posterior import posterior_of
from bothways.assessment.explanation.predictive import prior_predictive
from bothways.assessment.explanation.refit import Refits
from bothways.assessment.explanation.sensitivity import sensitivities, tipping_points
from bothways.records import Fit
from bothways.records.explanation import Explanation, Shift

_MOST_STATISTICS = 60


def assess(case: Case) -> list[Fit]:
    refits = Refits(case)
    return [_explained(refits, fit) if fit.status == "ok" and fit.solution is not None else fit for fit in case.fits]


def _explained(refits: Refits, fit: Fit) -> Fit:
    case, found, failed = refits.case, Explanation(), list[str]()
    with _guarded("effects", failed):
        described, rows = effects(case, fit)
        fit, found = replace(fit, estimates=fit.estimates + rows), replace(found, effects=described)
    if fit.interval == "credible":
        with _guarded("comparison and sensitivity", failed):
            posterior = posterior_of(refits, fit)
            flat = posterior.scaled(0.0) if refits.flat_is_proper else None
            fit = _with_pulls(fit, flat)
            found = replace(
                found, gaps=gaps(refits, posterior, flat), sensitivities=sensitivities(refits, posterior, flat)
            )
            with _guarded("tipping points", failed):
                found = replace(found, tipping=tipping_points(posterior))
            with _guarded("prior predictive check", failed):
                found = replace(found, predictive=prior_predictive(case, fit))
    return replace(fit, explanation=replace(found, failed=tuple(failed)))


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
