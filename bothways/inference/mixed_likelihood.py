"""Linear mixed models by REML or maximum likelihood, with Satterthwaite's degrees of freedom."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_norms
from bothways.design.design import NO_GROUP, NewRows
from bothways.inference import existence, tabulate
from bothways.inference.anova import satterthwaite_tests
from bothways.inference.finish import coefficients, finish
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
from bothways.model.integrated import Coordinates, in_chunks, profiled_deviance, reml_criterion
from bothways.model.mixed import EXACT_FIT, MixedSystem, Mixture, known_effects
from bothways.model.parameters import Parameters
from bothways.numerics.optimise import Minimum, jacobian, minimise
from bothways.results import Estimate, Fit, VarianceIntervals

_SINGULAR = 1e-4  # as in lme4
_UNIT = 0.1
_STEP = 1e-4
_MOST_PROFILED_CELLS = 1_000_000
_CELLS_OF_OVERHEAD = 6000


def maximise(request: Request, restricted: bool) -> Fit:
    model, reduction = request.model, request.reduction
    if shortage := existence.too_few_rows(request):
        return shortage
    system = MixedSystem(Coordinates.of(model))
    if system.fits_exactly():
        return existence.without_numbers(request, f"Not estimable: {EXACT_FIT}.")
    problem = _Problem(system, restricted)
    best = minimise(problem.objective, np.array([2.5, 1.0, 4.5])[:, None] * groups.scale_parameters(model.design))
    if not best.converged:
        failure = "The optimiser did not converge, so there are no estimates. Simplify the group terms."
        return existence.without_numbers(request, failure, "not_converged")
    solved = _Solved(problem, best, request.level)
    factor = solved.sigma * system.coordinates.basis @ solved.mixture.block.factor()[0, system.others :]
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


@dataclass(frozen=True)
class _Problem:
    system: MixedSystem
    restricted: bool

    @property
    def df(self) -> float:
        """By which the misfit is divided for sigma^2."""
        coordinates = self.system.coordinates
        return coordinates.model.design.n - (coordinates.size if self.restricted else 0)

    def given(self, points: Floats) -> Mixture:
        """Lambda's entries are 0.1 sinh(x), which needs no bound at zero and is free of scale when large."""
        model = self.system.coordinates.model
        entries = _UNIT * np.sinh(points) * np.sqrt(model.design.n / model.reduction.total_weight)
        return self.system.given(groups.factors_from(model.design, entries, _lower_triangle))

    def objective(self, points: Floats) -> Floats:
        size, n = self.system.coordinates.size, self.system.coordinates.model.design.n
        chunks = in_chunks(points, self.system.cells)
        return np.concatenate([profiled_deviance(self.given(some), size, n, self.restricted) / 2 for some in chunks])

    def parameters(self, mixture: Mixture) -> Parameters:
        sigma = np.sqrt(mixture.block.misfit / self.df)
        working = self.system.coordinates.working(mixture.block.mean()[:, self.system.others :])
        factors = tuple(sigma[:, None, None] * factor for factor in mixture.factors)
        return Parameters(working, {"sigma": sigma}, factors=factors)

    def printed(self, mixture: Mixture, stretch: Floats | float = 1.0) -> dict[str, Floats]:
        """The auxiliary terms and intraclass correlations, with sigma `stretch` times its best value."""
        model = self.system.coordinates.model
        sigma = stretch * np.sqrt(mixture.block.misfit / self.df)
        factors = tuple(sigma[:, None, None] * factor for factor in mixture.factors)
        terms = model.auxiliary(Parameters(np.empty((len(sigma), 0)), {"sigma": sigma}, factors=factors))
        return terms | groups.intraclass(model.design, terms)


def _lower_triangle(diagonal: Floats, below: Floats) -> Floats:
    return below + diagonal[:, None] * np.eye(diagonal.shape[1])


