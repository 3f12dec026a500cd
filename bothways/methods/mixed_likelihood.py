"""Linear mixed models by REML or maximum likelihood, with Satterthwaite's degrees of freedom."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.data.design import NO_GROUP, NewRows
from bothways.errors import listing
from bothways.inference import components, existence, tabulate
from bothways.inference.finish import finish
from bothways.inference.integrated import Coordinates, in_chunks, profiled_deviance
from bothways.inference.mixed import MixedModel, Mixture, known_effects
from bothways.inference.optimise import Minimum, jacobian, minimise
from bothways.inference.request import Request
from bothways.inference.solution import Wald, t_summary
from bothways.records import Estimate, Fit

_SINGULAR = 1e-4  # as in lme4
_UNIT = 0.1


def fit(request: Request) -> Fit:
    design, reduction = request.design, request.reduction
    if shortage := existence.too_few_rows(design, reduction):
        return shortage
    model = MixedModel(Coordinates.of(request))
    if components.fits_exactly(model):
        return existence.without_numbers(design, "confidence", f"Not estimable: {components.EXACT_FIT}.")
    problem = _Problem(model, restricted=request.options.method == "reml")
    best = minimise(problem.objective, np.array([2.5, 1.0, 4.5])[:, None] * components.diagonal_parameters(design))
    if not best.converged:
        failure = "The optimiser did not converge, so there are no estimates. Simplify the group terms."
        return existence.without_numbers(design, "confidence", failure, status="not_converged")
    solved = _Solved(problem, best)
    mixture, coordinates, sigma = solved.mixture, model.coordinates, solved.sigma
    factor = sigma * coordinates.basis @ mixture.block.factor()[0, model.others :]
    centre = coordinates.working(mixture.block.mean()[:, model.others :])[0]
    wald = Wald(centre, factor, request.level, lambda x: solved.errors(solved.population(x))[0][1])
    coefficients = tabulate.blanked(wald.linear(reduction.to_printed), reduction.is_arbitrary)

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        value = rows.x @ centre + rows.offset + known_effects(model, solved.effects, rows)[0]
        mean, new = (t_summary(value, sd, df, request.level) for sd, df in solved.errors(rows))
        return tabulate.blanked(mean, ~reduction.estimable(rows.x)), tabulate.blanked(new, ~reduction.estimable(rows.x))

    auxiliary, notes = solved.auxiliary()
    found = Fit(
        "confidence",
        tabulate.estimates(tabulate.coefficient_keys(design), coefficients) + auxiliary,
        **tabulate.predictions(design, predict),
        statistics=solved.statistics(),
        notes=existence.aliasing_notes(design, reduction) + notes,
        unpooled=solved.unpooled() if design.group_effects else (),
    )
    found = finish(request, found, replace(wald, known=reduction.estimable))
    return replace(found, estimates=found.estimates + solved.group_estimates()) if design.group_effects else found


@dataclass(frozen=True)
class _Problem:
    model: MixedModel
    restricted: bool

    def given(self, points: Floats) -> Mixture:
        """Lambda's entries are 0.1 sinh(x), which needs no bound at zero and is free of scale when large."""
        request = self.model.coordinates.request
        entries = _UNIT * np.sinh(points) * np.sqrt(request.design.n / request.reduction.total_weight)
        return self.model.given(
            components.factors_from(
                request.design, entries, lambda own, below: below + own[:, None] * np.eye(own.shape[1])
            )
        )

    def objective(self, points: Floats) -> Floats:
        size, n = self.model.coordinates.size, self.model.coordinates.request.design.n
        chunks = in_chunks(points, self.model.cells)
        return np.concatenate([profiled_deviance(self.given(some), size, n, self.restricted) / 2 for some in chunks])


