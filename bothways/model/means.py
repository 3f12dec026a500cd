"""The mean of the response as a function of all of a model's parameters, with group effects averaged out or at zero.

Under a curved link the two differ. The population's mean is the integral of mean(eta + s u) over a standard normal u,
where s is the sd of what the group effects add to that row, which a random slope makes differ from row to row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import logit

from bothways.arrays import Floats, Integers
from bothways.design.design import Design, NewRows
from bothways.families import Family
from bothways.families.links import LOG, LOGIT, PROBIT, bounded_exp, expit
from bothways.families.two_parts import Hurdle
from bothways.model.lattice import lattice_average
from bothways.model.model import Model
from bothways.model.parameters import Parameters

OfEta = Callable[[Floats], Floats]

_REACH = 6.0  # standard deviations
_WIDEST_STEP = 0.8
_GREATEST_SD = 30.0  # past which the nodes get no closer
_USUAL_NODES, _MANY_NODES = 40, 60
_NARROW_SHARE = 1 / 4  # of the greatest variance
_CELLS_AT_ONCE = 1 << 14
_FEW_ROWS = 20  # which gain nothing by sharing nodes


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

    def slopes(self, parameters: Parameters, rows: NewRows, shift: Floats | float | None = None) -> Floats:
        """(draw, outcome, linear predictor, row): the derivative of `at` in eta, which may be shifted first."""
        eta, variance = self.model.eta(parameters, rows), self._variance(parameters, rows)
        return self._averaged(parameters, rows, eta if shift is None else eta + shift, variance, slopes=True)

    def around(self, parameters: Parameters, rows: NewRows, eta: Floats, variance: Floats) -> Floats:
        """(draw, outcome, row): over normal linear predictors with these means and variances (draw, row)."""
        return self._averaged(parameters, rows, eta, variance)

    def normalised(self, mean: Floats) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
        """On the scale where its estimate is nearest to normal, with that scale's derivative and its inverse."""
        if self.model.outline.linear:
            return mean, np.ones_like(mean), self.model.family.link.inverse
        if self.model.family.link is LOG:
            return np.log(mean), 1 / mean, np.exp
        inside = np.clip(mean, 1e-300, 1 - 2.0**-53)
        return logit(inside), 1 / (inside * (1 - inside)), expit

    def _functions(self, parameters: Parameters, rows: NewRows) -> tuple[OfEta, OfEta]:
        """The mean given the group effects, and its slopes."""
        family = self.model.family
        if family.mean_uses_parameters:
            family = self.model.family_at(parameters, rows)
        return family.mean, family.mean_slopes

    def _variance(self, parameters: Parameters, rows: NewRows) -> Floats:
        if not self.is_averaged:
            return np.zeros((1, 1))
        return sum((variance for variance, _ in group_variances(self.model.design, parameters, rows)), np.zeros((1, 1)))

    @property
    def is_exponential(self) -> bool:
        """Whether the mean is a multiple of e^eta, whose average has a closed form. Truncation spoils that."""
        family = self.model.family
        return family.link is LOG and not isinstance(family, Hurdle)

    @property
    def usual_nodes(self) -> int:
        """The cost of one average. A hurdle's reaches furthest, and under random slopes its rows share no lattice."""
        has_slopes = any(len(grouping.effects) > 1 for grouping in self.model.design.groupings)
        return _USUAL_NODES * (4 if has_slopes and isinstance(self.model.family, Hurdle) else 1)

    def _averaged(
        self, parameters: Parameters, rows: NewRows, eta: Floats, variance: Floats, slopes: bool = False
    ) -> Floats:
        function = self._functions(parameters, rows)[slopes]
        if variance.size == 1 and not variance.any():
            return function(eta)
        if self.is_exponential:
            return function(eta + variance[:, None] / 2)
        sd, (nodes, weights) = np.sqrt(variance)[:, None], self._nodes(variance)
        if len(nodes) > _MANY_NODES and len(parts := _by_width(variance)) > 1:
            own = [
                self._of_rows(some)._averaged(parameters, rows.part(some), eta[..., some], variance[:, some], slopes)
                for some in parts
            ]
            return np.concatenate(own, axis=-1)[..., np.concatenate(parts).argsort()]
        is_many = len(parameters) > 1 and len(nodes) > 1 and eta.shape[-1] > _FEW_ROWS
        if is_many and (family := self._for_all_rows(parameters, rows)):
            shared, factor = family
            found = lattice_average((shared.mean, shared.mean_slopes)[slopes], eta, sd, nodes, 2 * len(nodes))
            if found is not None:
                return found * (factor[:, None] if slopes else factor)
        size = max(_CELLS_AT_ONCE // max(eta.size, 1), 1)
        batches = (slice(start, start + size) for start in range(0, len(nodes), size))
        sums = (np.tensordot(weights[some], function(eta + nodes[some, None, None, None] * sd), 1) for some in batches)
        return sum(sums, np.zeros(()))

    def _of_rows(self, some: Integers) -> Self:
        return self

    def _for_all_rows(self, draws: Parameters, rows: NewRows) -> tuple[Family, Floats] | None:
        """A family that is the same in every row, if there is one, and the factor that gives each row's mean."""
        family, factor = self.model.family, np.ones((1, 1, 1))
        if family.mean_uses_parameters:
            family = self.model.family_at(draws, rows)
        if isinstance(family, Hurdle):
            family, factor = family.given([0.0, *family.values[1:]]), 1 / (1 + family.odds)
        return None if any(np.shape(value)[-1:] > (1,) for value in family.values) else (family, factor)

    def _nodes(self, variance: Floats) -> tuple[Floats, Floats]:
        """The trapezoid rule, which needs fewer nodes than Gauss's for a step-like function (Goodwin, 1949).

        Its error is near exp(-2 pi d / h) for nodes h apart in eta, if the function has no pole within d of the real
        line. d is pi for the logit and half that for the complementary log-log, so the error is about 1e-7.
        """
        sd = min(float(np.sqrt(np.nan_to_num(variance).max(initial=0.0))), _GREATEST_SD)
        if not sd or self.model.outline.linear:
            return np.zeros(1), np.ones(1)
        link = self.model.family.link
        step = min((1.0 if link in (LOGIT, PROBIT) else 0.5) / sd, _WIDEST_STEP)
        top = _REACH + sd if link is LOG else _REACH  # e^(s u) moves the mass up by s
        nodes = step * np.arange(-np.ceil(_REACH / step), np.ceil(top / step) + 1)
        weights = np.exp(-(nodes**2) / 2)
        return nodes, weights / weights.sum()


@dataclass(frozen=True)
class Survivals(Means):
    """The mean of having no event by each row's time, in a Weibull model."""

    times: Floats = field(kw_only=True)
    scale: float = field(kw_only=True)
    """Roughly the least that the family's takes. The smaller it is, the steeper the curve in eta."""

    @property
    def uses_rest(self) -> bool:
        return True

    @property
    def is_exponential(self) -> bool:
        return False

    def _for_all_rows(self, draws: Parameters, rows: NewRows) -> None:
        """Each row has its own time."""

    def normalised(self, mean: Floats) -> tuple[Floats, Floats, OfEta]:
        inside = np.clip(mean, 1e-300, 1 - 2.0**-53)
        hazard = -np.log(inside)
        return -np.log(hazard), 1 / (inside * hazard), lambda value: np.exp(-bounded_exp(-value))

    def _functions(self, parameters: Parameters, rows: NewRows) -> tuple[OfEta, OfEta]:
        (scale,) = self.model.family_at(parameters, rows).values

        def hazard(eta: Floats) -> Floats:
            return bounded_exp((np.log(self.times) - eta) / scale)

        def slopes(eta: Floats) -> Floats:
            return (hazard(eta) * np.exp(-hazard(eta)) / scale)[..., None, :]

        return lambda eta: np.exp(-hazard(eta)), slopes

    def _of_rows(self, some: Integers) -> Self:
        return replace(self, times=self.times[some])

    def _nodes(self, variance: Floats) -> tuple[Floats, Floats]:
        return super()._nodes(variance / self.scale**2)


def _by_width(variance: Floats) -> list[Integers]:
    """The rows that need far fewer nodes than the widest, if any do, and then the others.

    A random slope on an outlying value can make one row need a hundred times as many as the rest.
    """
    greatest = np.minimum(np.nan_to_num(variance).max(axis=0), _GREATEST_SD**2)
    is_narrow = greatest < _NARROW_SHARE * greatest.max()
    return [np.flatnonzero(own) for own in (is_narrow, ~is_narrow) if own.any()]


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
