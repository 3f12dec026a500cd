"""The rows against which the `auto` prior measures a coefficient's size.

Factors and two-valued columns are independent there, with every level equally common, so a rare level is measured as a
common one is. All other numeric variables keep the joint distribution that they have in the data.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np

from bothways.arrays import Floats, triangle
from bothways.design.coding import DesignColumn
from bothways.design.design import Design
from bothways.design.reduction import Reduction

_FIRST_ROWS = 1000


def reference_moments(design: Design, reduction: Reduction) -> tuple[Floats, Floats]:
    """The working columns' means, and a matrix S for which S'S is their covariance.

    A column is a product of numeric variables times a function of each discrete one. Each such function is its mean
    plus a deviation, and products of deviations in different sets of variables are uncorrelated. So each set has rows
    of its own in S, which are contrasts between its cells.
    """
    columns = design.coding.columns
    pairs = {index: pair for index in range(len(design.coding.variables)) if (pair := _two_values(design, index))}
    by_level = [_values_by_level(design, column, pairs) for column in columns]
    products = [_without(column, set(values)) for column, values in zip(columns, by_level, strict=True)]
    numeric = _numeric_root(design, reduction, products)

    members: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, values in enumerate(by_level):
        for size in range(len(values) + 1):
            for varying in combinations(sorted(values), size):
                members[varying].append(index)

    parts = []
    for varying, indices in members.items():
        cells = np.array([_cell_deviations(by_level[index], varying) for index in indices]).T
        root = _compact(numeric[:, indices], [products[index] for index in indices]) if varying else numeric
        part = np.zeros((len(cells) * len(root), len(columns)))
        part[:, indices] = (cells[:, None] * root).reshape(len(part), -1)
        parts.append(part)
    rows = np.concatenate(parts)
    return rows[0], rows[1:]


def _two_values(design: Design, index: int) -> tuple[float, ...]:
    """The values of a numeric variable that has exactly two, and otherwise nothing."""
    if len(design.coding.variables[index].centres) != 1:
        return ()
    if len(np.unique(design.store.read(f"variable{index}", 0, _FIRST_ROWS))) > 2:
        return ()
    values = design.store.read(f"variable{index}")
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high and np.all((values == low) | (values == high)) else ()


def _values_by_level(design: Design, column: DesignColumn, pairs: dict[int, tuple[float, ...]]) -> dict[int, Floats]:
    """What each discrete variable multiplies the column by, at each of its levels."""
    found = {}
    for part in column.parts:
        index = part[0]
        levels = design.coding.variables[index].levels
        if levels or index in pairs:
            values = np.arange(len(levels)) if levels else np.array(pairs[index])[:, None]
            alone = DesignColumn("", -1, (part,), (part,) if part in column.centred else ())
            coding = replace(design.coding, columns=(alone,))
            found[index] = coding.matrix([values] * (index + 1), len(values))[:, 0]
    return found


def _without(column: DesignColumn, variables: set[int]) -> DesignColumn:
    parts = tuple(sorted(part for part in column.parts if part[0] not in variables))
    return DesignColumn("", -1, parts, tuple(part for part in parts if part in column.centred))


def _numeric_root(design: Design, reduction: Reduction, products: list[DesignColumn]) -> Floats:
    """A root of the products' second moments in the data, whose first row is their means."""
    constant = DesignColumn("", -1, (), ())
    known = [constant, *(_without(column, set()) for column in design.coding.columns)]
    root = np.block([[1.0, reduction.means[:-1]], [np.zeros((len(reduction.spread), 1)), reduction.spread[:, :-1]]])
    if not set(products) <= set(known):  # as in y ~ group + group:x, where x is not a column
        known = list(dict.fromkeys([constant, *products]))
        root = np.zeros((0, len(known)))
        for block in replace(design, coding=replace(design.coding, columns=tuple(known))).blocks():
            root = triangle(root, block.x * np.sqrt(block.weights / reduction.total_weight)[:, None])
    count = design.n if design.outline.has("normal errors") else reduction.total_weight
    root[1:] *= np.sqrt(count / max(count - 1, 1))
    position = {column: index for index, column in reversed(list(enumerate(known)))}
    chosen = [constant, *products]
    return _compact(root[:, [position[column] for column in chosen]], chosen)[:, 1:]


def _compact(root: Floats, products: list[DesignColumn]) -> Floats:
    """The same moments, with one row for each distinct product."""
    position = {product: index for index, product in enumerate(dict.fromkeys(products))}
    codes = np.array([position[product] for product in products])
    first = np.unique(codes, return_index=True)[1]
    return triangle(root[:, first])[:, codes]


def _cell_deviations(by_level: dict[int, Floats], varying: tuple[int, ...]) -> Floats:
    """The product of the varying variables' deviations and the others' means, times the root of a cell's share."""
    cells = np.ones(1)
    for index, values in sorted(by_level.items()):
        if index not in varying:
            cells = cells * values.mean()
        elif len(values) == 2:  # the two deviations mirror each other, so one row carries both
            cells = cells * (values[1] - values[0]) / 2
        else:
            cells = np.outer(cells, values - values.mean()).ravel() / np.sqrt(len(values))
    return cells
