"""Named arrays in one file, readable a block of rows at a time."""

from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Slot:
    offset: int
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Store:
    path: Path
    slots: dict[str, Slot] = field(default_factory=dict)

    def write(self, name: str, array: np.ndarray) -> None:
        with self.path.open("ab" if self.slots else "wb") as file:
            self.slots[name] = Slot(file.tell(), array.dtype.str, array.shape)
            np.ascontiguousarray(array).tofile(file)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        slot = self.slots[name]
        rows = len(range(slot.shape[0])[start:stop])
        width, dtype = prod(slot.shape[1:]), np.dtype(slot.dtype)
        flat = np.fromfile(self.path, dtype, rows * width, offset=slot.offset + start * width * dtype.itemsize)
        return flat.reshape(rows, *slot.shape[1:])
