"""From the maximum of an integrated likelihood: the covariance, the variance components, and each group's effects."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bothways.arrays import NUMERICAL_ERRORS, Floats, row_norms
from bothways.design.design import NewRows
from bothways.inference import tabulate
from bothways.inference.integration import Integrated
from bothways.inference.solution import t_summary
from bothways.inference.variance_intervals import Limits, Surface, profile_limits, wald_limits
from bothways.model import groups
from bothways.model.cross_products import indicator_matrix
from bothways.model.model import Model
from bothways.numerics.optimise import jacobian
from bothways.results import Estimate, VarianceIntervals

_ZERO = 0.01  # in standard errors
_FLAT, _FLAT_SHARE = 0.1, 1e-3
_TANGENT = 2e-4  # in standard errors
_PROFILE_TOLERANCE, _PROFILE_STEPS = 1e-5, 25
_CELLS_OF_OVERHEAD = 15_000
_MOST_PROFILED_CELLS = 400_000
_MOST_PROFILED_CELLS_IN_NEED = 4_000_000
_FEW_LEVELS = 30
_LEVELS_AT_ONCE = 2000


class GroupEstimates:
    def __init__(self, model: Model, found: Integrated, lost: Floats, level: float) -> None:
        """`lost` has orthonormal columns: the directions in which the likelihood's own coordinates have run off."""
        self.model, self.design, self.level = model, model.design, level
        self.found, self.integrand = found, found.integrand
        self.lost = np.pad(lost, ((0, len(self.integrand.entries)), (0, 0)))
        self.point = found.top.point.copy()
        entries = self.point[self.integrand.variances]
        entries[np.abs(entries) < _ZERO * row_norms(found.rough_factor)[self.integrand.variances]] = 0.0

    # The covariance

    @cached_property
    def flat(self) -> Floats:
        """Directions of the variances and the family's parameters along which the likelihood is level."""
        rest = slice(self.integrand.likelihood.mean_dimension, None)
        information = (self.found.top.information + self.lost @ self.lost.T)[rest, rest]
        curvatures, axes = np.linalg.eigh(information)
        alone = np.abs(np.diag(information)) @ axes**2
        is_flat = curvatures < np.clip(_FLAT_SHARE * alone, 1e-6, _FLAT)
        return np.pad(axes[:, is_flat], ((rest.start, 0), (0, 0)))

    @cached_property
    def factor(self) -> Floats:
        """(D, D), with no spread along what is flat or lost. It is NaN if the point is no maximum."""
        dropped = np.c_[self.flat, self.lost]
        kept = np.linalg.qr(dropped, "complete")[0][:, dropped.shape[1] :]
        curvatures, axes = np.linalg.eigh(kept.T @ self.found.top.information @ kept)
        roots = np.sqrt(np.where(curvatures > 0, curvatures, np.nan))
        return np.pad(kept @ axes / roots, ((0, 0), (0, dropped.shape[1])))

    # The variance components

    def singular(self) -> list[str]:
        """The groupings with a variance of zero or a correlation of ±1."""
        pairs = zip(self.design.groupings, self.integrand.factors(self.point), strict=True)
        return [grouping.name for grouping, factor in pairs if not np.diag(factor).all()]

    def _components(self, points: Floats) -> dict[str, Floats]:
        printed = groups.components(self.design, self.integrand.factors(points))
        return printed | groups.intraclass(self.design, printed)

    @cached_property
    def undetermined(self) -> list[str]:
        """The auxiliary terms and intraclass correlations that the data cannot tell apart."""
        return list(dict.fromkeys([*self._moved_where_flat(), *self._at_end_of_ridge()]))

    def _at_end_of_ridge(self) -> Iterator[str]:
        """A ridge of equally good covariances ends in a singular one, where no slope reveals it."""
        for index, grouping in enumerate(self.design.groupings):
            if grouping.name in self.singular() and not self.integrand.determines_covariance(index):
                for block in groups.blocks(self.design):
                    if block.grouping == index:
                        yield from block.sd_terms + block.correlation_terms

    def _moved_where_flat(self) -> list[str]:
        if not self.flat.size:
            return []

        def printed(steps: Floats) -> dict[str, Floats]:
            points = self.point + steps @ self.flat.T
            parameters = self.integrand.parameters(points)
            infinite = {parameter.name: np.full(len(points), np.inf) for parameter in self.model.family.parameters}
            auxiliary = self.model.auxiliary(replace(parameters, further=infinite | parameters.further))
            return auxiliary | self._components(points)

        centre = np.zeros(self.flat.shape[1])
        with np.errstate(invalid="ignore"):  # a parameter at its infinite limit has no slope
            slopes = jacobian(lambda steps: np.column_stack(list(printed(steps).values())), centre)
        pairs = zip(printed(centre[None]).items(), row_norms(slopes.T), strict=True)
        return [term for (term, (value,)), slope in pairs if slope > 3e-3 * abs(value)]

    @cached_property
    def components(self) -> dict[str, float]:
        values = self._components(self.point[None])
        return {term: np.nan if term in self.undetermined else float(value) for term, (value,) in values.items()}

    def limits(self) -> tuple[VarianceIntervals, Limits]:
        """A profile takes some dozens of evaluations. It is worth more of them where Wald's interval would be poor."""
        searches = sum(3 if term.startswith("cor(") else 1 for term in self.components)
        levels = min(grouping.levels for grouping in self.integrand.groupings)
        variances = self.integrand.variances
        is_vague = np.any(row_norms(self.factor[variances]) > 0.3) or self.singular()
        most = _MOST_PROFILED_CELLS_IN_NEED if levels < _FEW_LEVELS or is_vague else _MOST_PROFILED_CELLS
        if searches * (self.found.profiling_rule.cells + _CELLS_OF_OVERHEAD) > most:
            moved = Surface(
                lambda steps: (steps, self._components(self.point + steps @ self.factor.T)), len(self.point)
            )
            return "Wald", wald_limits(self.design, moved, self.components, self.level)
        return "profile", profile_limits(self.design, self._surface(), self.components, self.level)

    def _surface(self) -> Surface:
        """Points next to the first, which the search asks for to take differences, are put on its tangent."""
        factor, greatest = self.found.rough_factor, self._height(self.found.top.point)[0]

        def rises(steps: Floats) -> Iterator[float]:
            anchor = None
            for step in steps:
                if anchor is None or np.abs(step - anchor).max() > _TANGENT:
                    anchor = step
                    value, slope = self._height(self.found.top.point + factor @ step)
                yield 2 * (greatest - value - slope @ factor @ (step - anchor))

        def at(steps: Floats) -> tuple[Floats, dict[str, Floats]]:
            return np.array(list(rises(steps))), self._components(self.found.top.point + steps @ factor.T)

        return Surface(at, len(factor), _PROFILE_TOLERANCE, _PROFILE_STEPS)

    def _height(self, point: Floats) -> tuple[float, Floats]:
        try:
            value, slope, _ = self.found.profiling_rule.height(point)
        except NUMERICAL_ERRORS:
            return np.nan, np.zeros(len(point))
        return value, slope

    # The groups' own effects

    @cached_property
    def effects(self) -> tuple[Floats, ...]:
        """The conditional modes, for each grouping (1, levels, p)."""
        return tuple(own[None] for own in self.integrand.effects(self.point, self.found.modes.effects))

    def eta_variance(self, rows: NewRows) -> Floats:
        """Of the fixed terms and the known groups' effects. It allows for the coefficients' error, not the sds'."""
        sizes = [grouping.size for grouping in self.integrand.groupings]
        columns = np.split(rows.effects, np.cumsum(sizes)[:-1], axis=1)
        functions = sum(self._functions(index, rows.groups[:, index], own) for index, own in enumerate(columns))
        return self._variance(rows.x @ self.integrand.likelihood.basis, functions)

    def group_rows(self) -> tuple[Estimate, ...]:
        variances = []
        for index, grouping in enumerate(self.integrand.groupings):
            for weights in self.design.store.read(f"grouping{index}.to_printed"):
                for codes in np.array_split(np.arange(grouping.levels), 1 + grouping.levels // _LEVELS_AT_ONCE):
                    functions = self._functions(index, codes, np.tile(weights, (len(codes), 1)))
                    variances.append(self._variance(0.0, functions))
        values = groups.printed_effects(self.design, self.effects)[:, 0]
        columns = t_summary(values, np.sqrt(np.concatenate(variances)), np.inf, self.level)
        del columns["p_value"]
        return tabulate.estimates(groups.effect_keys(self.design), columns)

    def _functions(self, grouping: int, codes: np.ndarray, columns: Floats) -> sparse.csr_array:
        """What rows with these levels and columns add to eta, as linear functions of the standard effects."""
        places = self.integrand.system.places[grouping]
        own = indicator_matrix(codes, columns @ self.integrand.factors(self.point)[grouping], len(places))
        shape = (len(codes), self.integrand.system.size)
        return sparse.csr_array((own.data, places.ravel()[own.indices], own.indptr), shape=shape)

    def _variance(self, z: Floats | float, functions: sparse.csr_array) -> Floats:
        through_coefficients = (z - functions @ self._absorbed) @ self.factor[: self._absorbed.shape[1]]
        return self.found.modes.curvature.variances(functions) + row_norms(through_coefficients) ** 2

    @cached_property
    def _absorbed(self) -> Floats:
        """(effect, coordinate): how far the modes fall as each of the mean's coordinates rises."""
        modes, system = self.found.modes, self.integrand.system
        pulls = (system.gather(modes.loadings, modes.weights * column) for column in self.integrand.likelihood.z.T)
        return np.column_stack([modes.curvature.solve(pull) for pull in pulls])
