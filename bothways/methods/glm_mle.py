"""Maximum likelihood for independent rows in any family, with Wald intervals.

The families of R's `glm` follow its conventions. Any other, and any model with a submodel, takes its errors
from the observed information.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from bothways.arrays import WIDE, Floats, Integers, Mask, inverse_triangle, row_norms
from bothways.checks.dispersion import dispersion, pearson
from bothways.families import ExponentialFamily
from bothways.families.base import JointFamily
from bothways.inference import existence, tabulate
from bothways.inference.anova import MOST_TERMS, analysis_of_deviance, maximum_likelihood, wald_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.request import Request
from bothways.inference.sandwich import ROUNDING, Robust, Scores, sandwich
from bothways.inference.separation import find_separation, null_space
from bothways.inference.solution import Rest, Wald, t_summary
from bothways.inference.thresholds import parting, with_thresholds
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode, Posterior, find_mode, flat_mode
from bothways.numerics.optimise import positive_root
from bothways.results import AnovaRow, Estimate, Fit, finite

_MANY_ROWS = 10_000  # beyond which a further Newton step leaves the information as it is, to rounding
_LEAST_VARIANCE = 1e-9  # statsmodels clips means nearer than this to the end of their range


class Maximum(NamedTuple):
    likelihood: Likelihood
    """The one whose information gives the errors."""
    point: Floats
    factor: Floats
    df: float = np.inf
    software: tuple[str, ...] = ()


def fit(request: Request) -> Fit:
    model, design = request.model, request.design
    if shortage := existence.too_few_rows(request):
        return shortage
    if design.outline.linear and not request.reduction.rss:
        return existence.without_numbers(request, f"Not estimable: {existence.EXACT_FIT}.")
    notes = existence.aliasing_notes(model)
    whole = likelihood = Likelihood.of(model)
    rough = mode = _first_mode(model, whole)

    # Under separation the remaining rows still determine whatever the runaway directions leave alone.
    rows = np.arange(design.rows)
    if separation := find_separation(whole, rough):
        notes += (f"Not estimable: {separation.clause(model, whole)}. {existence.USE_A_PROPER_PRIOR}",)
        inside = null_space(separation.directions.T)
        if model.predictors > 1 or not inside.shape[1]:
            return existence.without_numbers(request, " ".join(notes))
        likelihood, rows = whole.restricted(~separation.rows, inside), rows[~separation.rows]
        mode = find_mode(Posterior.flat(likelihood))
    if len(mode.point) > likelihood.dimension and design.rows > _MANY_ROWS:
        likelihood = likelihood.freed()
    elif model.family.parameters:
        likelihood, mode = maximum_likelihood(likelihood.freed(), mode.point)
    if not mode.settled and (parted := parting(whole)):
        reason = f"Not estimable: {parted.clause(model, whole.freed())}. {existence.USE_A_PROPER_PRIOR}"
        return existence.without_numbers(request, reason)
    if mode.runaway:
        return existence.without_numbers(request, f"Not estimable: {existence.runaway(mode.runaway)}.")
    estimate = _with_errors(model, likelihood, mode) if mode.converged else None
    if estimate is None:
        return existence.without_numbers(request, existence.NO_MAXIMUM, "not_converged")

    def known(x: Floats) -> Mask:
        estimable = request.reduction.estimable(x)
        return estimable & ~separation.affects(x @ whole.to_working) if separation else estimable

    classical = request.options.se == "classical"
    errors = Robust(estimate.factor, estimate.df) if classical else robust(request, estimate, rows)
    wald = replace(wald_of(request, likelihood, mode, estimate, errors), known=known)
    estimates = coefficients(wald)
    if model.threshold_terms:
        wald, auxiliary = with_thresholds(wald, likelihood, mode.point, errors.factor)
    else:
        auxiliary = parameter_estimates(request, likelihood, mode, errors)
    if model.family.limit is not None and len(likelihood.free) < len(model.family.parameters):
        notes += (model.family.limit.note,)
    if design.response.fractional:
        notes += (existence.QUASI_LIKELIHOOD,)
    notes += errors.notes or existence.zero_error_notes(estimates)
    spread, spread_notes = dispersion(model, estimate.likelihood, estimate.point)
    tested = (
        (whole.freed(), mode)
        if estimate.likelihood.free
        else (replace(whole, family=estimate.likelihood.family), rough)
    )
    by_likelihood = classical and len(design.coding.terms) <= MOST_TERMS
    tests: tuple[AnovaRow, ...] = ()
    if not request.frugal:
        tests = analysis_of_deviance(model, *tested) if by_likelihood else wald_tests(wald, robust=not classical)
    return finish(
        request,
        wald,
        estimates + auxiliary,
        statistics=statistics(model, estimate) | spread,
        anova=tests,
        notes=notes + (spread_notes if classical else ()),
        software=estimate.software,
    )


def _first_mode(model: Model, whole: Likelihood) -> Mode:
    """With the family's parameters held. That step is spared where the joint likelihood is quick and has one top."""
    if (
        isinstance(model.family, JointFamily)
        and not model.submodels
        and (mode := find_mode(Posterior.flat(whole.freed()))).settled
    ):
        return mode
    return flat_mode(model, whole)


