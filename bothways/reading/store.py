"""Named arrays in a folder, one file of bare numbers each, readable a block of rows at a time.

The files are not .npy, because np.load parses a header at every block and np.save hides that a disk is full.
"""

import os
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bothways.arrays import Integers

_MOST_HELD_BYTES = 1 << 16
_LARGEST_SHARE = 1 / 8  # of the room, for one array


@dataclass(frozen=True)
class Slot:
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Store:
    path: Path | None = None
    """Without one, every array stays in memory."""
    slots: dict[str, Slot] = field(default_factory=dict)
    held: Annotated[dict[str, Any], Field(exclude=True)] = field(default_factory=dict, compare=False, repr=False)
    """Small arrays are kept here too, as a fit reads them many times."""
    room: Annotated[int, Field(exclude=True)] = field(default=0, compare=False, repr=False)
    """Bytes of memory to fill before any file is written. A store that another process will open must have none."""

    def write(self, name: str, array: np.ndarray) -> None:
        self.slots[name] = Slot(array.dtype.str, array.shape)
        self.held.pop(name, None)
        if self.path is None or self._has_room_for(array):
            self.held[name] = array.copy()
            return
        if array.nbytes <= _MOST_HELD_BYTES:
            self.held[name] = array.copy()
        (self.path / name).write_bytes(np.ascontiguousarray(array).data)

    def _has_room_for(self, array: np.ndarray) -> bool:
        """The columns of very large data take none of it, as the fit itself needs the memory."""
        filled = sum(own.nbytes for own in self.held.values())
        return array.nbytes < min(self.room - filled, self.room * _LARGEST_SHARE)

    def adopt(self, name: str, like: np.ndarray, file: Path) -> Path:
        """Moves in a file that holds this array's bytes, so that a large column is written only once."""
        self.slots[name] = Slot(like.dtype.str, like.shape)
        return file.rename(f"{self.path}/{name}")

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Unlike a memory map, this leaves none of the file's pages in the process."""
        if name in self.held:
            return self.held[name][start:stop].copy()
        slot = self.slots[name]
        cells = np.empty((len(range(slot.shape[0])[start:stop]), *slot.shape[1:]), slot.dtype)
        place, unread = start * prod(slot.shape[1:]) * cells.itemsize, cells.reshape(-1).view(np.uint8)
        file = os.open(f"{self.path}/{name}", os.O_RDONLY)  # np.fromfile takes longer to start than to read a block
        try:
            while len(unread):
                if not (count := os.preadv(file, [unread.data], place)):
                    raise OSError(f"{self.path}/{name} has been cut short")
                place, unread = place + count, unread[count:]
        finally:
            os.close(file)
        return cells

    def pick(self, name: str, rows: Integers | slice) -> np.ndarray:
        """A few scattered rows."""
        if name in self.held:
            return self.held[name][rows]
        slot = self.slots[name]
        return np.asarray(np.memmap(f"{self.path}/{name}", slot.dtype, "r", shape=slot.shape)[rows])
