"""Anderson and Rubin's test, and the confidence set that inverts it. Both hold however weak the instruments are.

If beta is right, the instruments explain nothing of y - x beta. That residual is (x, y) a, for a = (-beta, 1).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import eigvals

from bothways.arrays import Floats, Mask, row_norms

Piece = tuple[float, float]
"""An interval, whose ends may be infinite."""

_NEARLY_REAL = 1e-3
_SETTLED = 1e-6  # a step in radians, whose square is about what it would gain
_ANGLES = 240
_ZOOMS, _ZOOM_POINTS = 8, 17
_STEPS = 40
_DIRECTIONS_TRIED = 4


@dataclass(frozen=True)
class ReducedForm:
    """The coefficients of orthonormal instruments in the regression of each endogenous column, and last of y."""

    coefficients: Floats
    """(instrument, equation)."""
    covariance: Floats
    """(equation, instrument, equation, instrument)."""

    def variance(self, a: Floats) -> Floats:
        """Of `coefficients @ a`. Here and below, `a` may have leading axes."""
        return np.tensordot(a[..., :, None] * a[..., None, :], self.covariance, ((-2, -1), (0, 2)))

    def chi_squared(self, a: Floats) -> Floats:
        """Wald's statistic for the instruments, in the regression of this combination. Its scale does not matter."""
        moments = a @ self.coefficients.T
        return np.vecdot(moments, np.linalg.solve(self.variance(a), moments[..., None])[..., 0])

    def of(self, combinations: Floats) -> "ReducedForm":
        """With an equation for each column of `combinations`."""
        covariance = np.einsum("eifj,ea,fb->aibj", self.covariance, combinations, combinations, optimize=True)
        return ReducedForm(self.coefficients @ combinations, covariance)


def confidence_set(form: ReducedForm, estimates: Floats, sds: Floats, index: int, critical: float) -> list[Piece]:
    """The values of one coefficient at which, for some values of any others, chi-squared is at most `critical`.

    The search is in units of `sds` from the `estimates`, where it is well conditioned.
    """
    others = [column for column in range(len(estimates)) if column != index]
    steps = -np.vstack([np.diag(sds), np.zeros(len(sds))])
    centred = form.of(np.column_stack([np.r_[-estimates, 1.0], steps[:, [index, *others]]]))
    pieces = _Projection(centred, critical).pieces() if others else _exact_pieces(centred, critical)
    return [(estimates[index] + sds[index] * low, estimates[index] + sds[index] * high) for low, high in pieces]


def _exact_pieces(form: ReducedForm, critical: float) -> list[Piece]:
    """At an end t, critical V(t) - g(t) g(t)' is singular. It is quadratic in t, so the ends are eigenvalues."""
    g = form.coefficients.T
    m = critical * form.covariance - np.multiply.outer(g, g)
    m /= np.abs(m).max()
    constant, linear, square = m[0, :, 0], m[0, :, 1] + m[1, :, 0], m[1, :, 1]
    unit, zero = np.eye(len(constant)), np.zeros_like(constant)
    roots = eigvals(np.block([[zero, unit], [-constant, -linear]]), np.block([[unit, zero], [zero, square]]))
    roots = roots[np.isfinite(roots)]
    # A false end only splits a stretch, whose halves are joined again.
    ends = np.r_[-np.inf, np.unique(roots[np.abs(roots.imag) <= _NEARLY_REAL * np.abs(roots)].real), np.inf]
    middles = (np.arctan(ends[:-1]) + np.arctan(ends[1:])) / 2
    accepted = form.chi_squared(np.column_stack([np.cos(middles), np.sin(middles)])) <= critical
    return _joined(ends, accepted)


def _joined(ends: Floats, accepted: Mask) -> list[Piece]:
    """`accepted` is of the stretches between the `ends`."""
    pieces: list[Piece] = []
    for (low, high), is_accepted in zip(pairwise(ends.tolist()), accepted, strict=True):
        if not is_accepted:
            continue
        if pieces and pieces[-1][1] == low:
            pieces[-1] = (pieces[-1][0], high)
        else:
            pieces.append((low, high))
    return pieces


