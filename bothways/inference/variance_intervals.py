"""Confidence intervals for a mixed model's sigma, group sds, correlations and intraclass correlations."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit, logit, ndtri

from bothways.arrays import Floats, row_norms
from bothways.design.design import Design
from bothways.errors import listing
from bothways.model import groups
from bothways.model.model import Key
from bothways.numerics.optimise import jacobian
from bothways.numerics.profile import greatest
from bothways.results import Estimate, finite

Limits = dict[str, tuple[float, float]]
_NEAR = 0.01


class Surface(NamedTuple):
    """The likelihood about its maximum, in coordinates that have a standard error of about one."""

    at: Callable[[Floats], tuple[Floats, Mapping[str, Floats]]]
    """Points -> the deviance's rise, and each term's value."""
    dimension: int
    tolerance: float = 1e-9
    """Of the search for a limit. It must be above the error in the rise."""
    most_steps: int = 100
    """In each round of that search."""


class _Scale(NamedTuple):
    ends: tuple[float, float]
    power: int
    """To which it is raised to be smooth at its ends."""
    link: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]


_SD = _Scale((0.0, np.inf), 2, np.log, np.exp)
_CORRELATION = _Scale((-1.0, 1.0), 1, np.arctanh, np.tanh)
_SHARE = _Scale((0.0, 1.0), 1, logit, expit)


def _scales(design: Design) -> dict[str, _Scale]:
    scales = {"sigma": _SD} if design.outline.has("normal errors") else {}
    for block in groups.blocks(design):
        scales |= dict.fromkeys(block.sd_terms, _SD) | dict.fromkeys(block.correlation_terms, _CORRELATION)
    return scales | dict.fromkeys(groups.intraclass_terms(design), _SHARE)


def profile_limits(design: Design, surface: Surface, estimates: Mapping[str, float], level: float) -> Limits:
    """An interval that reaches an end of the term's range stops there."""
    cutoff = float(chdtri(1, 1 - level))
    sds_of = {
        term: pair
        for block in groups.blocks(design)
        for term, pair in zip(block.correlation_terms, combinations(block.sd_terms, 2), strict=True)
    }

    def limit(term: str, scale: _Scale, sign: int) -> float:
        def signed(points: Floats) -> tuple[Floats, Floats]:
            rises, values = surface.at(points)
            return rises, sign * values[term] ** scale.power

        # The correlations that the data allow can lie in more than one piece.
        nudges = (0.05, 1.0, -1.0) if scale is _CORRELATION else (0.05,)
        searches = (
            greatest(signed, surface.dimension, cutoff, nudge, surface.tolerance, surface.most_steps)
            for nudge in nudges
        )
        value, is_cut_off = max(searches, key=lambda found: np.nan_to_num(found[0], nan=-np.inf))
        found = float((sign * value) ** (1 / scale.power))
        if is_cut_off:
            return found
        end = scale.ends[sign > 0]
        reach = np.ptp(surface.at(np.r_[np.zeros((1, surface.dimension)), np.eye(surface.dimension)])[1][term])
        near = max(_NEAR, 20 * np.sqrt(surface.tolerance))  # an sd is the root of what was searched
        return end if abs(found - end) < near * reach else np.nan

    limits: Limits = {}
    for term, scale in _scales(design).items():
        if np.isnan(estimates[term]):
            continue
        if any(sd in limits and limits[sd][0] == 0 for sd in sds_of.get(term, ())):  # beside a zero sd, any will do
            limits[term] = scale.ends
        else:
            limits[term] = limit(term, scale, -1), limit(term, scale, 1)
    return limits


def wald_limits(design: Design, surface: Surface, estimates: Mapping[str, float], level: float) -> Limits:
    """On the log, Fisher's z or logit scale. An estimate at an end of its range has none."""
    scales = _scales(design)

    def linked(points: Floats) -> Floats:
        values = surface.at(points)[1]
        return np.column_stack([scale.link(values[term]) for term, scale in scales.items()])

    with np.errstate(all="ignore"):
        errors = row_norms(jacobian(linked, np.zeros(surface.dimension)).T)
    limits: Limits = {}
    for (term, scale), error in zip(scales.items(), errors, strict=True):
        estimate = estimates[term]
        if np.isfinite(estimate) and not np.isclose(estimate, scale.ends, rtol=1e-12, atol=0).any():
            half = ndtri((1 + level) / 2) * error
            lower, upper = scale.inverse(scale.link(np.array(estimate)) + np.array([-half, half]))
            limits[term] = lower, upper
    return limits


def with_limits(keys: list[Key], values: dict[str, float], limits: Limits) -> tuple[Estimate, ...]:
    """One end alone is no interval."""
    estimates = []
    for role, outcome, term in keys:
        lower, upper = map(finite, limits.get(term, (None, None)))
        if lower is None or upper is None:
            lower = upper = None
        estimates.append(Estimate(role, outcome, term, finite(values[term]), lower=lower, upper=upper))
    return tuple(estimates)


def singular_note(groupings: list[str]) -> str:
    return (
        f"The fit is singular: for {listing(groupings)}, a variance is put at zero or a correlation at ±1. "
        "The coefficients' intervals ignore that it may be otherwise; those of the Bayesian fit do not."
    )


def unbounded_note(terms: list[str]) -> str:
    return (
        f"There is no confidence interval for {listing(terms)}: the profile likelihood was not found to fall far "
        "enough on both sides, so the data may set no limit. A Bayesian interval then rests on its prior."
    )


def undetermined_note(terms: list[str]) -> str:
    return f"Not estimable: the data cannot tell apart {listing(terms)}. Simplify the group terms."
