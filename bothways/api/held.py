"""What a result keeps of an analysis, so that it needs neither the data nor a scratch folder afterwards."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from bothways.design.extract import Extract
from bothways.reading.scan import Spool
from bothways.reading.store import Store
from bothways.reading.table import Table
from bothways.report.subject import Subject

_MOST_BYTES_IN_MEMORY = 64 << 20


@dataclass(frozen=True)
class Held:
    subject: Subject
    extract: Extract
    index: pd.Index
    """Of every row of the input, fitted or not."""


def hold_arrays(store: Store, scratch: Path) -> None:
    """Large arrays move to a file without a name, which the system removes even if the process is killed."""
    names = [name for name in store.slots if name not in store.held]
    paths = [Path(f"{store.path}/{name}") for name in names]
    sizes = [path.stat().st_size for path in paths]
    filled = sum(array.nbytes for array in store.held.values())
    if not any(sizes) or filled + sum(sizes) <= _MOST_BYTES_IN_MEMORY:
        store.held.update({name: store.read(name) for name in names})
        return
    with TemporaryFile(dir=scratch) as joined:
        for path in paths:
            with path.open("rb") as file:
                shutil.copyfileobj(file, joined)
            path.unlink()
        joined.flush()
        content = np.asarray(np.memmap(joined, np.uint8, "r"))
    for name, part in zip(names, np.split(content, np.cumsum(sizes)[:-1]), strict=True):
        slot = store.slots[name]
        store.held[name] = part.view(slot.dtype).reshape(slot.shape)


def without_files(extract: Extract) -> Extract:
    """New rows are coded from the columns' types alone, except that a forecast also reads the past."""
    selection = extract.selection._replace(weights=None)
    if selection.timeline is not None:
        timeline = replace(selection.timeline, table=_in_memory(selection.timeline.table))
        selection = selection._replace(table=_in_memory(selection.table), timeline=timeline)
    return replace(extract, source=replace(extract.source, batches=lambda _: ()), selection=selection, predict=None)


def _in_memory(table: Table) -> Table:
    columns = dict(table.columns)
    for name, column in table.columns.items():
        if isinstance(column.content, Spool):
            columns[name] = replace(column, content=np.array(column.content.first(column.content.length)))
    return replace(table, columns=columns)
