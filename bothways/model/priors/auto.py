"""The `auto` prior on the coefficients. docs/priors.md defines it.

All slopes share one variance for the linear predictor. An effect is then widened where the data clearly ask for more.
An effect is all the terms made from the same data columns, such as x and I(x^2).
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from bothways.arrays import WIDE, Floats, inverse_triangle, row_norms, triangle
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.errors import listing
from bothways.model.priors.base import (
    MOST_LISTED,
    NormalPrior,
    Numerals,
    Wording,
    error_variance,
    normal_formula,
    response_sd,
)
from bothways.model.priors.reference import reference_moments
from bothways.products import orthonormal, product
from bothways.results import Learnt, PriorUsed

AUTO_WIDTH = 2.5
_DOUBT = 2.0  # standard errors, taken off an estimate to leave its clear size
_ROOM = 2.0  # an effect's sd is at least this many times its clear size
_MANY_EFFECTS = 10  # enough to have a typical size
_PILOT_WIDTH = 10.0  # times the shared prior's
_ROUNDING = 1e-11
_ALIASED = 1e-7
_WELL_CONDITIONED = 1e-5


class RoughFit(NamedTuple):
    mode: Floats
    """Of the working coefficients."""
    factor: Floats
    """factor factor' is their covariance."""
    inflation: float = 0.0
    """The share by which the likelihood alone would overstate the slopes, as a logistic one does."""
    push: float = 0.0
    """The force behind that, for each coefficient. A prior offsets it if (size / sd)^2 averages as much."""


Pilot = Callable[[Floats, Floats], RoughFit]
"""The shared prior's root and mean -> a fit under a much weaker version of it."""


