"""Between users' data frames and ours."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

import pandas as pd

from bothways.results import Fit
from bothways.results.tables import TEXT_COLUMNS, columns_of, table_records

_COUNT_COLUMNS = ("row", "type")


def is_frame(given: Any) -> bool:
    return isinstance(given, Mapping) or hasattr(given, "columns")


def is_path(given: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(given, str | os.PathLike)


def own_index(given: Any) -> pd.Index | None:
    """The labels of its rows. A Polars frame or a mapping only numbers them, and a file's are not known yet."""
    if isinstance(given, pd.DataFrame):
        return given.index.copy()
    if isinstance(given, Mapping):
        return pd.RangeIndex(max((len(pd.Series(column)) for column in list(given.values())[:1]), default=0))
    return pd.RangeIndex(given.height) if hasattr(given, "height") else None


def table_frame(analyses: Mapping[str, Sequence[Fit]], table: str) -> pd.DataFrame:
    """What the CSV file of this name would hold."""
    frame = pd.DataFrame(table_records(analyses)[table], columns=list(columns_of(table, analyses)))
    for column, dtype in frame.dtypes.items():  # most are numbers already, and pandas would rebuild them all
        if dtype.kind != "f" and column not in TEXT_COLUMNS + _COUNT_COLUMNS:
            frame[column] = frame[column].to_numpy(float, na_value=float("nan"))
    return frame
