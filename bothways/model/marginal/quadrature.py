"""Adaptive Gauss-Hermite quadrature over each level of one grouping, whose rows must be in the order of their levels.

The nodes are centred on each level's mode and scaled by its curvature. The gradient is the mean, over the nodes, of
that given the effects. The information is its mean given the effects, less the gradient's variance (Louis, 1982).
"""

from itertools import pairwise, product

import numpy as np
from scipy import sparse
from scipy.special import roots_hermitenorm

from bothways.arrays import Floats, Integers
from bothways.model.marginal.integrand import STEP, Integrand, Modes
from bothways.numerics.ascent import Height

_CACHED_CELLS = 1 << 16  # rows times nodes, at a time


class Quadrature:
    def __init__(self, integrand: Integrand, points: int, last: Modes | None = None) -> None:
        """`points` is the number of nodes along each effect."""
        self.integrand, self.points, self.last = integrand, points, last
        (self.grouping,) = integrand.groupings
        nodes, weights = roots_hermitenorm(points)
        log_weights = np.log(weights / weights.sum()) + nodes**2 / 2
        grid = np.array(list(product(range(points), repeat=self.grouping.size)))
        self.nodes, self.log_weights = nodes[grid], log_weights[grid].sum(axis=1)
        self.cells = len(self.grouping.codes) * len(grid)
        """The work that one point takes."""
        self.evaluations = 0
        self.starts = np.searchsorted(self.grouping.codes, np.arange(self.grouping.levels + 1))
        tiles = self.starts[:-1] // max(_CACHED_CELLS // len(grid), 1)
        self.tiles = [*np.unique(tiles, return_index=True)[1].tolist(), self.grouping.levels]

    def height(self, point: Floats) -> Height:
        """Without the information, which takes most of the work."""
        return self._summed(point, with_information=False)

    def curved_height(self, point: Floats) -> Height:
        return self._summed(point, with_information=True)

    def _summed(self, point: Floats, with_information: bool) -> Height:
        integrand = self.integrand
        self.evaluations += 1
        modes = self.last = integrand.modes(point, self.last)
        value = -modes.curvature.log_determinant / 2
        gradient, information = np.zeros(len(point)), np.zeros((len(point), len(point)))
        for first, last in pairwise(self.tiles):
            tile = _Tile(self, point, modes, slice(first, last))
            value += tile.log_likelihood
            gradient += tile.gradient()
            if with_information:
                information += tile.mean_information() - tile.score_variance()

        # From the entries of F to their coordinates.
        variances, slopes = integrand.variances, np.ones(len(point))
        slopes[variances] = integrand.entry_slopes(point)
        if not with_information:
            return Height(value, gradient * slopes)
        information *= np.outer(slopes, slopes)
        information[variances, variances] -= np.diag(gradient[variances] * integrand.entry_values(point))
        return Height(value, gradient * slopes, information)


