"""The mean of the response as a function of all of a model's parameters, with group effects averaged out or at zero.

Under a curved link the two differ. The population's mean is the integral of mean(eta + s u) over a standard normal u,
where s is the sd of what the group effects add to that row, which a random slope makes differ from row to row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from bothways.arrays import Floats, Integers
from bothways.design.design import Design, NewRows
from bothways.families import Family
from bothways.families.links import CLOGLOG, LOG, expit
from bothways.model.model import Model
from bothways.model.parameters import Parameters

_REACH = 6.0  # standard deviations
_WIDEST_STEP = 0.8
_GREATEST_SD = 30.0  # past which the nodes get no closer


@dataclass(frozen=True)
class Means:
    model: Model
    typical: bool = False
    """Whether the group effects are zero. Otherwise the mean is over all groups."""

    @property
    def is_averaged(self) -> bool:
        return self.model.design.has_two_means and not self.typical

    @property
    def uses_rest(self) -> bool:
        """Whether more than the coefficients matter."""
        return self.is_averaged or self.model.family.mean_uses_parameters

    def at(self, parameters: Parameters, rows: NewRows) -> Floats:
        """(draw, outcome, row)."""
        return self.around(parameters, rows, self.model.eta(parameters, rows), self._variance(parameters, rows))

    def slopes(self, estimate: Parameters, rows: NewRows) -> Floats:
        """(outcome, linear predictor, row): the derivative of `at` in eta."""
        slopes = self._family(estimate, rows).mean_slopes
        return self._averaged(slopes, self.model.eta(estimate, rows), self._variance(estimate, rows))[0]

    def around(self, parameters: Parameters, rows: NewRows, eta: Floats, variance: Floats) -> Floats:
        """(draw, outcome, row): over normal linear predictors with these means and variances (draw, row)."""
        return self._averaged(self._family(parameters, rows).mean, eta, variance)

    def normalised(self, mean: Floats) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
        """On the scale where its estimate is nearest to normal, with that scale's derivative and its inverse."""
        if self.model.outline.linear:
            return mean, np.ones_like(mean), self.model.family.link.inverse
        if self.model.family.link is LOG:
            return np.log(mean), 1 / mean, np.exp
        inside = np.clip(mean, 1e-300, 1 - 2.0**-53)
        return logit(inside), 1 / (inside * (1 - inside)), expit

    def _family(self, parameters: Parameters, rows: NewRows) -> Family:
        family = self.model.family
        return self.model.family_at(parameters, rows) if family.mean_uses_parameters else family

    def _variance(self, parameters: Parameters, rows: NewRows) -> Floats:
        if not self.is_averaged:
            return np.zeros((1, 1))
        return sum((variance for variance, _ in group_variances(self.model.design, parameters, rows)), np.zeros((1, 1)))

    def _averaged(self, function: Callable[[Floats], Floats], eta: Floats, variance: Floats) -> Floats:
        sd = np.sqrt(variance)[:, None]
        return sum((weight * function(eta + node * sd) for node, weight in self._nodes(variance)), np.zeros(()))

    def _nodes(self, variance: Floats) -> Iterator[tuple[float, float]]:
        """The trapezoid rule, which needs fewer nodes than Gauss's for a step-like function (Goodwin, 1949).

        Its error is near exp(-2 pi d / h) for nodes h apart in eta, if the function has no pole within d of the real
        line. d is pi for the logit and half that for the complementary log-log, so the error is about 1e-7.
        """
        sd = min(float(np.sqrt(np.nan_to_num(variance).max(initial=0.0))), _GREATEST_SD)
        if not sd or self.model.outline.linear:
            return iter([(0.0, 1.0)])
        link = self.model.family.link
        step = min((0.5 if link in (CLOGLOG, LOG) else 1.0) / sd, _WIDEST_STEP)
        top = _REACH + sd if link is LOG else _REACH  # e^(s u) moves the mass up by s
        nodes = step * np.arange(-np.ceil(_REACH / step), np.ceil(top / step) + 1)
        weights = np.exp(-(nodes**2) / 2)
        return zip(nodes.tolist(), (weights / weights.sum()).tolist(), strict=True)


def _by_grouping(design: Design, rows: NewRows) -> Iterator[tuple[Floats, Integers]]:
    ends = np.cumsum([len(grouping.effects) for grouping in design.groupings])[:-1]
    return zip(np.split(rows.effects, ends, axis=1), rows.groups.T, strict=True)


def group_variances(design: Design, parameters: Parameters, rows: NewRows) -> Iterator[tuple[Floats, Integers]]:
    """For each grouping, the variance (draw, row) of what a group drawn at random adds to eta, and the rows' codes."""
    for factor, (columns, codes) in zip(parameters.factors, _by_grouping(design, rows), strict=True):
        yield np.sum((columns @ factor) ** 2, axis=2), codes


def known_shift(design: Design, parameters: Parameters, rows: NewRows) -> Floats:
    """(draw, row): what the effects of the rows' known groups add to eta."""
    total = np.zeros((len(parameters), len(rows.x)))
    for effects, (columns, codes) in zip(parameters.effects, _by_grouping(design, rows), strict=True):
        total += np.vecdot(effects[:, np.maximum(codes, 0)], columns) * (codes >= 0)
    return total
