"""The rows that a posterior with group terms adds to its estimates: intraclass correlations and groups' effects."""

from collections.abc import Iterator

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.inference import tabulate
from bothways.inference.request import Request
from bothways.inference.solution import summary
from bothways.model import groups
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.numerics import diagnostics
from bothways.results import Estimate

_MOST_DIAGNOSED = 1000
_SUMMARISED_AT_ONCE = 100
_RHAT_LIMIT = 1.05


def unmixed(rhats: Floats) -> list[str]:
    """The effects' limit is looser than other terms', since the largest of very many R-hats is high by chance."""
    rhat = rhats.max()
    return [] if rhat < _RHAT_LIMIT else [f"a group effect's R-hat is {rhat:.3f}, not below {_RHAT_LIMIT}"]


def group_rows(
    request: Request, model: Model, parameters: Parameters, with_effects: Parameters, effects_ess: float
) -> tuple[Estimate, ...]:
    """`effects_ess` is taken for the effects' effective sample size, if they are too many to diagnose."""
    rows: tuple[Estimate, ...] = ()
    if not request.frugal:
        rows += _intraclass(model, parameters, request.level)
    if model.design.group_effects:
        rows += tuple(_effects(model.design, with_effects, request.level, effects_ess))
    return rows


def _intraclass(model: Model, parameters: Parameters, level: float) -> tuple[Estimate, ...]:
    shares = groups.intraclass(model.design, model.auxiliary(parameters))
    if not shares:
        return ()
    draws = parameters.by_chain(np.array(list(shares.values())))
    keys = [("derived", "", term) for term in shares]
    return tabulate.estimates(keys, summary(draws, level) | diagnostics.convergence(draws))


def _effects(design: Design, kept: Parameters, level: float, ess: float) -> Iterator[Estimate]:
    effects, keys = groups.printed_effects(design, kept.effects), groups.effect_keys(design)
    for start in range(0, len(keys), _SUMMARISED_AT_ONCE):
        progress.report("group effect", start, len(keys))
        some = kept.by_chain(effects[start : start + _SUMMARISED_AT_ONCE])
        if len(keys) <= _MOST_DIAGNOSED:
            columns = summary(some, level) | diagnostics.convergence(some)
        else:
            columns = diagnostics.summary_given(some, level, ess)
        yield from tabulate.estimates(keys[start : start + len(some)], columns)
