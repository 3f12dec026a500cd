"""Tests of each term, sequential (type I) and marginal (type II): F tests from the QR factor, and likelihood ratios."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc, fdtrc

from bothways import progress
from bothways.arrays import Floats, Mask, triangle
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.families import ExponentialFamily
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode, Posterior, find_mode
from bothways.numerics.target import safe_log_density
from bothways.results import AnovaRow, finite

MOST_TERMS = 40  # each costs two more fits
_CELLS_AT_ONCE = 1 << 22
_MOST_ITERATIONS = 30
_DECREMENT = 1e-13  # below Newton's, as the curvature here is only an estimate


def comparisons(design: Design, kind: int) -> Iterator[tuple[str, Mask, Mask]]:
    """Each term's name, the columns it is added to, and its own. Type II adds it to all that do not contain it."""
    owner = np.array([column.term for column in design.coding.columns])
    terms = [set(variables) for variables in design.coding.terms]
    for term, own in enumerate(terms):
        containing = [index for index, variables in enumerate(terms) if kind == 2 and variables >= own]
        yield design.coding.term_name(term), owner < term if kind == 1 else ~np.isin(owner, containing), owner == term


def span(reduction: Reduction, columns: Mask) -> Floats:
    """An orthonormal basis of some columns, in the coordinates of the whole design's."""
    chosen = reduction.r[:, columns & reduction.r.any(axis=0)]
    if not len(reduction.aliased):
        return np.linalg.qr(chosen)[0]
    axes, sizes, _ = np.linalg.svd(chosen / np.linalg.norm(chosen, axis=0), full_matrices=False)
    return axes[:, sizes > 1e-10]


def f_test(sum_sq: float, df: float, reduction: Reduction, df_residual: float) -> tuple[float | None, float | None]:
    if not (df and reduction.rss):
        return None, None
    f = sum_sq / df / (reduction.rss / df_residual)
    return finite(f), finite(fdtrc(df, df_residual, f))


def anova(design: Design, reduction: Reduction) -> tuple[AnovaRow, ...]:
    df_residual, rows = design.n - reduction.rank, []
    for kind in (1, 2):
        for name, base, added in comparisons(design, kind):
            effects = reduction.z[added[reduction.kept]] if kind == 1 else _effects(reduction, base, added)
            df, sum_sq = len(effects), float(effects @ effects)
            if not reduction.rss and np.sqrt(sum_sq) < reduction.noise:  # no F says that this is nothing
                sum_sq = 0.0
            f, p_value = f_test(sum_sq, df, reduction, df_residual)
            rows.append(AnovaRow(kind, name, df, sum_sq if df else None, f, p_value, df_residual, "F"))
        rows.append(AnovaRow(kind, "Residuals", df_residual, float(reduction.rss)))
    return tuple(rows)


def _effects(reduction: Reduction, base: Mask, added: Mask) -> Floats:
    """The response along each orthogonal direction that the added columns bring."""
    if len(reduction.aliased):
        smaller, larger = span(reduction, base), span(reduction, base | added)
        axes = np.linalg.svd(larger - smaller @ (smaller.T @ larger), full_matrices=False)[0]
        return reduction.z @ axes[:, : larger.shape[1] - smaller.shape[1]]
    # In the dual basis, dropping columns is a projection onto just those columns' rows, which is far cheaper.
    dropped = np.r_[np.flatnonzero(~base & ~added), np.flatnonzero(added)]
    return triangle(np.c_[reduction.basis[dropped].T, reduction.z])[-added.sum() - 1 : -1, -1]


def maximum_likelihood(likelihood: Likelihood, guess: Floats | None = None) -> tuple[Likelihood, Mode]:
    """If a free parameter runs to infinity, the likelihood returned is that of the family it tends to."""
    mode = find_mode(Posterior.flat(likelihood), guess)
    family = likelihood.family
    last = family.parameters[-1].name if family.parameters else ""
    if family.limit is None or mode.runaway != {last: 1} or last in likelihood.submodels:
        return likelihood, mode
    simpler = replace(likelihood, family=family.limit.family.given(family.values[:-1]))
    return maximum_likelihood(simpler.freed(), mode.point[:-1])


