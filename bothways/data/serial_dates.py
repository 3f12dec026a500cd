"""Dates that a spreadsheet saved as plain numbers, such as 45322."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from bothways.data.profile import ColumnProfile

_ORIGIN = date(1899, 12, 30)
_LEAST, _GREATEST = 25_569, 60_000  # 1970 to 2064
_DATE_WORDS = {"date", "day", "datum", "fecha", "timestamp", "datetime", "dob"}


def serial_date_warnings(columns: Iterable[ColumnProfile]) -> list[str]:
    warnings = []
    for column in columns:
        if column.kind != "number" or column.moments is None or not _names_a_date(column.name):
            continue
        _, _, least, greatest = column.moments
        if least >= _LEAST and greatest <= _GREATEST:
            warnings.append(
                f"{column.name} looks like a spreadsheet's dates saved as numbers: {int(least)} would be "
                f"{_ORIGIN + timedelta(days=least)}. It is fitted as it stands, so it counts days from {_ORIGIN}, "
                "where a date counts from 1970-01-01. To have it read as dates, format its cells as dates."
            )
    return warnings


def _names_a_date(name: str) -> bool:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)  # also those of visit_date and VisitDate
    return any(word.lower() in _DATE_WORDS for word in words)