def _with_errors(model: Model, likelihood: Likelihood, mode: Mode) -> Maximum | None:
    family = likelihood.family
    if not isinstance(family, ExponentialFamily) or model.submodels:
        return Maximum(likelihood, mode.point, mode.factor) if mode.settled else None
    held, point, df = likelihood.held(mode.point), mode.point[: likelihood.mean_dimension], np.inf
    if family.dispersion_from_residuals:
        df = model.residual_df
        held = replace(held, family=family.given([df / pearson(replace(held, family=family.given([1.0])), point)]))
    assert isinstance(held.family, ExponentialFamily)
    theirs = held.family.in_statsmodels(families)
    is_wide = held.z.shape[1] >= WIDE  # its SVD and three Hessians would then take longer than the fit
    if theirs is None or is_wide or held.family.variance(held.eta(point)).min() <= _LEAST_VARIANCE:
        return Maximum(held, point, inverse_triangle(positive_root(held.information(point, expected=True))[0]), df)
    # Its Newton steps are undamped and can run away, so it starts at the mode. Its IRLS start takes three times the
    # memory. "eim" is the expected information.
    glm = GLM(held.y[0], held.z, theirs, offset=held.offset, var_weights=held.weights, hasconst=False)
    scale = float(1 / held.family.values[0]) if family.dispersion_from_residuals else 1.0
    with warnings.catch_warnings(action="ignore"):
        results = glm.fit(point, 20, "newton", scale=scale, cov_type="eim", max_start_irls=0, disp=False)
        factor = np.linalg.cholesky(results.cov_params())
    standard_errors_apart = np.linalg.norm(np.linalg.solve(factor, results.params - point))
    return Maximum(held, results.params, factor, df, ("statsmodels",)) if standard_errors_apart < 1e-3 else None


def robust(request: Request, estimate: Maximum, rows: Integers) -> Robust:
    likelihood, point = estimate.likelihood, estimate.point
    mean = slice(likelihood.mean_dimension)
    hat = inverse_triangle(positive_root(likelihood.information(point, expected=True)[mean, mean])[0])

    def blocks() -> Iterator[Scores]:
        for some in likelihood.row_blocks():
            information = likelihood.family_at(point, some).information(likelihood.eta(point, some))[0, 0]
            spread = row_norms(likelihood.z[some] @ hat[: likelihood.z.shape[1]]) ** 2
            weights = information * likelihood.weights[some]
            columns = likelihood.z[some] * np.sqrt(weights)[:, None] if likelihood.predictors == 1 else None
            yield Scores(likelihood.row_scores(point, some), weights * spread, rows[some], columns, weights)

    return sandwich(request, estimate.factor @ estimate.factor.T, blocks, likelihood.to_working)


