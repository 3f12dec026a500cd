"""The parameters of a mixed model. Given the variances, coefficients and group effects are integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.assessment.criticism.observations import Observations
from bothways.assessment.criticism.parameters import CELLS_AT_ONCE, Parameters, normal_log_density
from bothways.assessment.criticism.unavailable import UnavailableError
from bothways.inference import components
from bothways.inference.mixed import MixedModel, Mixture, known_effects

_MOST_DRAWS, _LEAST_DRAWS = 1000, 200
_MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class GroupedParameters(Parameters):
    model: MixedModel = field(kw_only=True)

    @cached_property
    def factors(self) -> list[Floats]:
        """Of each grouping's covariance over sigma^2, rebuilt from the printed sds and correlations."""
        design, printed = self.design, self.auxiliary[:, 2:]
        roots = [np.zeros((len(self), p, p)) for _, p in self.model.shapes]
        for index, effects, parameters in components.blocks(design):
            size = effects.stop - effects.start
            sds, correlations = np.split(printed[:, parameters], [size], axis=1)
            if np.isnan(sds).any():
                raise UnavailableError("the variances are not estimable")
            matrix = np.tile(np.eye(size), (len(self), 1, 1))
            matrix[:, *np.triu_indices(size, 1)] = np.nan_to_num(correlations)  # beside an sd of zero there is none
            sizes, axes = np.linalg.eigh(matrix, "U")
            roots[index][:, effects, effects] = sds[:, :, None] * axes * np.sqrt(np.maximum(sizes, 0))[:, None]
        return [
            np.linalg.solve(design.store.read(f"grouping{index}.to_printed"), root) / self.auxiliary[:, :1, None]
            for index, root in enumerate(roots)
        ]

    @cached_property
    def mixture(self) -> Mixture:
        return self.model.given(self.factors, self.auxiliary[:, 1, None, None] * self.model.coordinates.prior_gram)

    @cached_property
    def _means(self) -> tuple[Floats, list[Floats]]:
        dense = self.mixture.block.mean()
        return self.model.coordinates.working(dense[:, self.model.others :]), self.mixture.effects(dense)

    def errors(self, rows: Observations) -> tuple[Floats, Floats]:
        """About the conditional means of coefficients and group effects."""
        coefficients, effects = self._means
        fitted = coefficients @ rows.x.T + rows.offset + known_effects(self.model, effects, rows.grouped)
        return rows.y - fitted, self.auxiliary[:, :1] / np.sqrt(rows.weights)

    def leverage(self, rows: Observations) -> Floats:
        return self.mixture.variances(rows.grouped)[0] * rows.weights

    def affordable(self, rows: Observations) -> "GroupedParameters":
        count = min(_MOST_CELLS // self._cells(rows), _MOST_DRAWS)
        if count < _LEAST_DRAWS:
            raise UnavailableError("it would take too long with so many coefficients or crossed groups")
        return self.thinned(count)

    def held_out(self, rows: Observations) -> Iterator[Floats]:
        """Given the variances a row is left out exactly: its error grows by 1/(1 - h), and so does its variance."""
        size, found = max(CELLS_AT_ONCE // self._cells(rows), 1), np.empty((len(self), len(rows)))
        for start in range(0, len(self), size):
            some = self.part(slice(start, start + size))
            (errors, sd), rest = some.errors(rows), 1 - some.leverage(rows)
            found[start : start + size] = normal_log_density(errors / rest, sd / np.sqrt(rest))
        return iter(np.array_split(found, found.size // CELLS_AT_ONCE + 1, axis=1))

    def replicate(self, rows: Observations, rng: np.random.Generator) -> Floats:
        """With new effects for every group."""
        response = super().replicate(rows, rng)
        for factor, (columns, codes) in zip(self.factors, self.model.split(rows.grouped), strict=True):
            present, codes = np.unique(codes, return_inverse=True)
            effects = rng.standard_normal((len(self), len(present), factor.shape[1])) @ factor.mT
            response += self.auxiliary[:, :1] * np.vecdot(effects[:, codes], columns)
        return response

    def _cells(self, rows: Observations) -> int:
        return self.model.cells + self.model.cross.size + len(rows) * len(self.model.dense)


def grouped(parameters: Parameters, model: MixedModel) -> GroupedParameters:
    return GroupedParameters(**vars(parameters), model=model)
