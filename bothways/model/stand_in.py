"""Coordinates in which a posterior with group terms is nearly a standard normal, whatever the groups' sds.

A quadratic stands in for the log-likelihood. Given the sds, the coefficients and effects are then normal, and each is
written as its conditional mean plus its conditional sd times z. That centres an effect where its data are strong, and
not where they are weak. It is only a change of variables, so a poor stand-in costs speed and never accuracy.

The order is that of `Layout`. Nested layers are conditional on all else, and are eliminated together at each chain's
own sds. What comes before them has them integrated out, at typical sds.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.model.group_layout import Layer
from bothways.model.group_posterior import GroupPosterior
from bothways.numerics.elimination import Elimination, Entries
from bothways.numerics.optimise import positive_root

_STEP = 1e-4
_CHAINS_AT_ONCE = 16
_DENSE_SHARE = 0.1  # of entries that are not zero, past which a dense product is faster


class Quadratic(NamedTuple):
    """The log density is linear' latent - latent' precision latent / 2, without the effects' prior."""

    precision: sparse.csr_array
    linear: Floats
    centre: Floats

    @classmethod
    def near(cls, posterior: GroupPosterior, draws: Floats, apart: bool = False) -> "Quadratic":
        """With the gradient and the curvature averaged over the draws.

        Keeping the family's own parameters `apart` from all else makes it concave, however far the mode is.
        """
        likelihood, point, own = posterior.likelihood, posterior.layout.point, posterior.coefficients
        batches = [draws[:, at : at + _CHAINS_AT_ONCE] for at in range(0, draws.shape[1], _CHAINS_AT_ONCE)]
        centre = draws.mean(axis=1)

        def mean_gradient(shift: Floats) -> Floats:
            sums = [posterior.gradient(batch + shift[:, None], posterior.tiles).sum(axis=1) for batch in batches]
            return np.sum(sums, axis=0) / draws.shape[1]

        among_effects = sparse.csr_array((len(draws), len(draws)))
        with_point = np.zeros((len(draws), likelihood.dimension))
        for tile in posterior.tiles:
            weights, step = np.zeros(len(tile.z)), _STEP * likelihood.unit
            for batch in batches:
                family, eta = likelihood.family_at(batch[point].T, tile.rows), posterior.eta(tile, batch)
                weights += (family.score(tile.y, eta) - family.score(tile.y, eta + step)).sum(axis=0)[0]
            weights = np.maximum(weights, 0) * likelihood.weights[tile.rows] / (step * draws.shape[1])
            among_effects += tile.transposed @ (sparse.diags_array(weights) @ tile.effects)
            weighted = tile.z * weights[:, None]
            with_point[:, : likelihood.mean_dimension] += tile.transposed @ weighted
            with_point[own, : likelihood.mean_dimension] += tile.z.T @ weighted
        prior_rows = posterior.prior.curvature_rows(centre[point])
        with_point[point] += prior_rows.T @ prior_rows
        gradient = mean_gradient(np.zeros(len(draws)))
        for column in range(likelihood.mean_dimension, likelihood.dimension):
            shift = _STEP * (np.arange(len(draws)) == point.start + column)
            curvatures = (gradient - mean_gradient(shift)) / _STEP
            with_point[:, column] = np.abs(curvatures) * (shift > 0) if apart else curvatures
        # Adding the transpose below counts the point's own block twice, so half of it is kept.
        with_point[point] = np.triu(with_point[point], 1) + np.diag(np.diag(with_point[point]) / 2)
        border = sparse.csr_array(with_point) @ sparse.eye_array(likelihood.dimension, len(draws), k=point.start)
        precision = sparse.csr_array(among_effects + border + border.T)
        return cls(precision, precision @ centre + gradient, centre)


@dataclass(frozen=True)
class Leading:
    """A layer given those before it. Its prior is the same in any rotation, so one that unlinks its levels is used."""

    layer: Layer
    correlated: list[Layer]
    """The earlier layers of its block."""
    axes: Floats
    information: Floats
    linear: Floats
    coupling: Floats

    def conditional(self, latent: Floats, whitener: Floats) -> tuple[Floats, Floats]:
        """The mean and sd along the axes."""
        a = self.layer.place
        linear = self.linear - self.coupling @ latent[: self.layer.span.start]
        for other in self.correlated:
            linear -= whitener[a, a] * whitener[a, other.place] * (self.axes.T @ latent[other.span])
        variance = 1 / (self.information + whitener[a, a] ** 2)
        return linear * variance, np.sqrt(variance)


