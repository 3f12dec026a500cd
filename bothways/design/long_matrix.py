"""Matrices with a row for each row of data. A large one lives in a temporary file, and is used a piece at a time."""

import weakref
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.reading.passes import row_blocks

_MOST_HELD_CELLS = 1 << 24
_Key = slice | tuple[slice, int]


class Spilled:
    """Indexed like an array, by a run of rows or by a run of one column. A memory map would count as memory."""

    def __init__(self, rows: int, width: int) -> None:
        self.shape = rows, width
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: _Key) -> Floats:
        rows = range(len(self))[key if isinstance(key, slice) else key[0]]
        cells = np.empty((len(rows), self.shape[1]) if isinstance(key, slice) else len(rows), order="F")
        for column in self._in_place(key, cells):
            if self._file.readinto(column.data) < column.nbytes:
                raise IndexError("these rows have not been written")
        return cells

    def __setitem__(self, key: _Key, cells: Floats) -> None:
        for column in self._in_place(key, np.asfortranarray(cells, float)):
            self._file.write(column.data)

    def _in_place(self, key: _Key, cells: Floats) -> Iterator[Floats]:
        """Each column of the cells, with the file at its place."""
        rows, first = (key, 0) if isinstance(key, slice) else key
        for index, column in enumerate(cells.T if cells.ndim > 1 else [cells], first):
            self._file.seek((index * len(self) + (rows.start or 0)) * cells.itemsize)
            yield column


Long = Floats | Spilled


def empty(rows: int, width: int) -> Long:
    return Spilled(rows, width) if rows * width > _MOST_HELD_CELLS else np.empty((rows, width), order="F")


def by_blocks(count: int, block: Callable[[slice], Floats]) -> Long:
    """From a function that gives any run of its rows."""
    matrix: Any = None
    for rows in row_blocks(count):
        cells = block(rows)
        matrix = empty(count, cells.shape[1]) if matrix is None else matrix
        matrix[rows] = cells
    return matrix


def times(matrix: Long, right: Floats) -> Long:
    return by_blocks(len(matrix), lambda rows: matrix[rows] @ right)


def cross(left: Long, weights: Floats, right: Long | None = None) -> Floats:
    """left' diag(weights) right, where `right` is `left` unless it is given."""
    total: Floats = np.zeros((left.shape[1], (left if right is None else right).shape[1]))
    for rows in row_blocks(len(left)):
        own = left[rows]
        total += (own.T * weights[rows]) @ (own if right is None or right is left else right[rows])
    return total


def column_sums(weights: Floats, matrix: Long) -> Floats:
    return sum((weights[rows] @ matrix[rows] for rows in row_blocks(len(matrix))), np.zeros(matrix.shape[1]))


def change_columns(matrix: Long, change: Callable[[Floats], None], first: int = 0) -> None:
    """`change` works in place."""
    for index in range(first, matrix.shape[1]):
        column = matrix[:, index]
        change(column)
        if isinstance(matrix, Spilled):
            matrix[:, index] = column
