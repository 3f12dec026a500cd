"""A data file opened for reading, whatever its format."""

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from bothways.config.reading import Reading
from bothways.errors import InputError, located, quoted, suggestion
from bothways.reading.numbers import Notation

LINE = "line"
T = TypeVar("T")


@dataclass
class Hint:
    """Columns that have so far held only plain numbers and these markers. A text file may then parse them at once."""

    missing: Sequence[str] = ()
    """Only those that have occurred, as the parser compares every cell with each."""
    numeric: Sequence[str] = ()
    used: Collection[str] | None = None
    """If given, a file that stores types may leave the other columns empty."""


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
    variable_labels: dict[str, str] = field(default_factory=dict)
    """What the file says a column means, by its name."""
    value_labels: dict[str, dict[float, str]] = field(default_factory=dict)
    """What the file calls a column's codes, by its name. The batches hold the codes."""
    levels: dict[str, pl.Series] = field(default_factory=dict)
    """The stored levels of categorical columns whose type in the batches does not carry them."""

    def require(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"there is no column {quoted(name)}. {suggestion(name, filter(None, self.names))}")

    def require_marked(self, options: Reading) -> None:
        """A misspelt column under `missing` would leave its codes in the model."""
        for key, markers in (("missing", options.missing), ("keep", options.keep)):
            if isinstance(markers, dict):
                with located(f"`{key}`"):
                    for name in markers:
                        self.require(name)

    def key(self, name: str) -> str:
        """What the column is called in a batch."""
        self.require(name)
        if self.names.count(name) > 1:
            raise InputError(f"the header has duplicate columns named {quoted(name)}. Rename all but one.")
        return str(self.names.index(name))


def read_ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """Makes the next item while the caller works on this one."""
    remaining = iter(items)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: next(remaining, None))
        while (item := coming.result()) is not None:
            coming = reader.submit(lambda: next(remaining, None))
            yield item


def has_text_form(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and not isinstance(dtype, pl.Binary | pl.Object | pl.Duration | pl.BaseExtension)
