"""The keys that say how to read a data file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from bothways.config.fields import Section, Text, Whole, expecting
from bothways.errors import quoted

MISSING_MARKERS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", ".")

Markers = Annotated[
    list[Text] | dict[Text, list[Text]],
    expecting('a list such as [-99, "?", "null"], or a list for each column, such as {score: [9]}'),
]


def _not_empty(markers: Markers) -> Markers:
    lists = markers.values() if isinstance(markers, dict) else [markers]
    if not markers or not all(lists):
        raise ValueError(
            "an empty list has no effect, as `missing` adds to the default markers. "
            "To read one of those as data, list it under `keep`, as in `keep: [NA]`."
        )
    return markers


class Reading(Section):
    """How to read a data file."""

    data: Text
    """A CSV, TSV, Excel, Parquet, Stata, SPSS, SAS or .rds file, relative to the config file."""
    sheet: Text | None = None
    """The name of the Excel sheet."""
    encoding: Text | None = None
    """Needed where the text is too short to show its encoding."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the file is ambiguous."""
    date_format: Text | None = None
    """Such as %d/%m/%Y. Needed only where the file is ambiguous."""
    serial_dates: bool | None = None
    """Whether numbers such as 45322, in a column named like a date, are a spreadsheet's dates."""
    missing: Annotated[Markers, AfterValidator(_not_empty)] | None = None
    """Cells that mean a missing value, beside the empty cell, NA and the like: a list, or a list for each column."""
    keep: Markers | None = None
    """Values that look like markers of a missing value, but are data: a list, or a list for each column."""
    skip_rows: list[Annotated[Whole, Field(ge=1)]] = Field(default=[])
    """Lines that are not data, numbered as an editor or spreadsheet shows them."""
    keep_rows: list[Annotated[Whole, Field(ge=1)]] = Field(default=[])
    """Lines that look like totals or notes, but are data."""

    @model_validator(mode="after")
    def _missing_or_kept(self) -> Self:
        if isinstance(self.missing, dict) != isinstance(self.keep, dict):
            return self
        for column in self.missing if isinstance(self.missing, dict) else [""]:
            both = [value for value in _listed(self.missing, column) if value in _listed(self.keep, column)]
            if both:
                raise ValueError(f"{quoted(both[0])} is in both `missing` and `keep`. Remove it from one.")
        return self

    def markers(self, column: str) -> list[str]:
        """The cells that are missing in this column. A list for the column outranks a list for all."""
        kept = self.kept(column)
        own = _listed(self.missing, column) if isinstance(self.missing, dict) else []
        return [cell for cell in (*MISSING_MARKERS, *_listed(self.missing, column)) if cell in own or cell not in kept]

    def kept(self, column: str) -> list[str]:
        return _listed(self.keep, column)


def _listed(markers: Markers | None, column: str) -> list[str]:
    if isinstance(markers, dict):
        return markers.get(column, [])
    return markers or []
