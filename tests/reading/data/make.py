"""Writes pandas.parquet. It needs PyArrow, which the tests do not."""

from decimal import Decimal

import pandas as pd

frame = pd.DataFrame(
    {
        "dose": pd.Categorical([None, "high", "low", "mid"], ["low", "mid", "high", "unused"], ordered=True),
        "arm": pd.Categorical(["low", "high", "mid", "low"], ["mid", "high", "low"]),
        "site": pd.Categorical([30, 4, 200, 4]),
        "period": pd.period_range("2001", periods=4, freq="Y"),
        "huge": [Decimal("1" * 50)] * 4,
    }
)
frame.to_parquet("pandas.parquet", row_group_size=3)