class _Solved:
    def __init__(self, problem: _Problem, best: Minimum) -> None:
        self.problem, self.best, self.model = problem, best, problem.model
        self.request = problem.model.coordinates.request
        self.design = self.request.design
        self.df = self.design.n - self.model.coordinates.size * problem.restricted
        self.mixture = problem.given(np.where(np.abs(best.point) * _UNIT < _SINGULAR, 0.0, best.point)[None])
        self.sigma = float(np.sqrt(self.mixture.block.misfit[0] / self.df))

    @cached_property
    def effects(self) -> list[Floats]:
        return self.mixture.effects(self.mixture.block.mean())

    def population(self, x: Floats) -> NewRows:
        effects = np.zeros((len(x), sum(p for _, p in self.model.shapes)))
        groups = np.full((len(x), len(self.model.shapes)), NO_GROUP)
        return NewRows.of(x, np.zeros(len(x)))._replace(effects=effects, groups=groups)

    def errors(self, rows: NewRows) -> list[tuple[Floats, Floats]]:
        """The sd and Satterthwaite's degrees of freedom, for the mean and for a new observation."""

        def variances(points: Floats) -> Floats:
            parts = []
            for some in in_chunks(points, self.model.cells + len(rows.x) * len(self.model.dense)):
                mixture = self.problem.given(some)
                mean, omitted = mixture.variances(rows)
                parts.append(
                    np.stack([mean, mean + omitted + 1 / rows.precision], 1) * mixture.block.misfit[:, None, None]
                )
            return np.concatenate(parts) / self.df

        found = variances(self.best.point[None])[0]
        slopes = np.tensordot(jacobian(variances, self.best.point), self.best.factor, (0, 0))
        # The profiled sigma^2 moves with the parameters, and has its own chi-squared error besides.
        relative = (row_norms(slopes) / np.maximum(found, 1e-300)) ** 2 + 2 / self.df
        return list(zip(np.sqrt(found), 2 / relative, strict=True))

    def auxiliary(self) -> tuple[tuple[Estimate, ...], tuple[str, ...]]:
        values = components.printed_components(self.design, [self.sigma * factor for factor in self.mixture.factors])
        keys, notes = tabulate.auxiliary_keys(self.design), []
        diagonals = (np.diagonal(factor[0]) for factor in self.mixture.factors)
        singular = [g.name for g, diagonal in zip(self.design.groupings, diagonals, strict=True) if not diagonal.all()]
        if singular:
            notes.append(
                f"The fit is singular: for {listing(singular)}, a variance is put at zero or a correlation at ±1. "
                "The intervals ignore that it may be otherwise; those of the Bayesian fit do not."
            )
        curvatures, axes = np.linalg.eigh(self.best.hessian)
        # Where the likelihood is flat, any point along that direction is as good as the one found.
        flat = axes[:, curvatures < 1e-5]

        def printed(points: Floats) -> Floats:
            mixture = self.problem.given(points)
            sigma = np.sqrt(mixture.block.misfit / self.df)
            found = components.printed_components(self.design, [sigma[:, None, None] * f for f in mixture.factors])
            return np.c_[sigma, sigma**2, found.T]

        estimates = np.r_[self.sigma, self.sigma**2, values[:, 0]]
        moves = row_norms(jacobian(printed, self.best.point).T @ flat) > 1e-3 * np.maximum(np.abs(estimates), 1e-300)
        if moves.any():
            loose = listing(key[2] for key, hit in zip(keys, moves, strict=True) if hit)
            notes.append(f"Not estimable: the data cannot tell apart {loose}. Simplify the group terms.")
        return tabulate.estimates(keys, tabulate.blanked({"estimate": estimates}, moves)), tuple(notes)

    def group_estimates(self) -> tuple[Estimate, ...]:
        """Each effect's prediction, with an error that includes the coefficients' but not the variances'."""
        sds = []
        for index, (levels, p) in enumerate(self.model.shapes):
            first = sum(size for _, size in self.model.shapes[:index])
            for weights in self.design.store.read(f"grouping{index}.to_printed"):
                for codes in np.array_split(np.arange(levels), 1 + levels // 2000):
                    rows = self.population(np.zeros((len(codes), len(self.design.names))))
                    rows.effects[:, first : first + p], rows.groups[:, index] = weights, codes
                    sds.append(self.sigma * np.sqrt(self.mixture.variances(rows)[0][0]))
        values = components.printed_effects(self.design, self.effects)[:, 0]
        columns = t_summary(values, np.concatenate(sds), np.inf, self.request.level)
        return tabulate.estimates(components.group_keys(self.design), columns | {"p_value": values * np.nan})

    def unpooled(self) -> tuple[float | None, ...]:
        """Each group's own least-squares effects, given the rest of the fit. Shrinkage is the step from these."""
        model, found = self.model, []
        dense = np.r_[*(e.ravel() for e in self.effects[1:]), self.mixture.block.mean()[0, model.others :], -1.0]
        residuals = -(model.dense @ dense + self.effects[0].ravel() @ model.cross.reshape(-1, len(dense)))
        for index, (levels, p) in enumerate(model.shapes):
            if index:
                span = model.spans[index - 1]
                own = np.einsum("gagb->gab", model.dense[span, span].reshape(levels, p, levels, p))
                pull = residuals[span].reshape(levels, p)
            else:
                own, pull = model.own, -model.cross @ dense - np.matvec(model.own, self.effects[0][0])
            full = np.linalg.matrix_rank(own, rtol=1e-9) == p
            found.append(np.where(full[:, None], self.effects[index] + np.matvec(np.linalg.pinv(own), pull), np.nan))
        return tuple(None if np.isnan(v) else v for v in components.printed_effects(self.design, found)[:, 0].tolist())

    def statistics(self) -> dict[str, float | None]:
        """A restricted likelihood cannot compare models, so REML gives neither it nor an AIC."""
        reduction, deviance = self.request.reduction, 2 * self.best.value
        deviance -= reduction.log_weights if self.design.weighting == "precision" else 0.0
        if self.problem.restricted:  # back from orthonormal columns to the printed ones
            pivots = np.abs(np.diag(reduction.r[:, reduction.kept]))
            return {"n": self.design.n, "reml_criterion": float(deviance + 2 * np.log(pivots).sum())}
        aic = deviance + 2 * (reduction.rank + len(self.best.point) + 1)
        return {
            "n": self.design.n,
            "log_likelihood": float(-deviance / 2),
            "aic": float(aic),
            "deviance": float(deviance),
        }
