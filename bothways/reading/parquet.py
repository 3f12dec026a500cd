"""The categorical columns of a Parquet file. Polars reads their cells, but not the order of their levels."""

from pathlib import Path

import polars as pl

_POLARS_OWN = "_PL_"


def stored_levels(path: Path) -> dict[str, pl.Series]:
    """For each categorical that pandas or Arrow wrote. One of numbers has no order but theirs, so its list is empty."""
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
