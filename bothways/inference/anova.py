"""Sequential (type I) and marginal (type II) analysis of variance, from the QR factor."""

import numpy as np
from scipy.special import fdtrc

from bothways.arrays import Floats, triangle
from bothways.data.design import Design
from bothways.data.reduction import Reduction
from bothways.records import AnovaRow, finite


def f_test(sum_sq: float, df: float, reduction: Reduction, df_residual: float) -> tuple[float | None, float | None]:
    if not (df and reduction.rss):
        return None, None
    f = sum_sq / df / (reduction.rss / df_residual)
    return finite(f), finite(fdtrc(df, df_residual, f))


def anova(design: Design, reduction: Reduction) -> tuple[AnovaRow, ...]:
    coding, df_residual = design.coding, design.n - reduction.rank
    owner = np.array([column.term for column in coding.columns])
    rows = []
    for kind, sum_of_squares in ((1, _sequential), (2, _marginal)):
        for term in range(len(coding.terms)):
            df, sum_sq = sum_of_squares(design, reduction, owner, term)
            test = f_test(sum_sq, df, reduction, df_residual)
            rows.append(AnovaRow(kind, coding.term_name(term), df, sum_sq if df else None, *test))
        rows.append(AnovaRow(kind, "Residuals", df_residual, float(reduction.rss)))
    return tuple(rows)


def _sequential(design: Design, reduction: Reduction, owner: Floats, term: int) -> tuple[int, float]:
    effects = reduction.z[owner[reduction.kept] == term]
    return len(effects), float(effects @ effects)


def _marginal(design: Design, reduction: Reduction, owner: Floats, term: int) -> tuple[int, float]:
    """What the term adds to all terms that do not contain it."""
    terms = [set(variables) for variables in design.coding.terms]
    containing = [index for index, variables in enumerate(terms) if variables >= terms[term]]
    if len(reduction.aliased):
        return _gain(reduction, ~np.isin(owner, containing), owner == term)
    # In the dual basis, dropping columns is a projection onto just those columns' rows.
    dropped = np.r_[np.flatnonzero(np.isin(owner, containing) & (owner != term)), np.flatnonzero(owner == term)]
    df = int(np.sum(owner == term))
    effects = triangle(np.c_[reduction.basis[dropped].T, reduction.z])[-df - 1 : -1, -1]
    return df, float(effects @ effects)


def _gain(reduction: Reduction, base: np.ndarray, added: np.ndarray) -> tuple[int, float]:
    """The rank and sum of squares gained, where either set of columns may be rank deficient."""
    sizes = np.linalg.norm(reduction.r, axis=0)
    columns = reduction.r / np.where(sizes > 0, sizes, 1.0)
    span = _span(columns[:, base])
    extra = _span(columns[:, added] - span @ (span.T @ columns[:, added]))
    return extra.shape[1], float(np.sum((reduction.z @ extra) ** 2))


def _span(columns: Floats) -> Floats:
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, sizes > 1e-9]
