"""What an expression evaluates to, numbers or labels, and what a formula's function is given as its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.errors import InputError, quoted, suggestion

LOGICAL_LEVELS = ("FALSE", "TRUE")
T = TypeVar("T")


@dataclass(frozen=True)
class Labels:
    codes: Integers
    """Indices into `levels`; -1 is missing."""
    levels: tuple[str, ...]
    numbers: Floats | None = None
    """The number each level stands for, where arithmetic on it has a meaning."""
    labelled: bool = False
    """Whether the numbers are a file's codes, and the levels its value labels."""
    ranked: bool = False
    """Whether the file or the formula chose the levels' order, which is otherwise that of numbers or the alphabet."""

    @property
    def has_order(self) -> bool:
        return self.ranked or self.numbers is not None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Mask | Integers) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def counts(self, weights: Floats | None = None) -> Floats:
        return self.sizes.astype(float) if weights is None else np.bincount(self.codes, weights, len(self.levels))

    @cached_property
    def sizes(self) -> Integers:
        """The rows of each level."""
        return np.bincount(self.codes, minlength=len(self.levels))

    def present(self) -> list[str]:
        return [level for level, count in zip(self.levels, self.counts(), strict=True) if count]

    def recoded(self, levels: Sequence[str]) -> "Labels":
        """The same rows under other levels. A row whose level is not among them becomes missing."""
        index = LevelIndex(levels)
        codes = np.array([*map(index.find, self.levels), -1], dtype=np.int32)
        return Labels(codes[self.codes], tuple(levels))


Value = Floats | Labels


class LevelIndex:
    """Finds a level as typed or, failing that, by its value: 6.0 finds 6, and true finds TRUE."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels = levels
        self.exact = {level: code for code, level in enumerate(levels)}
        self.by_value = {_value_of(level): code for code, level in reversed(list(enumerate(levels)))}

    def find(self, label: str) -> int:
        return self.exact.get(label, self.by_value.get(_value_of(label), -1))

    def require(self, label: str, owner: str) -> int:
        code = self.find(label)
        if code < 0:
            raise InputError(
                f"{quoted(owner)} has no level {quoted(label)} in the rows used. {suggestion(label, self.levels)}"
            )
        return code


def _value_of(label: str) -> float | str:
    if label.upper() in LOGICAL_LEVELS:
        return label.upper()
    padded_code = label[:1] == "0" and label[1:2].isdigit()
    try:
        return label if padded_code or len(label) > 15 else float(label)
    except ValueError:
        return label


def logical(truth: Floats | Mask) -> Labels:
    """From 0, 1 and NaN."""
    return Labels(np.where(np.isnan(truth), -1, truth).astype(np.int32), LOGICAL_LEVELS, np.array([0.0, 1.0]))


TRUE = logical(np.array(1.0))
FALSE = logical(np.array(0.0))


def number_label(number: float) -> str:
    return f"{number + 0.0:.15g}".replace("inf", "Inf")


def as_labels(value: Value) -> Labels:
    if isinstance(value, Labels):
        return value
    numbers, codes = np.unique(value, return_inverse=True)
    # As in R, numbers that print alike are one level.
    names, first, merged = np.unique([*map(number_label, numbers)], return_index=True, return_inverse=True)
    order = np.argsort(first)
    codes = np.where(np.isnan(value), -1, np.argsort(order)[merged][codes])
    return Labels(codes.astype(np.int32), tuple(names[order].tolist()), numbers[first[order]])


def as_numbers(value: object) -> Floats:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, Labels) and value.numbers is not None:
        return np.append(value.numbers, np.nan)[value.codes]
    example = value.levels[0] if isinstance(value, Labels) and value.levels else value
    raise InputError(f"a number is needed here, not {'a list' if isinstance(value, tuple) else quoted(example)}.")


def coded(value: object, other: object) -> object:
    """One side of a comparison, with a value label of the `other` side replaced by its code."""
    if not isinstance(value, str) or not isinstance(other, Labels) or not other.labelled or other.numbers is None:
        return value
    if value in other.levels:
        return np.array(other.numbers[other.levels.index(value)])
    if isinstance(_value_of(value), float):
        return value
    raise InputError(f"the column has no label {quoted(value)}. {suggestion(value, other.levels)}")


def is_missing(value: Value) -> Mask:
    return value.codes < 0 if isinstance(value, Labels) else np.isnan(value)


@dataclass(frozen=True)
class Context:
    """The first argument of a formula's function: the rows' frequencies, and a memory for what it learns."""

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
