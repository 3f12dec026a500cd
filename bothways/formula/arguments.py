"""What a formula's function is given: its context, and checks on its arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bothways.arrays import Floats
from bothways.errors import InputError
from bothways.formula.values import Labels, as_numbers, logical, number_label

T = TypeVar("T")
TRUE, FALSE = logical(np.array(1.0)), logical(np.array(0.0))


@dataclass(frozen=True)
class Context:
    key: str
    memory: dict[str, Any]
    frequency: Floats | None

    def learn(self, compute: Callable[[], T]) -> T:
        if self.key not in self.memory:
            self.memory[self.key] = compute()
        return self.memory[self.key]

    def counts(self, x: Floats) -> Floats:
        """How often each row counts. Missing values reach here only in `subset`."""
        return np.where(np.isnan(x), 0.0, 1.0 if self.frequency is None else self.frequency)

    def mean(self, x: Floats) -> float:
        counts = self.counts(x)
        rough = np.nansum(counts * x) / counts.sum()
        return float(rough + np.nansum(counts * (x - rough)) / counts.sum())

    def root_mean_square(self, x: Floats) -> float:
        """With divisor n - 1."""
        counts = self.counts(x)
        return float(np.sqrt(np.nansum(counts * x**2) / (counts.sum() - 1)))

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        """R's default, type 7, on the rows repeated by their frequency."""
        order = np.argsort(x, kind="stable")
        reached = np.cumsum(self.counts(x)[order])
        position = probabilities * (reached[-1] - 1)
        low, high = (x[order[np.searchsorted(reached, end(position), "right")]] for end in (np.floor, np.ceil))
        return low + (position - np.floor(position)) * (high - low)


def one_column(value: object) -> Floats:
    numbers = as_numbers(value)
    if numbers.ndim != 1:
        raise InputError("its first argument must be one column.")
    return numbers


def constants(value: object, name: str) -> Floats:
    items = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(item, np.ndarray) and item.ndim == 0 for item in items):
        raise InputError(f"`{name}` must be a number, or numbers inside c().")
    return np.array(items, dtype=float)


def flag(value: object, name: str) -> bool:
    if not isinstance(value, Labels) or value.codes.ndim:
        raise InputError(f"`{name}` must be TRUE or FALSE.")
    return bool(value.codes)


def whole(value: object, name: str, least: int, most: int) -> int:
    numbers = constants(value, name)
    if len(numbers) != 1 or not least <= numbers[0] <= most or numbers[0] % 1:
        raise InputError(f"`{name}` must be a whole number from {least} to the limit of {most:,}.")
    return int(numbers[0])


def as_words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, tuple) else (value,)
    return tuple(item if isinstance(item, str) else number_label(constants(item, "list")[0]) for item in items)
