"""The keys that say how to read a data file."""

from typing import Annotated, Literal

from pydantic import Field

from bothways.config.fields import Section, Text, Whole, expecting

MISSING_MARKERS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", ".")


class Reading(Section):
    """How to read a data file."""

    data: Text
    """A CSV, TSV, Excel, Parquet or Stata file, relative to the config file."""
    sheet: Text | None = None
    """The name of the Excel sheet."""
    encoding: Text | None = None
    """Needed for text that is not UTF-8, UTF-16 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the file is ambiguous."""
    date_format: Text | None = None
    """Such as %d/%m/%Y. Needed only where the file is ambiguous."""
    missing: Annotated[list[Text], expecting('a list of markers, such as [NA, "?", "null"]')] = Field(
        default=list(MISSING_MARKERS)
    )
    """Cells that mean a missing value, beside the empty cell."""
    skip_rows: list[Annotated[Whole, Field(ge=1)]] = Field(default=[])
    """Lines that are not data, numbered as an editor or spreadsheet shows them."""
    keep_rows: list[Annotated[Whole, Field(ge=1)]] = Field(default=[])
    """Lines that look like totals or notes, but are data."""
