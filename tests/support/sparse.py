"""Seeded data in which three slopes matter."""

import numpy as np
import pandas as pd


def sparse(rows, columns, binary=False):
    rng = np.random.default_rng([rows, columns])
    x = rng.normal(size=(rows, columns))
    eta = x[:, :3] @ [1.5, -1, 0.5]
    y = (rng.logistic(size=rows) < eta).astype(int) if binary else eta + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)
