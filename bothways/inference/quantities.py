"""A quantity of interest is a function of the working coefficients. Every kind of fit can summarise any of them.

Coefficients, contrasts, adjusted means, predictions, curves and marginal effects all take this one form.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.design import NewRows
from bothways.model.model import Model


class Tangent(NamedTuple):
    """A quantity's entries to first order, on the scale on which their estimates are nearest to normal."""

    value: Floats
    gradient: Floats
    """(entry, coefficient)."""
    back: Callable[[Floats], Floats] | None = None
    """From that scale to the quantity's own, if they differ. It rises."""
    rests_on: Sequence[Floats] = ()
    """For each entry, any further linear functions without whose estimates it has none."""


class Quantity(Protocol):
    @property
    def most_draws(self) -> int | None:
        """Where it is too costly to evaluate at every draw."""

    def at(self, points: Floats) -> Floats:
        """(point, coefficient) -> (entry, point)."""

    def tangent(self, centre: Floats) -> Tangent: ...


@dataclass(frozen=True)
class Linear:
    rows: Floats
    offset: Floats | None = None
    compared: Integers | None = None
    """For each difference of means, how many are compared, for Tukey's adjustment."""
    most_draws: int | None = None

    def at(self, points: Floats) -> Floats:
        values = self.rows @ points.T
        return values if self.offset is None else values + self.offset[:, None]

    def tangent(self, centre: Floats) -> Tangent:
        return Tangent(self.at(centre[None])[:, 0], self.rows)


@dataclass(frozen=True)
class _InverseLink:
    model: Model
    rows: NewRows
    most_draws: int | None = None

    def at(self, points: Floats) -> Floats:
        return self.model.family.mean(self._eta(points)).reshape(len(points), -1).T

    def tangent(self, centre: Floats) -> Tangent:
        family, eta, slopes = self.model.family.by_outcome(self._eta(centre[None])[0])
        gradient = np.einsum("cmn,nk->cnmk", slopes, self.rows.x).reshape(eta.size, -1)
        return Tangent(eta.ravel(), gradient, family.link.inverse)

    def _eta(self, points: Floats) -> Floats:
        flat = points.reshape(-1, self.rows.x.shape[1]) @ self.rows.x.T + self.rows.offset
        return flat.reshape(len(points), self.model.predictors, -1)


def mean_response(model: Model, rows: NewRows) -> Quantity:
    """For each outcome in turn, at each row, without group effects."""
    return Linear(rows.x, rows.offset) if model.outline.linear else _InverseLink(model, rows)
