"""Finds the directions along which the likelihood rises for ever, so that its maximum does not exist."""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats, Mask, row_norms, triangle
from bothways.errors import counted, listing
from bothways.families.ordinal import Ordinal
from bothways.families.two_parts import Hurdle, ZeroInflated
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.posterior import Mode
from bothways.results import Estimate

_SUSPECT = 1e-3  # a row fitted this closely may be separated
_ZERO = 1e-10
_POSITIVE = 1e-8


@dataclass(frozen=True)
class Separation:
    rows: Mask
    """The rows that are predicted with certainty in the limit."""
    directions: Floats
    """An orthonormal basis of what the other rows leave undetermined."""
    rounding: float = 1e-7
    """How well the directions are known."""

    def affects(self, functionals: Floats) -> Mask:
        """Which linear functions of theta have no finite estimate."""
        return row_norms(functionals @ self.directions) > self.rounding * row_norms(functionals)

    def clause(self, model: Model, likelihood: Likelihood) -> str:
        affected = self.affects(model.to_printed @ likelihood.to_working)
        terms = [Estimate(*key).label for key, hit in zip(model.coefficient_keys, affected, strict=True) if hit]
        if model.threshold_terms and self.affects(model.reduction.to_printed[:1] @ likelihood.to_working)[0]:
            terms.append("the thresholds")
        certain = "a class" if model.design.is_probability else "a zero count"
        if isinstance(model.family, Hurdle):
            certain = "a count above 1"
        if model.outline.has("censored"):
            certain = "an event"
        return (
            f"the data show separation ({certain} is predicted or ruled out with certainty in "
            f"{counted(self.rows.sum(), 'row')}), so the likelihood has no maximum in {listing(terms, most=None)}"
        )


def find_separation(likelihood: Likelihood, mode: Mode) -> Separation | None:
    """`mode` is where maximum likelihood stopped. If it settled there, that proves the maximum exists."""
    if mode.settled:
        return None
    fixed, suspects, owners = np.zeros((0, likelihood.dimension)), [], []
    for rows in likelihood.row_blocks(1024):
        margins, room = _margins(likelihood, mode.point, rows)
        margins /= np.maximum(row_norms(margins), 1e-300)[..., None]
        fixed = triangle(fixed, margins[room >= _SUSPECT])
        suspects.append(margins[room < _SUSPECT])
        owners.append(rows.start + np.nonzero(room < _SUSPECT)[1])
    free = null_space(fixed)
    margins = np.concatenate(suspects) @ free
    separated = _separable(margins, mode.point @ free)
    if not separated.any():
        return _without_positive_counts(likelihood, free) if isinstance(likelihood.family, Hurdle) else None
    rows_hit = np.isin(np.arange(len(likelihood.z)), np.concatenate(owners)[separated])
    return Separation(rows_hit, free @ null_space(margins[~separated]))


def _without_positive_counts(likelihood: Likelihood, free: Floats) -> Separation | None:
    """Behind a hurdle the likelihood is level, and does not rise, along what only the zeros would determine."""
    if not free.shape[1]:
        return None
    columns = likelihood.z @ free
    directions = free @ null_space(columns[likelihood.y[0] > 0] / row_norms(likelihood.z).max())
    rows = row_norms(likelihood.z @ directions) > _POSITIVE
    return Separation(rows, directions) if rows.any() else None


def unbounded_by_zeros(likelihood: Likelihood) -> str:
    """A zero that may be structural is possible at any rate. So only the other counts bound a posterior."""
    if not isinstance(likelihood.family, ZeroInflated):
        return ""
    if not null_space(likelihood.z[likelihood.y[0] > 0] / row_norms(likelihood.z).max()).size:
        return ""
    positive = counted(int(np.sum(likelihood.y > 0)), "row")
    return f"a structural zero is possible at any rate, and the {positive} above zero leave some coefficients free"


def _margins(likelihood: Likelihood, point: Floats, rows: slice) -> tuple[Floats, Floats]:
    """Linear functions (d, n, dimension) whose growth raises a row's likelihood, and the room (d, n) left to rise."""
    family, y, eta = likelihood.family_at(point, rows), likelihood.y[:, rows], likelihood.eta(point, rows)
    z = likelihood.z[rows]
    if isinstance(family, Ordinal) and likelihood.free:
        return family.margins(y, eta, z)
    contrasts, room = family.recession(y, eta)
    return np.einsum("cmn,nk->cnmk", contrasts, z).reshape(*room.shape, -1), room


def null_space(rows: Floats) -> Floats:
    """For rows no longer than 1."""
    _, sizes, axes = np.linalg.svd(triangle(rows))
    return axes[sizes <= _ZERO * max(sizes[0], 1.0)].T


def _separable(margins: Floats, guess: Floats) -> Mask:
    """The margins that some direction makes positive while it makes none negative."""
    from scipy.optimize import linprog  # slow to import and seldom needed

    open_ = row_norms(margins) > _POSITIVE
    separated = np.zeros(len(margins), bool)
    if np.all(margins[open_] @ guess > _POSITIVE * np.linalg.norm(guess)):
        return open_
    # A margin once positive need not constrain later rounds: enough of the earlier direction restores it.
    while open_.any():
        rows = np.unique(margins[open_], axis=0)
        options = {"primal_feasibility_tolerance": _ZERO}
        best = linprog(-rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1), options=options)
        gained = open_ & (margins @ best.x > _POSITIVE) if best.success else open_ & False
        if not gained.any():
            break
        separated, open_ = separated | gained, open_ & ~gained
    return separated
