"""One column of numbers, in memory while it is short and otherwise on disk."""

from pathlib import Path

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.reading.store import read_array

# A map spares clearing and filling fresh memory. But it keeps a file open, and short columns may be held by thousands.
_MAPPED_FROM = 1_000_000


class Spool:
    def __init__(self, path: Path) -> None:
        self.path, self.length = path, 0
        self.only_batch: Floats | None = None
        self.has_gaps = False

    def append(self, numbers: Floats) -> None:
        if self.length:
            with self.path.open("ab") as file:
                for batch in (numbers,) if self.only_batch is None else (self.only_batch, numbers):
                    file.write(np.ascontiguousarray(batch).data)
        self.only_batch = None if self.length else numbers
        self.length += len(numbers)
        self.has_gaps |= bool(np.isnan(numbers).any())

    def first(self, count: int) -> Floats:
        if self.only_batch is not None:
            return self.only_batch[:count].copy()
        if count > _MAPPED_FROM:
            return np.asarray(np.memmap(self.path, float, "c", shape=(count,)))
        return read_array(self.path, 0, (count,), np.dtype(float))

    def at(self, rows: Integers) -> Floats:
        if self.only_batch is not None:
            return self.only_batch[rows]
        return np.asarray(np.memmap(self.path, float, "r")[rows])
