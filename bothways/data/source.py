"""A data file opened for reading, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bothways.errors import InputError, quoted, suggestion


@dataclass(frozen=True)
class Source:
    names: list[str]
    frame: pl.LazyFrame
    """One column for each name, called "0", "1" and so on, as names may repeat or be empty."""
    header_line: int | None = None
    decimal: str | None = "."
    """The decimal mark, where anything shows it."""
    points_may_group: bool = False
    """Whether 1.234 could mean 1234."""
    description: str = ""
    explain_failure: Callable[[], str | None] = lambda: None

    def require(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"there is no column {quoted(name)}. {suggestion(name, filter(None, self.names))}")

    def key(self, name: str) -> str:
        """What the column is called in `frame`."""
        self.require(name)
        if self.names.count(name) > 1:
            raise InputError(f"the header has duplicate columns named {quoted(name)}. Rename all but one.")
        return str(self.names.index(name))
