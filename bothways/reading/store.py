"""Named arrays in a folder, readable a block of rows at a time."""

import io
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np

from bothways.arrays import Integers

_SHARED = "arrays"


@dataclass(frozen=True)
class Slot:
    offset: int
    dtype: str
    shape: tuple[int, ...]
    file: str = _SHARED


@dataclass(frozen=True)
class Store:
    path: Path
    slots: dict[str, Slot] = field(default_factory=dict)

    def write(self, name: str, array: np.ndarray) -> None:
        with (self.path / _SHARED).open("ab") as file:
            self.slots[name] = Slot(file.tell(), array.dtype.str, array.shape)
            file.write(np.ascontiguousarray(array).data)  # `tofile` does not say when the disk is full

    def adopt(self, name: str, like: np.ndarray, file: Path) -> Path:
        """Moves in a file that starts with this array's bytes, so that a large column is written only once."""
        self.slots[name] = Slot(0, like.dtype.str, like.shape, name)
        return file.rename(self.path / name)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        slot = self.slots[name]
        rows, dtype = len(range(slot.shape[0])[start:stop]), np.dtype(slot.dtype)
        offset = slot.offset + start * prod(slot.shape[1:]) * dtype.itemsize
        return read_array(f"{self.path}/{slot.file}", offset, (rows, *slot.shape[1:]), dtype)

    def pick(self, name: str, rows: Integers) -> np.ndarray:
        """A few scattered rows."""
        slot = self.slots[name]
        return np.asarray(np.memmap(self.path / slot.file, slot.dtype, "r", slot.offset, slot.shape)[rows])


def read_array(path: Path | str, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Unlike a memory map, this holds on to nothing; and it opens a file in a fraction of `np.fromfile`'s time."""
    array = np.empty(shape, dtype)
    with io.BufferedReader(io.FileIO(path)) as file:
        file.seek(offset)
        if file.readinto(array.reshape(-1).data) < array.nbytes:
            raise OSError(f"{path} is cut short")
    return array
