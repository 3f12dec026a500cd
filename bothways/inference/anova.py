"""Tests of each term, of types I to III: F tests from the QR factor, likelihood ratios, and Wald tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.special import chdtrc, fdtrc

from bothways import progress
from bothways.arrays import Floats, Mask, triangle
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.families import ExponentialFamily
from bothways.inference.solution import JointTest, Wald
from bothways.inference.term_hypotheses import TypeTwo, containing, new_directions, owners, span, type_2, type_3
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode, Posterior, find_mode
from bothways.numerics.quasi_newton import update
from bothways.numerics.target import safe_log_density
from bothways.results import AnovaRow, TermTest, finite

MOST_TERMS = 40  # for likelihood ratios, each of which costs a fit
_CELLS_AT_ONCE = 1 << 22
_MOST_ITERATIONS = 30
_DECREMENT = 1e-13  # below Newton's, as the curvature here is only an estimate
_MANY_ROWS = 10_000  # beyond which so small a gain is lost in the rounding of their sum, and the tolerance grows


def comparisons(design: Design, kind: int) -> Iterator[tuple[str, Mask, Mask]]:
    """Each term's name, the columns it is added to, and its own. Type II adds it to all that do not contain it."""
    coding = design.coding
    owner = owners(coding)
    for term in range(len(coding.terms)):
        base = owner < term if kind == 1 else ~np.isin(owner, [term, *containing(coding, term)])
        yield coding.term_name(term), base, owner == term


def _type_3_directions(design: Design, reduction: Reduction) -> dict[int, Floats]:
    """For the terms whose test is not that of type II: what it tests, as columns in the orthonormal basis.

    There are none if the data cannot estimate it all, as when a cell that it averages over is empty.
    """
    found = {}
    for term, rows in enumerate(type_3(design.coding, reduction)):
        if rows is not None:
            found[term] = (
                (rows @ reduction.basis).T if reduction.estimable(rows).all() else np.zeros((reduction.rank, 0))
            )
    return found


def _with_type_3(rows: list[AnovaRow], differing: Mapping[int, AnovaRow]) -> tuple[AnovaRow, ...]:
    second = [row for row in rows if row.type == 2]
    return (*rows, *(differing.get(term) or replace(row, type=3) for term, row in enumerate(second)))


def f_test(sum_sq: float, df: float, reduction: Reduction, df_residual: float) -> tuple[float | None, float | None]:
    if not (df and reduction.rss):
        return None, None
    f = sum_sq / df / (reduction.rss / df_residual)
    return finite(f), finite(fdtrc(df, df_residual, f))


def anova(design: Design, reduction: Reduction) -> tuple[AnovaRow, ...]:
    df_residual = Model(design).residual_df

    def row(kind: int, name: str, effects: Floats) -> AnovaRow:
        df = len(effects)
        sum_sq = float(effects @ effects)
        if not reduction.rss and np.sqrt(sum_sq) < reduction.noise:  # no F says that this is nothing
            sum_sq = 0.0
        f, p_value = f_test(sum_sq, df, reduction, df_residual)
        return AnovaRow(kind, name, df, sum_sq if df else None, f, p_value, None if f is None else df_residual, "F")

    rows = []
    for kind in (1, 2):
        for name, base, added in comparisons(design, kind):
            effects = reduction.z[added[reduction.kept]] if kind == 1 else _effects(reduction, base, added)
            rows.append(row(kind, name, effects))
        rows.append(AnovaRow(kind, "Residuals", df_residual, float(reduction.rss)))
    differing = {
        term: row(3, design.coding.term_name(term), triangle(np.c_[directions, reduction.z])[: directions.shape[1], -1])
        for term, directions in _type_3_directions(design, reduction).items()
    }
    return _with_type_3(rows, differing)


def _effects(reduction: Reduction, base: Mask, added: Mask) -> Floats:
    """The response along each orthogonal direction that the added columns bring."""
    if reduction.null_space[~base].any():
        return reduction.z @ new_directions(reduction.r, base, added)
    # In the dual basis, dropping columns is a projection onto just those columns' rows, which is far cheaper.
    dropped = np.r_[np.flatnonzero(~base & ~added), np.flatnonzero(added)]
    return triangle(np.c_[reduction.basis[dropped].T, reduction.z])[-added.sum() - 1 : -1, -1]


def tests_of_terms(
    model: Model, test: Callable[[Floats, Floats], JointTest | None], name: TermTest
) -> tuple[AnovaRow, ...]:
    """Types II and III. `test` takes the functions to test, and those that are given to be zero."""

    def row(kind: int, term: str, rows: Floats, given: Floats) -> AnovaRow:
        return anova_row(kind, term, test(rows, given) if len(rows) else None, name)

    return rows_of_terms(model, row)


def rows_of_terms(model: Model, tested: Callable[[int, str, Floats, Floats], AnovaRow]) -> tuple[AnovaRow, ...]:
    """`tested` takes the type, the term's name, its functions and those that are given to be zero."""
    coding = model.design.coding

    def row(kind: int, term: int, rows: Floats, given: Floats) -> AnovaRow:
        return tested(kind, coding.term_name(term), model.for_each_predictor(rows), model.for_each_predictor(given))

    second = [row(2, term, *hypothesis) for term, hypothesis in enumerate(type_2(coding, model.reduction))]
    third = enumerate(type_3(coding, model.reduction))
    return _with_type_3(second, {term: row(3, term, rows, rows[:0]) for term, rows in third if rows is not None})