class _Tile:
    """Some whole levels. Arrays over rows are (node, row), and those over levels (node, level)."""

    def __init__(self, rule: Quadrature, point: Floats, modes: Modes, levels: slice) -> None:
        self.integrand, self.point = rule.integrand, point
        likelihood, grouping = rule.integrand.likelihood, rule.grouping
        self.rows = rows = slice(rule.starts[levels.start], rule.starts[levels.stop])
        self.sizes = np.diff(rule.starts[levels.start : levels.stop + 1])
        self.codes = grouping.codes[rows] - levels.start
        self.y, self.z, self.weights = likelihood.y[:, rows], likelihood.z[rows], likelihood.weights[rows]
        self.columns, self.family = grouping.columns[:, rows], rule.integrand.family_at(point, rows)

        centres = modes.effects.reshape(-1, grouping.size)[levels]
        self.effects = (centres[:, None] + rule.nodes @ modes.curvature.whitener[levels]).T.copy()
        """u, (p, node, level)."""
        self.row_effects = np.repeat(self.effects, self.sizes, axis=2)
        shifts = np.einsum("pkn,pn->kn", self.row_effects, modes.loadings[:, rows])
        self.eta = (shifts + likelihood.eta(point[: likelihood.dimension], rows))[:, None]

        log_densities = self._level_sums(self.family.log_density(self.y, self.eta), np.ones((len(self.y.T), 1)))
        logs = log_densities[..., 0] - np.sum(self.effects**2, axis=0) / 2 + rule.log_weights[:, None]
        greatest = logs.max(axis=0)
        masses = np.exp(logs - greatest)
        self.log_likelihood = float(np.sum(greatest + np.log(masses.sum(axis=0))))
        self.shares = masses / masses.sum(axis=0)
        self.row_shares = np.repeat(self.shares, self.sizes, axis=1) * self.weights

        if likelihood.free:
            score, own_scores = self.family.scores(self.y, self.eta)
        else:
            score, own_scores = self.family.score(self.y, self.eta), ()
        self.score = score[:, 0]
        self.own_scores = [own[:, 0] for own in own_scores]
        self.own_columns = self.integrand.parameter_columns(rows)

    def gradient(self) -> Floats:
        return self._chained(self.score, self.own_scores).sum(axis=0)

    def score_variance(self) -> Floats:
        mean = self.z.shape[1]
        in_eta = self._level_sums(self.score, np.c_[self.z, self.columns.T])
        parts = [in_eta[..., :mean], *map(self._level_sums, self.own_scores, self.own_columns)]
        for entry in self.integrand.entries:
            parts.append((in_eta[..., mean + entry.row] * self.effects[entry.column])[..., None])
        scores = np.concatenate(parts, axis=2)
        scores -= np.einsum("kg,kgd->gd", self.shares, scores)
        scores *= np.sqrt(self.shares)[..., None]
        flat = scores.reshape(-1, len(self.point))
        return flat.T @ flat

    def mean_information(self) -> Floats:
        integrand, y, eta = self.integrand, self.y, self.eta
        mean, variances = slice(self.z.shape[1]), integrand.variances
        total = np.zeros((len(self.point), len(self.point)))
        curvature = self.family.curvature(y, eta).reshape(self.score.shape)
        none = [np.zeros((1, 1))] * len(self.own_scores)
        total[mean] = self.z.T @ self._chained(curvature, none)
        total[variances, mean] = total[mean, variances].T
        in_entries = np.array([self.row_effects[e.column] * self.columns[e.row] for e in integrand.entries])
        flat = in_entries.reshape(len(in_entries), -1)
        total[variances, variances] = (flat * (curvature * self.row_shares).ravel()) @ flat.T
        nudged = integrand.nudged_families(self.point, self.rows)
        for span, columns, (lower, higher) in zip(integrand.likelihood.spans, self.own_columns, nudged, strict=True):
            (score_below, own_below), (score_above, own_above) = lower.scores(y, eta), higher.scores(y, eta)
            in_own = [(below - above)[:, 0] for below, above in zip(own_below, own_above, strict=True)]
            in_score = (score_below - score_above)[:, 0]
            total[span] = columns.T @ self._chained(in_score, in_own) / (2 * STEP)
            total[:, span] = total[span].T
        return total

    def _chained(self, in_eta: Floats, in_own: list[Floats]) -> Floats:
        """(row, coordinate): derivatives in the linear predictors, carried to a point and averaged over the nodes."""
        weighted = in_eta * self.row_shares
        parts = [self.z * weighted.sum(axis=0)[:, None]]
        for own, columns in zip(in_own, self.own_columns, strict=True):
            parts.append(columns * np.sum(own * self.row_shares, axis=0)[:, None])
        moments = np.einsum("kn,pkn->pn", weighted, self.row_effects)
        parts += [self.columns[entry.row] * moments[entry.column] for entry in self.integrand.entries]
        return np.column_stack(parts)

    def _level_sums(self, values: Floats, columns: Floats) -> Floats:
        """(node, level, column): the weighted sums of values (node, row) times columns (row, column)."""
        rows, width = columns.shape
        places: Integers = self.codes[:, None] * width + np.arange(width)
        entries = ((columns * self.weights[:, None]).ravel(), places.ravel(), np.arange(rows + 1) * width)
        sums = sparse.csc_array(entries, shape=(len(self.sizes) * width, rows)) @ values.T
        return sums.reshape(len(self.sizes), width, -1).transpose(2, 0, 1)
