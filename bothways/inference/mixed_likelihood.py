"""Linear mixed models by REML or maximum likelihood, with Satterthwaite's degrees of freedom."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.design.design import NO_GROUP, NewRows
from bothways.inference import existence, tabulate
from bothways.inference.anova import satterthwaite_tests
from bothways.inference.finish import coefficients, finish
from bothways.inference.mixed_search import UNIT, Problem, differenced, search
from bothways.inference.request import Request
from bothways.inference.solution import Wald, t_summary
from bothways.inference.variance_intervals import (
    Limits,
    Surface,
    profile_limits,
    singular_note,
    undetermined_note,
    wald_limits,
    with_limits,
)
from bothways.model import groups
from bothways.model.integrated import Coordinates, in_chunks, reml_criterion
from bothways.model.mixed import EXACT_FIT, Factors, MixedSystem, known_effects, unexplained
from bothways.model.parameters import Parameters
from bothways.numerics.optimise import Minimum, jacobian
from bothways.results import Estimate, Fit, VarianceIntervals

_SINGULAR = 1e-4  # as in lme4
_MOST_CANCELLATION = 1e9
_MOST_PROFILED_ROUNDING = 1e-4  # in the deviance
_MOST_PROFILED_CELLS = 1_000_000
_CELLS_OF_OVERHEAD = 6000


def maximise(request: Request, restricted: bool) -> Fit:
    model, reduction = request.model, request.reduction
    if shortage := existence.too_few_rows(request):
        return shortage
    system = MixedSystem(Coordinates.of(model))
    if system.fits_exactly():
        return existence.without_numbers(request, f"Not estimable: {EXACT_FIT}.")
    problem = Problem(system, restricted)
    best = search(problem)
    if not best.converged or problem.cancellation(best.point) > _MOST_CANCELLATION:
        failure = "The optimiser did not converge, so there are no estimates. Simplify the group terms."
        return existence.without_numbers(request, failure, "not_converged")
    solved = _Solved(problem, best, request.level)
    factor = solved.sigma * system.coordinates.basis @ solved.stencil.factors[0]
    wald = Wald(model, solved.estimate, factor, request.level, solved.satterthwaite_df, reduction.estimable)

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        value = rows.x @ wald.centre + rows.offset + known_effects(system, solved.effects, rows)[0]
        mean, new = (t_summary(value, sd, df, request.level) for sd, df in solved.errors(rows))
        return tabulate.blanked(mean, ~wald.known(rows.x)), tabulate.blanked(new, ~wald.known(rows.x))

    variances, notes = solved.variances()
    method, limits = solved.limits(variances)
    auxiliary = with_limits(model.auxiliary_keys, variances, limits)
    notes = existence.aliasing_notes(model) + notes
    found = finish(request, wald, coefficients(wald) + auxiliary, predict, statistics=solved.statistics(), notes=notes)
    if not request.frugal:
        shares = [("derived", "", term) for term in groups.intraclass_terms(model.design)]
        estimates = found.estimates + with_limits(shares, variances, limits)
        found = replace(found, estimates=estimates, anova=satterthwaite_tests(wald), variance_intervals=method)
    if not model.design.group_effects:
        return found
    return replace(found, estimates=found.estimates + solved.group_estimates(), unpooled=solved.unpooled())


class _Solved:
    def __init__(self, problem: Problem, best: Minimum, level: float) -> None:
        self.problem, self.best, self.level = problem, best, level
        self.system = problem.system
        self.model = problem.system.coordinates.model
        self.design = self.model.design
        self.stencil = problem.around(best.point)
        self.mixture = problem.given(np.where(np.abs(best.point) * UNIT < _SINGULAR, 0.0, best.point)[None])
        working = self.system.coordinates.working(self.mixture.block.mean()[:, self.system.others :])
        self.estimate = replace(self._spreads(self.mixture.factors, self.mixture.block.misfit), coefficients=working)
        self.sigma = float(self.estimate.further["sigma"][0])

    def _spreads(self, factors: Factors, misfit: Floats) -> Parameters:
        sigma = np.sqrt(misfit / self.problem.df)
        absolute = tuple(sigma[:, None, None] * factor for factor in factors)
        return Parameters(np.empty((len(sigma), 0)), {"sigma": sigma}, factors=absolute)

    def _printed(self, factors: Factors, misfit: Floats) -> dict[str, Floats]:
        """The auxiliary terms and intraclass correlations."""
        terms = self.model.auxiliary(self._spreads(factors, misfit))
        return terms | groups.intraclass(self.design, terms)

    def _printed_nearby(self, moves: Floats, stretch: Floats | float = 1.0) -> dict[str, Floats]:
        """Right to first order in the moves from the estimate, with sigma `stretch` times its best value."""
        misfit = self.stencil.misfits[0] + moves @ differenced(self.stencil.misfits)
        return self._printed(self.problem.factors(self.best.point + moves), misfit * stretch**2)

    def satterthwaite_df(self, x: Floats) -> Floats:
        return self._df(self.stencil.misfits[:, None] * self._fixed_variances(x))

    def _fixed_variances(self, x: Floats) -> Floats:
        """(point of the stencil, row), over sigma^2."""
        columns = x @ self.system.coordinates.basis
        return np.array([row_norms(columns @ factor) ** 2 for factor in self.stencil.factors])

    def _df(self, variances: Floats) -> Floats:
        """From values on the stencil. The profiled sigma^2 moves with the parameters, and has its own error besides."""
        errors = row_norms(np.tensordot(differenced(variances), self.best.factor, (0, 0)))
        return 2 / ((errors / np.maximum(variances[0], 1e-300)) ** 2 + 2 / self.problem.df)

    @cached_property
    def effects(self) -> list[Floats]:
        return self.mixture.mean_effects()

    def population(self, x: Floats) -> NewRows:
        effects = np.zeros((len(x), sum(p for _, p in self.system.shapes)))
        codes = np.full((len(x), len(self.system.shapes)), NO_GROUP)
        return NewRows.of(x, np.zeros(len(x)))._replace(effects=effects, groups=codes)

    def errors(self, rows: NewRows) -> list[tuple[Floats, Floats]]:
        """The sd and Satterthwaite's degrees of freedom, for the mean and for a new observation."""
        points = self.stencil.points
        if np.any(rows.groups >= 0):
            chunks = in_chunks(points, self.system.cells + len(rows.x) * self.system.width)
            parts = [self.problem.given(some).variances(rows) for some in chunks]
            mean, omitted = map(np.concatenate, zip(*parts, strict=True))
        else:
            unseen, omitted = unexplained(self.system, self.problem.factors(points), rows)
            mean = self._fixed_variances(rows.x) + unseen
        found = np.stack([mean, mean + omitted + 1 / rows.precision], 1) * self.stencil.misfits[:, None, None]
        return list(zip(np.sqrt(found[0] / self.problem.df), self._df(found), strict=True))

    def variances(self) -> tuple[dict[str, float], tuple[str, ...]]:
        """The estimates of the auxiliary terms and intraclass correlations, and notes on them."""
        notes = []
        diagonals = (np.diagonal(factor[0]) for factor in self.mixture.factors)
        singular = [g.name for g, diagonal in zip(self.design.groupings, diagonals, strict=True) if not diagonal.all()]
        if singular:
            notes.append(singular_note(singular))
        curvatures, axes = np.linalg.eigh(self.best.hessian)
        # Where the likelihood is flat, any point along that direction is as good as the one found.
        flat = axes[:, curvatures < 1e-5]

        printed = self._printed(self.mixture.factors, self.mixture.block.misfit)
        terms, estimates = list(printed), np.concatenate(list(printed.values()))
        slopes = jacobian(lambda moves: np.column_stack([*self._printed_nearby(moves).values()]), 0 * self.best.point)
        moves = row_norms(slopes.T @ flat) > 1e-3 * np.maximum(np.abs(estimates), 1e-300)
        if moves[: len(self.model.auxiliary_keys)].any():
            loose = [term for _, _, term in self.model.auxiliary_keys if moves[terms.index(term)]]
            notes.append(undetermined_note(loose))
        return dict(zip(terms, np.where(moves, np.nan, estimates).tolist(), strict=True)), tuple(notes)

    def limits(self, estimates: dict[str, float]) -> tuple[VarianceIntervals, Limits]:
        """A profile takes some hundred steps of the optimiser, so a costly model gets Wald's intervals."""
        is_cheap = (len(self.best.point) + 1) ** 2 * (self.system.cells + _CELLS_OF_OVERHEAD) <= _MOST_PROFILED_CELLS
        rounding = np.finfo(float).eps * self.problem.cancellation(self.best.point) * self.problem.df
        is_profiled = is_cheap and rounding < _MOST_PROFILED_ROUNDING
        if is_profiled:
            curvatures, axes = np.linalg.eigh(self.best.hessian)
            surface = self._surface(axes / np.sqrt(np.maximum(curvatures, 1.0)))
            limits = profile_limits(self.design, surface, estimates, self.level)
        else:
            limits = wald_limits(self.design, self._quadratic_surface(), estimates, self.level)
        if "sigma" in limits:
            limits["sigma2"] = limits["sigma"][0] ** 2, limits["sigma"][1] ** 2
        return "profile" if is_profiled else "Wald", limits

    def _surface(self, factor: Floats) -> Surface:
        """The last coordinate multiplies the best sigma by exp(t). The deviance rises by df (2t + exp(-2t) - 1)."""
        problem = self.problem

        def at_some(points: Floats) -> tuple[Floats, dict[str, Floats]]:
            mixture = problem.given(self.best.point + points[:, :-1] @ factor.T)
            t = points[:, -1] / np.sqrt(2 * problem.df)
            rise = 2 * (problem.value(mixture) - self.best.value) + problem.df * (2 * t + np.expm1(-2 * t))
            return rise, self._printed(mixture.factors, mixture.block.misfit * np.exp(2 * t))

        def at(points: Floats) -> tuple[Floats, dict[str, Floats]]:
            rises, values = zip(*map(at_some, in_chunks(points, self.system.cells)), strict=True)
            return np.concatenate(rises), {term: np.concatenate([some[term] for some in values]) for term in values[0]}

        return Surface(at, len(factor) + 1)

    def _quadratic_surface(self) -> Surface:
        """`_surface` near the maximum, which is all that Wald's intervals see."""

        def at(points: Floats) -> tuple[Floats, dict[str, Floats]]:
            stretch = np.exp(points[:, -1] / np.sqrt(2 * self.problem.df))
            return row_norms(points) ** 2, self._printed_nearby(points[:, :-1] @ self.best.factor.T, stretch)

        return Surface(at, len(self.best.point) + 1)

    def group_estimates(self) -> tuple[Estimate, ...]:
        """Each effect's prediction, with an error that includes the coefficients' but not the variances'."""
        sds = []
        for index, (levels, p) in enumerate(self.system.shapes):
            first = sum(size for _, size in self.system.shapes[:index])
            for weights in self.design.store.read(f"grouping{index}.to_printed"):
                for codes in np.array_split(np.arange(levels), 1 + levels // 2000):
                    rows = self.population(np.zeros((len(codes), len(self.design.names))))
                    rows.effects[:, first : first + p], rows.groups[:, index] = weights, codes
                    sds.append(self.sigma * np.sqrt(self.mixture.variances(rows)[0][0]))
        values = groups.printed_effects(self.design, self.effects)[:, 0]
        columns = t_summary(values, np.concatenate(sds), np.inf, self.level)
        return tabulate.estimates(groups.effect_keys(self.design), columns | {"p_value": values * np.nan})

    def unpooled(self) -> tuple[float | None, ...]:
        """Each group's own least-squares effects, given the rest of the fit. Shrinkage is the step from these."""
        products, found = self.system.products, []
        coefficients = np.r_[self.mixture.block.mean()[0, self.system.others :], -1.0]
        residuals = -products.zx @ coefficients - products.zz @ np.concatenate([e.ravel() for e in self.effects])
        for index, (levels, p) in enumerate(self.system.shapes):
            own, scores = products.own[index], residuals[products.spans[index]].reshape(levels, p)
            full = np.linalg.matrix_rank(own, rtol=1e-9) == p
            found.append(np.where(full[:, None], self.effects[index] + np.matvec(np.linalg.pinv(own), scores), np.nan))
        return tuple(None if np.isnan(v) else v for v in groups.printed_effects(self.design, found)[:, 0].tolist())

    def statistics(self) -> dict[str, float | None]:
        """A restricted likelihood cannot compare models, so REML gives neither it nor an AIC."""
        reduction = self.model.reduction
        deviance = 2 * self.best.value - self.model.log_precisions
        if self.problem.restricted:
            return {"reml_criterion": reml_criterion(self.model, deviance)}
        aic = deviance + 2 * (reduction.rank + len(self.best.point) + 1)
        return {
            "log_likelihood": float(-deviance / 2),
            "aic": float(aic),
            "deviance": float(deviance),
        }