def analysis_of_deviance(model: Model, likelihood: Likelihood, mode: Mode) -> tuple[AnovaRow, ...]:
    """Parameters that the likelihood holds stay as they are, as in R. Where they are free, each model has its own.

    `mode` is near the full model's maximum.
    """
    design, family = model.design, likelihood.family
    if len(design.coding.terms) > MOST_TERMS:
        return ()
    tests = {kind: list(comparisons(design, kind)) for kind in (1, 2)}
    everything = (True,) * len(design.names)
    models = [tuple(columns) for own in tests.values() for _, base, added in own for columns in (base, base | added)]
    bases = {columns: span(model.reduction, np.array(columns)) for columns in dict.fromkeys([everything, *models])}
    maxima = dict(zip(bases, _maxima(likelihood, mode, list(bases.values())), strict=True))

    f_tests = isinstance(family, ExponentialFamily) and family.dispersion_from_residuals and not likelihood.free
    dispersion = 1 / family.values[0] if f_tests else 1.0
    deviance = None
    if isinstance(family, ExponentialFamily) and not likelihood.free:
        saturated = likelihood.weights @ family.saturated(likelihood.y)
        deviance = float(max(2 * (saturated - maxima[everything]), 0.0) * dispersion)
    rows = []
    for kind in (1, 2):
        for name, base, added in tests[kind]:
            smaller, larger = tuple(base), tuple(base | added)
            df = model.predictors * (bases[larger].shape[1] - bases[smaller].shape[1])
            gain = max(2 * (maxima[larger] - maxima[smaller]), 0.0)
            if not df or np.isnan(gain):
                rows.append(AnovaRow(kind, name, df, None))
            elif f_tests:
                p_value = float(fdtrc(df, model.residual_df, gain / df))
                rows.append(AnovaRow(kind, name, df, gain * dispersion, gain / df, p_value, model.residual_df, "F"))
            else:
                rows.append(AnovaRow(kind, name, df, gain, None, float(chdtrc(df, gain)), None, "likelihood ratio"))
        rows.append(AnovaRow(kind, "Residuals", model.residual_df, deviance))
    return tuple(rows)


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
    with np.errstate(all="ignore"):
        for iteration in range(_MOST_ITERATIONS):
            progress.report("smaller models, step", iteration + 1)
            for index, slope in zip(climbing, likelihood.gradient(points[climbing]), strict=True):
                if iteration:
                    _update(inverses[index], steps[index], slopes[index] - slope)
                steps[index], slopes[index] = inverses[index] @ slope, slope
            points[climbing] += steps[climbing]
            decrements = np.abs(np.vecdot(steps[climbing], slopes[climbing]))
            climbing = climbing[decrements > _DECREMENT * min(likelihood.weights.min(), 1.0)]
            if not len(climbing):
                break
        # A wild step can spoil the estimated curvature, so the full model's must agree that this is the top.
        at_top = np.array([np.linalg.norm(slope @ span) for slope, span in zip(slopes, spans, strict=True)]) < 1e-5
    # A free parameter's score also vanishes on the way to infinity, so one that went far is not trusted.
    at_top &= np.all(np.abs(points - mode.point)[:, likelihood.mean_dimension :] < 3, axis=1)
    return np.where(at_top, safe_log_density(likelihood, points), np.nan)


def _update(inverse: Floats, step: Floats, fall: Floats) -> None:
    """The BFGS update of the inverse curvature, from the gradient's fall along the last step."""
    share, image = step / (step @ fall), inverse @ fall
    inverse += np.outer(share, step + (fall @ image) * share - image) - np.outer(image, share)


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
