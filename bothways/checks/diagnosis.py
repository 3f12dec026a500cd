"""The checks of an analysis's model, made once, at one estimate."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bothways.arrays import Floats, Mask
from bothways.checks import absorbed, group_effects, residual_checks, zeros
from bothways.checks.collinearity import collinearity
from bothways.checks.dispersion import is_overdispersed
from bothways.checks.fitted import (
    NUMERICAL_FAILURE,
    Fitted,
    FittedEffects,
    UnavailableError,
    attempt,
    fitted,
    require_finite,
    with_group_effects,
)
from bothways.checks.influence import FULL_LEVERAGE, Influence
from bothways.checks.linearised import Linearised
from bothways.checks.proportional_odds import proportional_odds
from bothways.checks.residual_checks import calibration, calibration_curve
from bothways.checks.serial_correlation import serial_correlation
from bothways.checks.survey import survey_checks
from bothways.checks.survival import diagnose_survival
from bothways.config.options import Cluster
from bothways.design.observations import Observations
from bothways.families.base import CountFamily
from bothways.families.ordinal import Ordinal
from bothways.families.two_parts import TwoParts
from bothways.inference.request import Case
from bothways.model import groups
from bothways.model.means import known_shift
from bothways.model.parameters import Parameters
from bothways.results import Fit, finite
from bothways.results.criticism import Check, Diagnosis, Point

NOT_A_DISTRIBUTION = (
    "with precision weights or a fractional response this family's likelihood is not a probability distribution"
)
_ENDOGENOUS = "their tests take every predictor to be exogenous"
_LEAST_DF = 5
_MOST_CELLS = 10_000_000
_MOST_POINTS, _EXTREMES = 300, 10


def reference_fit(case: Case) -> Fit | None:
    """The first fit that estimates all it can: by likelihood if there is one, since no prior pulls it."""
    arbitrary = case.model.reduction.is_arbitrary[case.design.printed].sum() * case.model.predictors

    def is_usable(fit: Fit) -> bool:
        if fit.status != "ok" or fit.solution is None:
            return False
        lacking = sum(e.role == "coefficient" and e.estimate is None for e in fit.estimates)
        return fit.interval != "confidence" or bool(lacking <= arbitrary)

    def rank(fit: Fit) -> tuple[bool, bool]:
        return fit.interval != "confidence", case.method(fit).role == "further"

    return min(filter(is_usable, case.fits), key=rank, default=None)


def diagnose(case: Case, fit: Fit, rows: Observations) -> Diagnosis:
    if case.design.instruments:  # whose own tests come with the fit
        return Diagnosis(fit.label, (Check("residuals", skipped=_ENDOGENOUS),))
    source = (
        "least squares" if case.design.outline.least_squares and case.method(fit).role != "reference" else fit.label
    )
    if case.design.outline.survey:  # the other checks take the rows to be independent and equally likely
        valid = survey_checks(case.model)
        if len(case.design.coding.terms) > 1:
            valid["collinearity"] = lambda: collinearity(case.design)
        return Diagnosis(source, tuple(_made(name, make) for name, make in valid.items()))
    is_drawn = case.design.groupings and not case.design.outline.has("normal errors")
    count = group_effects.affordable_draws(case.design, len(rows)) if is_drawn else 1
    found = [_at_one_draw(case, fit, rows, f"group effects {draw}") for draw in range(count)]
    checks = list(group_effects.middle_results([own.checks for own in found]))
    if len(case.design.coding.terms) > 1:
        checks.append(_made("collinearity", lambda: collinearity(case.design)))
    return replace(found[0], source=source, checks=tuple(checks))


def _at_one_draw(case: Case, fit: Fit, rows: Observations, stream: str) -> Diagnosis:
    """`stream` names the random numbers of the group effects, where a model has them to draw."""
    examine = diagnose_survival if case.design.outline.has("censored") else _from_residuals
    if case.design.absorbed:
        examine = _within_effects
    found, reason = attempt(lambda: examine(case, fit, rows, case.rng(fit, stream)))
    found = found or Diagnosis("", (Check("residuals", skipped=reason),))
    checks = [*_overdispersion(case), *found.checks]
    if len(case.model.threshold_terms) > 1 and case.design.coding.terms:
        checks.insert(0, _made("proportional_odds", lambda: _proportional_odds(case, fit, rows, case.rng(fit, stream))))
    return replace(found, checks=tuple(checks))


def _made(name: str, make: Callable[[], Check]) -> Check:
    check, reason = attempt(make)
    if check is None or not np.isfinite([check.value or 0.0, check.p_value or 0.0]).all():
        return Check(name, skipped=reason or NUMERICAL_FAILURE)
    return check


def _proportional_odds(case: Case, fit: Fit, rows: Observations, rng: np.random.Generator) -> Check:
    family, offset = case.model.family, rows.offset
    assert isinstance(family, Ordinal)
    if case.design.groupings:
        offset = offset + known_shift(case.design, _estimate(case, fit, rng).parameters, rows.grouped)[0]
    return proportional_odds(family, rows, offset, case.model.reduction.basis)


def _overdispersion(case: Case) -> Iterator[Check]:
    """The fits make this test themselves, since it decides whether their intervals can be used."""
    for fit in case.fits:
        ratio, p_value = fit.statistics.get("dispersion"), fit.statistics.get("dispersion_p_value")
        if ratio is not None and p_value is not None:
            yield Check("overdispersion", is_overdispersed(ratio, p_value), ratio, p_value)
            return


def _estimate(case: Case, fit: Fit, rng: np.random.Generator) -> Fitted:
    model, reduction = case.model, case.model.reduction
    if model.outline.least_squares:
        if not reduction.rss:
            raise UnavailableError("least squares leaves no residuals")
        sigma = np.sqrt([reduction.rss / model.residual_df])
        return Fitted(model, Parameters((reduction.basis @ reduction.z + reduction.origin)[None], {"sigma": sigma}))
    sds = [term for block in groups.blocks(case.design) for term in block.sd_terms]
    if any(e.estimate is None for e in fit.estimates if e.role == "auxiliary" and e.term in sds):
        raise UnavailableError("the variances are not estimable")
    estimate = with_group_effects(fit.solution).typical()
    if case.design.ar and "log_likelihood" in fit.statistics:  # maximum likelihood divides by n
        sigma = estimate.further["sigma"] * np.sqrt(case.design.n / model.residual_df)
        estimate = replace(estimate, further={"sigma": sigma})
    found = fitted(model, estimate)
    if isinstance(found, FittedEffects):
        return group_effects.with_drawn_effects(found, rng)
    return found


def _within_effects(case: Case, fit: Fit, rows: Observations, rng: np.random.Generator) -> Diagnosis:
    checks = [Check("residuals", skipped=absorbed.NO_RESIDUAL_CHECKS)]
    if any(len(variable.centres) == 1 for variable in case.design.coding.variables):
        checks.insert(0, _made("curvature", lambda: absorbed.curvature(_estimate(case, fit, rng))))
    frequentist = [case.options[own.label] for own in case.fits if own.interval == "confidence"]
    if not any(isinstance(options.se, Cluster) for options in (frequentist or case.options.values())):
        checks.insert(0, _made("dependence", lambda: absorbed.dependence(_estimate(case, fit, rng))))
    return Diagnosis(fit.label, tuple(checks))


def _from_residuals(case: Case, fit: Fit, rows: Observations, rng: np.random.Generator) -> Diagnosis:
    design, reduction = case.design, case.model.reduction
    if not case.model.is_distribution:
        raise UnavailableError(NOT_A_DISTRIBUTION)
    if len(rows) - reduction.rank < _LEAST_DF:
        raise UnavailableError(f"there are fewer than {_LEAST_DF} residual degrees of freedom")
    if len(rows) * reduction.rank * len(design.outcomes) ** 2 > _MOST_CELLS:
        raise UnavailableError("it would take too long with so many coefficients")
    model = Linearised(_estimate(case, fit, rng), rows, reduction.basis)
    influence = Influence(model, next((c.value or 1.0 for c in _overdispersion(case) if c.failed), 1.0))
    leverage, cook, *_ = influence.measures(model)
    residuals, usable = model.normal_residuals(leverage, case.rng(fit, "residuals")), leverage < FULL_LEVERAGE
    require_finite(residuals[usable], model.pearson)

    checks: dict[str, Callable[[], Check]] = {}
    if "series" in design.store.slots and not design.visits:  # first, as it can set off the others
        checks["serial_correlation"] = lambda: serial_correlation(model.estimate, reduction.basis)
    if any(variable.centres for variable in design.coding.variables) or len(design.coding.terms) > 1:
        checks["curvature"] = lambda: residual_checks.curvature(model)
    if not design.discrete and design.coding.terms:
        checks["unequal_variance"] = lambda: residual_checks.unequal_variance(model, residuals, leverage, usable)
    if not design.discrete:
        checks["normality"] = lambda: residual_checks.normality(residuals[usable])
    if design.is_probability:
        checks["calibration"] = lambda: calibration(model)
    if isinstance(case.model.family, CountFamily) and np.any(rows.y == 0):
        checks["excess_zeros"] = lambda: zeros.excess_zeros(model)
    if isinstance(case.model.family, TwoParts) and not case.model.family.counts.parameters:
        checks["count_dispersion"] = lambda: zeros.count_dispersion(model)
    drawn = model.estimate if isinstance(model.estimate, FittedEffects) else None
    if drawn:
        checks["group_normality"] = lambda: group_effects.normality(drawn)
    checks["influence"] = influence.check
    spread = group_effects.overdispersion(drawn) if drawn else ()
    return Diagnosis(
        fit.label,
        (*spread, *(_made(name, make) for name, make in checks.items())),
        _points(model, residuals, leverage, cook, usable),
        calibration_curve(model, case.level) if design.is_probability else (),
        group_effects=tuple(group_effects.quantiles(drawn)) if drawn else (),
    )


def _points(model: Linearised, residuals: Floats, leverage: Floats, cook: Floats, usable: Mask) -> tuple[Point, ...]:
    """In the order of the residuals: evenly spaced ones, and the most extreme."""
    # Rounded first, so that ties fall alike on every machine.
    order = np.flatnonzero(usable)[np.argsort(residuals[usable].round(8), kind="stable")]
    count = len(order)
    scores = ndtri((np.arange(count) + 0.625) / (count + 0.25))
    ranks = np.unique(
        np.r_[
            np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(int),
            np.arange(count)[:_EXTREMES],
            np.arange(count)[-_EXTREMES:],
            *(
                np.argsort(measure[order].astype(np.float32), kind="stable")[-_EXTREMES:]
                for measure in (leverage, cook)
            ),
        ]
    )
    shown = order[ranks]
    # Of several classes, the first's probability stands for the fitted value.
    table = np.c_[model.mean[0, shown], residuals[shown], scores[ranks], leverage[shown]].tolist()
    return tuple(
        Point(int(model.rows.index[at]) + 1, mean, residual, score, hat, finite(cook[at]))
        for at, (mean, residual, score, hat) in zip(shown, table, strict=True)
    )