def anova_row(kind: int, term: str, found: JointTest | None, name: TermTest) -> AnovaRow:
    if found is None:
        return AnovaRow(kind, term, 0, None, test=name)
    if np.isinf(found.den_df):
        return AnovaRow(kind, term, found.df, found.chi_squared, None, found.p_value, None, name)
    return AnovaRow(kind, term, found.df, None, found.f, found.p_value, found.den_df, name)


def wald_tests(wald: Wald, robust: bool = False) -> tuple[AnovaRow, ...]:
    """As car::Anova does with a given covariance."""

    def test(rows: Floats, given: Floats) -> JointTest | None:
        both = np.concatenate([given, rows])
        return wald.test(both, both @ wald.centre, given=len(given))

    if wald.model.outline.survey:
        return tests_of_terms(wald.model, test, "design-based Wald")
    return tests_of_terms(wald.model, test, "robust Wald" if robust else "Wald")


def satterthwaite_tests(wald: Wald) -> tuple[AnovaRow, ...]:
    """As lmerTest's anova, whose type II hypotheses are those of least squares."""
    coding, reduction = wald.model.design.coding, wald.model.reduction

    def row(kind: int, term: int, rows: Floats) -> AnovaRow:
        found = wald.test(rows, rows @ wald.centre) if len(rows) else None
        return anova_row(kind, coding.term_name(term), found, "Satterthwaite")

    rows = []
    for term, hypothesis in enumerate(type_2(coding, reduction, at_zero=True)):
        is_swept = len(hypothesis.given) or len(coding.terms) == 1
        rows.append(row(2, term, _swept(hypothesis, reduction) if is_swept else hypothesis.rows))
    third = enumerate(type_3(coding, reduction))
    return _with_type_3(rows, {term: row(3, term, hypothesis) for term, hypothesis in third if hypothesis is not None})


def _swept(hypothesis: TypeTwo, reduction: Reduction) -> Floats:
    """Doolittle's rows: from each, what makes its least-squares estimate correlate with later ones is taken out."""
    if not len(hypothesis.rows):
        return hypothesis.rows
    last_first = np.concatenate(hypothesis)[::-1]
    upper = triangle((last_first @ reduction.basis).T)
    swept = solve_triangular(upper / np.diag(upper)[:, None], last_first, trans="T")
    return swept[::-1][: len(hypothesis.rows)]


def maximum_likelihood(likelihood: Likelihood, guess: Floats | None = None) -> tuple[Likelihood, Mode]:
    """If a free parameter runs to infinity, the likelihood returned is that of the family it tends to."""
    mode = find_mode(Posterior.flat(likelihood), guess)
    family = likelihood.family
    last = family.parameters[-1].name if family.parameters else ""
    if family.limit is None or mode.runaway != {last: 1} or last in likelihood.submodels:
        return likelihood, mode
    simpler = replace(likelihood, family=family.limit.family.given(family.values[:-1]))
    return maximum_likelihood(simpler.freed(), mode.point[:-1])


def analysis_of_deviance(
    model: Model, likelihood: Likelihood, mode: Mode, seen: Floats | None = None
) -> tuple[AnovaRow, ...]:
    """Parameters that the likelihood holds stay as they are, as in R. Where they are free, each model has its own.

    `mode` is near the full model's maximum. A likelihood may have only the `seen` directions of the orthonormal basis.
    """
    design, family = model.design, likelihood.family
    tests = {kind: list(comparisons(design, kind)) for kind in (1, 2)}
    everything = (True,) * len(design.names)
    models = [tuple(columns) for own in tests.values() for _, base, added in own for columns in (base, base | added)]
    bases = {columns: span(model.reduction.r, np.array(columns)) for columns in dict.fromkeys([everything, *models])}
    third = _type_3_directions(design, model.reduction)
    without = [np.linalg.qr(tested, "complete")[0][:, tested.shape[1] :] for tested in third.values()]
    if seen is not None:
        bases = {columns: _projected(basis, seen) for columns, basis in bases.items()}
        without = [_projected(basis, seen) for basis in without]
    found = list(_maxima(likelihood, mode, [*bases.values(), *without]))
    maxima = dict(zip(bases, found, strict=False))

    f_tests = isinstance(family, ExponentialFamily) and family.dispersion_from_residuals and not likelihood.free
    dispersion = 1 / family.values[0] if f_tests else 1.0
    deviance = None
    if isinstance(family, ExponentialFamily) and not likelihood.free:
        saturated = likelihood.weights @ family.saturated(likelihood.y)
        deviance = float(max(2 * (saturated - maxima[everything]), 0.0) * dispersion)

    def row(kind: int, name: str, columns: int, rise: float) -> AnovaRow:
        df = model.predictors * columns
        gain = max(2 * rise, 0.0)
        if not df or np.isnan(gain):
            return AnovaRow(kind, name, df, None, test="F" if f_tests else "likelihood ratio")
        if f_tests:
            p_value = float(fdtrc(df, model.residual_df, gain / df))
            return AnovaRow(kind, name, df, gain * dispersion, gain / df, p_value, model.residual_df, "F")
        return AnovaRow(kind, name, df, gain, None, float(chdtrc(df, gain)), None, "likelihood ratio")

    rows = []
    for kind in (1, 2):
        for name, base, added in tests[kind]:
            smaller, larger = tuple(base), tuple(base | added)
            columns = bases[larger].shape[1] - bases[smaller].shape[1]
            rows.append(row(kind, name, columns, maxima[larger] - maxima[smaller]))
        rows.append(AnovaRow(kind, "Residuals", model.residual_df, deviance))
    differing = {
        term: row(3, design.coding.term_name(term), len(rest) - rest.shape[1], maxima[everything] - maximum)
        for term, rest, maximum in zip(third, without, found[len(bases) :], strict=True)
    }
    return _with_type_3(rows, differing)


