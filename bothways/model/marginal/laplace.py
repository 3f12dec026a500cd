"""Laplace's approximation: the joint log density at the effects' mode, less half the log determinant of H."""

from typing import NamedTuple

import numpy as np

from bothways import progress
from bothways.arrays import Floats
from bothways.model.marginal.integrand import STEP, Integrand, Modes
from bothways.numerics.ascent import Height

_ETA_STEP = 5e-4
_SHARE_OF_ERROR = 1e-4  # the step of a difference, in standard errors


class _Expansion(NamedTuple):
    value: float
    gradient: Floats
    next_term: float
    """Roughly what the approximation leaves out of the log-likelihood."""


class Laplace:
    def __init__(self, integrand: Integrand) -> None:
        self.integrand = integrand
        self.cells = 8 * integrand.system.positions.size + integrand.system.blocks * integrand.system.width**3 // 500
        """The work that one point takes, in rows of quadrature."""
        self.last: Modes | None = None

    def height(self, point: Floats) -> Height:
        found = self._expansion(point)
        return Height(found.value, found.gradient)

    def rough_information(self, point: Floats) -> Floats:
        """The coefficients' block takes the determinant to be constant. The rest is by differences."""
        integrand, likelihood = self.integrand, self.integrand.likelihood
        gradient = self._expansion(point).gradient
        modes = integrand.modes(point, self.last)
        mean, system = likelihood.mean_dimension, integrand.system
        information = np.zeros((len(point), len(point)))
        for index, column in enumerate(likelihood.z.T):
            absorbed = modes.curvature.solve(system.gather(modes.loadings, modes.weights * column))
            left = column - system.shift(modes.loadings, absorbed)
            information[:mean, index] = (modes.weights * left) @ likelihood.z
        for index in range(mean, len(point)):
            moved = self._expansion(point + STEP * np.eye(len(point))[index])
            information[index] = information[:, index] = (gradient - moved.gradient) / STEP
        return information

    def information(self, point: Floats, factor: Floats) -> tuple[Floats, Floats]:
        """The negative Hessian, and the gradient of the term that is left out.

        Both are by differences along the columns of `factor`, which should be about a standard error long.
        """
        centre = self._expansion(point)
        near = self.last
        steps = _SHARE_OF_ERROR * factor / np.maximum(np.abs(factor).max(axis=0), 1.0)
        changes = []
        for index, step in enumerate(steps.T):
            progress.report("standard error", index + 1, len(point))
            self.last = near
            moved = self._expansion(point + step)
            changes.append(np.r_[centre.gradient - moved.gradient, moved.next_term - centre.next_term])
        slopes = np.linalg.solve(steps.T, np.array(changes))
        information = slopes[:, :-1]
        return (information + information.T) / 2, slopes[:, -1]

    def _expansion(self, point: Floats) -> _Expansion:
        """The determinant moves with the mode too. One further solve, the adjoint, gives that for every parameter."""
        integrand, likelihood, system = self.integrand, self.integrand.likelihood, self.integrand.system
        modes = self.last = integrand.modes(point, self.last)
        family, y, eta, weights = integrand.family_at(point), likelihood.y, modes.eta, likelihood.weights
        score = weights * family.score(y, eta)[0]
        covariances = modes.curvature.covariances(modes.loadings)
        variance = np.einsum("jn,jn->n", covariances, modes.loadings)  # of each row's linear predictor
        step = _ETA_STEP * likelihood.unit
        below, above = (weights * family.curvature(y, eta + shift)[0, 0] for shift in (-step, step))
        pull = -variance * (above - below) / (4 * step)  # on eta, from the determinant
        adjoint = modes.curvature.solve(system.gather(modes.loadings, pull))
        adjoint_shift = system.shift(modes.loadings, adjoint)
        in_eta = score + pull - modes.weights * adjoint_shift

        gradient = [in_eta @ likelihood.z]
        own_scores = family.parameter_scores(y, eta) if likelihood.free else ()
        nudged = integrand.nudged_families(point)
        for own, (lower, higher), columns in zip(own_scores, nudged, integrand.parameter_columns(), strict=True):
            in_score = (higher.score(y, eta) - lower.score(y, eta))[0] / (2 * STEP)
            in_curvature = (higher.curvature(y, eta) - lower.curvature(y, eta))[0, 0] / (2 * STEP)
            gradient.append(weights * (own[0] + adjoint_shift * in_score - variance * in_curvature / 2) @ columns)
        in_loadings = in_eta * modes.effects[system.positions] + score * adjoint[system.positions]
        in_loadings -= modes.weights * covariances
        firsts = np.cumsum([0, *(grouping.size for grouping in integrand.groupings)])
        in_entries = [
            integrand.groupings[entry.grouping].columns[entry.row] @ in_loadings[firsts[entry.grouping] + entry.column]
            for entry in integrand.entries
        ]
        gradient.append(in_entries * integrand.entry_slopes(point))

        # Shun and McCullagh's (1995) second-order terms. The third is taken as two thirds of the second, as it is for
        # one grouping with an intercept.
        fourth_derivative = (above + below - 2 * modes.weights) / step**2
        next_term = -fourth_derivative @ variance**2 / 8 + 5 / 6 * pull @ adjoint_shift
        value = modes.log_density - modes.curvature.log_determinant / 2
        return _Expansion(value, np.concatenate(gradient), float(next_term))
