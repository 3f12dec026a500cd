"""Designs for simulated data: the observed rows, repeated, with a new response."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import Design
from bothways.data.reduction import reduce_rows
from bothways.data.store import Slot, Store


@dataclass(frozen=True)
class _MemoryStore(Store):
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def write(self, name: str, array: np.ndarray) -> None:
        self.slots[name], self.arrays[name] = Slot(0, array.dtype.str, array.shape), array

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.arrays[name][start:stop].copy()


def repeated(design: Design, copies: int) -> Design:
    """One row for each observation, without frequencies. Each copy has groups and clusters of its own."""
    once = np.repeat(np.arange(design.rows), np.rint(design.frequency()).astype(int))
    rows, copy = np.tile(once, copies), np.repeat(np.arange(copies), len(once))
    old, store, counted = design.store, _MemoryStore(Path()), design.weighting == "frequency"
    groupings = [f"grouping{index}" for index in range(len(design.groupings))]
    variables = [f"variable{index}" for index in range(len(design.coding.variables))]
    for name in ("y", "offset", "trials", *variables, *(f"{grouping}.effects" for grouping in groupings)):
        if name in old.slots:
            store.write(name, old.read(name)[rows])
    if (weights := "trials" if counted else "weights") in old.slots:
        store.write("weights", old.read(weights)[rows])
    for name in (*(f"cluster{i}" for i in range(len(design.clusters))), *(f"{one}.codes" for one in groupings)):
        codes = old.read(name).astype(np.int64)
        store.write(name, codes[rows] + copy * (codes.max() + 1))
    for grouping in groupings:
        store.write(f"{grouping}.to_printed", old.read(f"{grouping}.to_printed"))
    return replace(
        design,
        rows=len(rows),
        n=len(rows),
        weighting=None if counted else design.weighting,
        store=store,
        groupings=tuple(replace(grouping, levels=grouping.levels * copies) for grouping in design.groupings),
        derived=(),
        feedback=(),
    )


def set_response(design: Design, y: Floats) -> None:
    """For a design from `repeated`."""
    design.store.write("y", y)
    centre = float(np.median(y - design.vector("offset", 0.0)))
    reduce_rows(design.blocks(), design.coding, centre).write(design.store)
