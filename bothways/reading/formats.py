"""Opens a data file, or a data frame, as a Source."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl
from python_calamine import CalamineError

from bothways.config.schema import Reading
from bothways.errors import InputError, listing, quoted
from bothways.reading.columns import as_factor
from bothways.reading.delimited import open_delimited
from bothways.reading.header import clean_name
from bothways.reading.numbers import Notation
from bothways.reading.source import Hint, Source
from bothways.reading.statistical import PACKAGES, open_rds, open_statistical
from bothways.reading.workbook import open_workbook

_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_UNSUPPORTED = (".rda", ".rdata", ".json", ".zip", ".bz2", ".xz", ".feather", ".numbers")
_DAMAGED = (OSError, BadZipFile, CalamineError, pl.exceptions.PolarsError)
_BATCH_CELLS = 4_000_000
_POLARS_OWN = "_PL_"


def open_source(path: Path, options: Reading, wanted: Collection[str], scratch: Path) -> Source:
    """`wanted` are the columns that the analysis names; they help to find the header and the sheet."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError("there is no such file.")
    if suffix in _UNSUPPORTED:
        raise InputError(f"{suffix} files cannot be read. Save the data as CSV, Excel, Parquet or .rds.")
    if options.sheet is not None and suffix not in _EXCEL:
        raise InputError("`sheet` applies only to Excel files. Remove it.")
    try:
        if suffix in _EXCEL:
            return open_workbook(path, options, wanted, scratch)
        if suffix in _PARQUET:
            source = from_frame(pl.scan_parquet(path, glob=False), options)
            levels = {clean_name(name): found for name, found in _stored_levels(path).items()}
            return replace(source, description="Parquet", levels=levels)
        if suffix in PACKAGES:
            return open_statistical(path, options)
        if suffix == ".rds":
            return open_rds(path, options)
        return open_delimited(path, options, wanted)
    except _DAMAGED as error:
        reason = str(error).replace(str(path), path.name).partition("\n")[0]
        raise InputError(f"it cannot be read as a {suffix or 'text'} file ({reason}). Save it again.") from None


def from_rows(rows: Sequence[Mapping[str, str]], options: Reading) -> Source:
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in names}
    # The config's numbers have points, whatever the `decimal` key says of the data file.
    return replace(from_frame(columns, options), notation=Notation({".": "."}, shows_point=True))


def from_frame(data: Any, options: Reading) -> Source:
    """From a Polars or pandas data frame, or a mapping of columns."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        names = data.lazy().collect_schema().names()
        frame = data.lazy().select(pl.nth(index).alias(str(index)) for index in range(len(names)))
    else:
        names = [str(name) for name, _ in data.items()]
        columns = [_series(values).alias(str(index)) for index, (_, values) in enumerate(data.items())]
        if len(lengths := {len(column): name for name, column in zip(names, columns, strict=True)}) > 1:
            found = listing(f"{quoted(name)} has {length:,}" for length, name in lengths.items())
            raise InputError(f"the columns differ in their number of rows: {found}.")
        frame = pl.DataFrame(columns).lazy()
    # A frame in memory is only sliced, and the columns of a single batch never go to disk.
    batches = partial(_batches, frame, not isinstance(data, pl.LazyFrame))
    return Source([*map(clean_name, names)], batches, Notation.beside_numbers(options.decimal))


def _batches(frame: pl.LazyFrame, in_memory: bool, hint: Hint) -> Iterator[pl.DataFrame]:
    types = frame.collect_schema()
    if hint.used is not None:  # an unused column of a rare type may be unreadable
        rare = [key for key, dtype in types.items() if key not in hint.used and not _is_common(dtype)]
        frame = frame.with_columns(pl.lit(None).alias(key) for key in rare)
    try:
        rows = max((1 + in_memory) * _BATCH_CELLS // len(types), 1)
        yield from frame.collect().iter_slices(rows) if in_memory else frame.collect_batches(chunk_size=rows)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"it cannot be read ({str(error).splitlines()[0]}). Save it again.") from None


def _is_common(dtype: pl.DataType) -> bool:
    is_text = dtype in (pl.String, pl.Categorical, pl.Enum)
    return is_text or dtype.is_integer() or dtype.is_float() or dtype.is_temporal()


def _series(values: Any) -> pl.Series:
    """Polars' own conversion from pandas needs PyArrow, and turns a stray cell in a list into a missing one."""
    if isinstance(values, pl.Series):
        return values
    import pandas as pd  # slow to import, and files seldom need it

    if isinstance(values, np.ndarray) and values.ndim > 1:
        return pl.Series(values)
    values = pd.Series(values)
    kind, absent = values.dtype.kind, values.isna().to_numpy()
    if kind in "iu":
        return pl.Series(values.fillna(0).to_numpy()).scatter(np.flatnonzero(absent), None)
    if kind == "f":
        return pl.Series(values.to_numpy(na_value=np.nan))
    if kind in "Mm":
        return pl.Series(values.to_numpy(f"{kind}8[us]"))
    if values.dtype.name == "category":
        levels = pl.Series([str(level) for level in values.cat.categories.array], dtype=pl.String)
        return as_factor(values.cat.codes.to_numpy(), levels)
    text = [None if lacking else str(value) for value, lacking in zip(values.tolist(), absent.tolist(), strict=True)]
    return pl.Series(text, dtype=pl.String)


def _stored_levels(path: Path) -> dict[str, pl.Series]:
    """Of each categorical that pandas or Arrow wrote to a Parquet file. Polars reads its cells, but not their order.

    One of numbers has no order but theirs, so its list is empty.
    """
    from arro3.core import DataType, dictionary_dictionary  # other files have no need of it
    from arro3.io import read_parquet

    try:
        # A batch within one row group keeps that group's dictionary, whole and in order.
        reader = read_parquet(path, batch_size=1)
        names = [
            field.name
            for field in map(reader.schema.field, range(len(reader.schema)))
            if DataType.is_dictionary(field.type) and not any(key.startswith(_POLARS_OWN) for key in field.metadata_str)
        ]
        first = next(iter(reader), None) if names else None
    except Exception as error:  # arro3 has no narrower class
        raise OSError(str(error)) from None
    if first is None:
        return {}
    levels = {name: pl.Series(dictionary_dictionary(first[name])) for name in names}
    return {name: found if found.dtype == pl.String else pl.Series(dtype=pl.String) for name, found in levels.items()}
