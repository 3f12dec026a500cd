"""What all effects share: rows that are rising functions of another row, and curves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bothways.design.effect_plan import Sweep
from bothways.inference.quantities import mean_response
from bothways.inference.solution import Solution
from bothways.results import Estimate, finite
from bothways.results.explanation import EffectCurve

_IN_UNITS = ("estimate", "sd", "lower", "upper", "mcse", "mcse_sd", "mcse_lower", "mcse_upper")


def scaled(e: Estimate, term: str, factor: float) -> Estimate:
    """Times a positive constant."""
    numbers: dict[str, Any] = {name: getattr(e, name) for name in _IN_UNITS}
    numbers = {name: finite(value * factor) for name, value in numbers.items() if value is not None}
    return replace(e, role="derived", term=term, **numbers)


def exponential(e: Estimate, term: str) -> Estimate:
    """exp of the estimate. The posterior mean of exp itself is led by the upper tail, and may not exist."""
    numbers: dict[str, Any] = {}
    for name, error in (("estimate", "mcse"), ("lower", "mcse_lower"), ("upper", "mcse_upper")):
        value = np.exp(np.nan if getattr(e, name) is None else getattr(e, name)) or np.nan
        numbers |= {name: finite(value), error: finite(value * (getattr(e, error) or np.nan))}
    return replace(e, role="derived", term=term, sd=None, mcse_sd=None, **numbers)


def curves(
    solution: Solution, sweeps: Sequence[Sweep], slot: str, log_base: float | None = None
) -> Iterator[EffectCurve]:
    """The store's `slot` has the rows of all `sweeps` in turn. With a `log_base` they are geometric means."""
    if not sweeps:
        return
    design = solution.model.design
    outcomes = design.response.classes or ("",)
    columns = solution.summarise(mean_response(solution.model, design.new_rows(slot)), errors=False)
    bands = np.array([np.reshape(columns[name], (len(outcomes), -1)) for name in ("estimate", "lower", "upper")])
    if log_base:
        bands = log_base**bands
    start = 0
    for sweep in sweeps:
        stop = start + len(sweep.grid)
        for index, outcome in enumerate(outcomes):
            middle, lower, upper = (tuple(map(finite, band)) for band in bands[:, index, start:stop])
            yield EffectCurve(
                sweep.column, outcome, sweep.grid, sweep.levels, sweep.is_date, middle, lower, upper, sweep.within
            )
        start = stop
