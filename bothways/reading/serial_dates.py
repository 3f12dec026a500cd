"""Dates that a spreadsheet saved as plain numbers, such as 45322."""

import re

import numpy as np

from bothways.arrays import Floats
from bothways.config.schema import Reading

SERIAL_OF_1970 = 25_569
_GREATEST = 60_000  # in 2064
_DATE_WORDS = {"date", "day", "datum", "fecha", "timestamp", "datetime", "dob"}


def may_be_serial_dates(name: str, values: Floats, options: Reading) -> bool:
    """Amounts fall in the same range, so the column's name must speak of a date too."""
    if options.serial_dates is False or not _names_a_date(name):
        return False
    present = values[~np.isnan(values)]
    return bool(len(present) and present.min() >= SERIAL_OF_1970 and present.max() <= _GREATEST)


def _names_a_date(name: str) -> bool:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)  # also those of visit_date and VisitDate
    return any(word.lower() in _DATE_WORDS for word in words)
