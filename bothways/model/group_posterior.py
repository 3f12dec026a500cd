"""The joint posterior of a model with group terms, in any family: coefficients, group effects and their covariances.

Arrays here have one COLUMN for each chain, so that a sparse product passes over the rows once for all chains.
`latent` holds the effects and the likelihood's point. `spreads` holds the arguments of groups.covariance_factor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bothways.arrays import Floats
from bothways.model import groups
from bothways.model.group_layout import Layer, Layout
from bothways.model.grouped import GroupColumns
from bothways.model.likelihood import Likelihood
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.model.posterior import Posterior

_CACHED_ROWS = 4096
_STEP = 1e-5


class Tile(NamedTuple):
    """Some rows' columns, in one precision."""

    rows: slice
    effects: sparse.csr_array
    """(rows, latent)."""
    transposed: sparse.csc_array
    likelihood: Likelihood
    """Of all rows."""
    has_offset: bool
    weights: Floats | None

    @property
    def z(self) -> Floats:
        return self.likelihood.z[self.rows]

    @property
    def y(self) -> Floats:
        return self.likelihood.y[:, self.rows]


class GroupPosterior:
    def __init__(self, model: Model, ungrouped: Posterior, groupings: Sequence[GroupColumns]) -> None:
        self.design, self.groupings = model.design, groupings
        self.likelihood, self.prior = ungrouped.likelihood, ungrouped.prior
        self.scale = model.normal_prior.used.group_scale
        self.layout = layout = Layout.of(groupings, self.likelihood.dimension)
        self.coefficients = slice(layout.point.start, layout.point.start + self.likelihood.mean_dimension)
        self.blocks = list(groups.blocks(self.design))
        self.is_sd = groups.scale_parameters(self.design) == 1
        self.levels = np.array([groupings[layer.grouping].levels for layer in layout.layers])
        self.correlated = [layout.layers[slice(*self._extent(block))] for block in self.blocks]
        """The layers of each block."""
        self.tiles = list(_tiles(self.likelihood, groupings, layout))

    def _extent(self, block: groups.Block) -> tuple[int, int]:
        first = sum(grouping.size for grouping in self.groupings[: block.grouping])
        return first + block.effects.start, first + block.effects.stop

    def parameters(self, draws: Floats) -> Parameters:
        """From one ROW for each draw, of the spreads and then the likelihood's point."""
        spreads, points = np.hsplit(draws, [len(self.is_sd)])
        factors = groups.factors_from(self.design, spreads, groups.covariance_factor)
        return replace(self.likelihood.parameters(points), factors=tuple(self.scale * own for own in factors))

    def effects(self, latent: Floats) -> tuple[Floats, ...]:
        """From (draw, latent) to each grouping's (draw, levels, p)."""
        layers = self.layout.layers
        return tuple(
            np.stack([latent[:, layer.span] for layer in layers if layer.grouping == index], axis=2)
            for index in range(len(self.groupings))
        )

    # The data, and the prior of the likelihood's point

    def eta(self, tile: Tile, latent: Floats) -> Floats:
        """(chains, 1, rows), as families take it."""
        eta = tile.effects @ latent
        if self.likelihood.free:  # they are looked up by row, which is slow unless a chain's rows lie together
            eta = np.asfortranarray(eta)
            eta += (latent[self.coefficients].T @ tile.z.T).T
        else:
            eta += tile.z @ latent[self.coefficients]
        if tile.has_offset:
            eta += tile.likelihood.offset[tile.rows, None]
        return eta.T[:, None]

    def log_density(self, latent: Floats) -> Floats:
        points = latent[self.layout.point].T
        total = self.prior.log_density(points)
        for tile in self.tiles:
            total += self.likelihood.family_at(points, tile.rows).total(tile.y, self.eta(tile, latent), tile.weights)
        return total

    def gradient(self, latent: Floats, tiles: Sequence[Tile]) -> Floats:
        total = np.zeros(latent.shape)
        in_point = total[self.layout.point].T
        in_point += self.prior.gradient(latent[self.layout.point].T)
        latent = latent.astype(tiles[0].likelihood.z.dtype, copy=False)
        for tile in tiles:
            score = tile.likelihood.add_gradient(
                in_point, latent[self.layout.point].T, self.eta(tile, latent), tile.rows
            )
            total += tile.transposed @ score[:, 0].T
        return total

    @cached_property
    def single_tiles(self) -> list[Tile]:
        """For gradients in single precision."""
        likelihood, found = self.likelihood.in_single_precision(), []
        for tile in self.tiles:
            effects = tile.effects.astype("f4")
            found.append(tile._replace(effects=effects, transposed=effects.T, likelihood=likelihood))
        return found

    # The prior of the effects

    def whitener(self, spreads: Floats) -> Floats:
        """K (effects, effects, chains), lower triangular, which makes a level's effects independent and standard."""
        found = np.zeros((len(self.levels), len(self.levels), spreads.shape[1]))
        for block, layers in zip(self.blocks, self.correlated, strict=True):
            own = slice(layers[0].place, layers[-1].place + 1)
            found[own, own] = _block_whitener(spreads[block.parameters], block.size) / self.scale
        return found

    def log_prior(self, latent: Floats, spreads: Floats, whitener: Floats) -> Floats:
        total = groups.log_prior(self.design, spreads.T) + np.log(np.diagonal(whitener)) @ self.levels
        for layers in self.correlated:
            for layer in layers:
                standard = _whitened(latent, whitener, layer, layers)
                total -= 0.5 * np.einsum("jc,jc->c", standard, standard)
        return total

    def add_prior_gradient(self, latent: Floats, whitener: Floats, in_latent: Floats) -> Floats:
        """Returns the gradient in the whitener."""
        in_whitener = np.zeros(whitener.shape)
        for layers in self.correlated:
            for position, layer in enumerate(layers):
                a, standard = layer.place, _whitened(latent, whitener, layer, layers)
                for other in layers[: position + 1]:
                    in_latent[other.span] -= whitener[a, other.place] * standard
                    in_whitener[a, other.place] = -np.einsum("jc,jc->c", standard, latent[other.span])
                in_whitener[a, a] += self.levels[a] / whitener[a, a]
        return in_whitener

    def spread_gradient(self, spreads: Floats, whitener: Floats, in_whitener: Floats) -> Floats:
        """By the chain rule from the whitener, with the gradient of the spreads' own prior added."""
        total = groups.log_prior_gradient(self.blocks, spreads.T).T
        total[self.is_sd] -= np.einsum("abc,abc->bc", in_whitener, whitener)
        for block, layers in zip(self.blocks, self.correlated, strict=True):
            if block.size == 1:
                continue
            own = slice(layers[0].place, layers[-1].place + 1)
            values = spreads[block.parameters]
            shifted = values[:, None] + _STEP * np.eye(len(values))[:, block.size :, None]
            moved = _block_whitener(shifted.reshape(len(values), -1), block.size) / self.scale
            slopes = (moved.reshape(block.size, block.size, *shifted.shape[1:]) - whitener[own, own, None]) / _STEP
            total[block.parameters][block.size :] += np.einsum("abc,abkc->kc", in_whitener[own, own], slopes)
        return total


