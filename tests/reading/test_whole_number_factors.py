"""A factor that is stored as numbers has the levels that its text would have."""

import numpy as np
import polars as pl
import pytest

from bothways.config.schema import Reading
from bothways.reading.formats import from_frame
from bothways.reading.table import read_table


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series([120, -120, 5, -99] * 70, dtype=pl.Int8),
        pl.Series([10**14, 3, None, 3]),
        pl.Series([2**60, 2**60 + 1, 2**60]),
        pl.Series([2001.0, np.nan, 1999.0]),
        pl.Series([2.5, 1.0, 2.5]),
    ],
)
def test_stored_numbers_are_labelled_as_their_text(cells, tmp_path):
    options = Reading(data="frame", missing=["-99", "NaN"])
    source = from_frame(pl.DataFrame({"stored": cells, "text": cells.cast(pl.String)}), options)
    table = read_table(source, source.names, options, tmp_path, factors=source.names)
    stored, text = (table.labels(name) for name in source.names)
    assert [table.cell_text("stored", row) for row in range(3)] == [table.cell_text("text", row) for row in range(3)]
    assert stored[stored.codes >= 0].present() == text[text.codes >= 0].present()