class Mapped(NamedTuple):
    """The result of `StandIn.latent`, and what its derivatives need."""

    latent: Floats
    leading: list[tuple[Floats, Floats]]
    elimination: Elimination

    def log_jacobian(self) -> Floats:
        return self.elimination.log_jacobian() + sum(np.log(sd).sum(axis=0) for _, sd in self.leading)


class StandIn:
    def __init__(self, posterior: GroupPosterior, quadratic: Quadratic, spreads: Floats) -> None:
        """`spreads` is one column of typical values."""
        self.layout = layout = posterior.layout
        precision, linear, centre = quadratic
        self.before = before = layout.point.stop
        self.spans = [layer.span for layer in layout.nested]
        self.entries = self._nested_entries(precision)
        # What each entry has with those before the nested layers, and then its linear term.
        bordered = sparse.hstack([precision[:, :before], sparse.csr_array(linear[:, None])], format="csr")
        system = bordered[:before].toarray()
        if bordered.nnz > _DENSE_SHARE * np.prod(bordered.shape):
            bordered = bordered.toarray()
        self.linear, self.coupling = linear[before:, None], bordered[before:, :before].copy()
        self.transposed = self.coupling.T

        whitener = posterior.whitener(spreads)
        if layout.nested:
            elimination = self._eliminated(np.zeros((before, 1)), whitener)
            system -= elimination.explained([bordered[span] for span in self.spans])[:before]
        system = self._eliminate_point(system, centre, posterior)
        self.leading: list[Leading] = []
        for layer in reversed(layout.leading):
            block = next(block for block in posterior.correlated if layer in block)
            system = self._eliminate_layer(system, centre, layer, block[: block.index(layer)], whitener[:, :, 0])

    def _nested_entries(self, precision: sparse.csr_array) -> Entries:
        """A unit meets one unit of each later layer, so that entry is its row's sum."""
        return {
            (a, b): precision[fine, coarse].sum(axis=1)[:, None]
            for a, fine in enumerate(self.spans)
            for b, coarse in enumerate(self.spans)
            if a <= b
        }

    def _eliminate_point(self, system: Floats, centre: Floats, posterior: GroupPosterior) -> Floats:
        point = self.layout.point
        own = system[point, point]
        if posterior.likelihood.free:  # where the likelihood is convex it could cancel the prior, and leave no scale
            prior_rows = posterior.prior.curvature_rows(centre[point])
            root = triangle(positive_root(own - prior_rows.T @ prior_rows)[0], prior_rows)
        else:
            root, _ = positive_root(own)
        system[point, -1] += (root.T @ root - own) @ centre[point]  # keeps the gradient, if the curvature was mended
        self.root, self.factor = root, inverse_triangle(root)
        whitened = self.factor.T @ np.delete(system[point], point, axis=1)
        self.point_coupling, self.point_linear = whitened[:, :-1], whitened[:, -1:]
        return np.delete(system[: point.start], point, axis=1) - self.point_coupling.T @ whitened

    def _eliminate_layer(
        self, system: Floats, centre: Floats, layer: Layer, correlated: list[Layer], whitener: Floats
    ) -> Floats:
        span, a = layer.span, layer.place
        curvatures, axes = np.linalg.eigh(system[span, span])
        information = np.maximum(curvatures, 0)
        rows = axes.T @ np.delete(system[span], span, axis=1)
        rows[:, -1] += (information - curvatures) * (centre[span] @ axes)
        self.leading.insert(0, Leading(layer, correlated, axes, information[:, None], rows[:, -1:], rows[:, :-1]))
        rows, rest = rows.copy(), np.delete(system[: span.start], span, axis=1)
        for one in correlated:
            rows[:, one.span] += whitener[a, a] * whitener[a, one.place] * axes.T
            for other in correlated:
                rest[one.span, other.span] += whitener[a, one.place] * whitener[a, other.place] * np.eye(len(axes))
        return rest - (rows[:, :-1].T / (information + whitener[a, a] ** 2)) @ rows

    @cached_property
    def _within_groupings(self) -> list[tuple[int, int, int, int]]:
        """The pairs of nested layers that the prior links, and their places in the whitener."""
        nested = self.layout.nested
        pairs = ((a, b) for a, b in self.entries if nested[a].grouping == nested[b].grouping)
        return [(a, b, nested[a].place, nested[b].place) for a, b in pairs]

    def _by_layer(self, nested: Floats) -> list[Floats]:
        return [nested[span.start - self.before : span.stop - self.before] for span in self.spans]

    def _eliminated(self, latent: Floats, whitener: Floats) -> Elimination:
        prior, entries = np.einsum("kac,kbc->abc", whitener, whitener), dict(self.entries)
        for a, b, one, other in self._within_groupings:
            entries[a, b] = entries[a, b] + prior[one, other]
        linear = self.linear - self.coupling @ latent[: self.before]
        return Elimination(self.layout.nesting, entries, self._by_layer(linear))

    def _point_mean(self, latent: Floats) -> Floats:
        """Times `root`."""
        return self.point_linear - self.point_coupling @ latent[: self.layout.point.start]

    def latent(self, standard: Floats, whitener: Floats) -> Mapped:
        latent, conditionals, point = np.empty(standard.shape), [], self.layout.point
        for leading in self.leading:
            mean, sd = leading.conditional(latent, whitener)
            latent[leading.layer.span] = leading.axes @ (mean + sd * standard[leading.layer.span])
            conditionals.append((mean, sd))
        latent[point] = self.factor @ (self._point_mean(latent) + standard[point])
        elimination = self._eliminated(latent, whitener)
        for span, values in zip(self.spans, elimination.values([standard[span] for span in self.spans]), strict=True):
            latent[span] = values
        return Mapped(latent, conditionals, elimination)

    def standard(self, latent: Floats, whitener: Floats) -> Floats:
        """The inverse of `latent`."""
        parts = []
        for leading in self.leading:
            mean, sd = leading.conditional(latent, whitener)
            parts.append((leading.axes.T @ latent[leading.layer.span] - mean) / sd)
        parts.append(self.root @ latent[self.layout.point] - self._point_mean(latent))
        nested = self._eliminated(latent, whitener).standard([latent[span] for span in self.spans])
        return np.concatenate(parts + nested)

    def pull_back(
        self, standard: Floats, whitener: Floats, mapped: Mapped, gradient: Floats, in_whitener: Floats
    ) -> None:
        """Turns f's gradient in `latent` into that of f + the log Jacobian in `standard`, and adds to `in_whitener`."""
        latent, point = mapped.latent, self.layout.point
        if self.spans:
            parts = ([whole[span] for span in self.spans] for whole in (standard, latent, gradient))
            in_standard, in_entries, in_linear = mapped.elimination.pull_back(*parts)
            gradient[: self.before] -= self.transposed @ np.concatenate(in_linear)
            np.concatenate(in_standard, out=gradient[self.before :])
            for a, b, row, column in self._within_groupings:
                in_prior = in_entries[a, b].sum(axis=0)
                in_whitener[:, row] += in_prior * whitener[:, column]
                in_whitener[:, column] += in_prior * whitener[:, row]
        gradient[point] = self.factor.T @ gradient[point]
        gradient[: point.start] -= self.point_coupling.T @ gradient[point]
        for leading, (mean, sd) in zip(self.leading[::-1], mapped.leading[::-1], strict=True):
            span, a = leading.layer.span, leading.layer.place
            gradient[span] = sd * (leading.axes.T @ gradient[span])
            in_linear_term = sd * gradient[span]
            in_pivot = -in_linear_term * (mean + sd * standard[span] / 2) - sd**2 / 2
            in_whitener[a, a] += 2 * whitener[a, a] * in_pivot.sum(axis=0)
            gradient[: span.start] -= leading.coupling.T @ in_linear_term
            for other in leading.correlated:
                unrotated = leading.axes @ in_linear_term
                in_product = -np.einsum("jc,jc->c", unrotated, latent[other.span])
                in_whitener[a, a] += in_product * whitener[a, other.place]
                in_whitener[a, other.place] += in_product * whitener[a, a]
                gradient[other.span] -= whitener[a, a] * whitener[a, other.place] * unrotated
