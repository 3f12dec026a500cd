"""The directions in which Gibbs sampling crawls between groupings, and a step that draws along all of them at once.

Where few rows link one part of a design to the rest, that part's effects can rise in one grouping and fall in another
at little cost. Neither grouping can move far while the other is held.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bothways.arrays import Floats
from bothways.model.cross_products import CrossProducts
from bothways.numerics.gaussian_block import GaussianBlock

_COUNTS = (16, 64, 256)
_ITERATIONS = 10
_SLOW = 0.6  # the share of a departure that outlasts a sweep


class Directions:
    """Rows of `vectors` are changes to a state: all the effects, theta and a zero."""

    def __init__(self, products: CrossProducts, vectors: Floats) -> None:
        self.spans, self.vectors = products.spans, vectors
        self.sizes = [own.shape[1] for own in products.own]
        effects, theta = np.split(vectors, [len(products.zx)], axis=1)
        self.in_data = np.c_[
            (products.zz @ effects.T).T + theta @ products.zx.T, effects @ products.zx + theta @ products.xx
        ]
        self.data_gram, self.theta = self.in_data @ vectors.T, theta
        self.layers = self._layers(vectors)
        self.effect_grams = np.concatenate([own[:, None] @ own.mT for own in self.layers], axis=None)

    def _layers(self, states: Floats) -> list[Floats]:
        """For each grouping, (p, state, level)."""
        return [
            np.ascontiguousarray(states[:, span].reshape(len(states), -1, p).transpose(2, 0, 1))
            for span, p in zip(self.spans, self.sizes, strict=True)
        ]

    def gram(self, precisions: Sequence[Floats], sigma: Floats, priors: Floats) -> Floats:
        """(chain, direction, direction): the posterior's precision, times sigma^2. `priors` are theta's forms."""
        weights = np.hstack([own.reshape(len(own), -1) for own in precisions])
        gram = (weights @ self.effect_grams.reshape(weights.shape[1], -1)).reshape(-1, *self.data_gram.shape)
        return gram + self.data_gram + sigma[:, None, None] ** 2 * (self.theta @ priors @ self.theta.T)

    def move(
        self, states: Floats, factors: Sequence[Floats], sigma: Floats, priors: Floats, rng: np.random.Generator
    ) -> None:
        """A Gibbs step, in place. `factors` are relative to sigma."""
        precisions, size = _precisions(factors), self.theta.shape[1]
        slopes = states @ self.in_data.T
        slopes += sigma[:, None] ** 2 * np.vecmat(states[:, -size:], priors) @ self.theta.T
        for precision, effects, layers in zip(precisions, self._layers(states), self.layers, strict=True):
            slopes += np.sum(np.einsum("sab,bsl->asl", precision, effects) @ layers.mT, axis=0)
        gram = np.empty((len(states), len(self.vectors) + 1, len(self.vectors) + 1))
        gram[:, :-1, :-1] = self.gram(precisions, sigma, priors)
        gram[:, -1, :-1] = gram[:, :-1, -1] = -slopes
        gram[:, -1, -1] = 1e300  # only the misfit depends on it
        states += GaussianBlock(gram).draw(sigma, rng) @ self.vectors


def slow_directions(
    along: Callable[[Floats], Directions],
    swept: Callable[[Floats], Floats],
    factors: Sequence[Floats],
    sigma: Floats,
    prior: Floats,
    width: int,
    rng: np.random.Generator,
) -> Directions | None:
    """By subspace iteration at one value of the variances. `swept` gives what a sweep leaves of changes to a state."""

    def lengths(vectors: Floats) -> tuple[Floats, Floats]:
        """Of principal axes in the posterior's own measure, and those axes scaled to sigma."""
        squares, axes = np.linalg.eigh(along(vectors).gram(_precisions(factors), sigma, prior)[0] / sigma**2)
        kept = squares > max(1e-12 * squares[-1], 1e-8)
        return np.sqrt(squares[kept]), (axes[:, kept] / np.sqrt(squares[kept])).T @ vectors

    for count in _COUNTS:
        vectors = np.c_[sigma * rng.standard_normal((count, width - 1)), np.zeros(count)]
        for _ in range(_ITERATIONS):
            shares, vectors = lengths(swept(vectors))
            if not len(vectors):
                return None
        if np.sum(shares > _SLOW) < 0.75 * count:  # the last few have not settled
            break
    return along(vectors[shares > _SLOW]) if shares[-1] > _SLOW else None


def _precisions(factors: Sequence[Floats]) -> list[Floats]:
    return [inverse.mT @ inverse for inverse in map(np.linalg.inv, factors)]