def _block_whitener(spreads: Floats, size: int) -> Floats:
    if size == 1:
        return np.exp(-spreads)
    below = np.zeros((spreads.shape[1], size, size))
    below[:, np.tri(size, k=-1, dtype=bool)] = spreads[size:].T
    factor = groups.covariance_factor(spreads[:size].T, below).transpose(1, 2, 0)
    # Forward substitution. LAPACK would raise where one chain's trajectory has overflowed.
    inverse = np.zeros(factor.shape)
    for a in range(size):
        inverse[a, a] = 1 / factor[a, a]
        inverse[a, :a] = -np.einsum("bs,bcs->cs", factor[a, :a], inverse[:a, :a]) * inverse[a, a]
    return inverse


def _whitened(latent: Floats, whitener: Floats, layer: Layer, block: Sequence[Layer]) -> Floats:
    total = whitener[layer.place, layer.place] * latent[layer.span]
    for other in block[: layer.place - block[0].place]:
        total += whitener[layer.place, other.place] * latent[other.span]
    return total


def _tiles(likelihood: Likelihood, groupings: Sequence[GroupColumns], layout: Layout) -> Iterator[Tile]:
    """Each tile's gradient covers all of `latent`, so a tile must have more rows than that has entries."""
    has_offset, has_weights = bool(likelihood.offset.any()), np.any(likelihood.weights != 1)
    for rows in likelihood.row_blocks(max(_CACHED_ROWS, 2 * layout.size)):
        columns = np.column_stack([groupings[own.grouping].codes[rows] + own.span.start for own in layout.layers])
        values = np.column_stack([groupings[own.grouping].columns[own.effect, rows] for own in layout.layers])
        starts = np.arange(len(values) + 1) * len(layout.layers)
        effects = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(values), layout.size))
        weights = likelihood.weights[rows] if has_weights else None
        yield Tile(rows, effects, effects.T, likelihood, has_offset, weights)
