"""A data frame saved by R's saveRDS. Columns are converted one by one, so that an odd one does not block the rest."""

import lzma
import warnings
import zlib
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bothways.config.reading import Reading
from bothways.errors import InputError
from bothways.reading.dates import moments_since
from bothways.reading.header import clean_name
from bothways.reading.labelled import as_factor, value_labels
from bothways.reading.numbers import Notation
from bothways.reading.source import Source

_DAMAGED = (ValueError, RuntimeError, EOFError, LookupError, AssertionError, zlib.error, lzma.LZMAError)
_UNITS = {"Date": timedelta(days=1), "POSIXct": timedelta(seconds=1)}


def open_rds(path: Path, options: Reading) -> Source:
    import rdata  # slow to import, and other files have no need of it

    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(path.read_bytes(), extension=".rds")
            reader = _Reader(options.encoding or parsed.extra.encoding or "utf-8")
            return reader.source(parsed.object, options)
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"it cannot be read as an .rds file ({error}). Save its data as CSV or Parquet.") from None


class _Reader:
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
        if units := [_UNITS[name] for name in classes if name in _UNITS]:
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