@dataclass(frozen=True)
class _Projection:
    """The joint set's shadow on one axis (Dufour and Taamouti). Every value t is searched, as arctan(t)."""

    form: ReducedForm
    critical: float

    def pieces(self) -> list[Piece]:
        angles = np.linspace(-np.pi / 2, np.pi / 2, _ANGLES + 1)
        accepted = self._accepts(angles)
        changes = np.flatnonzero(accepted[:-1] != accepted[1:])
        ends = [np.tan(self._boundary(angles[at], angles[at + 1], accepted[at])) for at in changes]
        return _joined(np.r_[-np.inf, ends, np.inf], np.r_[accepted[0], accepted[changes + 1]])

    def _boundary(self, low: float, high: float, accepts_low: bool) -> float:
        for _ in range(_ZOOMS):
            angles = np.linspace(low, high, _ZOOM_POINTS)
            changed = np.r_[self._accepts(angles[1:-1]) != accepts_low, True]
            first = int(np.argmax(changed))
            low, high = angles[first], angles[first + 1]
        return (low + high) / 2

    @cached_property
    def _starts(self) -> Floats:
        """Unit vectors: the residual's share, and then each other coefficient's."""
        size = self.form.coefficients.shape[1] - 1
        unit = np.eye(size)
        turns = np.pi * np.arange(1, _DIRECTIONS_TRIED) / _DIRECTIONS_TRIED
        return np.array([unit[0], *(np.cos(turn) * unit[0] + np.sin(turn) * own for own in unit[1:] for turn in turns)])

    def _accepts(self, angles: Floats) -> Mask:
        """Minimises over the other coefficients by Gauss-Newton steps on the sphere, from several starts."""
        form, size = self.form, len(self._starts[0])
        spans = np.zeros((len(angles), 1, size + 1, size))
        spans[:, 0, 0, 0], spans[:, 0, 1, 0] = np.cos(angles), np.sin(angles)
        spans[:, 0, 2:, 1:] = np.eye(size - 1)
        points = np.tile(self._starts, (len(angles), 1, 1))
        values = form.chi_squared(np.matvec(spans, points))
        lengths = np.ones_like(values)
        is_moving = np.ones(values.shape, bool)
        for _ in range(_STEPS):
            is_moving &= values.min(axis=1, keepdims=True) > self.critical
            at = np.nonzero(is_moving)
            if not len(at[0]):
                break
            steps = lengths[at][:, None] * self._step(spans[at[0], 0], points[at])
            moved = points[at] + steps
            moved /= row_norms(moved)[:, None]
            tried = form.chi_squared(np.matvec(spans[at[0], 0], moved))
            is_better = tried < values[at]
            points[at] = np.where(is_better[:, None], moved, points[at])
            values[at] = np.where(is_better, tried, values[at])
            lengths[at] = np.where(is_better, np.minimum(2 * lengths[at], 1.0), lengths[at] / 4)
            is_moving[at] = row_norms(steps) > _SETTLED
        return values.min(axis=1) <= self.critical

    def _step(self, spans: Floats, points: Floats) -> Floats:
        form, a = self.form, np.matvec(spans, points)
        inverse = np.linalg.inv(form.variance(a))
        multipliers = np.matvec(inverse, a @ form.coefficients.T)
        # Half the gradient is slopes' multipliers, with the slopes cleared of their covariance with the moments.
        slopes = (form.coefficients - np.einsum("eifj,...f,...j->...ie", form.covariance, a, multipliers)) @ spans
        curvature = slopes.mT @ inverse @ slopes
        return -np.matvec(np.linalg.pinv(curvature, rtol=1e-10, hermitian=True), np.vecmat(multipliers, slopes))
