"""The Bayesian bootstrap: the frequentist estimator, solved again under Dirichlet weights on rows or clusters."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Mask, row_norms, triangle
from bothways.config.assumptions import assumptions
from bothways.config.catalogue import reference_method
from bothways.config.options import FitOptions
from bothways.errors import listing
from bothways.inference import existence, tabulate
from bothways.inference.bootstrap.estimators import problem_of
from bothways.inference.bootstrap.problem import Problem, moves
from bothways.inference.bootstrap.solution import Bootstrapped, summarised
from bothways.inference.bootstrap.weights import Units
from bothways.inference.bootstrap.widening import Widening
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING
from bothways.results import Bootstrap, Estimate, Fit

_CHAINS = 4  # the draws are independent, and split only so that they are summarised as any others are
_FEWEST_DF_FOR_MEANS = 6
_MOST_UNSOLVED = 0.005
_NUDGE = 1e-4
_TOO_SLOW = (
    "The bootstrap was not run, as it would take more than about ten minutes: no shortcut is accurate enough for these "
    "data, and each draw needs a fit to all rows. Lower `ess`, or rely on the frequentist fit."
)
_UNSOLVED = "Under some of the bootstrap's weights no maximum was found, so there are no estimates. Simplify the model."
_AT_A_LIMIT = "The bootstrap has no estimates, as some of the model's parameters have no maximum to start from."


def fit(request: Request) -> Fit:
    model, design = request.model, request.design
    reference = _reference(request)
    if reference.solution is None:
        return existence.without_numbers(request, " ".join(reference.notes))
    if design.outline.linear and not request.reduction.rss:
        return existence.without_numbers(request, f"Not estimable: {existence.EXACT_FIT}.")
    units = Units.of(design, assumptions(design.outline, request.options).clusters)
    problem = problem_of(reference.solution, units)
    if problem is None:
        return existence.without_numbers(request, _AT_A_LIMIT)
    widening = Widening.of(problem, units)
    problem = replace(problem, runs=(), unswept=())  # frees their columns, which only the widening reads
    known = _known(reference, problem, widening)
    notes = (*_inherited_notes(reference), *_lone_notes(request, reference, known))
    if len(model.to_printed) and not known(model.to_printed).any():
        return existence.without_numbers(request, " ".join(notes))
    notes += _leaning_notes(request, reference, known, problem, widening)

    count = min(request.options.ess or 0, limits.STORED_NUMBERS // 5 // problem.influence.shape[1])
    count += -count % _CHAINS
    found = moves(problem, units, request.rng, count)
    if found is None:
        return existence.without_numbers(request, _TOO_SLOW)
    plain, solving = found
    is_unsolved = ~np.isfinite(plain).all(axis=1)
    if is_unsolved.mean() > _MOST_UNSOLVED:
        return existence.without_numbers(request, _UNSOLVED, "not_converged")
    plain[is_unsolved] = plain[~is_unsolved][: is_unsolved.sum()]

    medians = design.outline.instrumented or widening.least_df < _FEWEST_DF_FOR_MEANS + 0.5
    with np.errstate(over="ignore"):
        parameters = replace(problem.unpack(widening.widened(plain, request.rng)), chains=_CHAINS, heavy_tailed=medians)
    estimate = problem.unpack(np.zeros_like(plain[:1]))
    solution = Bootstrapped(
        model,
        parameters,
        request.level,
        request.rng,
        estimate=estimate,
        known=known,
        medians=medians,
        frugal=request.frugal,
    )
    auxiliary, auxiliary_draws = _auxiliary(solution, reference, problem, widening)
    estimates = coefficients(solution) + auxiliary
    draws = np.vstack([model.to_printed @ parameters.coefficients.T, auxiliary_draws])
    draws[[row.lower is None for row in estimates]] = np.nan
    sizes = tuple(round(way.count) for way in units.ways)
    record = Bootstrap(count, sizes, solving, medians, widening.least_df, widening.most_stretch)
    return finish(request, solution, estimates, notes=notes, draws=parameters.by_chain(draws), bootstrap=record)


def _reference(request: Request) -> Fit:
    """The estimator under the rows' own weights, which settles what has an estimate."""
    method = reference_method(request.model.outline)
    options = FitOptions(method=method.name, se="classical")
    own = replace(request, options=options, rng=np.random.default_rng(0), frugal=True)
    return import_module(f"{__package__}.{method.module}").fit(own)


def _inherited_notes(reference: Fit) -> list[str]:
    limit = reference.solution.model.family.limit
    return [note for note in reference.notes if note.startswith("Not estimable") or (limit and note == limit.note)]


def _known(reference: Fit, problem: Problem, widening: Widening) -> Callable[[Floats], Mask]:
    wald, spread = reference.solution, triangle(problem.influence)

    def known(rows: Floats) -> Mask:
        functions = rows @ problem.to_working
        varies = row_norms(functions @ spread.T) >= ROUNDING * row_norms(rows @ wald.factor[: rows.shape[1]])
        return wald.known(rows) & varies & ~widening.rests_on_one(functions)

    return known


def _lone_notes(request: Request, reference: Fit, known: Callable[[Floats], Mask]) -> list[str]:
    pairs = zip(reference.estimates, known(request.model.to_printed), strict=False)
    terms = [row.label for row, is_known in pairs if row.estimate is not None and not is_known]
    if not terms:
        return []
    unit = _unit(request)
    return [
        f"The bootstrap gives no number for {listing(terms)}. Such a term rests on a single {unit}, or on rows that "
        f"are fitted exactly, so other weights cannot show how uncertain it is."
    ]


def _leaning_notes(
    request: Request, reference: Fit, known: Callable[[Floats], Mask], problem: Problem, widening: Widening
) -> tuple[str, ...]:
    rows = request.model.to_printed
    leans = known(rows) & widening.leans_on_one(rows @ problem.to_working, triangle(problem.influence))
    terms = [row.label for row, is_leaning in zip(reference.estimates, leans, strict=False) if is_leaning]
    if not terms:
        return ()
    unit = _unit(request)
    return (
        f"One {unit} holds most of the information on {listing(terms)}. A robust standard error is then too small, and "
        f"the bootstrap errs far on the wide side, as it may for related terms. Look for an outlying value, and see "
        f"what the model gives without that {unit}.",
    )


def _unit(request: Request) -> str:
    assumed = assumptions(request.design.outline, request.options)
    return "cluster" if assumed.clusters or assumed.survey else "row"


def _auxiliary(
    solution: Bootstrapped, reference: Fit, problem: Problem, widening: Widening
) -> tuple[tuple[Estimate, ...], Floats]:
    """The family's own parameters, by their medians, and their draws. Least squares models only the mean."""
    model, parameters = solution.model, solution.parameters
    if model.normal_errors or not model.auxiliary_keys:
        return (), np.zeros((0, len(parameters)))
    exists = {row.key for row in reference.estimates if row.estimate is not None}
    with np.errstate(all="ignore"):
        draws = np.array(list(model.auxiliary(parameters).values()))
        is_absent = np.array([key not in exists for key in model.auxiliary_keys])
        draws[is_absent] = 0.0
        columns = summarised(parameters.by_chain(draws), solution.level, by_median=True, errors=not solution.frugal)
        size = problem.influence.shape[1]
        nudges = problem.unpack(_NUDGE * np.r_[np.eye(size), -np.eye(size)])
        nudged = np.array(list(model.auxiliary(nudges).values()))
        is_absent |= widening.rests_on_one(nudged[:, :size] - nudged[:, size:])
    return tabulate.estimates(model.auxiliary_keys, tabulate.blanked(columns, is_absent)), draws