def _projected(basis: Floats, seen: Floats) -> Floats:
    axes, lengths, _ = np.linalg.svd(seen.T @ basis, full_matrices=False)
    return axes[:, lengths > 1e-7]


def _maxima(likelihood: Likelihood, mode: Mode, bases: Sequence[Floats]) -> Iterator[float]:
    """Within each basis, (k, rank). Under separation it is the supremum, and NaN where it is not found."""
    size = max(_CELLS_AT_ONCE // likelihood.dimension**2, 1)
    interior = mode.settled and len(mode.point) == likelihood.dimension
    for start in range(0, len(bases), size):
        some = bases[start : start + size]
        together = _climbed_together(likelihood, mode, some) if interior else np.full(len(some), np.nan)
        for basis, value in zip(some, together, strict=True):
            yield float(value) if np.isfinite(value) else _by_newton(likelihood, basis)


def _climbed_together(likelihood: Likelihood, mode: Mode, bases: Sequence[Floats]) -> Floats:
    """BFGS from the full model's quadratic approximation. One pass over the rows moves every model a step."""
    root = np.linalg.inv(mode.factor)
    free = np.eye(likelihood.dimension - likelihood.mean_dimension)
    directions = (block_diag(np.kron(np.eye(likelihood.predictors), basis), free) for basis in bases)
    spans = [mode.factor @ np.linalg.qr(root @ columns)[0] for columns in directions]
    inverses = np.array([span @ span.T for span in spans])
    points = inverses @ (root.T @ (root @ mode.point))
    climbing, steps, slopes = np.arange(len(bases)), np.zeros_like(points), np.zeros_like(points)
    earlier = np.zeros(len(bases))
    rounding = len(likelihood.z) if len(likelihood.z) > _MANY_ROWS else 1
    tolerance = _DECREMENT * rounding * min(likelihood.weights.min(), 1.0)
    with np.errstate(all="ignore"):
        for iteration in range(_MOST_ITERATIONS):
            progress.report("smaller models, step", iteration + 1)
            for index, slope in zip(climbing, likelihood.gradient(points[climbing]), strict=True):
                if iteration:
                    update(inverses[index], steps[index], slopes[index] - slope)
                steps[index], slopes[index] = inverses[index] @ slope, slope
            points[climbing] += steps[climbing]
            decrements = np.abs(np.vecdot(steps[climbing], slopes[climbing]))
            # The step just taken leaves about the same share of the decrement as the one before it did.
            is_spent = (decrements < 100 * tolerance) & (decrements**2 < earlier[climbing] * tolerance / 20)
            earlier[climbing] = decrements
            climbing = climbing[(decrements > tolerance) & ~is_spent]
            if not len(climbing):
                break
        # A wild step can spoil the estimated curvature, so the full model's must agree that this is the top.
        remaining = np.array([np.linalg.norm(slope @ span) for slope, span in zip(slopes, spans, strict=True)])
    at_top = remaining < 1e-5 * np.sqrt(rounding)
    # A free parameter's score also vanishes on the way to infinity, so one that went far is not trusted.
    at_top &= np.all(np.abs(points - mode.point)[:, likelihood.mean_dimension :] < 3, axis=1)
    return np.where(at_top, safe_log_density(likelihood, points), np.nan)


def _by_newton(likelihood: Likelihood, basis: Floats) -> float:
    if not basis.shape[1] and not likelihood.free:
        return float(likelihood.log_density(np.zeros((1, likelihood.dimension)))[0])
    if basis.shape[1]:
        smaller = likelihood.restricted(slice(None), basis)
    else:  # a column of zeros stands for none
        smaller = likelihood.restricted(slice(None), np.zeros((len(basis), 1)))
    smaller, mode = maximum_likelihood(smaller)
    if not mode.converged:
        return np.nan
    unit = np.ones(len(likelihood.z))
    constants = smaller.family.constant(smaller.y, unit) - likelihood.family.constant(smaller.y, unit)
    return float(smaller.log_density(mode.point[None])[0] + smaller.weights @ constants)
