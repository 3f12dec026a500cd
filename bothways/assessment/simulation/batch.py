"""Refits every method to a run of simulated data sets."""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from bothways import limits, progress
from bothways.arrays import NUMERICAL_ERRORS, Floats, one_thread
from bothways.assessment.case import Case
from bothways.assessment.simulation.designs import repeated, set_response
from bothways.assessment.simulation.responses import Responses
from bothways.assessment.simulation.truth import COPIES, followed, parameters, source_of
from bothways.data.design import Design
from bothways.errors import InputError
from bothways.methods import fit_seed, run_fit
from bothways.records import Estimate, Fit

log = logging.getLogger("bothways")


def refit_batch(case: Case, datasets: range) -> Floats:
    """(data set, size, fit, term, 3): the estimate and its interval's ends, or NaN. Empty if nothing can be drawn.

    A data set's random numbers depend on its number and size alone, not on its batch.
    """
    _check(case.design)
    source = source_of(case.design, case.fits)
    if source is None:
        return np.empty(0)
    terms = followed(source)
    found = np.full((len(datasets), len(COPIES), len(case.options), len(terms), 3), np.nan)
    with one_thread():
        for size, copies in enumerate(COPIES):
            responses = responses_of(case, source, copies)
            design = responses.design
            for index, number in enumerate(datasets):
                progress.report("simulated data set", size * len(datasets) + index, len(COPIES) * len(datasets))
                seed = fit_seed(case.seed, case.name, f"\0simulation {number} of {copies} copies")
                set_response(design, responses.draw(np.random.default_rng(seed)))
                found[index, size] = [_refit(case, design, label, seed, terms) for label in case.options]
    return found


def responses_of(case: Case, source: Fit, copies: int) -> Responses:
    auxiliary = {e.term: e.estimate or 0.0 for e in parameters(source) if e.role == "auxiliary"}
    return Responses(repeated(case.design, copies), _working(case, source), auxiliary)


def _check(design: Design) -> None:
    """What the config alone does not show."""
    if design.n > limits.SIMULATED_OBSERVATIONS:
        raise InputError(
            f"there are {design.n:,.0f} observations, past the limit of {limits.SIMULATED_OBSERVATIONS:,} for a "
            "simulation. Use `subset`, or remove `simulate`."
        )
    if design.response.fractional:
        raise InputError("a fractional response has no distribution to draw from. Remove `simulate`.")
    precision = design.family == "binomial" and design.weighting == "precision"
    if precision and not np.array_equal(design.vector("weights", 1.0), design.vector("trials", 1.0)):
        raise InputError(
            "these precision weights are not numbers of trials, so the model has no distribution to draw from. "
            "Use `kind: frequency`, or remove `simulate`."
        )


def _working(case: Case, source: Fit) -> Floats:
    """The source's estimates as working coefficients."""
    design = case.design
    size = len(design.outcomes) * len(design.names)
    if source.interval == "confidence":  # the solution keeps digits that the printed ones lose to a far origin
        again = run_fit(design, case.name, source.label, case.options[source.label], case.level, case.seed)
        return again.solution.centre[:size]
    printed = np.array([estimate.estimate for estimate in source.estimates[:size]]).reshape(len(design.outcomes), -1)
    return solve_triangular(design.reduction().to_printed, printed.T, unit_diagonal=True).T.ravel()


def _refit(case: Case, design: Design, label: str, seed: int, terms: Sequence[Estimate]) -> Floats:
    try:
        fit = run_fit(design, case.name, label, case.options[label], case.level, seed, frugal=True)
    except (InputError, *NUMERICAL_ERRORS):
        # Chance can draw data that the reader would have refused. The report counts these.
        log.exception("%s failed on the data set with seed %d", label, seed)
        return np.full((len(terms), 3), np.nan)
    estimates = {estimate.key: estimate for estimate in fit.estimates if fit.status == "ok"}
    rows = (estimates.get(term.key, Estimate(*term.key)) for term in terms)
    return np.array([(row.estimate, row.lower, row.upper) for row in rows], float)
