"""The Design: the rows and coding that every fit of an analysis shares. Its arrays stay on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bothways import serial
from bothways.arrays import Floats
from bothways.data.coding import Coding
from bothways.data.profile import Profile
from bothways.data.reduction import Reduction
from bothways.data.store import Store

_BLOCK_CELLS = 1 << 17


class Block(NamedTuple):
    x: Floats
    """Working columns; see coding.py."""
    y: Floats
    """The response: a proportion if binomial, and a class number if multinomial."""
    offset: Floats
    weights: Floats
    """Each row's multiplier in the log-likelihood: frequency or precision, times binomial trials."""


class NewRows(NamedTuple):
    x: Floats
    offset: Floats
    precision: Floats


@dataclass(frozen=True)
class Response:
    label: str
    classes: tuple[str, ...] = ()
    """Of a multinomial response, the baseline first."""
    event: str | None = None
    trials: bool = False
    """Whether a binomial row holds several trials."""


@dataclass(frozen=True)
class Design:
    family: str
    response: Response
    coding: Coding
    rows: int
    n: float
    """The number of observations: the rows, or the sum of their frequencies."""
    weighting: str | None
    has_offset: bool
    store: Store
    profile: Profile = field(default_factory=Profile)

    @property
    def names(self) -> list[str]:
        return self.coding.names

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The label of each linear predictor."""
        return self.response.classes[1:] or ("",)

    def blocks(self) -> Iterator[Block]:
        """Blocks of a size fixed by the design alone, so that sums never depend on the machine."""
        width = len(self.coding.columns)
        size = max(_BLOCK_CELLS // width, 4 * width)
        for start in range(0, self.rows, size):
            stop = min(start + size, self.rows)
            values = [self.store.read(f"variable{i}", start, stop) for i in range(len(self.coding.variables))]
            yield Block(
                self.coding.matrix(values, stop - start),
                self.store.read("y", start, stop),
                self.vector("offset", 0.0, start, stop),
                self.vector("weights", 1.0, start, stop),
            )

    def vector(self, name: str, default: float, start: int = 0, stop: int | None = None) -> Floats:
        if name in self.store.slots:
            return self.store.read(name, start, stop)
        return np.full(len(range(self.rows)[start:stop]), default)

    def reduction(self) -> Reduction:
        return Reduction.read(self.store)

    def new_rows(self, name: str) -> NewRows:
        """`predict` for the user's rows, or `curve` for the grid of the fitted curve."""
        if f"{name}.x" not in self.store.slots:
            return NewRows(np.empty((0, len(self.names))), np.empty(0), np.empty(0))
        return NewRows(*(self.store.read(f"{name}.{part}") for part in NewRows._fields))

    def write_rows(self, name: str, rows: NewRows) -> None:
        for part, array in rows._asdict().items():
            self.store.write(f"{name}.{part}", array)

    def save(self, path: Path) -> None:
        """The store's file is expected beside `path`, with the suffix .bin."""
        serial.save(path, [replace(self, store=replace(self.store, path=Path()))], Design)

    @staticmethod
    def load(path: Path) -> "Design":
        (design,) = serial.load(path, Design)
        return replace(design, store=replace(design.store, path=path.with_suffix(".bin")))
