"""All that an analysis takes from its files, whatever their format. A bundle carries this in their place."""

from dataclasses import dataclass

from bothways.design.rows import Selection
from bothways.reading.source import Source
from bothways.reading.table import Table


@dataclass(frozen=True)
class Extract:
    source: Source
    """Only what it says of its columns counts, not its rows."""
    rows_read: int
    selection: Selection
    predict: Table | None