def wald_of(request: Request, likelihood: Likelihood, mode: Mode, estimate: Maximum, errors: Robust) -> Wald:
    """A parameter that the likelihood has lost on the way to its limit is infinite."""
    infinite = {parameter.name: np.array([np.inf]) for parameter in request.model.family.parameters}
    further = infinite | likelihood.parameters(mode.point[None]).further
    used = estimate.likelihood
    parameters = replace(likelihood.parameters(mode.point[None]), further=further)
    parameters = replace(parameters, coefficients=used.working(estimate.point[None]))
    wald = Wald(request.model, parameters, used.to_working @ errors.factor, request.level, errors.df, robust=errors)
    for parameter, span in zip(likelihood.family.parameters, likelihood.spans, strict=True):
        if submodel := request.model.submodels.get(parameter.name):
            rows = submodel.reduction.to_printed @ likelihood.submodels[parameter.name][1] @ errors.factor[span]
            wald = replace(wald, auxiliary={**wald.auxiliary, **dict(zip(submodel.terms, rows, strict=True))})
    if used.free:
        wald = replace(wald, rest=Rest(used.parameters, estimate.point, errors.factor))
    else:
        held = {p.name: np.array([value]) for p, value in zip(used.family.parameters, used.family.values, strict=True)}
        wald = replace(wald, for_predictions=replace(parameters, further=further | held))
    if request.options.se != "classical":
        rounding = ROUNDING * used.to_working @ estimate.factor
        wald = replace(wald, least_sd=rounding, least_estimate=rounding)
    return wald


def parameter_estimates(request: Request, likelihood: Likelihood, mode: Mode, errors: Robust) -> tuple[Estimate, ...]:
    """A submodel's coefficients are on the log scale. Any other parameter only has its interval from there."""
    model, factor = request.model, errors.factor
    if len(factor) < likelihood.dimension:  # as in R's MASS, the parameter is then taken with the coefficients held
        factor = np.diag(np.diag(likelihood.information(mode.point)) ** -0.5)
        if model.outline.survey:  # whose design that error would ignore
            factor = factor * np.nan
    keys, found = iter(model.auxiliary_keys), list[Estimate]()
    for parameter, span in zip(likelihood.family.parameters, likelihood.spans, strict=True):
        submodel = model.submodels.get(parameter.name)
        rows = submodel.reduction.to_printed @ likelihood.submodels[parameter.name][1] if submodel else np.eye(1)
        df = errors.df if submodel or model.outline.survey else np.inf
        columns = t_summary(rows @ mode.point[span], row_norms(rows @ factor[span]), df, request.level)
        if not submodel:
            with np.errstate(over="ignore"):
                value, lower, upper = (np.exp(columns[name]) for name in ("estimate", "lower", "upper"))
            columns = {"estimate": value, "sd": value * columns["sd"], "lower": lower, "upper": upper}
        found += tabulate.estimates(list(islice(keys, len(rows))), columns)
    return (*found, *tabulate.estimates(list(keys), {}))


def statistics(model: Model, estimate: Maximum) -> dict[str, float | None]:
    """Separated rows add nothing to the log-likelihood, as their probability tends to 1."""
    likelihood, point, design = estimate.likelihood, estimate.point[None], model.design
    family = likelihood.family
    values = {"df_residual": model.residual_df}
    deviance = {}
    if isinstance(family, ExponentialFamily) and not likelihood.free:
        gap = max(2 * (likelihood.weights @ family.saturated(likelihood.y) - likelihood.log_density(point)[0]), 0.0)
        deviance["deviance"] = gap / family.values[0] if family.dispersion_from_residuals else gap
        if family.dispersion_from_residuals:  # R's logLik takes the mean deviance for the dispersion
            likelihood = replace(likelihood, family=family.given([likelihood.weights.sum() / deviance["deviance"]]))
    if not design.response.fractional:
        y = family.encode(design.store.read("y"), model.predictors)
        constant = design.vector("weights", 1.0) @ family.constant(y, design.vector("trials", 1.0))
        values["log_likelihood"] = likelihood.log_density(point)[0] + constant
        size = model.reduction.rank * model.predictors + len(model.auxiliary_keys) - bool(model.threshold_terms)
        values["aic"] = 2 * size - 2 * values["log_likelihood"]
    return {name: finite(value) for name, value in (values | deviance).items()}