@dataclass(frozen=True)
class AutoPrior:
    """Whitened coordinates are those in which the shared prior is a standard normal."""

    design: Design
    reduction: Reduction
    sd: float
    """Of the linear predictor."""

    @cached_property
    def centred(self) -> bool:
        return spans_constant(self.design, self.reduction)

    @property
    def slopes(self) -> int:
        return max(len(self.design.names) - self.centred, 1)

    def learn(self, centres: Floats, pilot: Pilot) -> Learnt:
        """`centres` is the intercept-only fit, one for each linear predictor."""
        wanted = self._lacking_variances(centres, pilot) if self._effects else {}
        added = {}
        for name, basis in self._effects.items():
            # A factor with many levels must not crowd out the effects beside it.
            equal_share = self.slopes / (len(self._effects) * basis.shape[1])
            if (more := max(equal_share - 1, wanted[name])) > 0:
                added[name] = float(more)
        return Learnt(tuple(centres.tolist()), added)

    def root(self, added: dict[str, float]) -> Floats:
        root = self._shared_root
        if added:
            wider = [np.sqrt(more) * self._effects[name].T for name, more in added.items()]
            root = triangle(solve_triangular(triangle(np.eye(len(root)), *wider), root, trans="T"))
        # Each class against the baseline has the same variance as against any other class.
        classes = len(self.design.outcomes)
        between = np.linalg.cholesky(np.linalg.inv((np.eye(classes) + 1) / 2)).T
        return np.kron(between, root)

    def mean(self, centres: Floats) -> Floats:
        return np.outer(centres, self._constant).ravel()

    @cached_property
    def _constant(self) -> Floats:
        """The coefficients whose fitted values are all 1, or zeros if there are none."""
        reduction = self.reduction
        if self.design.coding.intercept:
            return np.eye(len(self.design.names))[0]
        return reduction.basis @ (reduction.means[:-1] @ reduction.basis) * reduction.total_weight * self.centred

    @cached_property
    def _rows(self) -> Floats:
        """Functions of the coefficients that the shared prior makes independent standard normals."""
        means, spread = reference_moments(self.design, self.reduction)
        level = self.reduction.means[:-1] if self.centred else means * np.sqrt(self.slopes)
        rows = np.vstack([level, spread * np.sqrt(self.slopes)])
        if len(self.reduction.aliased):
            # A direction that moves no fitted value gets the prior that it would have if the columns were uncorrelated.
            sizes = row_norms(rows.T)
            sizes[sizes == 0] = np.sqrt(self.slopes)
            _, lengths, directions = np.linalg.svd(triangle(rows / sizes))
            unseen = directions[self.reduction.rank :][lengths[self.reduction.rank :] < _ALIASED]
            rows = np.vstack([rows, unseen * sizes])
        return rows / self.sd

    @cached_property
    def _shared_root(self) -> Floats:
        return triangle(self._rows)

    @cached_property
    def _effects(self) -> dict[str, Floats]:
        """For each effect, orthonormal whitened directions that are orthogonal to the constant and to its margins."""
        coding, root = self.design.coding, self._shared_root
        sources = [frozenset(variable.sources) for variable in coding.variables]
        members: dict[frozenset[str], list[int]] = defaultdict(list)
        for index, column in enumerate(coding.columns):
            if column.parts:
                members[frozenset().union(*(sources[variable] for variable, _ in column.parts))].append(index)
        constant = (root @ self._constant)[:, None][:, : self.centred]
        effects = {}
        for source, own in members.items():
            margins = [index for other, indices in members.items() if other < source for index in indices]
            lower = orthonormal(_unit_columns(np.c_[constant, root[:, margins]]), 1.0, _ROUNDING)
            columns = _unit_columns(root[:, own])
            basis = orthonormal(columns - lower @ (lower.T @ columns), 1.0, _ROUNDING)
            if basis.size:
                terms = dict.fromkeys(coding.term_name(coding.columns[index].term) for index in own)
                effects[" + ".join(terms)] = basis
        return effects

    def _lacking_variances(self, centres: Floats, pilot: Pilot) -> dict[str, float]:
        """The whitened variance that each effect lacks for its most demanding contrast."""
        rough = pilot(self.root({}), self.mean(centres))
        contrasts = self._contrasts(rough, centres)
        typical = 0.0
        if len(contrasts) >= _MANY_EFFECTS:  # many effects can be clearly large together, though none is alone
            squares = [np.mean(sizes**2 - errors**2) for sizes, errors, _ in contrasts]
            typical = max(np.median(squares), 0.0) / max(rough.push, _ROOM**-2)
        lacking = {}
        for name, (sizes, errors, shared) in zip(self._effects, contrasts, strict=True):
            wanted = (_ROOM * np.maximum(sizes - _DOUBT * errors, 0.0)) ** 2
            if rough.inflation > 0:  # a prior shrinks by about error^2 / variance, which should still offset it
                wanted = np.minimum(wanted, errors**2 / rough.inflation)
            lacking[name] = float(np.max(np.maximum(wanted, typical) - shared))
        return lacking

    def _contrasts(self, rough: RoughFit, centres: Floats) -> list[tuple[Floats, Floats, Floats]]:
        """For each effect: its cells' estimated sizes and errors between any two classes, and their prior variances."""
        root, classes, k = self._shared_root, len(centres), len(self.design.names)
        # For each class, the baseline first: the whitened estimate, and beside it the factor of its covariance.
        working = np.c_[rough.mode - self.mean(centres), rough.factor].reshape(classes, k, -1)
        bases = np.hstack(list(self._effects.values()))
        ends = np.cumsum([basis.shape[1] for basis in self._effects.values()])[:-1]
        inverse = _pseudoinverse(bases)
        estimates = np.array(
            [np.zeros((len(inverse), working.shape[2])), *(product(inverse, product(root, own)) for own in working)]
        )
        coordinates = zip(np.split(inverse, ends), np.split(estimates, ends, axis=1), strict=True)
        values = np.split(product(self._rows, product(inverse_triangle(root), bases)), ends, axis=1)
        found = []
        for (own, estimated), cells in zip(coordinates, values, strict=True):
            rows = _directions(cells)
            differences = np.array([product(rows, one - other) for one, other in combinations(estimated, 2)])
            found.append(
                (np.abs(differences[..., 0]), row_norms(differences[..., 1:]), row_norms(product(rows, own)) ** 2)
            )
        return found


def prior(design: Design, reduction: Reduction, learn: Callable[[AutoPrior], Learnt], conjugate: bool) -> NormalPrior:
    scale = 1.0
    if design.outline.linear:
        level = 0.0 if spans_constant(design, reduction) else reduction.means[-1]
        scale = float(np.hypot(response_sd(design, reduction), level))
    auto = AutoPrior(design, reduction, AUTO_WIDTH * scale)
    learnt = learn(auto)
    unit = error_variance(design, reduction) ** 0.5 if conjugate else 1.0
    form: Literal["centred", "origin"] = "centred" if auto.centred else "origin"
    used = PriorUsed("auto", auto_form=form, auto_slopes=auto.slopes, learnt=learnt, auto_sd=auto.sd / unit)
    root = design.once(f"automatic root {learnt.added}", lambda: auto.root(learnt.added))
    return NormalPrior(root * unit, auto.mean(np.array(learnt.centres)), used)


