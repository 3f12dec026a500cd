"""The order in which a sampler holds the group effects and the coefficients, which follows how groupings are nested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bothways.arrays import Integers
from bothways.model.grouped import GroupColumns
from bothways.numerics.elimination import Nesting

_FEW_LEVELS = 40  # with fewer, the coefficients' sds depend strongly on the grouping's own


class Layer(NamedTuple):
    """One effect of one grouping, at all its levels."""

    grouping: int
    effect: int
    place: int
    """Among the effects of all groupings."""
    span: slice
    """In `latent`."""


@dataclass(frozen=True)
class Layout:
    """The order of `latent`: the leading layers, the likelihood's point, and then the nested layers, finest first."""

    leading: list[Layer]
    point: slice
    nested: list[Layer]
    nesting: Nesting

    @classmethod
    def of(cls, groupings: Sequence[GroupColumns], dimension: int) -> "Layout":
        nested = _nested_groupings(groupings)
        leading = [index for index in reversed(range(len(groupings))) if index not in nested]
        first = np.cumsum([0, *(grouping.size for grouping in groupings)]).tolist()

        def layers(chosen: list[int], start: int) -> Iterator[Layer]:
            for index in chosen:
                for effect in range(groupings[index].size):
                    yield Layer(index, effect, first[index] + effect, slice(start, start + groupings[index].levels))
                    start += groupings[index].levels

        start = sum(groupings[index].levels * groupings[index].size for index in leading)
        inner = list(layers(nested, start + dimension))
        within = {
            (a, b): parents(groupings[fine.grouping], groupings[coarse.grouping])
            for a, fine in enumerate(inner)
            for b, coarse in enumerate(inner)
            if a < b and fine.grouping != coarse.grouping
        }
        return cls(list(layers(leading, 0)), slice(start, start + dimension), inner, Nesting(len(inner), within))

    @cached_property
    def layers(self) -> list[Layer]:
        return sorted(self.leading + self.nested, key=lambda layer: layer.place)

    @cached_property
    def size(self) -> int:
        return self.nested[-1].span.stop if self.nested else self.point.stop


def parents(fine: GroupColumns, coarse: GroupColumns) -> Integers:
    found = np.zeros(fine.levels, np.intp)
    found[fine.codes] = coarse.codes
    return found


def is_nested(fine: GroupColumns, coarse: GroupColumns) -> bool:
    return np.array_equal(parents(fine, coarse)[fine.codes], coarse.codes)


def _nested_groupings(groupings: Sequence[GroupColumns]) -> list[int]:
    """Of the groupings with many levels, the finest, and then each that the one before it is nested in."""
    chosen: list[int] = []
    for index in sorted(range(len(groupings)), key=lambda index: -groupings[index].levels):
        coarse = groupings[index]
        if coarse.levels < _FEW_LEVELS:
            break
        fine = groupings[chosen[-1]] if chosen else coarse
        if is_nested(fine, coarse):
            chosen.append(index)
    return chosen
