"""A data file opened for reading, whatever its format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from bothways.data.numbers import Notation
from bothways.errors import InputError, quoted, suggestion

LINE = "line"


@dataclass
class Hint:
    """Columns that have so far held only plain numbers and these markers. A text file may then parse them at once."""

    missing: Sequence[str] = ()
    numeric: Sequence[str] = ()


@dataclass(frozen=True)
class Source:
    names: list[str]
    batches: Callable[[Hint], Iterable[pl.DataFrame]]
    """Reads the rows afresh, a block at a time. Columns are called "0", "1" and so on, as names may repeat or be
    empty. Where the file has lines, a last column LINE says on which each row starts."""
    notation: Notation
    description: str = ""
    line_wording: str | None = None
    """How a message refers to a line, if the file has lines."""

    def require(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"there is no column {quoted(name)}. {suggestion(name, filter(None, self.names))}")

    def key(self, name: str) -> str:
        """What the column is called in a batch."""
        self.require(name)
        if self.names.count(name) > 1:
            raise InputError(f"the header has duplicate columns named {quoted(name)}. Rename all but one.")
        return str(self.names.index(name))
