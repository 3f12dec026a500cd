"""Do events come when a Weibull hazard says they should?

If so, each row's fitted cumulative hazard is a censored standard exponential (the Cox-Snell residual). The test sets
observed events against expected ones in bands of it, allowing for the estimated parameters (Akritas, 1988).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from bothways.arrays import Floats, Mask
from bothways.checks.fitted import Fitted, UnavailableError, require_finite
from bothways.design.kaplan_meier import KaplanMeier, Spells
from bothways.design.observations import Observations
from bothways.families.support import Times
from bothways.families.weibull import Weibull
from bothways.results.criticism import SIGNIFICANCE, Check

_MOST_BANDS, _FEWEST_BANDS, _EVENTS_PER_BAND = 5, 3, 8
_LEAST_GAP = 0.02  # between the two survival curves
_FEWEST_AT_RISK = 10
_POINTS = 40


class Shape(NamedTuple):
    check: Check
    curve: tuple[tuple[float, float], ...] = ()
    """Survival by the model, and by the Kaplan-Meier estimate from the residuals."""


def weibull_shape(estimate: Fitted, rows: Observations) -> Shape:
    """Any group effects must be a draw from their distribution given the data."""
    model = estimate.model
    times, is_event = Times.unpack(rows.y)
    bands = min(int(is_event.sum()) // _EVENTS_PER_BAND, _MOST_BANDS)
    if bands < _FEWEST_BANDS:
        raise UnavailableError(f"there are fewer than {_FEWEST_BANDS * _EVENTS_PER_BAND} events")
    family, eta = estimate.conditional(rows)
    assert isinstance(family, Weibull)
    hazards = np.exp(family.log_hazard(np.log(times), eta)).ravel()
    require_finite(hazards)
    in_mean = rows.x @ model.reduction.basis / np.reshape(family.values[0], (-1, 1))
    in_scale = np.ones((len(rows), 1))
    if submodel := model.submodels.get("scale"):
        in_scale = Observations(submodel.design, rows.index).x @ submodel.reduction.basis
    chi_squared, df = _score_test(hazards, is_event, in_mean, in_scale, bands)

    spells = Spells(np.full(len(rows), -np.inf), hazards, is_event, np.ones(len(rows)))
    end = np.sort(hazards)[-_FEWEST_AT_RISK]
    fitted = np.linspace(1, np.exp(-end), _POINTS)
    observed = KaplanMeier.of(spells).before(-np.log(fitted))
    gap, p_value = float(np.abs(observed - fitted).max()), float(chdtrc(df, chi_squared))
    check = Check("weibull_shape", p_value < SIGNIFICANCE and gap > _LEAST_GAP, gap, p_value)
    return Shape(check, tuple(zip(fitted.tolist(), observed.tolist(), strict=True)))


def _score_test(hazards: Floats, is_event: Mask, in_mean: Floats, in_scale: Floats, bands: int) -> tuple[float, int]:
    """At cumulative hazard u, the log hazard moves with the coefficients as `in_mean`, and as (1 + log u) `in_scale`.

    The information is the integral of the products of those, and of the bands' indicators, up to each row's own u.
    """
    inner = np.unique(np.quantile(hazards[is_event], np.arange(1, bands) / bands))
    reached = np.minimum(hazards[:, None], np.r_[0, inner, np.inf])
    expected, logged = np.diff(reached), np.diff(xlogy(reached, reached))
    observed = np.bincount(np.searchsorted(inner, hazards[is_event]), minlength=len(inner) + 1)
    logs = np.log(hazards)
    nuisance_score = np.r_[(is_event - hazards) @ in_mean, (is_event * (1 + logs) - hazards * logs) @ in_scale]
    mixed = in_mean.T * (hazards * logs) @ in_scale
    information = np.block(
        [[in_mean.T * hazards @ in_mean, mixed], [mixed.T, in_scale.T * (hazards * (1 + logs**2)) @ in_scale]]
    )
    cross = np.r_[in_mean.T @ expected, in_scale.T @ logged]
    explained = np.linalg.solve(information, cross)
    score = observed - expected.sum(axis=0) - nuisance_score @ explained
    sizes, axes = np.linalg.eigh(np.diag(expected.sum(axis=0)) - cross.T @ explained)
    kept = sizes > 1e-6 * is_event.sum()
    return float(np.sum((score @ axes)[kept] ** 2 / sizes[kept])), int(kept.sum())
