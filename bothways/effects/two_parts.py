"""Effects in a zero-inflated or hurdle model, where no coefficient need be the ratio of the overall means."""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats, Mask
from bothways.design.design import Design
from bothways.design.effect_plan import Change, only
from bothways.design.observations import Observations
from bothways.effects.marginal import AverageEffects
from bothways.inference.quantities import Quantity, Tangent
from bothways.model.parameters import Parameters

_ZERO = "zero"


def log_mean_ratios(differences: Quantity) -> Quantity:
    """For each marginal effect: the change in the logarithm of the mean of all observations, or its derivative."""
    assert isinstance(differences, AverageEffects)
    is_slope = np.array([[change.before is None] for change in differences.changes])
    return _LogRatios(differences, differences.starting_means(), is_slope)


@dataclass(frozen=True)
class _LogRatios:
    differences: Quantity
    starts: Quantity
    is_slope: Mask
    uses_rest: bool = True

    @property
    def most_draws(self) -> int | None:
        return self.differences.most_draws

    def at(self, draws: Parameters) -> Floats:
        return self._logs(self.differences.at(draws) / self.starts.at(draws))

    def tangent(self, estimate: Parameters) -> Tangent:
        difference, start = self.differences.tangent(estimate), self.starts.tangent(estimate)
        relative = (difference.value / start.value)[:, None]
        gradient = (difference.gradient - relative * start.gradient) / start.value[:, None]
        with np.errstate(all="ignore"):
            return Tangent(self._logs(relative)[:, 0], np.where(self.is_slope, gradient, gradient / (1 + relative)))

    def _logs(self, relative: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.is_slope, relative, np.log1p(relative))


@dataclass(frozen=True)
class ZeroLogOdds:
    """Linear functions of the zero part's working coefficients."""

    rows: Floats
    most_draws: int | None = None
    uses_rest: bool = True

    def at(self, draws: Parameters) -> Floats:
        return self.rows @ draws.further[_ZERO].T

    def tangent(self, estimate: Parameters) -> Tangent:
        return Tangent(self.at(estimate)[:, 0], np.zeros((len(self.rows), estimate.coefficients.shape[1])))


def zero_step(design: Design, change: Change) -> Floats:
    """As `Change.step`: the average change of the zero part's columns."""
    first = sum(len(grouping.effects) for grouping in design.groupings)
    columns = slice(first, first + len(design.submodels[_ZERO].names))
    total, count = np.zeros(columns.stop - first), 0.0
    for rows in Observations.every_row(design):
        kept = change.counted(rows.read)
        _, step = change.side(design, only(kept, rows.read), rows.side[kept])
        total += rows.frequency[kept] @ step[:, columns]
        count += rows.frequency[kept].sum()
    return total / count
