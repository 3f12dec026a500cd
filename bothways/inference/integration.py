"""The maximum of a likelihood whose group effects are integrated out: by quadrature, refined until the estimates
settle, where there is one grouping with one or two effects, and otherwise by Laplace's approximation.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.inference.effort import allowed_seconds
from bothways.model.marginal.integrand import Integrand, Modes
from bothways.model.marginal.laplace import Laplace
from bothways.model.marginal.quadrature import Quadrature
from bothways.model.posterior import runaway_parameters
from bothways.numerics.ascent import Top, ascend

_POINTS = {1: (5, 9, 15, 25, 45, 81, 151, 301), 2: (3, 5, 7, 11, 17, 27, 43, 69)}
"""For each number of effects: the nodes along each, in turn."""
_FEW_CELLS, _MOST_CELLS = 8000, 300_000_000  # rows times nodes
_SETTLED = 0.005
_NEARLY_SETTLED = 0.05  # will do where there is no finer rule
_SPARE = 1.7  # a settled rule has about this many times the points that it needs
_NEWTON_STEPS, _BFGS_STEPS = 40, 300
_EVALUATIONS_IN_A_STEP, _CELL_SECONDS = 1.5, 2.5e-8
_SHARE_OF_TIME = 0.75  # the rest is for Laplace's approximation, or the intervals
_ROUNDS = 5
_VAST_SD = 60.0  # on the link's scale, or in residual sds


@dataclass(frozen=True)
class Integrated:
    rule: Quadrature | Laplace
    top: Top
    settled: bool = False
    omitted_slope: Floats | None = None
    """Of Laplace's approximation: the gradient of the term that it leaves out."""

    @property
    def integrand(self) -> Integrand:
        return self.rule.integrand

    @cached_property
    def modes(self) -> Modes:
        return self.integrand.modes(self.top.point, self.rule.last)

    @property
    def runaway(self) -> dict[str, int]:
        return runaway_parameters(self.integrand.likelihood, self.top.point)

    @property
    def is_vast(self) -> bool:
        """Whether a group sd is as good as infinite."""
        return _is_vast(self.integrand, self.top.point)

    @cached_property
    def rough_factor(self) -> Floats:
        """Of the covariance, with no standard error above one."""
        curvatures, axes = np.linalg.eigh(self.top.information)
        return axes / np.sqrt(np.maximum(np.abs(curvatures), 1.0))

    @cached_property
    def profiling_rule(self) -> Quadrature | Laplace:
        """Quadrature needs points in proportion to the variance, which is greater at the far end of an interval."""
        if isinstance(self.rule, Laplace):
            return self.rule
        point, unit = self.top.point, self.integrand.likelihood.unit
        far = np.abs(point) + 2.5 * np.minimum(row_norms(self.rough_factor), 0.5)
        here, there = (1 + np.sum((self.integrand.entry_values(own) / unit) ** 2) for own in (point, far))
        grouping = self.rule.grouping
        nearly_free = (_FEW_CELLS / len(grouping.codes)) ** (1 / grouping.size)
        needed = max(self.rule.points, self.rule.points * there / here / _SPARE, nearly_free)
        choices = _POINTS[grouping.size]
        points = next((points for points in choices if points >= needed), choices[-1])
        return Quadrature(self.integrand, points, self.rule.last)

    def bias(self, factor: Floats) -> float:
        """The most that the omitted term would move a coordinate, in the standard errors that `factor` gives."""
        assert self.omitted_slope is not None
        moves = factor @ (self.omitted_slope @ factor)
        return float(np.max(np.abs(moves) / np.maximum(row_norms(factor), 1e-300)))


def maximise(integrand: Integrand, start: Floats) -> Integrated:
    """If the family's last parameter runs to infinity, the result is that of the family it tends to."""
    found = _by_best_rule(integrand, start)
    likelihood = integrand.likelihood
    family = likelihood.family
    if family.limit is None:
        return found
    last = family.parameters[-1].name
    if found.runaway.get(last) != 1 or last in likelihood.submodels:
        return found
    simpler = replace(likelihood, family=family.limit.family.given(family.values[:-1])).freed()
    return maximise(replace(integrand, likelihood=simpler), np.delete(found.top.point, likelihood.spans[-1]))


