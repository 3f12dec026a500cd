"""Draws a new response from a fitted model."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from bothways.arrays import Floats
from bothways.data.design import Design
from bothways.families import Dispersed, family_of
from bothways.inference.components import blocks
from bothways.inference.finish import recurse


class Responses:
    def __init__(self, design: Design, working: Floats, auxiliary: Mapping[str, float]) -> None:
        """`working` holds the working coefficients, and `auxiliary` the other parameters in their printed order."""
        self.design, self.auxiliary = design, auxiliary
        coefficients = working.reshape(len(design.outcomes), -1)
        self.eta = np.hstack([coefficients @ block.x.T + block.offset for block in design.blocks()])

    def draw(self, rng: np.random.Generator) -> Floats:
        design = self.design
        if design.family == "gaussian":
            noise = self._series(rng) if design.ar else rng.standard_normal(design.rows)
            noise *= self.auxiliary["sigma"] / np.sqrt(design.vector("weights", 1.0))
            return self.eta[0] + noise + sum(self._group_effects(rng))
        family = family_of(design.family, design.link)
        if isinstance(family, Dispersed):
            family = family.at(np.log(self.auxiliary[family.term]))
        mean = family.mean(self.eta)
        if design.family == "multinomial":
            return np.sum(rng.random(design.rows) > np.cumsum(mean, axis=0)[:-1], axis=0).astype(float)
        if design.family == "binomial":
            trials = np.rint(design.vector("trials", 1.0)).astype(np.int64)
            return rng.binomial(trials, mean[0]) / trials
        return family.simulate(mean[0], rng).astype(float)

    def _series(self, rng: np.random.Generator) -> Floats:
        """Autoregressive errors with unit innovations, which start from their stationary distribution."""
        order = self.design.ar
        weights = np.array([self.auxiliary[f"ar{lag + 1}"] for lag in range(order)])
        companion = np.r_[weights[None], np.eye(order - 1, order)]
        before = _root(solve_discrete_lyapunov(companion, np.diag(np.eye(order)[0]))) @ rng.standard_normal(order)
        inputs = rng.standard_normal(self.design.rows)
        inputs[:order] += [weights[ahead:] @ before[: order - ahead] for ahead in range(order)]
        return recurse(inputs[:, None], weights[:, None])[:, 0]

    def _group_effects(self, rng: np.random.Generator) -> Iterator[Floats]:
        """For each grouping, what newly drawn effects add to each row."""
        design = self.design
        values = iter(value for term, value in self.auxiliary.items() if term.startswith(("sd(", "cor(")))
        printed = [np.zeros((len(grouping.effects), len(grouping.levels))) for grouping in design.groupings]
        for index, effects, _ in blocks(design):
            size = effects.stop - effects.start
            sds, upper = np.array([next(values) for _ in range(size)]), np.zeros((size, size))
            upper[np.triu_indices(size, 1)] = [next(values) for _ in range(size * (size - 1) // 2)]
            normal = rng.standard_normal(printed[index][effects].shape)
            printed[index][effects] = sds[:, None] * (_root(np.eye(size) + upper + upper.T) @ normal)
        for index, drawn in enumerate(printed):
            to_printed, columns, codes = (
                design.store.read(f"grouping{index}.{part}") for part in ("to_printed", "effects", "codes")
            )
            yield np.sum(columns * np.linalg.solve(to_printed, drawn).T[codes], axis=1)


def _root(covariance: Floats) -> Floats:
    """The symmetric square root. It is unique, as Cholesky's factor is, and exists at a correlation of 1 too."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
