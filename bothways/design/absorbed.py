"""What is published of a model's absorbed fixed effects. The names of their levels are not."""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Integers

_FIRST_ROWS = 10_000  # which nearly always show it, if two sets of levels cross


@dataclass(frozen=True)
class EffectSet:
    name: str
    """As in the formula: firm, or region^year."""
    variables: tuple[str, ...]
    levels: int
    fewest: float
    """Observations in a level."""
    median: float
    most: float


@dataclass(frozen=True)
class Absorbed:
    sets: tuple[EffectSet, ...]
    singletons: int = 0
    """Rows left out as the only one of their level."""
    constant_groups: int = 0
    """Levels left out as their effect is infinite: all their counts are zero, or all their outcomes alike."""
    constant_rows: int = 0
    separated: int = 0
    """Rows left out as the predictors and effects together predict them with certainty."""
    columns: tuple[str, ...] = ()
    """Those that the effects explain entirely, which have no estimate."""

    @property
    def parameters(self) -> int:
        return count_parameters([own.levels for own in self.sets])


def count_parameters(levels: list[int]) -> int:
    """As fixest counts: an intercept, and for each set one fewer than its levels."""
    return 1 + sum(levels) - len(levels)


def is_nested(inner: Integers, outer: Integers) -> bool:
    """Whether all the rows of each inner level share an outer one."""
    if np.array_equal(inner, outer):
        return True
    if len(inner) > _FIRST_ROWS and not is_nested(inner[:_FIRST_ROWS], outer[:_FIRST_ROWS]):
        return False
    parents = np.empty(inner.max() + 1, outer.dtype)
    parents[inner] = outer
    return np.array_equal(parents.take(inner), outer)