def _by_best_rule(integrand: Integrand, start: Floats) -> Integrated:
    """Counts in the millions drown quadrature's information in rounding. Laplace's approximation is then as good."""
    largest, *others = integrand.groupings
    if others or largest.size not in _POINTS:
        return _by_laplace(integrand, start)
    found = _refined(integrand, start)
    if found.settled or _has_run_off(integrand, found.top.point):
        return found
    other = _by_laplace(integrand, start)
    return other if other.settled and other.bias(other.rough_factor) < _SETTLED else found


def _is_vast(integrand: Integrand, point: Floats) -> bool:
    return bool(np.abs(integrand.entry_values(point)).max() > _VAST_SD * integrand.likelihood.unit)


def _has_run_off(integrand: Integrand, point: Floats) -> bool:
    """A parameter with a formula may run off in some rows and leave the rest to be estimated."""
    ran_off = runaway_parameters(integrand.likelihood, point).keys() - integrand.likelihood.submodels.keys()
    return bool(ran_off) or _is_vast(integrand, point)


def _refined(integrand: Integrand, start: Floats) -> Integrated:
    (grouping,) = integrand.groupings
    choices = _POINTS[grouping.size]
    affordable = [points for points in choices[2:] if points**grouping.size * len(grouping.codes) <= _MOST_CELLS]
    cells_left = _affordable_cells(integrand)
    earlier, change = None, np.inf
    for points in (*choices[:2], *affordable):
        rule = Quadrature(integrand, points, earlier.rule.last if earlier else None)
        steps = min(int(cells_left / rule.cells / _EVALUATIONS_IN_A_STEP), _NEWTON_STEPS)
        if points in affordable and not steps:
            break
        most_steps = steps + 1 if points in affordable else _NEWTON_STEPS  # the last only finds that it has arrived
        top = ascend(rule.curved_height, start, lambda point: _has_run_off(integrand, point), most_steps)
        cells_left = max(cells_left - rule.evaluations * rule.cells, 0)
        found, change = Integrated(rule, top), np.inf
        if _has_run_off(integrand, top.point):  # which a coarse rule alone does not prove
            if earlier and found.runaway and found.runaway == earlier.runaway:
                return found
        else:
            start = top.point
        if earlier and earlier.top.converged and top.converged:
            change = _change(earlier, found)
        if change < _SETTLED:
            break
        earlier = found
    return replace(found, settled=change < _NEARLY_SETTLED)


def _affordable_cells(integrand: Integrand) -> float:
    """The information in a family's own parameters comes from differences, with two more scores for each."""
    likelihood = integrand.likelihood
    cell = _CELL_SECONDS * (1 + 2 * min(len(likelihood.free), 2))
    return _SHARE_OF_TIME * allowed_seconds(len(likelihood.z), likelihood.mean_dimension) / cell


def _change(earlier: Integrated, later: Integrated) -> float:
    """The most of: the estimates' move in standard errors, those errors' relative change, and the log-likelihood's."""
    moved = np.linalg.solve(later.rough_factor, later.top.point - earlier.top.point)
    errors = row_norms(later.rough_factor) / row_norms(earlier.rough_factor) - 1
    return float(max(np.linalg.norm(moved), np.abs(errors).max(), abs(later.top.value - earlier.top.value) / 10))


def _by_laplace(integrand: Integrand, start: Floats) -> Integrated:
    """BFGS only estimates the information, so the climb is repeated with the true one until that moves nothing."""
    rule = Laplace(integrand)

    def climbed(point: Floats, information: Floats) -> Integrated:
        top = ascend(rule.height, point, lambda at: _has_run_off(integrand, at), _BFGS_STEPS, information)
        return Integrated(rule, top)

    found = climbed(start, rule.rough_information(start))
    for _ in range(_ROUNDS):
        if _has_run_off(integrand, found.top.point):
            break
        information, omitted_slope = rule.information(found.top.point, found.rough_factor)
        earlier = replace(found, top=found.top._replace(information=information))
        found = climbed(earlier.top.point, information)
        moved = np.linalg.solve(earlier.rough_factor, found.top.point - earlier.top.point)
        if found.top.converged and np.linalg.norm(moved) < _SETTLED:
            return Integrated(rule, found.top._replace(information=information), True, omitted_slope)
    return found
