"""A quantity of interest is a function of a model's parameters. Every kind of fit can summarise any of them.

Coefficients, contrasts, adjusted means, predictions, curves and marginal effects all take this one form.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.design.design import NewRows
from bothways.model.means import Means
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.products import product

_MOST_AVERAGED_DRAWS = 4000
_AVERAGES_AT_ONCE = 1 << 12  # each has up to hundreds of nodes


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

    @property
    def uses_rest(self) -> bool:
        """Whether it depends on parameters beside the coefficients, such as the group sds."""

    def at(self, draws: Parameters) -> Floats:
        """(entry, draw)."""

    def tangent(self, estimate: Parameters) -> Tangent:
        """In the coefficients, with the rest held."""


@dataclass(frozen=True)
class Linear:
    rows: Floats
    offset: Floats | None = None
    compared: Integers | None = None
    """For each difference of means, how many are compared, for Tukey's adjustment."""
    most_draws: int | None = None
    uses_rest: bool = False

    def at(self, draws: Parameters) -> Floats:
        values = product(self.rows, draws.coefficients.T)
        return values if self.offset is None else values + self.offset[:, None]

    def tangent(self, estimate: Parameters) -> Tangent:
        return Tangent(self.at(estimate)[:, 0], self.rows)


@dataclass(frozen=True)
class MeanResponse:
    means: Means
    rows: NewRows

    @property
    def most_draws(self) -> int | None:
        return _MOST_AVERAGED_DRAWS if self.means.is_averaged else None

    @property
    def uses_rest(self) -> bool:
        return self.means.uses_rest

    def at(self, draws: Parameters) -> Floats:
        size = max(_AVERAGES_AT_ONCE // max(len(self.rows.x), 1), 2) if self.means.is_averaged else len(draws)
        parts = (draws.part(slice(start, start + size)) for start in range(0, len(draws), size))
        return np.concatenate([self.means.at(some, self.rows) for some in parts]).reshape(len(draws), -1).T

    def tangent(self, estimate: Parameters) -> Tangent:
        model = self.means.model
        if self.uses_rest:
            value, steepness, back = self.means.normalised(self.means.at(estimate, self.rows)[0])
            slopes = steepness[:, None] * self.means.slopes(estimate, self.rows)[0]
        else:  # the link's own scale, on which nothing rounds to the end of its range
            family, value, slopes = model.family.by_outcome(model.eta(estimate, self.rows)[0])
            back = family.link.inverse
        gradient = np.einsum("cmn,nk->cnmk", slopes, self.rows.x).reshape(value.size, -1)
        return Tangent(value.ravel(), gradient, back)


def mean_response(model: Model, rows: NewRows, typical: bool = False) -> Quantity:
    """For each outcome in turn, at each row: over all groups, or in a `typical` one."""
    assert not (model.outline.absorbed and len(rows.x)), "absorbed effects leave no intercept for a mean"
    return Linear(rows.x, rows.offset) if model.outline.linear else MeanResponse(Means(model, typical), rows)
