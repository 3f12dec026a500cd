"""How long a fit that passes over the rows many times may take by default.

Time is estimated from sizes, as a clock would make the results vary. The figures are seconds of one recent core.
"""

import os

from bothways.config.catalogue import DEFAULT_ESS
from bothways.limits import PATIENCE_VARIABLE
from bothways.model.model import Model
from bothways.numerics.driver import Costly

_SECONDS = 24.0  # up to the sizes below
_USUAL_ROWS, _USUAL_COEFFICIENTS = 10_000, 20
_ENDLESS = 1e9  # seconds
# A gradient has a fixed cost, and one for each row and group effect of each chain. Further parameters double a row's.
_FIXED, _ROW = 1e-4, 3e-9
_FIXED_WITH_GROUPS, _ROW_WITH_GROUPS, _GROUP_EFFECT = 6e-4, 5.5e-9, 2.5e-8
_HOPELESS = 50  # gradients to a step. With fewer, a run makes at least as many draws as it wants effective ones.
_SHORTEST_RUN = 20  # steps


def allowed_seconds(rows: int, coefficients: int) -> float:
    """A large study gets more time than its size alone asks, as a wait is expected."""
    if os.environ.get(PATIENCE_VARIABLE):
        return _ENDLESS
    return _SECONDS * max(rows / _USUAL_ROWS, 1) ** 2 * max(coefficients / _USUAL_COEFFICIENTS, 1)


def gradient_seconds(model: Model, chains: int) -> float:
    design = model.design
    units = model.predictors + bool(model.family.parameters) + 2 * len(design.submodels)
    effects = sum(len(grouping.levels) * len(grouping.effects) for grouping in design.groupings)
    fixed, row = (_FIXED_WITH_GROUPS, _ROW_WITH_GROUPS) if effects else (_FIXED, _ROW)
    return fixed + chains * (row * design.rows * units + _GROUP_EFFECT * effects)


def affordable_draws(model: Model, kernel: Costly, ess: int, seconds: float | None = None) -> int:
    """After its warm-up, within these seconds or else those allowed."""
    if seconds is None:
        seconds = allowed_seconds(model.design.rows, len(model.coefficient_keys)) * max(ess / DEFAULT_ESS, 1)
    steps = (seconds / gradient_seconds(model, kernel.chains) - kernel.gradients) / kernel.gradients_per_step
    least = ess if kernel.gradients_per_step < _HOPELESS else _SHORTEST_RUN * kernel.chains
    return max(int(steps) * kernel.chains, least)
