"""The files of Stata, SPSS, SAS and R, which keep codes, value labels and variable labels apart."""

import lzma
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bothways.config.reading import Reading
from bothways.errors import InputError
from bothways.reading.columns import as_factor, value_labels
from bothways.reading.dates import moments_since
from bothways.reading.header import clean_name
from bothways.reading.numbers import Notation
from bothways.reading.source import Hint, Source

_DAMAGED_RDS = (ValueError, RuntimeError, EOFError, LookupError, AssertionError, zlib.error, lzma.LZMAError)
_R_UNITS = {"Date": timedelta(days=1), "POSIXct": timedelta(seconds=1)}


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
    file = _ReadstatFile(path, options.encoding)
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


class _ReadstatFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.encoding = encoding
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


def open_rds(path: Path, options: Reading) -> Source:
    import rdata  # slow to import, and other files have no need of it

    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(path.read_bytes(), extension=".rds")
            reader = _RdsReader(options.encoding or parsed.extra.encoding or "utf-8")
            return reader.source(parsed.object, options)
    except InputError:
        raise
    except _DAMAGED_RDS as error:
        raise InputError(f"it cannot be read as an .rds file ({error}). Save its data as CSV or Parquet.") from None


class _RdsReader:
    """Converts a data frame's columns one by one, so that an odd one does not block the rest."""

    def __init__(self, encoding: str) -> None:
        from rdata.conversion import SimpleConverter

        self.convert = SimpleConverter({}, default_encoding=encoding).convert

    def source(self, table: Any, options: Reading) -> Source:
        about = self._attributes(table)
        if "class" not in about or "data.frame" not in self._values(about["class"]) or not table.value:
            raise InputError("it does not hold a data frame with columns. Save one with saveRDS().")
        names = [clean_name(name or "") for name in self._values(about["names"])]
        columns = [self._column(vector) for vector in table.value]
        height = max((len(cells) for cells in columns if cells is not None), default=0)
        # What is no plain vector is refused by its type, if the analysis uses it.
        unusable = pl.repeat(None, height, dtype=pl.List(pl.Null), eager=True)
        frame = pl.DataFrame({str(index): unusable if cells is None else cells for index, cells in enumerate(columns)})
        source = Source(names, lambda _: [frame], Notation.beside_numbers(options.decimal), "R data frame")
        for name, vector in zip(names, table.value, strict=True):
            about = self._attributes(vector)
            if "label" in about and about["label"].info.type.name == "STR":
                source.variable_labels[name] = clean_name(" ".join(filter(None, self._values(about["label"]))))
            if labels := self._value_labels(about):
                source.value_labels[name] = labels
        return source

    def _column(self, vector: Any) -> pl.Series | None:
        about = self._attributes(vector)
        if vector.info.type.name not in ("LGL", "INT", "REAL", "STR") or self._is_matrix(vector):
            return None
        classes = self._values(about["class"]).to_list() if "class" in about else []
        cells = self._values(vector)
        if "factor" in classes:
            return as_factor((cells - 1).fill_null(-1).to_numpy(), self._values(about["levels"]))
        if "integer64" in classes:  # 64-bit integers in the bits of doubles, the least of which is NA
            return pl.Series(cells.to_numpy().view(np.int64)).replace(np.iinfo(np.int64).min, None)
        if units := [_R_UNITS[name] for name in classes if name in _R_UNITS]:
            return moments_since(cells, datetime(1970, 1, 1), units[0])
        # The user-missing values of a column that haven read from SPSS.
        if "na_values" in about:
            cells = cells.set(cells.is_in(self._values(about["na_values"]).cast(cells.dtype).implode()), None)
        if "na_range" in about:
            cells = cells.set(cells.is_between(*self._values(about["na_range"])), None)
        return cells

    def _is_matrix(self, vector: Any) -> bool:
        """One with a single column, as scale() makes, serves as a vector."""
        shape = self._attributes(vector).get("dim")
        return shape is not None and self._values(shape)[1:].product() != 1

    def _value_labels(self, about: dict[str, Any]) -> dict[float, str]:
        """As haven keeps them: codes, named by their labels."""
        if "labels" not in about or "levels" in about or about["labels"].info.type.name not in ("INT", "REAL"):
            return {}
        names = self._attributes(about["labels"]).get("names")
        if names is None:
            return {}
        return value_labels(dict(zip(self._values(about["labels"]), self._values(names).fill_null(""), strict=True)))

    def _attributes(self, vector: Any) -> dict[str, Any]:
        """By name, and not yet converted."""
        found, pair = {}, vector.attributes
        while pair is not None and pair.info.type.name == "LIST":
            found[self.convert(pair.tag)], pair = pair.value
        return found

    def _values(self, vector: Any) -> pl.Series:
        if vector.info.type.name == "STR":
            # rdata hands over text that it cannot decode as bytes.
            texts = [self.convert(cell) for cell in vector.value]
            return pl.Series(texts, dtype=pl.Binary if any(isinstance(text, bytes) for text in texts) else pl.String)
        cells = np.ma.asarray(vector.value)
        native = cells.data.astype(cells.dtype.newbyteorder("="))
        return pl.Series(native).scatter(np.flatnonzero(np.ma.getmaskarray(cells)), None)
