"""How long a sampler that reads every row may run by default.

Time is estimated from sizes, as a clock would make the results vary. The figures are seconds of one recent core.
"""

from bothways.config.catalogue import DEFAULT_ESS
from bothways.model.model import Model
from bothways.numerics.driver import Costly

_SECONDS = 24.0  # for warm-up and draws together, up to the sizes below
_USUAL_ROWS, _USUAL_COEFFICIENTS = 10_000, 20
# A gradient has a fixed cost, and one for each row and group effect of each chain.
_FIXED, _ROW = 1e-4, 2.5e-9
_FIXED_WITH_GROUPS, _ROW_WITH_GROUPS, _GROUP_EFFECT = 6e-4, 5e-9, 4e-8
_MOST_COSTLY_PARAMETERS = 2  # of a family; each costs as much again as a row without any
_HOPELESS = 50  # gradients to a step. With fewer, a run makes at least as many draws as it wants effective ones.
_SHORTEST_RUN = 20  # steps


def affordable_draws(model: Model, kernel: Costly, ess: int) -> int:
    """A large study gets more time than its size alone asks, as a wait is expected."""
    design = model.design
    parameters = min(len(model.family.parameters), _MOST_COSTLY_PARAMETERS) + 2 * len(design.submodels)
    effects = sum(len(grouping.levels) * len(grouping.effects) for grouping in design.groupings)
    fixed, row = (_FIXED_WITH_GROUPS, _ROW_WITH_GROUPS) if effects else (_FIXED, _ROW)
    gradient = fixed + kernel.chains * (row * design.rows * (model.predictors + parameters) + _GROUP_EFFECT * effects)
    seconds = _SECONDS * max(ess / DEFAULT_ESS, 1) * max(design.rows / _USUAL_ROWS, 1) ** 2
    seconds *= max(len(model.coefficient_keys) / _USUAL_COEFFICIENTS, 1)
    steps = (seconds / gradient - kernel.gradients) / kernel.gradients_per_step
    least = ess if kernel.gradients_per_step < _HOPELESS else _SHORTEST_RUN * kernel.chains
    return max(int(steps) * kernel.chains, least)
