"""All that a linear mixed model needs of its rows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers
from bothways.model.integrated import Coordinates


class CrossProducts(NamedTuple):
    """Weighted. Z has each grouping's effects, level by level. X has the coordinates' columns, then the residual."""

    zz: sparse.csr_array
    zx: Floats
    xx: Floats
    spans: list[slice]
    """Of each grouping in Z."""
    own: list[Floats]
    """Each grouping's diagonal blocks of Z'Z, (levels, p, p)."""

    @classmethod
    def of(cls, coordinates: Coordinates) -> "CrossProducts":
        design = coordinates.model.design
        shapes = [(len(grouping.levels), len(grouping.effects)) for grouping in design.groupings]
        ends = np.cumsum([0, *(levels * p for levels, p in shapes)]).tolist()
        zz, zx = sparse.csr_array((ends[-1], ends[-1])), np.zeros((ends[-1], coordinates.size + 1))
        xx, own = np.zeros((coordinates.size + 1,) * 2), [np.zeros((levels, p, p)) for levels, p in shapes]
        for block in design.blocks():
            root, parts = np.sqrt(block.weights)[:, None], []
            for index, (levels, p) in enumerate(shapes):
                codes, effects = (
                    design.store.read(f"grouping{index}.{name}", block.rows.start, block.rows.stop)
                    for name in ("codes", "effects")
                )
                parts.append(indicator_matrix(codes, effects * root, levels))
                own[index] += (parts[-1].T @ (effects * root)).reshape(levels, p, p)
            z, x = sparse.hstack(parts, format="csr"), coordinates.columns(block) * root
            zz += z.T.tocsr() @ z
            zx += z.T @ x
            xx += x.T @ x
        return cls(zz, zx, xx, [slice(start, stop) for start, stop in pairwise(ends)], own)


def indicator_matrix(codes: Integers, effects: Floats, levels: int) -> sparse.csr_array:
    """Z: each row's effects in its level's columns. A row without a known level is zero."""
    rows, p = effects.shape
    columns = np.maximum(codes, 0)[:, None] * p + np.arange(p)
    values = effects * (codes >= 0)[:, None]
    return sparse.csr_array((values.ravel(), columns.ravel(), np.arange(rows + 1) * p), shape=(rows, levels * p))