def wording(design: Design, used: PriorUsed, write: Numerals) -> Wording:
    assert used.learnt is not None
    centred = used.auto_form == "centred"
    sd = write.significant(used.auto_sd)
    if used.scaled_by_sigma:
        sd += " in units of σ"
    centre = "the intercept-only fit" if centred and not design.outline.has("baseline hazard") else "zero"
    in_paper = f"a weakly informative normal prior (centred on {centre}, SD {sd}) on the linear predictor"
    matrix = "$bold(C)$ the covariance matrix" if centred else "$bold(M)$ the second moments"
    sentence = f"The prior is automatic, with {matrix} of the design's columns when all levels count equally."
    shape = "bold(C)^(-1)" if centred else "bold(M)^(-1)"
    widened = listing(used.learnt.added, most=MOST_LISTED)
    if widened:
        shape = f"({shape} + bold(W))"
        sentence += " $bold(W)$ widens the prior of {terms}; the table has the resulting SDs."
    if used.auto_slopes > 1:
        shape += f" slash {used.auto_slopes}"
        in_paper += f", its variance shared among {used.auto_slopes:,} orthonormalised predictors"
    if widened:
        in_paper += f" (widened, in view of the data, for {widened})"
    if len(design.outcomes) > 1:
        sentence += " Each holds for every class against the baseline, with correlation ½ between classes."
    return Wording(in_paper, _formulas(design, used, used.learnt, shape, write), sentence, widened, tabulated=True)


def _formulas(design: Design, used: PriorUsed, learnt: Learnt, shape: str, write: Numerals) -> tuple[str, ...]:
    sd = write.in_math(used.auto_sd)
    variance = f"({sd})^2" if "times" in sd else f"{sd}^2"
    if used.auto_form == "origin":
        return (normal_formula(used, "bold(beta)", "bold(0)", variance, shape),)
    centre = write.in_math(learnt.centres[0]) if len(design.outcomes) == 1 else "log(n_c slash n_0)"
    level = normal_formula(used, "macron(bold(x))^top bold(beta)", centre, variance)
    slopes = normal_formula(used, 'bold(beta)_"slopes"', "bold(0)", variance, shape)
    if design.printed.start:  # thresholds have a wording of their own, and a baseline hazard needs no level
        return (slopes,) if len(design.names) > 1 else ()
    return (level, slopes) if len(design.names) > 1 else (level,)


def least_squares_pilot(design: Design, reduction: Reduction) -> Pilot:
    def pilot(root: Floats, mean: Floats) -> RoughFit:
        data = np.c_[reduction.r, reduction.z] / np.sqrt(error_variance(design, reduction))
        stacked = triangle(data, np.c_[root, root @ (mean - reduction.origin)] / _PILOT_WIDTH)
        factor = inverse_triangle(stacked[:-1, :-1])
        return RoughFit(reduction.origin + factor @ stacked[:-1, -1], factor)

    return pilot


def spans_constant(design: Design, reduction: Reduction) -> bool:
    """True with an intercept, and also for cell means such as y ~ 0 + group."""
    explained = reduction.total_weight * np.sum((reduction.means[:-1] @ reduction.basis) ** 2)
    return design.coding.intercept or bool(explained > 1 - 1e-12)


def _unit_columns(columns: Floats) -> Floats:
    return columns / row_norms(columns.T)


def _pseudoinverse(columns: Floats) -> Floats:
    """Where many columns are far from collinear, the normal equations lose nothing and spare an SVD."""
    if columns.shape[1] >= WIDE:
        upper, failed = lapack.dpotrf(squares := columns.T @ columns)
        if not failed and lapack.dpocon(upper, np.linalg.norm(squares, 1))[0] > _WELL_CONDITIONED:
            return np.asarray(cho_solve((upper, False), columns.T))
    return np.linalg.pinv(columns, _ROUNDING)


def _directions(rows: Floats) -> Floats:
    """Each row that is not zero, at unit length."""
    if rows.shape[1] == 1:
        return np.ones((1, 1))
    lengths = row_norms(rows)
    kept = lengths > 1e-6 * lengths.max()
    return rows[kept] / lengths[kept, None]
