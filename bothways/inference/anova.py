"""Sequential (type I) and marginal (type II) analysis of variance, from the QR factor."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from bothways.arrays import Floats, Mask, triangle
from bothways.data.design import Design
from bothways.data.reduction import Reduction
from bothways.records import AnovaRow, finite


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
            rows.append(AnovaRow(kind, name, df, sum_sq if df else None, *f_test(sum_sq, df, reduction, df_residual)))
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