class _Solved:
    def __init__(self, problem: _Problem, best: Minimum, level: float) -> None:
        self.problem, self.best, self.level = problem, best, level
        self.system = problem.system
        self.model = problem.system.coordinates.model
        self.design = self.model.design
        self.mixture = problem.given(np.where(np.abs(best.point) * _UNIT < _SINGULAR, 0.0, best.point)[None])
        self.estimate = problem.parameters(self.mixture)
        self.sigma = float(self.estimate.further["sigma"][0])

    def satterthwaite_df(self, x: Floats) -> Floats:
        columns = x @ self.system.coordinates.basis
        at_best, *shifted = (row_norms(columns @ factor) ** 2 for factor in self._coefficient_factors)
        ahead, behind = np.split(np.array(shifted), 2)
        return self._df(at_best, (ahead - behind) / (2 * _STEP))

    @cached_property
    def _coefficient_factors(self) -> list[Floats]:
        """Of the coefficients' covariance: at the estimate, then a step ahead and behind in each parameter."""
        shifts = _STEP * np.eye(len(self.best.point))
        own, factors = slice(self.system.others, None), []
        for some in in_chunks(self.best.point + np.r_[0 * shifts[:1], shifts, -shifts], self.system.cells):
            block = self.problem.given(some).block
            for lower, misfit in zip(block.lower, block.misfit, strict=True):
                factors.append(np.sqrt(misfit / self.problem.df) * inverse_triangle(lower[own, own].T))
        return factors

    def _df(self, variances: Floats, slopes: Floats) -> Floats:
        """The profiled sigma^2 moves with the parameters, and has its own chi-squared error besides."""
        errors = row_norms(np.tensordot(slopes, self.best.factor, (0, 0)))
        return 2 / ((errors / np.maximum(variances, 1e-300)) ** 2 + 2 / self.problem.df)

    @cached_property
    def effects(self) -> list[Floats]:
        return self.mixture.mean_effects()

    def population(self, x: Floats) -> NewRows:
        effects = np.zeros((len(x), sum(p for _, p in self.system.shapes)))
        codes = np.full((len(x), len(self.system.shapes)), NO_GROUP)
        return NewRows.of(x, np.zeros(len(x)))._replace(effects=effects, groups=codes)

    def errors(self, rows: NewRows) -> list[tuple[Floats, Floats]]:
        """The sd and Satterthwaite's degrees of freedom, for the mean and for a new observation."""

        def variances(points: Floats) -> Floats:
            parts = []
            for some in in_chunks(points, self.system.cells + len(rows.x) * self.system.width):
                mixture = self.problem.given(some)
                mean, omitted = mixture.variances(rows)
                parts.append(
                    np.stack([mean, mean + omitted + 1 / rows.precision], 1) * mixture.block.misfit[:, None, None]
                )
            return np.concatenate(parts) / self.problem.df

        found = variances(self.best.point[None])[0]
        return list(zip(np.sqrt(found), self._df(found, jacobian(variances, self.best.point, _STEP)), strict=True))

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

        def printed(mixture: Mixture) -> Floats:
            return np.column_stack(list(self.problem.printed(mixture).values()))

        terms = list(self.problem.printed(self.mixture))
        estimates = printed(self.mixture)[0]
        slopes = jacobian(lambda points: printed(self.problem.given(points)), self.best.point)
        moves = row_norms(slopes.T @ flat) > 1e-3 * np.maximum(np.abs(estimates), 1e-300)
        if moves[: len(self.model.auxiliary_keys)].any():
            loose = [term for _, _, term in self.model.auxiliary_keys if moves[terms.index(term)]]
            notes.append(undetermined_note(loose))
        return dict(zip(terms, np.where(moves, np.nan, estimates).tolist(), strict=True)), tuple(notes)

    def limits(self, estimates: dict[str, float]) -> tuple[VarianceIntervals, Limits]:
        """A profile takes some hundred steps of the optimiser, so a costly model gets Wald's intervals."""
        is_cheap = (len(self.best.point) + 1) ** 2 * (self.system.cells + _CELLS_OF_OVERHEAD) <= _MOST_PROFILED_CELLS
        if is_cheap:
            curvatures, axes = np.linalg.eigh(self.best.hessian)
            surface = self._surface(axes / np.sqrt(np.maximum(curvatures, 1.0)))
            limits = profile_limits(self.design, surface, estimates, self.level)
        else:
            limits = wald_limits(self.design, self._surface(self.best.factor), estimates, self.level)
        if "sigma" in limits:
            limits["sigma2"] = limits["sigma"][0] ** 2, limits["sigma"][1] ** 2
        return "profile" if is_cheap else "Wald", limits

    def _surface(self, factor: Floats) -> Surface:
        """The last coordinate multiplies the best sigma by exp(t). The deviance rises by df (2t + exp(-2t) - 1)."""
        problem = self.problem

        def at_some(points: Floats) -> tuple[Floats, dict[str, Floats]]:
            mixture = problem.given(self.best.point + points[:, :-1] @ factor.T)
            t = points[:, -1] / np.sqrt(2 * problem.df)
            deviance = profiled_deviance(mixture, self.system.coordinates.size, self.design.n, problem.restricted)
            rise = deviance - 2 * self.best.value + problem.df * (2 * t + np.expm1(-2 * t))
            return rise, problem.printed(mixture, np.exp(t))

        def at(points: Floats) -> tuple[Floats, dict[str, Floats]]:
            rises, values = zip(*map(at_some, in_chunks(points, self.system.cells)), strict=True)
            return np.concatenate(rises), {term: np.concatenate([some[term] for some in values]) for term in values[0]}

        return Surface(at, len(factor) + 1)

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
