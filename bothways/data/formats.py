"""Opens a data file, or a data frame, as a Source."""

import csv
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from struct import error as struct_error
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from bothways.config.schema import Reading
from bothways.data.delimited import clean_name, open_delimited
from bothways.data.source import Source
from bothways.errors import InputError, UnsettledError, listing, quoted, suggestion

_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_UNSUPPORTED = (".sav", ".sas7bdat", ".rds", ".rda", ".rdata", ".json", ".zip", ".feather", ".numbers")
_DAMAGED = (OSError, EOFError, zlib.error, csv.Error, CalamineError, pl.exceptions.PolarsError)


def open_source(path: Path, options: Reading, wanted: Collection[str], scratch: Path) -> Source:
    """`wanted` are the columns that the analysis names; they help to find the header and the sheet."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError("there is no such file.")
    if suffix in _UNSUPPORTED:
        raise InputError(f"{suffix} files cannot be read. Save the data as CSV, Excel, Parquet or Stata.")
    if options.sheet is not None and suffix not in _EXCEL:
        raise InputError("`sheet` applies only to Excel files. Remove it.")
    try:
        if suffix in _EXCEL:
            return _open_workbook(path, options, wanted, scratch)
        if suffix in _PARQUET:
            return replace(from_frame(pl.scan_parquet(path, glob=False), options), description="Parquet")
        if suffix == ".dta":
            return replace(from_frame(_read_stata(path), options), description="Stata")
        return open_delimited(path, options, wanted, scratch)
    except _DAMAGED as error:
        reason = str(error).replace(str(path), path.name).partition("\n")[0]
        raise InputError(f"it cannot be read as a {suffix} file ({reason}). Save it again.") from None


def from_rows(rows: Sequence[Mapping[str, str]], options: Reading) -> Source:
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in names}
    return from_frame(columns, options.model_copy(update={"decimal": "."}))


def from_frame(data: Any, options: Reading) -> Source:
    """From a Polars or pandas data frame, or a mapping of columns."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        names = data.lazy().collect_schema().names()
        frame = data.lazy().select(pl.nth(index).alias(str(index)) for index in range(len(names)))
    else:
        names = [str(name) for name, _ in data.items()]
        frame = pl.DataFrame([_series(str(i), values) for i, (_, values) in enumerate(data.items())]).lazy()
    return Source([*map(clean_name, names)], frame, decimal=options.decimal, points_may_group=options.decimal == ",")


def _series(name: str, values: Any) -> pl.Series:
    if not hasattr(values, "isna"):
        return pl.Series(name, values, strict=False)
    if values.dtype.kind in "iuf":
        exact_integers = values.dtype.kind != "f" and not values.isna().any()
        return pl.Series(name, values.to_numpy() if exact_integers else values.to_numpy(float, na_value=float("nan")))
    text = [None if absent else str(value) for value, absent in zip(values, values.isna(), strict=True)]
    return pl.Series(name, text, pl.String).cast(pl.Categorical if values.dtype.name == "category" else pl.String)


def _read_stata(path: Path) -> Any:
    import pandas as pd  # slow to import and seldom needed

    try:
        frame = pd.read_stata(path)
    except (ValueError, struct_error) as error:
        raise OSError(str(error).strip()) from None
    # As text, a label on one code among plain numbers ("refused") is caught as a stray cell.
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))


def _open_workbook(path: Path, options: Reading, wanted: Collection[str], scratch: Path) -> Source:
    """The sheet goes through the CSV reader, so both find their header and type their cells alike."""
    workbook = CalamineWorkbook.from_path(str(path))
    sheet = _chosen_sheet(workbook, options.sheet, wanted)
    rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    with (copy := scratch / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(_cell_text, row) for row in rows)
    source = open_delimited(copy, options.model_copy(update={"encoding": "utf-8"}), wanted, scratch)
    return replace(source, points_may_group=False, description=f"the Excel sheet {quoted(sheet)}")


def _cell_text(cell: object) -> str:
    text = " ".join(str(cell).splitlines())
    return text.removesuffix(".0") if isinstance(cell, float) else text


def _chosen_sheet(workbook: CalamineWorkbook, sheet: str | None, wanted: Collection[str]) -> str:
    names = workbook.sheet_names
    if sheet is not None:
        if sheet not in names:
            raise InputError(f"`sheet`: there is no sheet {quoted(sheet)}. {suggestion(sheet, names)}")
        return sheet
    tops = {name: workbook.get_sheet_by_name(name).to_python(nrows=100) for name in names}
    filled = [name for name in names if tops[name]] or names[:1]
    fitting = [n for n in filled if {clean_name(_cell_text(c)) for row in tops[n] for c in row} >= set(wanted)]
    if len(fitting or filled) > 1:
        raise UnsettledError(f"it has the sheets {listing(map(quoted, filled))}. Choose one with the `sheet` key.")
    return (fitting or filled)[0]
