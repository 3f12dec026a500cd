"""One scanned column, typed."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from bothways.errors import located, quoted
from bothways.formula.values import Value
from bothways.reading.columns import Kind, type_column
from bothways.reading.labelled import in_stored_order, type_labelled
from bothways.reading.numbers import Notation
from bothways.reading.scan import Scan
from bothways.reading.spool import Spool


@dataclass(frozen=True)
class Column:
    kind: Kind
    content: Spool | Value


def read_column(scan: Scan, name: str, declared: bool, entries: int, place: Callable[[int], str]) -> Column:
    key = scan.source.key(name)
    if key in scan.spools:
        return Column("number", scan.spools[key])
    dtype = scan.ending[key].dtype
    stored = dtype.categories if isinstance(dtype, pl.Enum) else scan.source.levels.get(name)
    categorical = stored is not None or dtype == pl.Categorical
    cells = pl.concat(scan.texts.pop(key)).head(entries).cast(pl.String)
    notation = Notation.of(".") if dtype.is_numeric() else scan.source.notation
    with located(f"column {quoted(name)}"):
        if name in scan.source.value_labels:
            return Column(*type_labelled(cells, scan.source.value_labels[name], scan.options.markers(name), place))
        kind, labels = type_column(name, cells, notation, scan.options, declared or categorical, place)
    if stored is not None:
        labels = in_stored_order(labels, stored)
    return Column("text" if categorical else kind, labels)
