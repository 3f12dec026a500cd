"""Stata, SPSS and SAS files, read by pyreadstat with their codes, value labels and variable labels apart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from bothways.config.reading import Reading
from bothways.errors import InputError
from bothways.reading.dates import moments_since
from bothways.reading.header import clean_name
from bothways.reading.labelled import value_labels
from bothways.reading.numbers import Notation
from bothways.reading.source import Hint, Source


@dataclass(frozen=True)
class _Package:
    name: str
    reader: str
    origin: datetime
    units: dict[str, timedelta]
    """What a date counts from the origin, by the pattern of its display format. The first that matches holds."""


_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)
# Stata's weeks, months, quarters, half-years and years stay the counts that Stata itself computes with.
_STATA_UNITS = {"%-?t?d": _DAY, "%-?t[cC]": timedelta(milliseconds=1)}
_SPSS_UNITS = {"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR": _SECOND}
_SAS_UNITS = {
    "(?i)DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601D[NTXZ]": _SECOND,
    r"(?i)(DATE|NLDATE[A-Z]*|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|JULIAN"
    r"|(WEEK|WORD)DAT[EX]|(B|E|IS)8601DA)[0-9.]*$": _DAY,
}
_SPSS = _Package("SPSS", "read_sav", datetime(1582, 10, 14), _SPSS_UNITS)
PACKAGES = {
    ".dta": _Package("Stata", "read_dta", datetime(1960, 1, 1), _STATA_UNITS),
    ".sav": _SPSS,
    ".zsav": _SPSS,
    ".sas7bdat": _Package("SAS", "read_sas7bdat", datetime(1960, 1, 1), _SAS_UNITS),
    ".xpt": _Package("SAS transport", "read_xport", datetime(1960, 1, 1), _SAS_UNITS),
}


def open_statistical(path: Path, options: Reading) -> Source:
    file = _File(path, options.encoding)
    about = file.about
    described = {name: clean_name(label or "") for name, label in about.column_names_to_labels.items()}
    labelled = {name: value_labels(labels) for name, labels in about.variable_value_labels.items()}
    return Source(
        [clean_name(name) for name in about.column_names],
        file.batches,
        Notation.beside_numbers(options.decimal),
        file.package.name,
        variable_labels={clean_name(name): label for name, label in described.items() if label},
        value_labels={clean_name(name): labels for name, labels in labelled.items() if labels and not file.unit(name)},
    )


class _File:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding
        self.package = PACKAGES[path.suffix.lower()]
        _, self.about = self._read(metadataonly=True)

    def batches(self, hint: Hint) -> Iterator[pl.DataFrame]:
        names = self.about.column_names
        used = names if hint.used is None else [names[int(key)] for key in hint.used]
        columns = self._columns(used)
        # Other text may show that a row is a total, but it must not keep the file from being read.
        texts = [name for name in names if self.about.readstat_variable_types[name] == "string" and name not in columns]
        with suppress(InputError):
            columns |= self._columns(texts)
        frame = pl.DataFrame({str(index): columns[name] for index, name in enumerate(names) if name in columns})
        keys = map(str, range(len(names)))
        yield frame.select(pl.col(key) if key in frame else pl.lit(None).alias(key) for key in keys)

    def unit(self, name: str) -> timedelta | None:
        """None unless the column holds dates."""
        shown = self.about.original_variable_types[name] or ""
        return next((unit for pattern, unit in self.package.units.items() if re.match(pattern, shown)), None)

    def _columns(self, names: list[str]) -> dict[str, pl.Series]:
        if not names:
            return {}
        cells, _ = self._read(usecols=names)
        return {name: self._typed(name, cells.pop(name)) for name in names}

    def _typed(self, name: str, cells: Any) -> pl.Series:
        stored = self.about.readstat_variable_types[name]
        if stored == "string":
            return pl.Series(cells, dtype=pl.String, strict=False)
        numbers = pl.Series(cells, dtype=pl.Float64)
        if unit := self.unit(name):
            return moments_since(numbers, self.package.origin, unit)
        return numbers.cast(pl.Float32) if stored == "float" else numbers

    def _read(self, **which: Any) -> Any:
        import pyreadstat  # other files have no need of it

        read = getattr(pyreadstat, self.package.reader)
        try:
            return read(
                self.path, encoding=self.encoding, output_format="dict", disable_datetime_conversion=True, **which
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
            raise InputError(
                f"it cannot be read as a {self.path.suffix} file ({error}). "
                "Save it again or, if its text is at fault, name its `encoding`."
            ) from None
