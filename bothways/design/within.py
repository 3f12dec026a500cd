"""The within transformation: each column less its fit by the absorbed effects. The slopes are then those of least
squares on what is left (Frisch and Waugh, 1933).
"""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.design.level_equations import NotConvergedError
from bothways.design.reduction import reduce_rows
from bothways.errors import InputError

# What may be left of a column that the effects explain: a share of it as it came, and with more than one set of
# effects, which take iteration, a share of what is left of the columns that it is a combination of.
_ROUNDING = 1e-13
_ITERATION = 1e-8


def reduce_within(design: Design) -> Design:
    """Writes the transformed columns and their reduction, and names the columns that nothing is left of."""
    assert design.absorbed is not None
    projection = design.projection()
    weights = projection.weights
    iteration = _ITERATION if len(design.absorbed.sets) > 1 else 0.0

    def norm(values: Floats) -> float:
        return float(np.sqrt(values @ (values if weights is None else values * weights)))

    def write(index: int, values: Floats) -> float:
        """Returns how much of the result may be error."""
        before = norm(values)
        try:
            projection.take_out(values)
        except NotConvergedError as error:
            raise InputError(f"{error}.") from None
        design.store.write(f"within{index}", values)
        return _ROUNDING * before + iteration * norm(values)

    count = len(design.names)
    errors = [0.0, *(write(index, _column(design, index)) for index in range(1, count))]
    response = design.store.read("y")
    if design.has_offset:
        response -= design.store.read("offset")
    response -= np.average(response, weights=weights)
    design.store.write("total_sum_sq", np.array([norm(response) ** 2]))
    errors.append(write(count, response))
    reduction = reduce_rows(design.within_blocks(), design.coding, 0.0, np.array(errors))
    reduction.write(design.store)
    is_alone = reduction.entangled()[design.printed].sum(axis=0) == 1
    columns = tuple(design.names[index] for index in reduction.aliased[is_alone])
    return replace(design, absorbed=replace(design.absorbed, columns=columns))


def _column(design: Design, index: int) -> Floats:
    column = design.coding.columns[index]
    values = [np.empty(0)] * len(design.coding.variables)
    for variable, _ in column.parts:
        values[variable] = design.store.read(f"variable{variable}")
    return replace(design.coding, columns=(column,)).matrix(values, design.rows)[:, 0]
